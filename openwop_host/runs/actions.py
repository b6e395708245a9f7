"""What a caller can do to a run, by whichever route."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.db import IntegrityError

from identity import audit, directory, encryption
from identity.callers import Caller
from openwop_host.engine import budget, known
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.machine import Machine
from openwop_host.engine.masking import plain
from openwop_host.engine.schemas import Schema
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import REFERENCE, REQUESTED_BY
from openwop_host.runs import admission, catalogue, requests, rows, searching
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin, RunRow
from openwop_host.runs.tree import drive, new_run_id

ENGINE_VERSION = 1


_REFERENCE = Schema({"type": "string", "minLength": 1, "maxLength": 200})


@dataclass
class Admitted:
    caller: Caller
    request: Json
    reference: str = ""
    existing: RunRow | None = None  # what was asked before under the same reference
    digest: str = ""
    precheck: Precheck | None = None
    large: dict[int, known.Known] = field(default_factory=dict)
    run_id: str = field(default_factory=new_run_id)

    def find_existing(self) -> RunRow | None:
        if self.reference:
            workflow_id, inputs = self.request["workflowId"], self.request["inputs"]
            self.existing = requests.with_reference(self.caller, workflow_id, self.reference, inputs)
        return self.existing


def admit(caller: Caller, request: Json, origin: Origin | None = None, router: Router | None = None) -> Admitted:
    """`request` is a well-formed body of createRun. This only reads, so it holds no lock however long it takes."""
    admitted, inputs, router = Admitted(caller, request), request.get("inputs", {}), router or Router()
    stored = catalogue.current(request["workflowId"]) if REFERENCE in inputs else None
    if stored and REFERENCE not in stored.workflow.variables and caller.may_use(request["workflowId"]):
        _REFERENCE.check(inputs[REFERENCE], f"inputs.{REFERENCE}")
        admitted.reference = inputs[REFERENCE]
        inputs = {name: value for name, value in inputs.items() if name != REFERENCE}
    if admitted.find_existing():  # first, since a restarted program must find its answer even if it could not ask now
        return admitted
    origin = origin or admission.origin_of(caller)
    if "callbackUrl" in request:
        origin.callback_url = encryption.encrypt(request["callbackUrl"])
    entry = admission.startable(request["workflowId"], origin, "workflowId")
    workflow = entry.workflow
    if "configurableSchema" in workflow.document and "configurable" in request:
        Schema(workflow.document["configurableSchema"]).check(request["configurable"], "configurable")
    standing = standing_requesters(caller, named=REQUESTED_BY in inputs)
    origin.requesters += [person for person in standing if person not in origin.requesters]
    origin = admission.check_inputs(workflow, inputs, {}, "inputs", origin, router)
    admitted.digest, admitted.precheck = entry.digest, Precheck(workflow, inputs, "inputs", origin, router)
    admitted.precheck.check()
    admitted.large = _read_ahead([*inputs.values(), request.get("metadata")], searched=not workflow.has_children)
    return admitted


def _read_ahead(values: list[object], *, searched: bool) -> dict[int, known.Known]:
    """Does for the large ones what would take long under the lock."""
    with known.memory:
        known.remember(values)
        for large in known.memory.by_id.values():
            large.once(budget.known_size)
            if searched:
                large.once(searching.text_of_large)
        return known.memory.by_id


def standing_requesters(caller: Caller, *, named: bool) -> list[int]:
    """Those who count as the requesters of all that a service asks. `named` says that this request has its own."""
    if caller.member.email or not caller.has_requester_policy:
        return []
    must_name_requester, standing = directory.requester_policy(caller.id)
    if must_name_requester and not named:
        raise invalid(f"inputs.{REQUESTED_BY}", f"is required of {caller.member.ref}", reason="requester_required")
    return standing


def start_run(admitted: Admitted) -> RunRow:
    try:
        return admitted.existing or _start(admitted)
    except IntegrityError:  # of two creates that race with one reference, the second finds the first
        if existing := admitted.find_existing():
            return existing
        raise


def _start(admitted: Admitted) -> RunRow:
    caller, request, precheck, run_id = admitted.caller, admitted.request, admitted.precheck, admitted.run_id
    assert precheck
    workflow, inputs = precheck.workflow, request.get("inputs", {})
    row = RunRow(run_id, workflow.id, admitted.digest, caller.id, run_id, workflow.id, "", dumps(precheck.origin))
    started = {
        "owner": {"tenant": settings.INBOX_TENANT, "subject": caller.subject()},
        "transport": "ui" if caller.lane == "session" else "rest",
        "engineVersion": ENGINE_VERSION,
    } | {key: request[key] for key in ("tags", "metadata") if key in request}
    precheck.router.forget_groups()
    with drive(router=precheck.router) as tree:
        known.memory.by_id.update(admitted.large)
        run = tree.add(row, precheck.origin)
        run.reference = admitted.reference
        run.machine.start(plain(inputs), started, request.get("configurable"))
        precheck.check_started(run.machine)
        requests.pin_addresses(run, inputs)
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


def cancel_run(caller: Caller, run_id: str, reason: str | None = None, *, among: int = 1) -> None:
    """Runs that are cancelled together share one request's budget of children. Jobs stop the rest."""
    with _steer(caller, run_id, "run.cancelled", reason, among) as machine:
        machine.cancel(cancelledBy=caller.member.subject_id, **({"reason": reason} if reason else {}))


@contextmanager
def _steer(caller: Caller, run_id: str, action: str, reason: str | None, among: int = 1) -> Iterator[Machine]:
    own_run(caller, run_id)
    with drive(run_id) as tree:
        tree.budget //= among
        yield tree.load(run_id).machine
        audit.record(caller.id, action, f"run:{run_id}", reason=reason)
