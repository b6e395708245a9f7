"""What our admin pages share, beyond the shell in `identity.admin`."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from identity import directory
from identity.admin import lists
from identity.admin.base import PER_PAGE, Pages
from identity.admin.display import joined, link, page_of
from identity.directory import Bound
from identity.models import Account, Group, Role
from inbox.fields import names
from inbox.fields.picker import PickerField
from openwop_host.engine.errors import Refusal
from openwop_host.runs.models import listed

_FEW_MATCHES = 500
_MODELS: dict[str, Any] = {"user": Account, "group": Group, "role": Role}


def paged(request: HttpRequest, name: str, rows: Any) -> Page:
    return Paginator(rows, PER_PAGE).get_page(request.GET.get(name))


@contextmanager
def refusal_as_error(subject: str = "") -> Iterator[None]:
    """For `confirm`, which knows only Django's errors. `subject` begins a problem that names none. Also a decorator."""
    try:
        yield
    except Refusal as refusal:
        raise ValidationError(f"{subject} {refusal.problem.rstrip('.')}.".lstrip()) from None


def searched_once(rows: QuerySet[Any], tests: Iterable[Q], known: Iterable[str]) -> QuerySet[Any]:
    """Those with a `known` id, and those that meet any test.

    Django counts a list and then reads it. With few matches, each of these would search the whole table.
    """
    ids, common = set(known), []
    for test in tests:
        found = list(rows.model.objects.filter(test).values_list("pk", flat=True)[: _FEW_MATCHES + 1])
        ids.update(found)
        common += [test] if len(found) > _FEW_MATCHES else []
    return rows.filter(Q(Q(pk__in=listed(ids)), *common, _connector=Q.OR))


class Names:
    """Writes refs as names that lead to their pages. Give it all of a page's refs at once."""

    def __init__(self, refs: Iterable[Bound]) -> None:
        wanted = set(refs)
        self._rows = {
            (kind, pk): row
            for kind, model in _MODELS.items()
            for pk, row in model.objects.in_bulk({ref.id for ref in wanted if ref.kind == kind}).items()
        }

    def of(self, refs: Iterable[Bound]) -> str:
        found = ((ref, self._rows.get((ref.kind, ref.id))) for ref in refs)
        return joined(link(page_of(row), row) if row else ref.ref for ref, row in found)


def named(refs: Iterable[str]) -> str:
    """For refs as they were written. One that names nothing now stays as it is."""
    found = {ref: directory.bind_any(ref) for ref in refs}
    known = Names(bound for each in found.values() for bound in each)
    return joined(known.of(each) if len(each) == 1 else ref for ref, each in found.items())


def changes(form: forms.BaseForm, name: str) -> tuple[list[Any], list[Any]]:
    """The rows that were added to a picker, and those that were taken from it."""
    before = {row.ref: row for row in form[name].initial or ()}
    after = {each.ref: each for each in form.cleaned_data[name]}
    added = [each.row() for ref, each in after.items() if ref not in before]
    return added, [row for ref, row in before.items() if ref not in after]


def find(text: str, kinds: Collection[str]) -> Any:
    """The one row that a ref or a name means, if there is one. It may be a deactivated person."""
    found: list[tuple[str, int]] = [(bound.kind, bound.id) for bound in directory.bind_any(text) if bound.kind in kinds]
    if not found:
        index = names.Index(kinds, only_for=text)
        found = [(each.kind, each.id) for each in index.exactly(text) or index.like(text)]
    return _MODELS.get(found[0][0], Account).objects.get(pk=found[0][1]) if len(found) == 1 else None


class PickerFilter(admin.SimpleListFilter):
    """A list's filter by a person, a group or a role, of which there may be too many for a menu."""

    kinds: Collection[str]
    parameter_name: str

    def __init__(self, request: HttpRequest, params: dict[str, Any], *args: Any) -> None:
        # The picker sends what was chosen and what is typed, under one name.
        self.text = next(filter(None, map(str.strip, reversed(params.pop(self.parameter_name, [])))), "")[:300]
        self.row = find(self.text, self.kinds) if self.text else None
        super().__init__(request, params | {self.parameter_name: [self.text]} if self.text else params, *args)

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(self.text, self.row or _("“%s” names nobody, or more than one") % self.text)] if self.text else []

    def has_output(self) -> bool:
        return True

    def picker(self) -> str:
        attrs = {"aria-label": self.title, "placeholder": self.title}
        return PickerField(kinds=self.kinds, multiple=False).widget.render(self.parameter_name, None, attrs)

    def matching(self, row: Any) -> Q:
        raise NotImplementedError

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not self.text:
            return queryset
        return queryset.filter(self.matching(self.row)) if self.row else queryset.none()


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"), max_length=2000, widget=forms.Textarea({"rows": 2}), help_text=_("Kept in the audit log.")
    )


class _FoundOnce(ChangeList):
    """Django counts a list and then reads it. With few matches, each of these would search the whole table."""

    model_admin: "ReadOnlyAdmin"

    def get_results(self, request: HttpRequest) -> None:
        every = self.queryset
        ids = self.model_admin.first_ids(self, lists.most_counted(request, self.list_per_page))
        self.queryset = self.root_queryset.filter(pk__in=listed(ids)).order_by(*every.query.order_by)
        super().get_results(request)
        self.queryset = every  # for an action on all that match


class ReadOnlyAdmin(Pages):
    """For what runs and jobs have written. Its first column makes its own link."""

    list_display_links = None

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return _FoundOnce

    def first_ids(self, shown: Any, most: int) -> Iterable[Any]:
        return shown.queryset.values_list("pk", flat=True)[:most]

    def get_paginator(self, request: HttpRequest, queryset: Any, per_page: int, *args: Any, **kwargs: Any) -> Any:
        return lists.ShortSightedPaginator(request, queryset, per_page)


def row_button(address: str, text: Any) -> str:
    """Posts the list's own form to `address`."""
    return format_html('<button class="button" formaction="{}">{}</button>', address, text)
