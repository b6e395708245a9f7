"""One page of a list, and where to go from it after a decision."""

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity.callers import Caller
from inbox.lists import chips, facts, prompts, rows, snoozing
from inbox.lists import query as choices
from inbox.lists.query import Query
from openwop_host.approvals.allowed import allowed_actions
from openwop_host.runs import eligibility, listing
from openwop_host.runs.listing import Listing
from openwop_host.runs.rows import GateRow

SIZE = 50
COUNT_CAP = 99
MATCHES_CAP = 500


class Page:
    def __init__(self, query: Query, *, size: int = SIZE, end: str = "") -> None:
        """`end` is the key at which the next page began, for a page that is already on someone's screen."""
        self.query, source = query, query.listing
        self._in_batch = "batch" in query.given
        bounds = [source.before(end)] if end else []
        found = source.entries(size + 1, *bounds, start=query.given.get("start", ""), in_batches=not self._in_batch)
        self.next = str(found[size].key) if len(found) > size else ""
        # Nothing stands before the first page's first row, so a count need not look there again.
        is_first = found and not query.given.keys() & {"start", "sort"}
        self._from_first = [source.starting_at(found[0].key)] if is_first else []
        self.gates = list(listing.load([entry.id for entry in found[:size]]))
        self._batch_of = {entry.id: entry.batch for entry in found[:size] if entry.batch}
        self._batches = listing.batches(set(self._batch_of.values()))
        self._facts = facts.of(self.gates, query.tab.source)
        self._words = listing.last_words([gate.id for gate in self.gates])

    @cached_property
    def count(self) -> str:
        """How many items wait for this person, whichever list is shown."""
        caller = self.query.caller
        for_me = Listing(caller, holdings=self.query.holdings, also=prompts.sources(caller))
        waiting = for_me.find(COUNT_CAP + 1, snoozing.awake(caller))
        return f"{COUNT_CAP}+" if len(waiting) > COUNT_CAP else str(len({found.unit for found in waiting}) or "")

    @property
    def fingerprint(self) -> str:
        shown = [(g.id, g.version, g.accepts, g.outcome, self._facts[g.id][:-2]) for g in self.gates]
        return digest(shown, sorted(self._words.items()), sorted(self._batches.items()), self.count)

    def _matches(self) -> str:
        """How many requests a search or filter leaves. A batch counts its items."""
        if self.next or self._batches or "start" in self.query.given:
            found = replace(self.query.listing, order="").find(MATCHES_CAP + 1, *self._from_first)
            count = len({each.unit for each in found})
            if len(found) > MATCHES_CAP:
                return _("More than %(count)s requests") % {"count": f"{MATCHES_CAP:,}"}
        else:
            count = len(self.gates)
        return ngettext("%(count)s request", "%(count)s requests", count) % {"count": count}

    def context(self) -> dict[str, Any]:
        query, builder = self.query, rows.RowBuilder(self.query, self.gates, self._facts, self._words)
        made = [
            builder.batch(gate, self._batches[gate.batch])
            if gate.id in self._batch_of and not self._in_batch
            else builder.gate(gate)
            for gate in self.gates
        ]
        held = set().union(*query.holdings.values())
        refs = {f"{kind}:{key}": label for (kind, key), label in builder.labels.items() if (kind, key) in held}
        batch = self._batches.get(query.given.get("batch", ""))
        return {
            "query": query,
            "rows": made,
            "can_pick": query.can_decide,
            "root": reverse("inbox:list"),
            "suffix": query.string(),
            "count": self.count,
            "fingerprint": self.fingerprint,
            "end": self.next,
            "next_url": query.list_url(start=self.next) if self.next else "",
            "first_url": query.list_url(start="") if "start" in query.given else "",
            "chips": chips.of(query, refs, rows.batch_title(batch) if batch else ""),
            "matches": self._matches,
            "askers": sorted({builder.people[gate.who.asker].label for gate in self.gates}),
            "tabs": [(view, tab.label) for view, tab in choices.TABS.items()],
            "selects": chips.selects(query, refs),
            "spans": snoozing.SPANS,
        }


def digest(*facts: Any) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=8).hexdigest()


def item_fingerprint(caller: Caller, gate: GateRow) -> str:
    """Of all that others can change on a request's page, the reader's right to decide included."""
    gates = [gate, *listing.siblings([gate])[gate.id]]
    steps = [(each.version, each.barred, each.reach, each.outcome) for each in gates]
    said = sorted(listing.last_words([each.id for each in gates]).items())
    may = sorted(allowed_actions(caller, gate))
    return digest(steps, said, may, eligibility.outcome(gate), listing.headings([gate.request_id]))


def after_deciding(query: Query, gate: GateRow) -> str:
    """The rest of its batch comes first, then what stood below it, then what was passed over."""
    here = reverse("inbox:item", args=[gate.id]) + query.string()
    if not query.can_decide:
        return here
    source = query.listing
    below = source.after(source.key_of(gate))
    searches = [[source.in_batch(gate.batch), below]] if gate.batch else []
    for clauses in [*searches, [below], []]:
        if found := source.find(1, *clauses):
            start = query.given.get("start", "") if clauses else ""
            return reverse("inbox:item", args=[found[0].id]) + query.string(start=start)
    return query.list_url(start="", batch="")
