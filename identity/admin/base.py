"""What our admin pages share: they write only through `identity.actions`, and show its refusals."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

from identity import callers
from identity.admin import hooks
from identity.models import Account

EMPTY = "–"  # noqa: RUF001


def actor(request: HttpRequest) -> Account:
    return cast(Account, request.user)


def url(model: str, page: str, *args: Any, **query: Any) -> str:
    return reverse(f"admin:identity_{model}_{page}", args=args) + (f"?{urlencode(query)}" if query else "")


def link(href: str, text: Any) -> str:
    return format_html('<a class="text-link" href="{}">{}</a>', href, text)


def links(rows: Iterable[Any]) -> str:
    return format_html_join(", ", "{}", ((link(_page_of(row), row),) for row in rows)) or EMPTY


def _page_of(row: Any) -> str:
    model = row._meta.model_name
    if isinstance(row, Account):
        model = "person" if row.kind == Account.Kind.PERSON else "serviceaccount"
    return url(model, "change", row.pk)


def _only_once(request: HttpRequest) -> None:
    """Refuses a form that was sent before, as a reload sends it. Call it in the transaction that makes a secret."""
    # Django masks the CSRF token anew for each page, so it tells one showing of a form from another.
    token = request.POST.get("csrfmiddlewaretoken")
    if token and not cache.add(f"sent:{callers.digest(token)}", True, settings.SESSION_COOKIE_AGE):
        raise ValidationError(_("This form was already sent, so nothing new was made. A key or link is shown once."))


class _WouldStrand(Exception):
    """Leaves Django's saving of a form, so as to ask first."""

    def __init__(self, row: Any, stranded: hooks.Stranded) -> None:
        self.row, self.stranded = row, stranded


def _newly_stranded(request: HttpRequest, loss: hooks.Loss) -> hooks.Stranded | None:
    """None if the admin has been warned already."""
    return hooks.stranded_by(loss) if loss.rows and "strand" not in request.POST else None


class ActionAdmin(ModelAdmin):
    """Subclasses give `create` and `update` in place of Django's saving."""

    list_per_page = 50
    show_full_result_count = False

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

        def save() -> None:
            obj.refresh_from_db()
            self.update(request, obj, form)

        if change and (stranded := _newly_stranded(request, hooks.Loss(self.weakened(obj, form), save))):
            raise _WouldStrand(obj, stranded)
        save()

    def save_related(self, *args: Any, **kwargs: Any) -> None:
        """`update` has stored the relations."""

    def _keep_no_second_log(self, *args: Any, **kwargs: Any) -> None:
        """The audit log replaces Django's."""

    log_addition = log_change = log_deletions = _keep_no_second_log

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except _WouldStrand as warning:
            return self._ask(
                request,
                stranded=warning.stranded,
                title=_("Save these changes to %s?") % warning.row,
                text=_("Nothing is saved yet."),
                button=_("Save anyway"),
                variant="danger",
                back=request.get_full_path(),
            )
        except ValidationError as error:
            # Django has rolled back. A second pass shows the form as it was filled in, with the reason.
            request.refusal = error.messages  # type: ignore[attr-defined]
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, *args, **kwargs)
        if not (reasons := getattr(request, "refusal", None)):
            return form

        def clean(self: forms.ModelForm) -> None:
            raise ValidationError(reasons)

        return type(form.__name__, (form,), {"clean": clean})

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        view = super().changelist_view
        return self._or_refusal(request, lambda: view(request, *args, **kwargs))

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        view = super().delete_view
        return self._or_refusal(request, lambda: view(request, *args, **kwargs))

    def _or_refusal(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        """A POST happens wholly or not at all, however many rows it changes."""
        if request.method != "POST":
            return view()
        try:
            with transaction.atomic():
                return view()
        except ValidationError as error:
            return self._refuse(request, error)

    def _refuse(self, request: HttpRequest, error: ValidationError) -> HttpResponse:
        messages.error(request, " ".join(error.messages))
        return HttpResponseRedirect(self.list_url)

    @property
    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def row(self, request: HttpRequest, object_id: str) -> Any:
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        return row

    def page(self, request: HttpRequest, template: str, folder: str = "identity", **context: Any) -> HttpResponse:
        context = {**self.admin_site.each_context(request), "opts": self.opts, "back": self.list_url, **context}
        return TemplateResponse(request, f"{folder}/{template}.html", context)

    def _ask(self, request: HttpRequest, **wording: Any) -> HttpResponse:
        selection = [(name, values) for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"]
        tone = wording.pop("variant", None)  # under that name it would colour the header's labels too
        return self.page(request, "confirm", selection=selection, tone=tone, **wording)

    def confirm(
        self,
        request: HttpRequest,
        then: Callable[[], HttpResponse | None],
        weakened: Iterable[Any] = (),
        rehearse: Callable[[], object] | None = None,
        once: bool = False,
        **wording: Any,
    ) -> HttpResponse:
        """Ask, with a `title`, a `text` and a `button`, and call `then` once the admin has agreed.

        With `weakened`, the rows of a `Loss`, the question shows what would be stranded. If that was nothing and now
        is something, it is asked again. `rehearse` stands in for a `then` that is too slow to try out.
        `once` is for a `then` that makes a secret, which a reload must not replace.
        """
        try:
            stranded = _newly_stranded(request, hooks.Loss(list(weakened), rehearse or then))
        except ValidationError as error:
            return self._refuse(request, error)
        if stranded or "confirmed" not in request.POST:
            return self._ask(request, stranded=stranded, **wording)

        def act() -> HttpResponse:
            if once:
                _only_once(request)
            if response := then():
                return response
            messages.success(request, wording["done"])
            return HttpResponseRedirect(self.list_url)

        return self._or_refusal(request, act)

    @admin.display(description=_("Ref"))
    def ref_to_copy(self, row: Any) -> str:
        return format_html(
            '<span class="copyable"><code>{0}</code><button type="button" data-copy="{0}" data-done="{2}" '
            'aria-label="{1} {0}">{1}</button></span>',
            row.ref,
            _("Copy"),
            _("Copied"),
        )

    @admin.display(description=_("History"))
    def history(self, row: Any) -> str:
        return link(reverse("audit:log", query={"q": row.ref}), _("Show in the audit log"))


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

    def get_form(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        # A stored row is only looked at, so its form has no fields.
        return super().get_form(request, obj, **({**kwargs, "form": forms.ModelForm, "fields": []} if obj else kwargs))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # Saving always leads to the page with the secret.
        context |= {"show_save_and_continue": False, "show_save_and_add_another": False}
        return super().render_change_form(request, context, *args, **kwargs)

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        _only_once(request)
        row, form.instance.issued_secret = self.issue(request, form.cleaned_data)
        return row

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        # No redirect: the secret would have to be stored somewhere to survive it.
        return self.secret_page(request, obj, obj.issued_secret)
