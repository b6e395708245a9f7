"""What is announced as one topic: a gate, or one step of a whole batch."""

from collections.abc import Iterable
from typing import NamedTuple

from identity import directory
from openwop_host.jobs.models import Job
from openwop_host.runs import eligibility, rows
from openwop_host.runs.eligibility import Standing
from openwop_host.runs.models import Dispatch, Gate
from openwop_host.runs.rows import GateRow

TIME_TO_ACT_MS = 4 * 3_600_000


class Batch(NamedTuple):
    id: str
    size: int


def requesters(gate: GateRow) -> set[int]:
    """Those who want the answer. A service's standing requesters are only barred from voting."""
    return {gate.who.requesters[0], gate.who.asker}


def due_at(gate: GateRow) -> int:
    """Its deadline, or the time that a policy allows for it. Zero if it has neither."""
    return min(filter(None, [gate.deadline, gate.settings.due_at]), default=0)


def act_by(gates: Iterable[GateRow]) -> int | None:
    """News of these is urgent if the daily mail would come after this, and leave too little time to act."""
    soonest = min(filter(None, map(due_at, gates)), default=None)
    return soonest and soonest - TIME_TO_ACT_MS


class TopicCache:
    """For one short job. A batch's gates are mostly alike, so each answer is looked up once."""

    def __init__(self) -> None:
        self._batches: dict[str, Batch | None] = {}
        self._open: dict[str, list[GateRow]] = {}
        self._voters: dict[tuple[str, str], dict[int, Standing]] = {}
        self._audiences: dict[str, set[int]] = {}

    def batch(self, gate: GateRow) -> Batch | None:
        """The outermost dispatch above a gate that has more than one child."""
        if gate.lineage and gate.lineage not in self._batches:
            ids = rows.dispatch_ids(gate.lineage)
            sizes = dict(Dispatch.objects.filter(pk__in=ids).values_list("pk", "total"))
            self._batches[gate.lineage] = next((Batch(key, sizes[key]) for key in ids if sizes[key] > 1), None)
        return self._batches.get(gate.lineage)

    def topic(self, gate: GateRow) -> str:
        if batch := self.batch(gate):
            return f"{batch.id}/{gate.node_id}/{(gate.settings.loopback or {}).get('round', 0)}"
        return gate.id

    def is_opening(self, gate_id: str) -> bool:
        """Whether jobs are still starting the children of this gate's batch."""
        batch = (gate := rows.get_gate(gate_id)) and self.batch(gate)
        return bool(batch and Job.objects.filter(key=f"dispatch:{batch.id}").exists())

    def open_with(self, gate_id: str) -> list[GateRow]:
        """The open gates that share a topic with this one, the most urgent first."""
        if not (gate := rows.get_gate(gate_id)):
            return []
        if (topic := self.topic(gate)) == gate.id:
            return [] if eligibility.outcome(gate) else [gate]
        if topic not in self._open:
            found = Gate.objects.open().filter(root_id=gate.root_id, node_id=gate.node_id).order_by("sort_key").rows()
            self._open[topic] = [other for other in found if self.topic(other) == topic]
        return self._open[topic]

    def voters(self, gate: GateRow) -> dict[int, Standing]:
        """Those who have a vote left."""
        if (key := (gate.reach, gate.barred)) not in self._voters:
            self._voters[key] = eligibility.still_to_vote(gate)
        return self._voters[key]

    def audience(self, gate: GateRow) -> set[int]:
        """Those who are only kept informed."""
        if gate.reach not in self._audiences:
            watchers = set(directory.holders(gate.who.audience))
            self._audiences[gate.reach] = watchers and watchers - set(eligibility.voters(gate))
        return self._audiences[gate.reach]
