"""A request's own row: one thing asked for, which goes through steps and rounds to one outcome."""

from collections.abc import Iterator
from typing import Any

from django.dispatch import Signal

from identity import directory, encryption, sql
from identity.callers import Caller
from openwop_host.engine.commands import CloseInterrupt, OpenInterrupt
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.values import Json, dumps, same
from openwop_host.engine.workflow import REFERENCE, Workflow
from openwop_host.runs import catalogue, outcomes, rows, wire
from openwop_host.runs.models import PinnedRef, Request
from openwop_host.runs.rows import RunRow
from openwop_host.runs.tree import LiveRun, Tree

_INSERT = """INSERT INTO runs_request (run_id, root_id, parent_id, workflow_id, owner_id, asker_id, reference,
    outcome, created_at, decided_at, title) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"""
# A run that has been corrected may still be tidying up, and no longer speaks for its request.
_DECIDE = """UPDATE runs_request SET outcome = %s, decided_at = %s, sent_back_at = %s
    WHERE run_id = %s AND outcome = 'pending' AND corrected_by = %s"""

# Sent inside the transaction, with the `run` at the top of a request that has its outcome or awaits a correction.
# It may be sent again for the same, and has `by` where the run's log cannot say who withdrew it.
settled = Signal()


def record(tree: Tree) -> None:
    """Write the row of each new request, and the outcome of each that this transaction has settled."""
    # A child that its parent can do without settles nothing until their join fires, which moves the parent.
    moved = [run for run in tree.runs.values() if run.machine.events and not run.origin.optional]
    moved = [run for run in moved if run.origin.carries_out != run.request_id]  # that one was settled before
    new, decided = [], []
    for head_id in dict.fromkeys(map(outcomes.head_of, moved)):
        outcome, run = outcomes.outcome(tree, head_id), tree.peek(head_id)
        decided_at = None if outcome == outcomes.PENDING else tree.now
        sent_back_at = None if decided_at else run.machine.state.ended_at
        corrected_by = "" if head_id == run.request_id else head_id
        if decided_at or sent_back_at:
            settled.send(None, run=run.row)
        if not (run.stored or corrected_by):
            new.append(row_of(run, outcome, decided_at, tree.first_title(run)))
        elif decided_at or sent_back_at:
            decided.append((outcome, decided_at, sent_back_at, run.request_id, corrected_by))
    insert(new)
    sql.execute_many(_DECIDE, decided)


def await_correction(tree: Tree, run: LiveRun, command: OpenInterrupt) -> None:
    """A policy waits for it inside its run."""
    if command.settings.is_correction:
        Request.objects.filter(pk=run.request_id).update(sent_back_at=tree.now)
        settled.send(None, run=tree.peek(outcomes.head_of(run)).row)


def end_correction(tree: Tree, run: LiveRun, command: CloseInterrupt) -> None:
    if run.machine.workflow.policy and tree.gate(command.id).settings.is_correction:
        Request.objects.filter(pk=run.request_id).update(sent_back_at=None)


def insert(new: list[tuple[Any, ...]]) -> None:
    sql.execute_many(_INSERT, new)


def row_of(run: LiveRun, outcome: str, decided_at: int | None, first_step: str) -> tuple[Any, ...]:
    row, origin, state = run.row, run.origin, run.machine.state
    parties = origin.requesters[0], origin.requested_by or origin.requesters[0]
    named = row.id, row.root_id, origin.parent_request, row.workflow_id
    return *named, *parties, run.reference, outcome, state.started_at, decided_at, title_of(run, first_step)


def title_of(run: LiveRun, first_step: str) -> str:
    state = run.machine.state
    given = state.masked.get("title", state.variables.get("title")) if not run.machine.workflow.policy else ""
    return (given[:500] if isinstance(given, str) else "") or first_step or run.machine.workflow.document["name"]


def inputs_of(run_id: str) -> Json:
    """As they were given, sensitive ones included."""
    [started] = rows.events_after(run_id, -1, 1)
    return started.private.get("inputs") or started.payload["inputs"]


def refuse_stub(request_id: str, run: RunRow) -> None:
    if Request.objects.filter(pk=request_id, purged_at__isnull=False).exists():
        message = "That request has passed its retention period, and its content has been deleted."
        raise Refusal(
            "run_state_conflict", message, reason="content_deleted", runStatus=run.status, requestId=request_id
        )


def with_reference(caller: Caller, workflow_id: str, reference: str, inputs: Json) -> RunRow | None:
    """What the caller has already asked under this name, whatever became of it."""
    same_name = Request.objects.named(reference).filter(owner=caller.id, workflow_id=workflow_id)
    if not (request := same_name.first()):
        return None
    run = rows.get_run(run_id := request.current_run_id, with_state=False)
    assert run
    refuse_stub(request.pk, run)
    # A restarted program may come with what it first asked, or with its correction.
    if not any(same(inputs_of(each) | {REFERENCE: reference}, inputs) for each in {request.pk, run_id}):
        message = "inputs.reference: names an earlier request, whose inputs were different"
        details = {"reason": "reference_in_use", "field": "inputs.reference", "runId": wire.wire_id(run_id)}
        raise Refusal("run_state_conflict", message, runStatus=run.status, **details)
    return run


def pin_addresses(root: LiveRun, inputs: Json) -> None:
    """An email can pass to someone else while a run waits. Any that its inputs or definitions mention keeps its person.

    Groups and roles need no such care, since their keys are never used again.
    """
    workflow, masked = root.machine.workflow, root.machine.state.masked
    if len(workflow.nodes) == 1 and not (workflow.has_children or workflow.has_rounds):
        return  # its one node binds its refs as the run starts
    if workflow.policy:
        return  # it records whom each ref meant
    reachable = _reachable(workflow, inputs)
    found = directory.by_email(set(_addresses([inputs, *(each.document for each in reachable)])))
    sensitive = [inputs.get(name) for name in workflow.sensitive | masked.keys()]
    sensitive += [each.defaults.get(name) for each in reachable for name in each.sensitive]
    if hidden := {email: found.pop(email) for email in set(_addresses(sensitive)) & found.keys()}:
        root.origin.secret_pins = encryption.encrypt(dumps(hidden))
        root.row.origin = dumps(root.origin)
    PinnedRef.objects.bulk_create(
        [PinnedRef(run_id=root.row.id, email=email, person_id=person) for email, person in found.items()], 300
    )


def _reachable(workflow: Workflow, inputs: Json) -> list[Workflow]:
    """The workflow, and all that it may run as children."""
    found = {workflow.id: workflow}
    for each in (pending := [workflow]):
        for node in each.nodes.values():
            if not isinstance(node.type, Parent):
                continue
            chosen = [value for value in (each.defaults | inputs).values() if isinstance(value, str)]
            for name in node.type.named_workers(each, node) or chosen:
                if name not in found and (stored := catalogue.current(name)):
                    found[name] = stored.workflow
                    pending.append(stored.workflow)
    return pending


def _addresses(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _addresses(member)
    elif isinstance(value, str) and "@" in value:
        for word in value.split("'")[1::2] if len(value) <= 10_000 else ():  # literals in an expression
            yield directory.key_of("user", word)
        if len(value) <= 300:
            yield directory.key_of("user", value)
