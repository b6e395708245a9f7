"""Routes a request: for real, ahead of a batch, and as a preview. All three go through `_route`."""

from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from identity import audit, directory
from identity.callers import Caller
from openwop_host.approvals import attachments
from openwop_host.engine import edits
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.nodes.approval import MAX_ATTACHMENTS
from openwop_host.engine.nodes.policy import routed
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy import fields
from openwop_host.engine.policy.commands import CheckChange, RouteRequest
from openwop_host.engine.policy.model import AUTOMATIC, SUBMISSION, Policy
from openwop_host.engine.policy.routing import Route, route
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import REFERENCE, REQUESTED_BY
from openwop_host.policies import uniqueness
from openwop_host.policies.organisation import Directory, party_of
from openwop_host.runs import actions, admission, separation
from openwop_host.runs.models import Request
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin, Reach
from openwop_host.runs.tree import LiveRun, Tree

PEOPLE_SHOWN = 50
_in_batch: WeakKeyDictionary[Router, dict[str, str]] = WeakKeyDictionary()  # the place of each fingerprint so far


def policy_of(run: LiveRun) -> Policy:
    assert run.machine.workflow.policy
    return run.machine.workflow.policy


def is_being_created(run: LiveRun) -> bool:
    """Then a refusal can still go to its caller, and leave nothing behind."""
    return not run.stored and not run.row.lineage


def _route(
    policy: Policy,
    values: Json,
    origin: Origin,
    router: Router,
    place: str,
    spent: Iterable[int] = (),
    recorded: Json | None = None,
    editor: tuple[str, str] | None = None,
) -> Route:
    organisation, owner_id = Directory(router, {*origin.requesters, *spent}), origin.requesters[0]
    asker = organisation.member(origin.requested_by or owner_id)
    if asker.id != owner_id and organisation.member(owner_id).email:
        problem = "cannot be someone else: under a policy, a person asks for themselves"
        raise invalid(join_path(place, [REQUESTED_BY]), problem, reason="not_yourself")
    party = organisation.find(f"user:{editor[1]}") if editor else None
    edited_by = (editor[0], party) if editor and party else None
    requester = party_of(asker) if asker.email else None
    return route(policy, values, requester, organisation, recorded=recorded, editor=edited_by, place=place)


def _check_files(policy: Policy, values: Json, origin: Origin, place: str) -> None:
    files = fields.files(policy, values, place)
    if len(files) > MAX_ATTACHMENTS:
        raise invalid(
            list(files.values())[MAX_ATTACHMENTS], f"is one too many: a request takes {MAX_ATTACHMENTS} files"
        )
    for file_id, path in files.items():
        try:
            attachments.own_uploads([file_id], origin)
        except Refusal:
            raise invalid(path, "is not a file that the requester has uploaded") from None


def _spent_above(run: LiveRun) -> set[int]:
    """Those who have approved a step of the workflow that this policy is a part of."""
    accepts = separation.standing_accepts(run) if run.request_id != run.row.id else []
    return {person for person, (run_id, _, _) in accepts if run_id != run.row.id}


def route_request(tree: Tree, run: LiveRun, command: RouteRequest) -> None:
    if not run.machine.awaits(SUBMISSION, command.activation):
        return
    policy, values, origin = policy_of(run), command.values, run.origin
    tree.budget -= 2  # routing makes a child cost about three plain ones, and others wait meanwhile
    try:
        found = _route(
            policy, values, origin, tree.router, "inputs", _spent_above(run), command.recorded, command.editor
        )
        _check_files(policy, values, origin, "inputs")
        uniqueness.claim(run, values, origin.requesters[0], "inputs")
    except Refusal as refusal:
        if is_being_created(run):
            raise
        run.machine.deliver(SUBMISSION, command.activation, refusal)
        return
    if command.recorded is not None and run.request_id == run.row.id:
        Request.objects.filter(pk=run.request_id).update(title=found.title)
    run.machine.deliver(SUBMISSION, command.activation, (values, found))


def check_change(tree: Tree, run: LiveRun, command: CheckChange) -> None:
    """Raising undoes the edit or the correction."""
    policy, before, place = policy_of(run), routed(run.machine.state), command.place
    _route(policy, command.values, run.origin, tree.router, place, spent=_spent_above(run), recorded=before["lookups"])
    actor = tree.router.bind("user", command.actor)
    assert actor
    files = fields.files(policy, command.values, place)
    if place == edits.FIELD:  # or an approver could open any upload of the requester's
        for file_id in files.keys() - fields.files(policy, before["artifactData"]).keys():
            raise invalid(files[file_id], "can only be one of the request's own files", reason="field_not_editable")
    else:
        attachments.hand_over(list(files), actor.id, run.origin.requesters[0])
    _check_files(policy, command.values, run.origin, place)
    uniqueness.claim(run, command.values, actor.id, place)


