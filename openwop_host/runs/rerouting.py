"""Changes who is asked at a gate that is already open. Its payload and its events stay as they were."""

from collections.abc import Callable, Iterable, Sequence

from django.dispatch import Signal

from identity import audit, directory
from identity.directory import Bound
from openwop_host.engine import limits
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import eligibility, gates
from openwop_host.runs.rows import GateRow, get_gate
from openwop_host.runs.tree import LiveRun, Tree, drive

# Sent inside the transaction, with `gate` and `added`, the refs that are newly eligible.
rerouted = Signal()
# The other kinds wait for a token, so nobody is asked.
ROUTED_KINDS = ("approval", "clarification", "low-confidence")


def reroute(tree: Tree, gate: GateRow, eligible: list[Bound], by: int | None = None) -> None:
    added = [ref for ref in eligible if ref not in gate.who.eligible]
    tree.touch(gate)
    gates.regrant(gate, eligible)
    tree.touch(gate)
    rerouted.send(None, gate=gate, added=added, by=by)


def reassign(
    *,
    actor_id: int,
    gate_id: str,
    refs: Sequence[str],
    reason: str,
    going: Sequence[Bound] = (),
    even_short: bool = False,
) -> None:
    """Ask `refs` in place of `going`, or of everyone who is asked now. Votes, the quorum and the requesters stay."""
    if not reason.strip():
        raise invalid("reason", "is required")
    if not 0 < len(refs) <= limits.REFS:
        raise invalid("refs", f"must name from 1 to {limits.REFS} people, groups or roles")
    if not (found := get_gate(gate_id)):
        raise Refusal("not_found", "There is no such item.")
    with drive(found.run_id) as tree:
        tree.load(found.run_id)  # so that the request's other steps are looked at again
        tree.settle()
        gate = tree.gate(gate_id)  # read again, under the lock
        if obstacle := why_fixed(gate):
            raise Refusal("run_state_conflict", obstacle)
        before = [ref.ref for ref in gate.who.eligible] + gate.who.unknown
        leaving = {ref[:2] for ref in going or gate.who.eligible}
        staying = [ref for ref in gate.who.eligible if ref[:2] not in leaving and gates.still_exists(ref)]
        if going and leaving.isdisjoint(ref[:2] for ref in gate.who.eligible):
            raise Refusal("run_state_conflict", "It does not name those who were to be taken away.")
        eligible = list({ref[:2]: ref for ref in [*staying, *map(_bind, refs)]}.values())
        gate.who.unknown = []
        reroute(tree, gate, eligible, by=actor_id)
        if not even_short and (cause := eligibility.stuck_cause(gate, tree.router)):
            barred = "Requesters, those who have voted and those who approve another step do not count."
            raise invalid("refs", f"reach too few people. {cause} {barred}")
        after = [ref.ref for ref in eligible]
        audit.record(actor_id, "gate.reassigned", f"gate:{gate.id}", before=before, after=after, reason=reason.strip())


def asked_before(asked: list[str], details: Json, named: Callable[[Sequence[str]], Iterable[str]]) -> list[str]:
    """Undoes a logged reassignment or escalation. `named` spells the log's refs as `asked` does."""
    if "before" in details:
        return list(named(details["before"]))
    added = set(named(details.get("added", ())))
    return [each for each in asked if each not in added]


def why_fixed(gate: GateRow) -> str | None:
    """Why a gate cannot be reassigned to anyone."""
    if eligibility.outcome(gate):
        return "This request is no longer open."
    if gate.kind not in ROUTED_KINDS:
        return "This request waits for another system, not for a person."
    if gate.settings.is_correction:
        return "It waits for its requester to correct it, which nobody else can do."
    if gate.who.requester_unknown:
        return "Its requester is not known, so they could not be kept from approving. Cancel the run and ask again."
    return None


def _bind(ref: str) -> Bound:
    found = directory.bind_any(ref)
    if not found:
        raise invalid("refs", f"{ref} names no person, group or role")
    if len(found) > 1:
        raise invalid("refs", f"{ref} could mean {' or '.join(bound.ref for bound in found)}")
    return found[0]


def plan_escalation(tree: Tree, run: LiveRun, command: OpenInterrupt) -> None:
    if delay := command.settings.escalate_after_ms:
        outbox.schedule("escalate", command.id, {"runId": run.row.id, "gateId": command.id}, due_at=tree.now + delay)


def escalate(payload: Json) -> None:
    with drive(payload["runId"]) as tree:
        tree.load(payload["runId"])
        tree.settle()
        gate = tree.gate(payload["gateId"])
        later = [ref for ref in gate.who.later if ref not in gate.who.eligible and gates.still_exists(ref)]
        if later and not eligibility.outcome(gate):
            reroute(tree, gate, [*gate.who.eligible, *later])
            audit.record(None, "gate.escalated", f"gate:{gate.id}", added=[ref.ref for ref in later])
