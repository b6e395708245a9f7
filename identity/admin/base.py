"""What the admin's pages are made of. They write only through actions, and show those actions' refusals."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import label_for_field, lookup_field
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from identity import authority, callers
from identity.admin import display, hooks, lists, resending
from identity.admin.forms import Merging
from identity.models import Account

PER_PAGE = 50
ACCEPTED = "accepted"  # the input that says which change the admin has been warned about


def actor(request: HttpRequest) -> Account:
    return cast(Account, request.user)


def page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """A page in the shell. `title` is its heading, and `buttons` stand beside that."""
    return TemplateResponse(request, template, admin.site.each_context(request) | context)


def action(description: Any, *, permissions: Iterable[str] = (), url_path: str = "", tone: str = "") -> Any:
    """Marks a method that `actions`, `actions_list` or `actions_detail` names.

    One on a row's page is offered while `has_NAME_permission(request, object_id)` holds for each of `permissions`.
    """

    def mark(method: Any) -> Any:
        method.short_description, method.needs, method.tone = description, permissions, tone
        method.url_path = url_path or method.__name__
        return method

    return mark


class Button(NamedTuple):
    text: Any
    url: str
    tone: str = ""
    menu: Iterable["Button"] = ()


class Pages(admin.ModelAdmin):
    """A list, and a page for each row, which a subclass gives in `detail`."""

    list_per_page = list_max_show_all = PER_PAGE
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    actions: Any = []  # on the rows that are ticked in the list
    actions_list: list[str] = []  # beside the list's heading
    actions_detail: list[Any] = []  # beside a row's heading; {"title", "items"} makes a menu
    empty_text: Any = _("There are none yet.")

    def get_urls(self) -> list[Any]:
        def route(address: str, view: Any, name: str) -> Any:
            return path(address, self.admin_site.admin_view(view), name=self._url_name(name))

        on_rows = [name for entry in self.actions_detail for name in _names(entry)]
        return [
            route("", self.changelist_view, "changelist"),
            route("add/", self.add_view, "add"),
            *(route(f"{getattr(self, n).url_path}/", getattr(self, n), n) for n in self.actions_list),
            route("<object_id>/change/", self.change_view, "change"),
            *(route(f"<object_id>/{getattr(self, n).url_path}/", partial(self._on_row, n), n) for n in on_rows),
        ]

    def _url_name(self, name: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{name}"

    def url(self, name: str, *args: Any) -> str:
        return reverse(f"admin:{self._url_name(name)}", args=args)

    @property
    def list_url(self) -> str:
        return self.url("changelist")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        raise PermissionDenied

    def page(self, request: HttpRequest, template: str, folder: str = "admin", **context: Any) -> HttpResponse:
        return page(request, f"{folder}/{template}.html", **{"back": self.list_url, **context})

    # The list

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return {}  # the template draws the tick boxes, in place of Django's column

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django lets a URL filter on any column, which would let hidden ones be guessed letter by letter.
        declared = {getattr(entry, "parameter_name", entry) for entry in self.list_filter}
        return lookup.removesuffix("__exact").removesuffix("__id") in declared

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return super().get_search_results(request, queryset, " ".join(search_term.split()[:10]))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        try:
            listed: Any = self.get_changelist_instance(request)
        except (IncorrectLookupParameters, OverflowError):  # the second is SQLite's answer to a very long number
            messages.warning(request, _("That page or filter does not exist. This is the whole list."))
            return HttpResponseRedirect(self.list_url)
        if request.method == "POST":
            rows, name = lists.selection(request, listed.queryset), request.POST.get("action", "")
            if name not in self.actions or not rows.exists():
                messages.warning(request, _("Tick at least one row first."))
                return HttpResponseRedirect(request.get_full_path())
            return getattr(self, name)(request, rows) or HttpResponseRedirect(request.get_full_path())
        buttons = [self._button(name) for name in self.actions_list]
        if self.has_add_permission(request):
            buttons.append(Button(self.add_title, self.url("add"), "primary"))
        return self.page(
            request,
            "change_list",
            cl=listed,
            buttons=buttons,
            bulk=[(name, getattr(self, name).short_description, getattr(self, name).tone) for name in self.actions],
            page=listed.paginator.get_page(listed.page_num),
            empty_text=self.empty_text,
            **lists.table(listed),
            **lists.filters(listed),
        )

    @property
    def add_title(self) -> Any:
        return _("Add %s") % self.opts.verbose_name

    # A row

    def row(self, request: HttpRequest, object_id: str) -> Any:
        if (row := lists.with_ids(self.get_queryset(request), [object_id]).first()) is None:
            raise Http404
        return row

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.detail(request, self.row(request, object_id))

    def detail(self, request: HttpRequest, row: Any) -> HttpResponse:
        return HttpResponseRedirect(self.list_url)

    def _applies(self, request: HttpRequest, name: str, object_id: str) -> bool:
        return all(getattr(self, f"has_{need}_permission")(request, object_id) for need in getattr(self, name).needs)

    def _on_row(self, name: str, request: HttpRequest, object_id: str) -> HttpResponse:
        self.row(request, object_id)
        if not self._applies(request, name, object_id):
            messages.warning(request, _("“%s” does not apply here now.") % getattr(self, name).short_description)
            return HttpResponseRedirect(self.url("change", object_id))
        return cast(HttpResponse, getattr(self, name)(request, object_id=object_id))

    def _button(self, name: str, *args: Any) -> Button:
        method = getattr(self, name)
        return Button(method.short_description, self.url(name, *args), method.tone)

    def row_buttons(self, request: HttpRequest, row: Any) -> list[Button]:
        buttons = []
        for entry in self.actions_detail:
            found = [self._button(name, row.pk) for name in _names(entry) if self._applies(request, name, str(row.pk))]
            buttons += found if isinstance(entry, str) or not found else [Button(entry["title"], "", menu=found)]
        return buttons

    @admin.display(description=_("In workflows"))
    def ref_to_copy(self, row: Any) -> str:
        return display.copyable(row.ref)

    @admin.display(description=_("History"))
    def history(self, row: Any) -> str:
        return display.link(reverse("audit:log", query={"q": row.ref}), _("Show in the audit log"))

    # Asking first

    def way_back(self, request: HttpRequest) -> str:
        """The row's page or the list, from which an action was chosen."""
        if request.resolver_match and (object_id := request.resolver_match.kwargs.get("object_id")):
            return self.url("change", object_id) + (f"?{request.GET.urlencode()}" if request.GET else "")
        return request.get_full_path() if request.path == self.list_url else self.list_url

    def question(self, request: HttpRequest, **wording: Any) -> HttpResponse:
        """Carries on what was sent, such as the rows that were ticked."""
        own = {"csrfmiddlewaretoken", "confirmed", ACCEPTED, *getattr(wording.get("form"), "fields", ())}
        sent = [(name, values) for name, values in request.POST.lists() if name.removesuffix("-meant") not in own]
        if isinstance(rows := wording.get("rows"), QuerySet):
            wording |= {"rows": rows[:10], "more": max(rows.count() - 10, 0)}
        return self.page(request, "confirm", **{"selection": sent, "back": self.way_back(request), **wording})

    def confirm(
        self,
        request: HttpRequest,
        then: Callable[[], HttpResponse | None],
        *,
        weakened: Iterable[Any] = (),
        rehearse: Callable[[], object] | None = None,
        form: forms.BaseForm | None = None,
        after: str = "",
        **wording: Any,
    ) -> HttpResponse:
        """Ask, with a `title`, a `text` and a `button`, and call `then` once the admin has agreed.

        With `weakened`, the rows of a `Loss`, the question shows its impact. It is asked again if there was none and
        now is one, or if the answers in `form` leave one. `rehearse` stands in for a `then` that is too slow to try.
        """
        loss, agreed = hooks.Loss(list(weakened), rehearse or then), "confirmed" in request.POST
        agreed = agreed and (form is None or form.is_valid())
        answers = [form.cleaned_data[name] for name in form.changed_data] if form and agreed else []
        try:
            if (warning := warning_about(request, loss, answers, again=not agreed)) or not agreed:
                return self.question(request, form=form, **warning, **wording)
            with authority.change():
                response = then()
        except ValidationError as error:
            if form and agreed:
                form.add_error(None, error.messages)
                return self.question(request, form=form, **wording)
            messages.error(request, " ".join(error.messages))
            return HttpResponseRedirect(self.way_back(request))
        if response:
            return response
        messages.success(request, wording["done"])
        return HttpResponseRedirect(after or self.way_back(request))


