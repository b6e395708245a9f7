"""What a caller can do to a run, by whichever route."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings

from identity import audit, directory
from identity.callers import Caller
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.machine import Machine
from openwop_host.engine.masking import plain
from openwop_host.engine.schemas import Schema
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import REQUESTED_BY
from openwop_host.runs import admission, catalogue, rows
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin, RunRow
from openwop_host.runs.tree import drive, new_run_id

ENGINE_VERSION = 1


@dataclass
class Admitted:
    caller: Caller
    entry: catalogue.CurrentVersion
    request: Json
    precheck: Precheck


def admit(caller: Caller, request: Json) -> Admitted:
    """`request` is a well-formed body of createRun. This only reads, so it holds no lock however long it takes."""
    origin = Origin([caller.id], callback_url=request.get("callbackUrl"), workflows=sorted(caller.workflows))
    entry = admission.startable(request["workflowId"], origin, "workflowId")
    workflow, inputs, router = entry.workflow, request.get("inputs", {}), Router()
    if "configurableSchema" in workflow.document and "configurable" in request:
        Schema(workflow.document["configurableSchema"]).check(request["configurable"], "configurable")
    origin.requesters += standing_requesters(caller, named=REQUESTED_BY in inputs)
    origin = admission.check_inputs(workflow, inputs, {}, "inputs", origin, router)
    precheck = Precheck(workflow, inputs, "inputs", origin, router)
    precheck.check()
    return Admitted(caller, entry, request, precheck)


def standing_requesters(caller: Caller, *, named: bool) -> list[int]:
    """Those who count as the requesters of all that a service asks. `named` says that this request has its own."""
    if caller.member.email:
        return []
    must_name_requester, standing = directory.requester_policy(caller.id)
    if must_name_requester and not named:
        raise invalid(f"inputs.{REQUESTED_BY}", f"is required of {caller.member.ref}", reason="requester_required")
    return standing


def start_run(admitted: Admitted) -> RunRow:
    caller, request, workflow = admitted.caller, admitted.request, admitted.entry.workflow
    run_id, origin = new_run_id(), dumps(admitted.precheck.origin)
    row = RunRow(run_id, workflow.id, admitted.entry.digest, caller.id, run_id, workflow.id, "", origin)
    started = {
        "owner": {"tenant": settings.INBOX_TENANT, "subject": caller.subject()},
        "transport": "ui" if caller.lane == "session" else "rest",
        "engineVersion": ENGINE_VERSION,
    } | {key: request[key] for key in ("tags", "metadata") if key in request}
    with drive(router=admitted.precheck.router) as tree:
        run = tree.add(row, admitted.precheck.origin)
        run.machine.start(plain(request.get("inputs", {})), started, request.get("configurable"))
        admitted.precheck.check_started(run.machine)
    return row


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
