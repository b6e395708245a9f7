"""A `replay` shows that a log follows from its definition. A `branch` goes on from a point in it, for real."""

from itertools import zip_longest

from identity import audit, directory
from identity.callers import Caller
from openwop_host.engine import steps
from openwop_host.engine.errors import Refusal
from openwop_host.engine.replay import Replay
from openwop_host.engine.schemas import Schema
from openwop_host.engine.state import TERMINAL, Event, RunState
from openwop_host.engine.values import Json, dumps, loads, same
from openwop_host.runs import actions, admission, catalogue, log, outcomes, requests, rows, wire
from openwop_host.runs.models import Dispatch, Gate, PinnedRef
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.rows import Origin, RunRow
from openwop_host.runs.tree import LiveRun, Tree, drive, new_run_id


def fork(caller: Caller, source_id: str, mode: str, from_sequence: int, overlay: Json) -> RunRow:
    source = actions.own_run(caller, source_id)
    with drive(source_id) as tree:  # so that no grant can come between the check and the copy
        requests.refuse_stub(rows.load_origin(source.origin).request or source.root_id, source)
        record = rows.events_after(source_id, -1)
        if from_sequence >= len(record):
            raise Refusal("fork_point_invalid", f"fromSeq: the log ends at {len(record) - 1}", field="fromSeq")
        before = rows.load_origin(source.origin)
        # A fork is a new request, so today's rules count too. A replay asks nobody, and so needs no requester.
        requesters = [*before.requesters, caller.id, *directory.requester_policy(source.owner_id)[1]]
        requesters += actions.standing_requesters(caller, named=bool(before.requested_by) or mode == "replay")
        origin = Origin(list(dict.fromkeys(requesters)), before.requested_by)
        origin.workflows, origin.forked_from, origin.replay = before.workflows, source_id, mode == "replay"
        origin.personal, origin.free_edits = before.personal, before.free_edits
        if mode == "branch":
            _check_branch(caller, source)
            origin.callback_url = before.callback_url
        run_id, workflow_id = new_run_id(), source.workflow_id
        row = RunRow(
            run_id,
            workflow_id,
            source.definition_id,
            source.owner_id,
            run_id,
            source.root_workflow_id,
            "",
            dumps(origin),
        )
        run, tree.router.root_id = tree.add(row, origin), source.root_id
        if mode == "replay":
            _replay(run, source_id, record, from_sequence)
        else:
            _copy_pins(tree, source, run)
            _branch(tree, run, record[: max(from_sequence, 1)], overlay, restarted=from_sequence == 0)
        audit.record(caller.id, "run.forked", f"run:{source_id}", mode=mode, fromSeq=from_sequence, fork=run_id)
    return row


def carry_on(tree: Tree, source: RunRow, history: list[Event], request_id: str) -> LiveRun:
    """A branch that is part of the source's own request, to do what was approved there and was not done."""
    before, run_id = tree.peek(source.id).origin, new_run_id()
    origin = Origin(before.requesters, before.requested_by, before.callback_url, before.workflows, source.id)
    origin.request, origin.carries_out, origin.personal = request_id, request_id, before.personal
    named = source.workflow_id, source.definition_id, source.owner_id
    run = tree.add(RunRow(run_id, *named, run_id, source.root_workflow_id, "", dumps(origin)), origin)
    tree.router.root_id = source.root_id
    _copy_pins(tree, source, run)
    _branch(tree, run, history, {}, restarted=False)
    return run


def _copy_pins(tree: Tree, source: RunRow, run: LiveRun) -> None:
    pinned = PinnedRef.objects.filter(run=source.root_id).values_list("email", "person")
    run.origin.secret_pins = tree.peek(source.root_id).origin.secret_pins
    PinnedRef.objects.bulk_create([PinnedRef(run_id=run.row.id, email=e, person_id=p) for e, p in pinned], 300)