def _names(entry: Any) -> list[str]:
    return [entry] if isinstance(entry, str) else entry["items"]


def answers_to(request: HttpRequest) -> Any:
    """The data for the form on a question's page. What leads to that page is a POST too."""
    return request.POST if "confirmed" in request.POST else None


def warning_about(request: HttpRequest, loss: hooks.Loss, choices: Any = (), *, again: bool = False) -> dict[str, Any]:
    """The context for `admin/impact.html`. Empty if there is no impact, or the admin has accepted this very change."""
    change = callers.digest(repr([sorted(row.ref for row in loss.rows), list(choices)]))
    if not loss.rows or (request.POST.get(ACCEPTED) == change and not again):
        return {}
    return {"impact": impact, ACCEPTED: change} if (impact := hooks.impact_of(loss)) else {}


class ActionAdmin(Pages):
    """A row's page is a form beside its read-only facts. Subclasses give `create` and `update`."""

    add_fieldsets: Any = None
    add_button: Any = _("Add")
    form_template = "change_form"

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        raise NotImplementedError

    def update(self, request: HttpRequest, row: Any, form: forms.ModelForm) -> None:
        """Runs after `create` too, for what a new row's form holds besides."""

    def weakened(self, row: Any, form: forms.ModelForm) -> list[Any]:
        """The `rows` of the `Loss` that saving this form would be."""
        return []

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        if not change:
            obj.pk = self.create(request, form).pk
        obj.refresh_from_db()
        self.update(request, obj, form)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        messages.success(request, _("%s is added.") % obj)
        return HttpResponseRedirect(self.url("change", obj.pk))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.add_fieldsets if self.add_fieldsets and not obj else super().get_fieldsets(request, obj)

    def formfield_for_dbfield(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        return db_field.formfield(**kwargs)  # without the widgets that need Django's own scripts

    def _form(self, request: HttpRequest, row: Any, *sent: Any) -> Any:
        plain: Any = self.get_form(request, row)
        merging = type(plain)(plain.__name__, (Merging, plain), {})
        return merging(*sent, instance=row, initial=None if row or sent else request.GET.dict())

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self.save(request, None) if request.method == "POST" else self.form_page(request, None)

    def detail(self, request: HttpRequest, row: Any) -> HttpResponse:
        if request.method != "POST":
            return self.form_page(request, row)
        if not self.has_change_permission(request, row):
            raise PermissionDenied
        return self.save(request, row)

    def save(self, request: HttpRequest, stored: Any) -> HttpResponse:
        """A form that is refused, or warned about, comes back as it was filled in."""

        def read() -> Any:
            return self._form(request, stored and self.row(request, str(stored.pk)), request.POST, request.FILES)

        form, warning = read(), dict[str, Any]()
        try:
            if stored and form.is_valid():
                make = partial(self.save_model, request, form.instance, form, True)
                warning = warning_about(request, hooks.Loss(self.weakened(form.instance, form), make))
            if form.is_valid() and not warning:
                with authority.change():  # so that nothing changes between reading the row and writing it
                    if (form := read()).is_valid():
                        self.save_model(request, row := form.instance, form, bool(stored))
                        return self._saved(request, row) if stored else self.response_add(request, row)
        except ValidationError as error:
            form.add_error(None, error.messages)
        return self.form_page(request, stored, form=form, **warning)

    def _saved(self, request: HttpRequest, row: Any) -> HttpResponse:
        messages.success(request, _("Saved."))
        return HttpResponseRedirect(self.url("change", row.pk))

    def form_page(self, request: HttpRequest, row: Any, form: Any = None, **context: Any) -> HttpResponse:
        editable = not row or self.has_change_permission(request, row)
        if editable and not form:
            form = self._form(request, row)
        sections, facts = [], []
        for title, options in self.get_fieldsets(request, row):
            fields = [form[name] for name in options["fields"] if form and name in form.fields]
            sections += [{"title": title, **options, "fields": fields}] if fields else []
            for name in (name for name in options["fields"] if not (form and name in form.fields)):
                field, _attribute, value = lookup_field(name, row or form.instance, self)
                if field or value is not None:  # a method leaves its fact out by giving None
                    facts.append(
                        (capfirst(str(label_for_field(name, self.model, self))), display.value_of(value, field))
                    )
        return self.page(
            request,
            self.form_template,
            title=str(row) if row else self.add_title,
            row=row,
            form=form,
            media=self.media + form.media if form else self.media,
            sections=sections,
            facts=facts,
            buttons=self.row_buttons(request, row) if row else [],
            button=_("Save") if row else self.add_button,
            **context,
        )

    @property
    def media(self) -> forms.Media:
        """Only what a subclass's `Media` lists, and none of Django's scripts."""
        return forms.Media(getattr(self, "Media", None))


class SecretAdmin(ActionAdmin):
    """For rows that are never edited, and whose secret is shown once. Subclasses give `issue` and `secret_page`."""

    ordering = ["-pk"]

    def issue(self, request: HttpRequest, data: dict[str, Any]) -> tuple[Any, str]:
        """The new row and its secret."""
        raise NotImplementedError

    def secret_page(self, request: HttpRequest, row: Any, secret: str) -> HttpResponse:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        row, form.instance.issued_secret = self.issue(request, form.cleaned_data)
        return row

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.secret_page(request, obj, obj.issued_secret)


def show_secret(request: HttpRequest, *, secret: str, back: str, **wording: Any) -> HttpResponse:
    """No redirect leads here, since the secret would have to be stored to survive it."""
    return resending.holds_secret(page(request, "admin/secret.html", secret=secret, back=back, **wording))
