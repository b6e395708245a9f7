"""Changes who is asked at a gate that is already open. Its payload and its events stay as they were."""

from django.dispatch import Signal

from identity import audit
from identity.directory import Bound
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import eligibility, gates
from openwop_host.runs.rows import GateRow
from openwop_host.runs.tree import LiveRun, Tree, drive, performs

# Sent inside the transaction, with `gate` and `added`, the refs that are newly eligible.
rerouted = Signal()


def reroute(tree: Tree, gate: GateRow, eligible: list[Bound]) -> None:
    added = [ref for ref in eligible if ref not in gate.who.eligible]
    tree.touch(gate)
    gates.regrant(gate, eligible)
    tree.touch(gate)
    rerouted.send(None, gate=gate, added=added)


@performs(OpenInterrupt)
def plan_escalation(tree: Tree, run: LiveRun, command: OpenInterrupt) -> None:
    if delay := command.extras.get("escalateAfterMs"):
        outbox.schedule("escalate", command.id, {"runId": run.row.id, "gateId": command.id}, due_at=tree.now + delay)


@outbox.handler("escalate")
def escalate(payload: Json) -> None:
    with drive(payload["runId"]) as tree:
        gate = tree.gate(payload["gateId"])
        later = [ref for ref in gate.who.later if ref not in gate.who.eligible and gates.still_exists(ref)]
        if later and not eligibility.outcome(gate):
            reroute(tree, gate, [*gate.who.eligible, *later])
            audit.record(None, "gate.escalated", f"gate:{gate.id}", added=[ref.ref for ref in later])
