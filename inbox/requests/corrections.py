"""Correcting a request that was sent back.

A policy waits for that inside its run. Any other run has ended by then, so the correction is a new run, from the
start: no condition or approval that relied on the old inputs carries over. The request keeps its row and its id, and
the earlier gates become its earlier rounds.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from identity import audit, callers, directory, encryption
from identity.callers import Caller
from inbox.policy_forms import runs
from openwop_host.engine import graph
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.inputs import variables_read
from openwop_host.engine.nodes.policy import routed
from openwop_host.engine.policy.model import SUBMISSION
from openwop_host.engine.values import Json, dumps, loads, same
from openwop_host.engine.workflow import REFERENCE, REQUESTED_BY, Workflow
from openwop_host.policies import corrections as policies
from openwop_host.runs import actions, admission, outcomes, requests, story
from openwop_host.runs.models import Gate, PinnedRef, Request, Run
from openwop_host.runs.routing import Router
from openwop_host.runs.tree import LiveRun, Tree, drive

UNCHANGED = "Nothing has changed, so the approvers are not asked again."


def may_correct(caller: Caller, request: Request) -> bool:
    """The owner, who will act on the answer. A policy's run is still waiting, so the person it is for may too."""
    if request.sent_back_at and caller.id in (request.owner_id, request.asker_id) and policies.awaited(request):
        return True
    return caller.id == request.owner_id and _is_sent_back(request, Tree())


def _is_sent_back(request: Request, tree: Tree) -> bool:
    if request.purged_at or not (request.sent_back_at or request.outcome == outcomes.SENT_BACK):
        return False
    run = tree.peek(request.current_run_id)
    return bool(run.machine.state.outcome) and outcomes.takes_correction(run)


def round_of(request: Request) -> str:
    """Names what a correction would answer."""
    return gate.id if (gate := policies.awaited(request)) else request.current_run_id


def policy_run(request: Request) -> runs.PolicyRun | None:
    """The one that waits for a correction, which may be a part of another workflow, or else the request's own."""
    return runs.load(gate.run_id if (gate := policies.awaited(request)) else request.current_run_id)


def inputs_of(request: Request) -> Json:
    if request.sent_back_at and (fields := policies.waiting(request)) is not None:
        return fields
    inputs = requests.inputs_of(request.current_run_id)
    return {name: value for name, value in inputs.items() if not (request.reference and name == REFERENCE)}


@contextmanager
def locked(request: Request) -> Iterator[Tree]:
    """Brings the row up to date under the lock of its current run, which a racing correction would have replaced."""
    run_id = request.current_run_id
    with drive(run_id) as tree:
        request.refresh_from_db()
        if request.current_run_id == run_id:
            yield tree
        else:
            with locked(request) as later:
                yield later


def resubmit(caller: Caller, request_id: str, changes: Json, *, after: str | None = None) -> None:
    """`changes` replace the inputs that they name, and None removes one. Doing it again changes nothing.

    A page passes the `round_of` that it was filled from as `after`, so that it cannot answer a later round.
    """
    request = story.of(caller, request_id).request
    with locked(request) as tree:
        run = tree.peek(request.current_run_id)
        in_place = bool(run.machine.workflow.policy or policies.awaited(request))
        if caller.id not in (request.owner_id, request.asker_id if in_place else None):
            raise Refusal("forbidden", "Only whoever sent a request can correct it.", reason="not_requester")
        requests.refuse_stub(request.pk, run.row)
        if in_place:
            _correct_policy(caller, request, run, changes, after)
            return
        if not callers.still_holds(caller):
            raise Refusal("credential_revoked", "Your sign-in or key has ended.", reason="credential_ended")
        before = inputs_of(request)
        inputs, is_sent_back = _merged(request, before, changes), _is_sent_back(request, tree)
        if request.corrected_by and not is_sent_back and same(inputs, before):
            return
        if not is_sent_back or after not in (None, request.current_run_id):
            raise _conflict(run, "not_sent_back", _why_not(request, run))
        workflow = run.machine.workflow
        fetches = any(graph.brings_data(node) for node in workflow.order if not node.type.is_step)
        if same(inputs, before) and not fetches:
            raise _conflict(run, "unchanged", UNCHANGED)
        _check_amount(workflow, before, inputs, changes)
        _start_again(caller, request, run, inputs)


def _correct_policy(caller: Caller, request: Request, run: LiveRun, changes: Json, after: str | None) -> None:
    before = policies.waiting(request)
    if before is None or after not in (None, round_of(request)):
        answered = Gate.objects.of_requests([request]).filter(node_id=SUBMISSION, outcome="answered")
        now = routed(run.machine.state).get("artifactData") if before is None and answered.exists() else None
        if now is None or not same(_merged(request, now, changes), now):
            raise _conflict(run, "not_sent_back", _why_not(request, run))
    elif same(fields := _merged(request, before, changes), before):
        raise _conflict(run, "unchanged", UNCHANGED)
    else:
        policies.correct(caller, request, fields)


