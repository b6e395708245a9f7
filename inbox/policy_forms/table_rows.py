"""Choosing a row of a table. Only its key and its name are ever given out."""

from typing import Any, NamedTuple

from django import forms
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.http import Http404, HttpRequest, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from inbox.fields import base, names
from inbox.fields.picker import Picker, TypedNames
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.lookups import row_name
from openwop_host.policies import tables
from openwop_host.policies.organisation import Directory

_SALT, _SEARCH_FOR_SECONDS = "table-rows", 7 * 86_400


class Row(NamedTuple):
    """With the names that the picker draws by."""

    ref: str
    label: str
    detail: str

    @classmethod
    def of(cls, key: str, name: str) -> "Row":
        return cls(key, name or key, key if name else "")


def by_key(table: str, key: str) -> Row | None:
    cells = None if "\0" in key else Directory().row(table, key)
    return Row.of(next(iter(cells.values())), row_name(cells)) if cells else None


def like(table: str, typed: str, limit: int = names.SHOWN + 1) -> list[Row]:
    found = [Row.of(*row) for row in tables.search(table, typed.replace("\0", ""), limit)]
    return list(dict.fromkeys(filter(None, [by_key(table, typed), *found])))[:limit]


def exactly(table: str, typed: str) -> Row | None:
    """By its key, or by a name that no other row has."""
    if row := by_key(table, typed):
        return row
    named = [row for row in like(table, typed, tables.MAX_ROWS) if fold(row.label) == fold(typed)]
    return named[0] if len(named) == 1 else None


class RowPicker(Picker):
    def __init__(self, table: str, viewer_id: int) -> None:
        super().__init__((), multiple=False, without=())
        self.attrs["placeholder"] = _("Type a name or a code")
        self.table, self.viewer_id = table, viewer_id
        self.offered: list[Row] = []

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        typed = typed_in(value) if isinstance(value, TypedNames) else value or ""
        row = exactly(self.table, typed) if typed else None
        # Whoever is given this form may search its table, whether they start a request, correct one or try a draft.
        url = reverse("policy_forms:rows", query={"for": signing.dumps([self.viewer_id, self.table], salt=_SALT)})
        extra = {"chosen": [row] if row else [], "typed": "" if row else typed, "offered": self.offered, "url": url}
        return base.Widget.get_context(self, name, value, attrs) | extra


def typed_in(entry: TypedNames) -> str:
    return "".join([*entry.texts, *entry.meant][-1:])


class RowField(forms.Field):
    """Cleans to the row's key."""

    widget: RowPicker

    def __init__(self, table: str, viewer_id: int, **options: Any) -> None:
        super().__init__(widget=RowPicker(table, viewer_id), **options)

    def to_python(self, value: Any) -> str:
        if not (typed := typed_in(value)) or typed == self.initial:  # a request keeps a row that has since gone
            return typed
        if row := exactly(self.widget.table, typed):
            return row.ref
        found = self.widget.offered = like(self.widget.table, typed, names.SHOWN)
        problem = _("Which “%(name)s” did you mean?") if found else _("No match for “%(name)s”. Check the spelling.")
        raise forms.ValidationError(problem % {"name": typed[:100]})


@never_cache
@require_safe
@login_required
def suggest(request: HttpRequest) -> JsonResponse:
    try:
        viewer_id, table = signing.loads(request.GET.get("for", ""), salt=_SALT, max_age=_SEARCH_FOR_SECONDS)
    except signing.BadSignature:
        raise Http404 from None
    if viewer_id != request.user.pk:
        raise Http404
    found = like(table, request.GET.get("q", "")[:200])
    note = _("No match.") if not found else _("Keep typing to see others.") if len(found) > names.SHOWN else ""
    return JsonResponse({"results": [row._asdict() for row in found[: names.SHOWN]], "note": note})
