"""The search and filters that narrow a list, each in words and with the address that takes it off."""

from datetime import date
from decimal import Decimal
from operator import itemgetter
from typing import Any

from django.utils.formats import date_format
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from inbox.lists.query import DUE, OUTCOMES, SORTS, Query


def of(query: Query, refs: dict[str, str], batch: str) -> list[tuple[str, str]]:
    """`refs` has the names of the reader's groups and roles, and `batch` the title of the one that is listed."""
    words = {
        "batch": lambda _id: batch or _("One batch"),
        "q": lambda text: f"“{text}”",
        "min": lambda amount: _("At least %s") % f"{Decimal(amount):,f}",
        "max": lambda amount: _("At most %s") % f"{Decimal(amount):,f}",
        "from": lambda day: _("From %s") % date_format(date.fromisoformat(day), "j M Y"),
        "to": lambda day: _("Until %s") % date_format(date.fromisoformat(day), "j M Y"),
        "requester": lambda name: _("Requester: %s") % name,
        "workflow": lambda name: _("Workflow: %s") % name,
        "through": lambda ref: refs.get(ref, _("Another group or role")),
        "due": lambda hours: _("Due %s") % DUE[hours].lower(),
        "outcome": lambda outcome: OUTCOMES[outcome][0],
        "by": lambda _who: _("By my stand-in"),
        "sort": lambda order: SORTS[order],
    }
    return [
        (str(say(query.given[name])), query.list_url(**{name: "", "start": ""}))
        for name, say in words.items()
        if name in query.given
    ]


def selects(query: Query, refs: dict[str, str]) -> list[tuple[str, str, SafeString]]:
    """The filters that are a choice: each with its name, its label and its options."""
    anything, usual = _("Any"), _("Soonest deadline") if query.is_open else _("Latest first")
    found: list[tuple[str, str, dict[str, Any]]] = []
    if query.has_refs:
        found.append(("through", _("Group or role"), {"": anything} | dict(sorted(refs.items(), key=itemgetter(1)))))
    if query.view == "decided":
        found.append(("by", _("Decided by"), {"": _("Me or my stand-in"), "stand-in": _("My stand-in")}))
    if query.is_open:
        found.append(("due", _("Deadline"), {"": anything} | DUE))
    else:
        found.append(("outcome", _("Outcome"), {"": anything} | {key: each[0] for key, each in OUTCOMES.items()}))
    found.append(("sort", _("Order"), {"": usual} | SORTS))
    return [(name, label, _options(options, query.given.get(name, ""))) for name, label, options in found]


def _options(options: dict[str, Any], chosen: str) -> SafeString:
    listed = ((value, " selected" if value == chosen else "", label) for value, label in options.items())
    return format_html_join("", '<option value="{}"{}>{}</option>', listed)
