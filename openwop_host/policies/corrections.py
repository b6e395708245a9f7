"""A policy's request that was sent back waits, inside its own run, for a requester to correct it."""

from identity.callers import Caller
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.policy import CORRECTED, routed
from openwop_host.engine.policy.model import SUBMISSION
from openwop_host.engine.values import Json
from openwop_host.runs import rows
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.rows import GateRow


def awaited(request: Request) -> GateRow | None:
    """The gate at which it waits. Its run is a child if the policy is a part of another workflow."""
    found = Gate.objects.of_requests([request]).open().filter(kind="clarification", node_id=SUBMISSION).order_by("pk")
    return next((gate for gate in found.rows() if gate.settings.is_correction), None)


def waiting(request: Request) -> Json | None:
    """The fields as they stand, if it waits for a correction."""
    run = rows.get_run(gate.run_id) if (gate := awaited(request)) else None
    return routed(run.load_state())["artifactData"] if run else None


def correct(caller: Caller, request: Request, values: Json) -> None:
    """`values` are all its fields."""
    if not (gate := awaited(request)):
        raise Refusal("interrupt_already_resolved", "This request is not waiting for a correction.")
    answer = {"answers": {CORRECTED: values}, "version": gate.version}
    decide(caller=caller, run_id=gate.run_id, node_id=SUBMISSION, value=answer, gate_id=gate.id)
