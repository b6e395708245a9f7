"""Turns Django's `ChangeList` into what `admin/change_list.html` draws."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.utils import lookup_field
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.functional import cached_property
from django.utils.text import capfirst

from identity.admin import display

SELECTED = "_selected_action"
EVERY_MATCH = "select_across"
COUNTED_AHEAD = 1_000


def most_counted(request: HttpRequest, per_page: int) -> int:
    number = request.GET.get(PAGE_VAR, "")
    return per_page * (int(number) if number.isdecimal() and len(number) < 9 else 1) + COUNTED_AHEAD


class ShortSightedPaginator(Paginator):
    """Counts only some way past the page, for lists in which counting would cost more than all else."""

    def __init__(self, request: HttpRequest, rows: QuerySet[Any], per_page: int) -> None:
        super().__init__(rows, per_page)
        self._most = most_counted(request, per_page)

    @cached_property
    def count(self) -> int:
        return self.object_list.values("pk")[: self._most].count()  # type: ignore[attr-defined]

    @property
    def has_more(self) -> bool:
        return self.count == self._most


class Chip(NamedTuple):
    text: str
    without: str  # the address of the list without this filter


def with_ids(rows: QuerySet[Any], ids: Iterable[str]) -> QuerySet[Any]:
    """Ids come from addresses and forms, so one that no row could have is passed over."""
    key = rows.model._meta.pk
    key = key.target_field if key.is_relation else key
    possible = []
    for text in ids:
        try:
            key.run_validators(value := key.to_python(text))
        except ValidationError:
            continue
        if "\0" not in text:
            possible.append(value)
    return rows.filter(pk__in=possible)


def selection(request: HttpRequest, matches: QuerySet[Any]) -> QuerySet[Any]:
    return matches if EVERY_MATCH in request.POST else with_ids(matches, request.POST.getlist(SELECTED))


def table(listed: Any) -> dict[str, Any]:
    headers = [header | {"text": capfirst(str(header["text"]))} for header in result_headers(listed)]
    rows = []
    for row in listed.result_list:
        found = (lookup_field(name, row, listed.model_admin) for name in listed.list_display)
        cells = [display.value_of(value, field) for field, _attribute, value in found]
        if listed.list_display_links is not None:
            cells[0] = display.link(listed.model_admin.url("change", row.pk), cells[0])
        rows.append((row.pk, cells[0], [(header["text"], cell) for header, cell in zip(headers, cells, strict=True)]))
    return {"headers": headers, "rows": rows}


def filters(listed: Any) -> dict[str, Any]:
    """A filter with a `picker` is typed into. Any other is a menu."""
    menus, pickers, chips = [], [], []
    if listed.query:
        chips.append(Chip(f"“{listed.query}”", listed.get_query_string(remove=[SEARCH_VAR])))
    for spec in listed.filter_specs:
        everything, *choices = spec.choices(listed)
        title = capfirst(spec.title)
        chips += [Chip(f"{title}: {one['display']}", everything["query_string"]) for one in choices if one["selected"]]
        if hasattr(spec, "picker"):
            pickers.append(spec.picker())
        else:
            menus.append((title, choices))
    typed = {SEARCH_VAR, PAGE_VAR}
    kept = [(name, value) for name, values in listed.filter_params.items() if name not in typed for value in values]
    return {"menus": menus, "pickers": pickers, "chips": chips, "kept": [pair for pair in kept if pair[1]]}
