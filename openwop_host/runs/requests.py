"""A request's own row: one thing asked for, which goes through steps and rounds to one outcome."""

from collections.abc import Iterator
from typing import Any

from identity import directory, encryption, sql
from identity.callers import Caller
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.values import Json, dumps, same
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import catalogue, outcomes, rows, wire
from openwop_host.runs.models import PinnedRef, Request
from openwop_host.runs.rows import RunRow
from openwop_host.runs.tree import LiveRun, Tree

_INSERT = """INSERT INTO runs_request (run_id, root_id, parent_id, workflow_id, owner_id, asker_id, reference,
    outcome, created_at, decided_at, title) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)"""
_DECIDE = "UPDATE runs_request SET outcome = %s, decided_at = %s WHERE run_id = %s AND outcome = 'pending'"


def record(tree: Tree) -> None:
    """Write the row of each new request, and the outcome of each that this transaction has settled."""
    # A child that its parent can do without settles nothing until their join fires, which moves the parent.
    moved = [run for run in tree.runs.values() if run.machine.events and not run.origin.optional]
    new, decided = [], []
    for request_id in dict.fromkeys(run.request_id for run in moved):
        outcome, run = outcomes.outcome(tree, request_id), tree.peek(request_id)
        decided_at = None if outcome == outcomes.PENDING else tree.now
        if not run.stored:
            new.append(row_of(run, outcome, decided_at, tree.first_title(run)))
        elif decided_at:
            decided.append((outcome, decided_at, request_id))
    insert(new)
    sql.execute_many(_DECIDE, decided)


def insert(new: list[tuple[Any, ...]]) -> None:
    sql.execute_many(_INSERT, new)


def row_of(run: LiveRun, outcome: str, decided_at: int | None, first_step: str) -> tuple[Any, ...]:
    row, origin, state = run.row, run.origin, run.machine.state
    given = state.masked.get("title", state.variables.get("title")) if not run.machine.workflow.policy else ""
    title = (given[:500] if isinstance(given, str) else "") or first_step or run.machine.workflow.document["name"]
    parties = origin.requesters[0], origin.requested_by or origin.requesters[0]
    named = row.id, row.root_id, origin.parent_request, row.workflow_id
    return *named, *parties, run.reference, outcome, state.started_at, decided_at, title


def with_reference(caller: Caller, workflow_id: str, reference: str, inputs: Json) -> RunRow | None:
    """What the caller has already asked under this name, whatever became of it."""
    same_name = Request.objects.named(reference).filter(owner=caller.id, workflow_id=workflow_id)
    if not (run_id := same_name.values_list("pk", flat=True).first()):
        return None
    run = rows.get_run(run_id, with_state=False)
    assert run
    [started] = rows.events_after(run_id, -1, 1)
    if not same(started.private.get("inputs", started.payload["inputs"]), inputs):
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