def _merged(request: Request, before: Json, changes: Json) -> Json:
    """Who it is for stays, or a correction could free them to approve it."""
    fixed = {REQUESTED_BY: requests.inputs_of(request.pk).get(REQUESTED_BY)}
    fixed |= {REFERENCE: request.reference} if request.reference else {}
    for name in fixed.keys() & changes.keys():
        if changes[name] != fixed[name]:
            raise invalid(f"inputs.{name}", "cannot be changed by a correction")
    changed = {name: value for name, value in changes.items() if name not in fixed}
    return {name: value for name, value in (before | changed).items() if value is not None or name not in changed}


def _why_not(request: Request, run: LiveRun) -> str:
    if request.outcome != outcomes.SENT_BACK:
        return "This request is not waiting for that correction. It has been corrected already, or has ended."
    if run.row.lineage:
        return "An item of a batch cannot be corrected. Send it again as a new request."
    if not run.machine.state.outcome:
        return "This request is still finishing its last round. Try again when it has."
    return "This request has had its last round."


def _conflict(run: LiveRun, reason: str, message: str) -> Refusal:
    return Refusal("run_state_conflict", message, reason=reason, runStatus=run.row.status)


def _check_amount(workflow: Workflow, before: Json, inputs: Json, changes: Json) -> None:
    """An amount that stands beside the data is not carried over to other data."""
    changed = {name for name in changes if not same(before.get(name), inputs.get(name))}
    for node in workflow.steps:
        amount, data, field = (
            variables_read(workflow, port) if (port := node.ports.get(setting)) else set()
            for setting in ("amount", "artifactData", "amountField")
        )
        follows = "amountField" in node.config or field & inputs.keys()
        if data & changed and not follows and not amount & changes.keys() and (stale := amount & inputs.keys()):
            raise invalid(f"inputs.{min(stale)}", "must be given again, since the data has changed")


def _start_again(caller: Caller, request: Request, old: LiveRun, inputs: Json) -> None:
    origin, state = admission.origin_of(caller), old.machine.state
    origin.requesters, origin.callback_url = list(old.origin.requesters), old.origin.callback_url
    origin.request = origin.corrects = request.pk
    origin.corrections = old.origin.corrections + 1
    body = {"workflowId": request.workflow_id, "inputs": inputs}
    body |= {key: state.started[key] for key in ("tags", "metadata") if key in state.started}
    body |= {"configurable": state.configurable} if state.configurable else {}

    pins, router = _pins(request, old), Router()
    _pin(old.row.id, pins)
    router.root_id = old.row.id
    admitted = actions.admit(caller, body, origin, router)
    assert admitted.precheck
    origin = admitted.precheck.origin
    # First, so that nothing from the earlier rounds counts when the new gates open.
    Gate.objects.of_requests([request]).update(lapsed=True)
    reopened = {"outcome": outcomes.PENDING, "decided_at": None, "sent_back_at": None}
    Request.objects.filter(pk=request.pk).update(corrected_by=admitted.run_id, **reopened)
    actions.start_run(admitted)
    _pin(admitted.run_id, pins)
    if old.origin.secret_pins:
        hidden = [loads(encryption.decrypt(each)) for each in (origin.secret_pins, old.origin.secret_pins) if each]
        origin.secret_pins = encryption.encrypt(dumps({email: key for each in hidden for email, key in each.items()}))
        Run.objects.filter(pk=admitted.run_id).update(origin=dumps(origin))
    opened = Gate.objects.filter(run=admitted.run_id, kind="approval").order_by("id").values_list("title", flat=True)
    title = requests.title_of(Tree().peek(admitted.run_id), opened.first() or "")
    Request.objects.filter(pk=request.pk).update(title=title)
    audit.record(caller.id, "request.corrected", f"run:{request.pk}", key=caller.key_id, run=admitted.run_id)


def _pins(request: Request, old: LiveRun) -> dict[str, int]:
    """Whom each address has meant so far. A run with one gate stores that only in the gate."""
    written = bytes(old.machine.state.inputs).decode().lower()  # as shown, so that no sensitive address is stored
    reaches = [gate.who for gate in Gate.objects.of_requests([request]).filter(root_id=old.row.id).rows()]
    named = [ref for who in reaches for ref in (*who.eligible, *who.audience, *who.later) if ref.kind == "user"]
    pins = {directory.key_of("user", ref.ref): ref.id for ref in named}
    if old.origin.requested_by and isinstance(given := old.machine.state.variables.get(REQUESTED_BY), str):
        pins[directory.key_of("user", given)] = old.origin.requested_by
    pins = {email: person for email, person in pins.items() if "@" in email and email in written}
    return pins | dict(PinnedRef.objects.filter(run=old.row.id).values_list("email", "person"))


def _pin(run_id: str, pins: dict[str, int]) -> None:
    PinnedRef.objects.filter(run=run_id, email__in=pins).delete()
    PinnedRef.objects.bulk_create([PinnedRef(run_id=run_id, email=key, person_id=pins[key]) for key in pins], 300)