def record(tree: Tree) -> None:
    """What follows from a policy's run however it came about, by a fork too."""
    for run in (run for run in tree.runs.values() if run.machine.workflow.policy and not run.origin.replay):
        state = run.machine.state
        if run.origin.forked_from and not run.stored and routed(state):
            uniqueness.claim(run, routed(state)["artifactData"], run.origin.requesters[-1], "inputs")
        if any((e.node_id, e.type) == (AUTOMATIC, "node.completed") for e in run.machine.events[run.copied :]):
            details = {"policy": run.row.workflow_id, "digest": run.row.definition_id, "rule": routed(state)["rule"]}
            audit.record(None, "gate.approved_by_rule", f"gate:{state.node(AUTOMATIC).interrupt_id}", **details)


def check_ahead(precheck: Precheck) -> None:
    """For a child run that is certain to start, such as an item of a batch."""
    policy, place, origin = precheck.workflow.policy, precheck.field, precheck.origin
    assert policy
    values = {name: value for name, value in precheck.inputs.items() if name != REQUESTED_BY}
    _route(policy, values, origin, precheck.router, place)
    _check_files(policy, values, origin, place)
    if other := uniqueness.holder(policy, values):
        raise uniqueness.duplicate(policy, other, origin.requesters[0], place)
    digest = fields.fingerprint(policy, values)
    if digest and (first := _in_batch.setdefault(precheck.router, {}).setdefault(digest, place)) != place:
        refusal = uniqueness.duplicate(policy, None, origin.requesters[0], place)
        raise Refusal(refusal.code, f"{place} is the same request as {first}.", **refusal.details)


@dataclass
class Preview:
    route: Route
    people: dict[str, list[directory.Member]]  # by step, the first PEOPLE_SHOWN who could approve it
    duplicate: Refusal | None = None


def trial(
    policy: Policy,
    values: Json,
    origin: Origin,
    router: Router | None = None,
    place: str = "inputs",
    *,
    recorded: Json | None = None,
) -> Preview:
    """Stores nothing, and asks for no right. The policy need not be stored. A person's origin is `Origin([id])`.

    `recorded` are the lookups of a request that these values would change.
    """
    router = router or Router()
    found = _route(policy, values, origin, router, place, recorded=recorded)
    organisation = Directory(router, set(origin.requesters))
    needed = {
        step.id: separation.Step(
            step.name, Reach([], eligible=organisation.bind(step.parties)), organisation.barred, step.count
        )
        for step in found.steps
        if not step.same_as
    }
    kept, people = separation.keep(router, list(needed.values()))[0], {}
    for step in found.steps:
        elsewhere = {person for person, at in kept.items() if at is not needed[step.same_as or step.id]}
        ids = sorted(organisation.people(step.parties, PEOPLE_SHOWN + len(elsewhere)) - elsewhere)[:PEOPLE_SHOWN]
        people[step.id] = sorted(directory.members(ids).values(), key=lambda member: member.label)
    return Preview(found, people)


def preview(caller: Caller, policy_id: str, inputs: Json) -> Preview:
    """What would happen if the caller asked this now. Files are not looked at, since a form uploads them last."""
    origin, router = admission.origin_of(caller), Router()
    workflow = admission.startable(policy_id, origin, "id").workflow
    if not (policy := workflow.policy):
        raise Refusal("not_found", f"{policy_id} is a workflow, not a policy.")
    origin.requesters += actions.standing_requesters(caller, named=REQUESTED_BY in inputs)
    named = {REQUESTED_BY: inputs[REQUESTED_BY]} if REQUESTED_BY in inputs else {}
    values = {name: value for name, value in inputs.items() if name not in (REQUESTED_BY, REFERENCE)}
    values = {name: "0" * 32 for name, f in policy.fields.items() if f.type == "file" and not f.optional} | values
    found = trial(
        policy, values, admission.check_inputs(workflow, values | named, {}, "inputs", origin, router), router
    )
    if other := uniqueness.holder(policy, values):
        found.duplicate = uniqueness.duplicate(policy, other, caller.id, "inputs")
    return found
