"""Finishes the migration that made requests. Outcomes need the engine, which a migration cannot rely on."""

from itertools import groupby
from operator import attrgetter

import msgspec
from django.db import transaction

from openwop_host.engine.values import dumps
from openwop_host.runs import children, gates, outcomes, requests, separation
from openwop_host.runs.models import Child, Dispatch, Gate, Request, Run
from openwop_host.runs.tree import LiveRun, Tree

TREES_PER_COMMIT = 500


def judge_old_requests() -> None:
    """The migration gave each root run a row with no outcome. If this is cut short, the next command goes on."""
    unjudged = list(Request.objects.filter(outcome="").values_list("pk", flat=True))
    for start in range(0, len(unjudged), TREES_PER_COMMIT):
        ids = unjudged[start : start + TREES_PER_COMMIT]
        stored = Gate.objects.filter(root_id__in=ids).order_by("root_id", "opened_at", "version", "id")
        by_root = {root: list(found) for root, found in groupby(stored.rows(), attrgetter("root_id"))}
        with transaction.atomic():
            Request.objects.filter(pk__in=ids)._raw_delete("default")  # each is written again, whole
            for root_id in ids:
                _judge_tree(Tree(), root_id, by_root.get(root_id, []))


def _judge_tree(tree: Tree, root_id: str, all_gates: list[gates.GateRow]) -> None:
    root = tree.peek(root_id)
    runs = {run.row.id: run for run in [root, *_place_children(tree, root)]}
    by_request: dict[str, list[gates.GateRow]] = {run.request_id: [] for run in runs.values()}
    for gate in all_gates:
        by_request[runs[gate.run_id].request_id].append(gate)
    for request_id, own in by_request.items():
        _mark_gates(request_id, own, runs)
        run, outcome = runs[request_id], outcomes.outcome(tree, request_id)
        last_vote = max((gate.closed_at or 0 for gate in own), default=0) if outcome == outcomes.APPROVED else 0
        decided_at = None if outcome == outcomes.PENDING else last_vote or run.machine.state.ended_at or tree.now
        title = next((gate.title for gate in own if gate.kind == "approval"), "")
        requests.insert([requests.row_of(run, outcome, decided_at, title)])
        if not decided_at and separation.has_other_steps(run):
            separation.keep_apart(tree, run)
    if not root.machine.state.outcome:
        requests.pin_addresses(root, root.machine.state.variables)
        if root.origin.secret_pins:
            Run.objects.filter(pk=root_id).update(origin=root.row.origin)


def _place_children(tree: Tree, parent: LiveRun) -> list[LiveRun]:
    """Tell each descendant, started or still queued, which request it belongs to."""
    workflow, found = parent.machine.workflow, []
    for dispatch in Dispatch.objects.filter(run=parent.row.id) if workflow.has_children else ():
        brief, node = children.load_brief(dispatch.brief), workflow.nodes[dispatch.node_id]
        inherited = {name: getattr(parent.origin, name) for name in _PLACE}
        brief.origin = msgspec.structs.replace(brief.origin, **inherited)
        children.place_below(brief.origin, workflow, node.id)
        brief.plan.starts_requests = node.type.starts_requests(workflow, node)  # type: ignore[attr-defined]
        Dispatch.objects.filter(pk=dispatch.pk).update(brief=children.dump_brief(brief))
        for run_id in Child.objects.filter(dispatch=dispatch).exclude(run_id="").values_list("run_id", flat=True):
            child = tree.peek(run_id)
            child.origin = msgspec.structs.replace(
                child.origin, **{name: getattr(brief.origin, name) for name in _PLACE}
            )
            if brief.plan.starts_requests:
                child.origin.request, child.origin.parent_request = run_id, parent.request_id
            Run.objects.filter(pk=run_id).update(origin=dumps(child.origin))
            found += [child, *_place_children(tree, child)]
    return found


_PLACE = ("request", "parent_request", "optional", "free_edits")


def _mark_gates(request_id: str, own: list[gates.GateRow], runs: dict[str, LiveRun]) -> None:
    was_edited = False
    for gate in own:
        run, changes = runs[gate.run_id], dict[str, object]()
        progress = run.machine.state.node(gate.node_id)
        if gate.request_id != request_id:
            changes["request_id"] = request_id
        if progress.interrupt_id != gate.id or progress.status == "pending":
            changes["lapsed"] = True
        if run.origin.optional:
            gate.who.optional = True
            changes["reach"] = dumps(gate.who)
        if changes:
            Gate.objects.filter(pk=gate.id).update(**changes)
        if was_edited := was_edited or bool(gate.edited):
            gate.change_settings(was_edited=True)
            gates.save_settings([gate])
