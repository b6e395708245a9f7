"""One person's reading of one request: its story, and the step whose content and actions are in front of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from identity import directory
from identity.callers import Caller
from identity.models import IS_REROUTING, AuditEntry
from inbox import readable
from inbox.audit.names import Names
from inbox.lists.rows import Labels
from openwop_host.approvals.allowed import allowed_actions
from openwop_host.engine.values import Json, loads
from openwop_host.runs import eligibility, listing, rerouting
from openwop_host.runs.models import Vote
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step, Story

MOST_STEPS = 30  # a join can count thousands of children


@dataclass
class Reading:
    caller: Caller
    story: Story
    wanted: str = ""  # the gate that a link named
    pinned: bool = False  # stay on it, even if the request has moved on

    @cached_property
    def readable(self) -> dict[str, GateRow]:
        rounds = [gate for step in self.story.steps if step.readable for gate in step.rounds]
        return {gate.id: gate for gate in [*rounds, *self.story.questions]}

    @cached_property
    def outcomes(self) -> dict[str, str]:
        return eligibility.outcomes([*(g for step in self.story.steps for g in step.rounds), *self.story.questions])

    @cached_property
    def current(self) -> GateRow | None:
        """Where the request stands for this person: at what waits for them, or is open, or was decided last."""
        waiting = [gate for gate in self.readable.values() if not self.outcomes[gate.id]]
        mine = (gate for gate in waiting[:MOST_STEPS] if allowed_actions(self.caller, gate) - {"ask", "reply"})
        if waiting:
            return next(mine, waiting[0]) if waiting[1:] else waiting[0]
        return self.story.content or max(self.readable.values(), key=lambda gate: gate.opened_at, default=None)

    @cached_property
    def gate(self) -> GateRow | None:
        named = self.readable.get(self.wanted)
        if named and (self.pinned or not self.outcomes[named.id] or listing.unit_of(named) == named.id):
            return named
        return self.current

    @property
    def is_open(self) -> bool:
        return bool(self.gate and not self.outcomes[self.gate.id])

    @property
    def is_behind(self) -> bool:
        """It shows a step or round that the request has left."""
        gate = self.gate
        return bool(gate and not self.is_open and listing.unit_of(gate) != gate.id and gate is not self.current)

    @cached_property
    def step(self) -> Step | None:
        return next((step for step in self.story.steps if any(gate is self.gate for gate in step.rounds)), None)

    @cached_property
    def all_steps(self) -> list[Step]:
        """A policy's step that never applied to this request is none of its steps."""
        return [step for step in self.story.steps if step.rounds or not step.is_left_out]

    @cached_property
    def steps(self) -> list[Step]:
        """Those that the page tells of."""
        first = self.all_steps[:MOST_STEPS]
        return first if not self.step or any(step is self.step for step in first) else [*first, self.step]

    @cached_property
    def places(self) -> dict[str, tuple[Step, int]]:
        """By a gate's id, its step and the number of its round."""
        return {gate.id: (step, number) for step in self.steps for number, gate in enumerate(step.rounds, 1)}

    @cached_property
    def gates(self) -> list[GateRow]:
        told = [*(gate for step in self.steps for gate in step.rounds), *self.story.questions[:MOST_STEPS]]
        told += [self.gate] if self.gate and all(gate is not self.gate for gate in told) else []
        return sorted(told, key=lambda gate: gate.opened_at)  # those that opened together stay in their steps' order

    def round_of(self, gate: GateRow) -> int:
        """The request's: it goes round when it is sent back, or when an edit has a policy begin again."""
        ends = (g for g in self.gates if g.outcome == "changes_requested" or (g.edited and g.settings.step_name))
        earlier = (g.closed_at or 0 for g in ends if g is not gate and g.lapsed)
        return 1 + len({at for at in earlier if at <= gate.opened_at})

    @cached_property
    def votes(self) -> dict[str, list[Json]]:
        found = defaultdict(list)
        cast = Vote.objects.filter(gate__in=[gate.id for gate in self.gates]).order_by("id")
        for gate_id, record in cast.values_list("gate_id", "record"):
            found[gate_id].append(loads(record))
        return found

    @cached_property
    def _refs(self) -> list[directory.Bound]:
        return [ref for gate in self.gates for ref in (*gate.who.eligible, *gate.who.override, *gate.who.later)]

    @cached_property
    def people(self) -> dict[int, directory.Member]:
        request, named = self.story.request, {ref.id for ref in self._refs if ref.kind == "user"}
        return directory.members({request.owner_id, request.asker_id, *named, *(g.who.asker for g in self.gates)})

    @cached_property
    def _labels(self) -> Labels:
        return Labels({(ref.kind, ref.id) for ref in self._refs})

    def name(self, ref: directory.Bound | eligibility.Standing) -> str:
        return self.people[ref.id].label if ref.kind == "user" and ref.id in self.people else self._labels.of(ref)

    @cached_property
    def names(self) -> Names:
        return Names()

    @cached_property
    def logged(self) -> dict[str, list[tuple[AuditEntry, Json]]]:
        """By target, entries of the log with their details. A page needs only those that change who is asked."""
        found, targets = defaultdict(list), [f"gate:{gate.id}" for gate in self.gates]
        entries = AuditEntry.objects.filter(IS_REROUTING, target__in=targets).select_related("actor")
        for entry in sorted(entries, key=lambda entry: entry.pk):
            found[entry.target].append((entry, loads(entry.details)))
        return found

    def reassignments(self, gate: GateRow) -> list[tuple[AuditEntry, Json]]:
        return [each for each in self.logged[f"gate:{gate.id}"] if each[0].action == "gate.reassigned"]

    def named_in(self, entry: AuditEntry, refs: Iterable[str]) -> list[str]:
        return [self.names.in_entry(entry.pk, ref) for ref in refs]

    def first_asked(self, gate: GateRow) -> list[str]:
        """Worked back from who is asked now, which is all that a gate keeps."""
        asked = [readable.unmasked(self.name(ref)) for ref in gate.who.eligible]
        for entry, details in reversed(self.logged[f"gate:{gate.id}"]):
            if entry.action.startswith("gate."):
                asked = rerouting.asked_before(asked, details, partial(self.named_in, entry))
        return list(dict.fromkeys(asked))

    @property
    def asker(self) -> directory.Member:
        return self.people[self.gate.who.asker if self.gate else self.story.request.asker_id]
