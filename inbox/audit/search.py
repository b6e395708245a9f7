"""Which entries of the log a page or an export is about."""

import re
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import F, Q, QuerySet, Subquery, Value
from django.db.models.expressions import OuterRef, RawSQL
from django.db.models.functions import Concat, Substr
from django.db.models.lookups import IsNull
from django.utils.translation import gettext_lazy as _

from identity.audit import sealing
from identity.audit.models import Checkpoint, Link
from identity.models import Account, AuditEntry
from inbox.audit import sentences
from inbox.audit.lines import GATE, RUN
from inbox.fields import names
from inbox.reports import text
from inbox.reports.filters import day_field, people_named, start_of
from inbox.reports.models import Gist, Line, Mention
from openwop_host.runs import listing, searching
from openwop_host.runs.models import Gate, Request

MOST_PEOPLE = 20  # that a name may fit
FEW = 2_000  # matches are listed; with more, a page fills sooner by testing each line in turn
_ID, _DIGEST = re.compile("[0-9a-f]{8}"), re.compile("[0-9a-f]{33}")  # or part of one


class Search(forms.Form):
    q = forms.CharField(label=_("Search"), required=False, max_length=200)
    person = forms.CharField(label=_("By or about"), required=False, max_length=256)
    kind = forms.ChoiceField(
        label=_("Kind"),
        required=False,
        choices=[("", _("Any")), *((kind, label) for kind, (label, _starts) in sentences.KINDS.items())],
    )
    since, until = day_field(_("From")), day_field(_("To"))
    before = forms.IntegerField(required=False, min_value=0, max_value=2**62)

    def clean_person(self) -> list[Account]:
        ids = people_named(self.cleaned_data["person"]) or []
        if len(ids) > MOST_PEOPLE:
            raise forms.ValidationError(_("Type more of the name."))
        return list(Account.objects.filter(pk__in=ids))

    @property
    def is_narrowed(self) -> bool:
        """Then it reads the log's lines, which must be up to date."""
        return self.is_valid() and any(value for name, value in self.cleaned_data.items() if name != "before")

    def ids(self) -> QuerySet[Any, int]:
        if not self.is_narrowed:
            every = AuditEntry.objects.values_list("id", flat=True)
            return every if self.is_valid() else every.none()
        found, asked = Line.objects.all(), self.cleaned_data
        if asked["since"]:
            found = found.filter(at__gte=start_of(asked["since"]))
        if asked["until"]:
            found = found.filter(at__lt=start_of(asked["until"], 1))
        if asked["kind"]:
            found = found.filter(sentences.of_kind(asked["kind"]))
        if asked["person"]:
            found = found.filter(_by_or_about(asked["person"]))
        are_few = False
        for typed in asked["q"].split()[:10]:
            word = searching.fold(typed)
            tests = [_among("gist", Gist.objects.filter(text__contains=word).values_list("pk", flat=True))]
            named = names.holding(Account.objects.all(), [word])
            tests += [_among("actor", named.values_list("pk", flat=True)), *_by_id(word)]
            # Once one word has left few lines, it is quicker to test those than to read the register's words again.
            listed = None if are_few else _about_few_items_with(word)
            about = _about_an_item_with(typed, [key for key, title in self._batch_titles if word in title])
            found = found.filter(Q(*tests, about if listed is None else listed & about, _connector=Q.OR))
            are_few = are_few or (" " in asked["q"] and listed is not None and not found.order_by("id")[FEW:].exists())
        return found.values_list("id", flat=True)

    @cached_property
    def _batch_titles(self) -> list[tuple[str, str]]:
        """Folded here, since a batch has no gate of its own, and so no folded text until the register's job has run."""
        batches = Request.objects.filter(pk__in=Request.objects.filter(parent__isnull=False).values("parent"))
        return [(key, searching.fold(title)) for key, title in batches.values_list("pk", "title")]


def _among(column: str, values: Any) -> Q:
    """Few are listed, so that with none the test costs nothing."""
    first = list(values[: FEW + 1])
    return Q((f"{column}__in", first if len(first) <= FEW else values))


def _by_or_about(people: list[Account]) -> Q:
    """An entry's link names its target by id, which finds those from before a change of address."""
    refs = [ref for person in people for ref in (person.ref, f"user:{person.subject_id}")]
    named = Mention.objects.filter(ref__in=[*refs, *(person.subject_id for person in people)])
    return (
        Q(actor__in=[person.pk for person in people])
        | _among("gist", named.values_list("gist", flat=True))
        | _among("id", Link.objects.filter(target__in=refs).values_list("entry", flat=True))
    )


def _by_id(word: str) -> list[Q]:
    """These are in no gist, since they would make each one different."""
    if _DIGEST.search(word):
        return [_among("id", AuditEntry.objects.filter(details__contains=word).values_list("pk", flat=True))]
    return [Q(item__contains=word)] if _ID.search(word) else []


def _about_an_item_with(word: str, batch_ids: list[str]) -> Q:
    """An entry names its item by id alone, while people know it by its title, amount or data."""
    gate_id, run_id = (Substr(OuterRef("item"), len(kind) + 1) for kind in (GATE, RUN))
    gates = Gate.objects.filter(search__contains=searching.fold(word))
    in_title = Q(title__icontains=word) | Q(pk__in=RawSQL(*searching.listed(batch_ids)))
    places = [
        (GATE, gates.filter(pk=gate_id)),
        (RUN, gates.filter(root_id=run_id, run=run_id)),  # each of these two has an index
        (RUN, gates.filter(request=run_id).exclude(request=F("root_id"))),
        (RUN, Request.objects.filter(in_title, pk=run_id)),  # for one that has no gate of its own
    ]
    # With EXISTS, PostgreSQL may read every gate first.
    tests = (Q(IsNull(Subquery(rows.values("pk")[:1]), False), item__startswith=kind) for kind, rows in places)
    return Q(*tests, _connector=Q.OR)


def _about_few_items_with(word: str) -> Q | None:
    """Narrows the entries by way of the register's words, unless many requests have this one."""
    changed, parts = text.unindexed(), word.split()
    if changed is None or not parts or (indexed := text.requests_with(parts)) is None or len(indexed) > FEW:
        return None
    last = Checkpoint.objects.order_by("at_sequence").last()
    gates = RawSQL(*listing.of_requests(changed | indexed, f"'{GATE}' || g.id"))
    runs = Request.objects.filter(pk__in=RawSQL(*searching.listed(changed | indexed)))
    ids = list(sealing.unsealed(last).values_list("id", flat=True))
    for targets in (gates, runs.values(target=Concat(Value(RUN), "pk"))):  # with OR, PostgreSQL reads every link
        ids += Link.objects.filter(target__in=targets).values_list("entry", flat=True)
    return Q(id__in=RawSQL(*searching.listed(ids)) if ids else [])
