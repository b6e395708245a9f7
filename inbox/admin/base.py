"""What the pages for running the service share."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminTextareaWidget

from openwop_host.engine.values import moment

PAGE_SIZE = 50
_FEW_MATCHES = 500


def when(time: int | datetime) -> str:
    at = timezone.localtime(moment(time) if isinstance(time, int) else time)
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), f"{at:%Y-%m-%d %H:%M %Z}")


def badge(text: Any, tone: str) -> str:
    return format_html('<span class="ops-badge ops-{}">{}</span>', tone, text)


def row_button(address: str, text: Any) -> str:
    """Posts the list's own form to `address`."""
    return format_html('<button class="text-link ops-button" formaction="{}">{}</button>', address, text)


def paged(request: HttpRequest, name: str, rows: Any) -> Page:
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get(name))


def searched_once(rows: QuerySet[Any], test: Q) -> QuerySet[Any]:
    """Django counts a list and then reads it. With few matches, each of these would search the whole table."""
    ids = list(rows.filter(test).order_by().values_list("pk", flat=True)[: _FEW_MATCHES + 1])
    return rows.filter(test if len(ids) > _FEW_MATCHES else Q(pk__in=ids))


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"),
        max_length=2000,
        widget=UnfoldAdminTextareaWidget({"rows": 2}),
        help_text=_("Kept in the audit log."),
    )


class ReadOnlyAdmin(ModelAdmin):
    """Django's list, and a page of our own for each row. Django itself writes nothing."""

    list_display_links = None
    list_per_page = PAGE_SIZE
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    class Media:
        css = {"all": ["operations/operations.css"]}

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django lets a URL filter on any column, which would let hidden ones be guessed letter by letter.
        return lookup in {getattr(entry, "parameter_name", None) for entry in self.list_filter}

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if "\0" in object_id or (row := self.get_queryset(request).filter(pk=object_id).first()) is None:
            raise Http404
        return self.detail(request, row)

    def detail(self, request: HttpRequest, row: Any) -> HttpResponse:
        raise Http404

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        context = {**self.admin_site.each_context(request), "opts": self.opts, **context}
        return TemplateResponse(request, f"operations/{template}.html", context)