def _check_branch(caller: Caller, source: RunRow) -> None:
    """A branch acts for real, so it could spend one approval twice or step round a parent's gate."""
    admission.check_definition(catalogue.compiled(source.definition_id), "runId")
    if "runs:admin" in caller.scopes:
        return
    if _holds_a_grant(source):
        message = "This run's history holds an approval, so a branch of it needs the scope runs:admin."
        raise Refusal("forbidden", message, reason="history_holds_grant", requiredScope="runs:admin")
    current = admission.startable(source.workflow_id, admission.origin_of(caller), "runId")
    if current.digest != source.definition_id:  # an older version may lack a gate that has been added since
        message = "This run's workflow has been replaced, so a branch of it needs the scope runs:admin."
        raise Refusal("forbidden", message, reason="workflow_replaced", requiredScope="runs:admin")


def _holds_a_grant(run: RunRow | None) -> bool:
    while run:
        if Gate.objects.granted().filter(root_id=run.root_id).exists():
            return True
        root = rows.get_run(run.root_id, with_state=False)
        earlier = rows.load_origin(root.origin).forked_from if root else None
        run = rows.get_run(earlier, with_state=False) if earlier else None
    return False


def _replay(run: LiveRun, source_id: str, record: list[Event], from_sequence: int) -> None:
    blank = run.machine
    run.machine = replay = Replay(
        blank.workflow,
        blank.run_id,
        RunState(),
        next_sequence=0,
        now=blank.now,
        tenant=blank.tenant,
        fan_out=blank.fan_out,
    )
    replay.run(source_id, record, from_sequence)


def _branch(tree: Tree, run: LiveRun, history: list[Event], overlay: Json, *, restarted: bool) -> None:
    machine = run.machine
    if "configurable" in overlay and "configurableSchema" in machine.workflow.document:
        Schema(machine.workflow.document["configurableSchema"]).check(
            overlay["configurable"], "runOptionsOverlay.configurable"
        )
    for event in history:
        machine.now = tree.now if restarted else event.at
        machine.emit(event.type, event.payload, event.node_id, event.private, event.cause)
    machine.now, run.copied = tree.now, 0 if restarted else len(history)
    run.origin.copied = _decided_so_far(tree, run)
    run.row.origin = dumps(run.origin)
    machine.restore(overlay)
    Precheck(machine.workflow, {}, "inputs", run.origin, tree.router).check_opened(machine.commands)


def _decided_so_far(tree: Tree, run: LiveRun) -> list[str]:
    """The gates in a branch's copied history, whose approvers it may not ask again."""
    found: list[str] = []
    for node in steps.holders(run.machine.workflow):
        progress = run.machine.state.node(node.id)
        if progress.status not in ("completed", "failed"):
            continue
        if node.type.is_step:
            found += filter(None, [progress.interrupt_id])
        elif catalogue.asks(run.machine.workflow, node, same_request=True):
            for dispatch in Dispatch.objects.filter(pk__in=outcomes.current_dispatches(tree, run, node)):
                below = Gate.objects.filter(
                    root_id=tree.peek(dispatch.run_id).row.root_id, lineage__contains=f"{dispatch.id}/"
                )
                found += below.filter(request=tree.peek(dispatch.run_id).request_id).values_list("pk", flat=True)
    return found


def diff(first: RunRow, second: RunRow) -> Json:
    """From the two logs alone."""
    differences = []
    for ours, theirs in zip_longest(log.after(first.id, -1), log.after(second.id, -1)):
        if ours and theirs and _alike(ours, theirs):
            continue
        sides = {name: entry.document() for name, entry in (("aEvent", ours), ("bEvent", theirs)) if entry}
        op = "changed" if ours and theirs else "removed" if ours else "added"
        differences.append({"seq": (ours or theirs).sequence, "op": op, **sides})
    a, b = (loads(dumps(wire.snapshot(run))) for run in (first, second))
    changed = (name for name in ("status", "variables", "nodeStates", "error") if not same(a.get(name), b.get(name)))
    return {
        "a": a["runId"],
        "b": b["runId"],
        "divergedAtSeq": differences[0]["seq"] if differences else None,
        "eventDiffs": differences,
        "stateDiff": {name: {"a": a.get(name), "b": b.get(name)} for name in changed},
        "truncated": first.status not in TERMINAL or second.status not in TERMINAL,
    }


def _alike(ours: log.LoggedEvent, theirs: log.LoggedEvent) -> bool:
    placed_alike = (ours.type, ours.node_id, ours.cause) == (theirs.type, theirs.node_id, theirs.cause)
    return placed_alike and (ours.payload == theirs.payload or same(loads(ours.payload), loads(theirs.payload)))
