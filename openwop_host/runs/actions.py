"""What a caller can do to a run, by whichever route."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from identity import audit
from identity.callers import Caller
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.errors import Refusal
from openwop_host.engine.machine import Machine
from openwop_host.engine.masking import plain
from openwop_host.engine.values import dumps
from openwop_host.runs import rows
from openwop_host.runs.admission import Admitted, Forecast
from openwop_host.runs.rows import RunRow
from openwop_host.runs.tree import LiveRun, drive, new_run_id

ENGINE_VERSION = 1


def start_run(admitted: Admitted) -> RunRow:
    caller, request, workflow = admitted.caller, admitted.request, admitted.entry.workflow
    run_id, origin = new_run_id(), dumps(admitted.origin)
    row = RunRow(run_id, workflow.id, admitted.entry.digest, caller.id, run_id, workflow.id, "", origin, "", 0, "")
    started = {
        "owner": {"tenant": settings.INBOX_TENANT, "subject": caller.subject()},
        "transport": "ui" if caller.lane == "session" else "rest",
        "engineVersion": ENGINE_VERSION,
    } | {key: request[key] for key in ("tags", "metadata") if key in request}
    with drive(router=admitted.router) as tree:
        run = tree.add(row, admitted.origin)
        run.machine.start(plain(request.get("inputs", {})), started, request.get("configurable"))
        if not workflow.fixture:
            _check_first_gates(admitted, run)
    return row


def _check_first_gates(admitted: Admitted, run: LiveRun) -> None:
    """The gates that opened at once are certain now, even those that admission could not foresee."""
    workflow = run.machine.workflow
    forecast = Forecast(workflow, {}, "inputs", admitted.origin, admitted.router)
    for command in run.machine.commands:
        if isinstance(command, OpenInterrupt) and command.routing:
            forecast.check_refs(workflow.nodes[command.node_id], command.routing)
            forecast.check_quorum(workflow.nodes[command.node_id], command.routing, certain=True)


def owns(caller: Caller, run: RunRow) -> bool:
    return caller.may_use(run.root_workflow_id) and (run.owner_id == caller.id or "runs:admin" in caller.scopes)


def own_run(caller: Caller, run_id: str, *, with_state: bool = False) -> RunRow:
    """Someone else's run is answered exactly as one that does not exist."""
    run = rows.get_run(run_id, with_state=with_state)
    if not run or not owns(caller, run):
        raise Refusal("not_found", "There is no such run.")
    return run


def pause_run(caller: Caller, run_id: str, drain_policy: str, reason: str | None) -> None:
    with _steer(caller, run_id, "run.paused", reason) as machine:
        machine.pause(drain_policy, reason)


def resume_run(caller: Caller, run_id: str, reason: str | None) -> None:
    with _steer(caller, run_id, "run.resumed", reason) as machine:
        machine.resume(reason)


def cancel_run(caller: Caller, run_id: str, reason: str | None = None) -> None:
    with _steer(caller, run_id, "run.cancelled", reason) as machine:
        machine.cancel(cancelledBy=caller.member.subject_id, **({"reason": reason} if reason else {}))


@contextmanager
def _steer(caller: Caller, run_id: str, action: str, reason: str | None) -> Iterator[Machine]:
    own_run(caller, run_id)
    with drive(run_id) as tree:
        yield tree.load(run_id).machine
        audit.record(caller.id, action, f"run:{run_id}", reason=reason)
