"""What our admin pages share: they write only through `identity.actions`, and show its refusals."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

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


class ActionAdmin(ModelAdmin):
    """Subclasses give `create` and `update` in place of Django's saving."""

    list_per_page = 50
    show_full_result_count = False

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        raise NotImplementedError

    def update(self, request: HttpRequest, row: Any, form: forms.ModelForm) -> None:
        """Runs after `create` too, for what a new row's form holds besides."""

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        if not change:
            obj.pk = self.create(request, form).pk
        obj.refresh_from_db()
        self.update(request, obj, form)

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
            messages.error(request, " ".join(error.messages))
            return HttpResponseRedirect(self.list_url)

    @property
    def list_url(self) -> str:
        return url(self.opts.model_name, "changelist")

    def row(self, request: HttpRequest, object_id: str) -> Any:
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        return row

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        context = {**self.admin_site.each_context(request), "opts": self.opts, "back": self.list_url, **context}
        return TemplateResponse(request, f"identity/{template}.html", context)

    def confirm(self, request: HttpRequest, then: Callable[[], HttpResponse | None], **wording: Any) -> HttpResponse:
        """Ask, with a `title`, a `text` and a `button`, and call `then` once the admin has agreed."""
        if "confirmed" not in request.POST:
            selection = [(name, values) for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"]
            return self.page(request, "confirm", selection=selection, **wording)

        def act() -> HttpResponse:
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
        return link(url("auditentry", "changelist", q=row.ref), _("Show in the audit log"))
