"""How the admin's pages write links, times and values."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from identity.models import Account

EMPTY = "–"  # noqa: RUF001


def url(model: str, page: str, *args: Any, **query: Any) -> str:
    return reverse(f"admin:identity_{model}_{page}", args=args) + (f"?{urlencode(query)}" if query else "")


def link(href: str, text: Any) -> str:
    return format_html('<a href="{}">{}</a>', href, text)


def links(rows: Iterable[Any]) -> str:
    return joined(link(page_of(row), row) for row in rows)


def joined(parts: Iterable[Any]) -> str:
    return format_html_join(", ", "{}", ((part,) for part in parts)) or EMPTY


def page_of(row: Any) -> str:
    model = row._meta.model_name
    if isinstance(row, Account):
        model = "person" if row.kind == Account.Kind.PERSON else "serviceaccount"
    return url(model, "change", row.pk)


def when(time: int | datetime) -> str:
    """Takes milliseconds since 1970 too."""
    at = timezone.localtime(datetime.fromtimestamp(time / 1000, UTC) if isinstance(time, int) else time)
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), dateformat.format(at, "j M Y, H:i T"))


def badge(text: Any, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def copyable(text: str) -> str:
    return format_html(
        '<span class="copyable"><code>{0}</code> <button type="button" class="button" data-copy data-done="{2}" '
        'aria-label="{1} {0}">{1}</button></span>',
        text,
        _("Copy"),
        _("Copied"),
    )


def value_of(value: Any, field: "models.Field[Any, Any] | None" = None) -> Any:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, date):
        return when(value) if isinstance(value, datetime) else dateformat.format(value, "j M Y")
    if isinstance(value, int):
        return f"{value:,}"
    if value is None or value == "":
        return _("Never") if isinstance(field, models.DateTimeField) else EMPTY
    return dict(field.flatchoices).get(value, value) if field and field.choices else value
