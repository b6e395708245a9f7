"""Different steps need different people. Each open step's row says who is kept from it, so lists need ask no more."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from identity import sql
from openwop_host.engine import steps, tally
from openwop_host.engine.children import read_mapping
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.inputs import variables_read
from openwop_host.engine.masking import gather
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.ports import read_port
from openwop_host.engine.state import RunState
from openwop_host.engine.values import ABSENT, Json, loads
from openwop_host.engine.workflow import REQUESTED_BY, Node, Workflow
from openwop_host.jobs import outbox
from openwop_host.runs import catalogue, gates, outcomes, rows
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow, Origin, Reach
from openwop_host.runs.tree import LiveRun, Tree, drive

RECHECK_AFTER_MS = 3_000  # so that a directory's many changes share one look


@dataclass(eq=False)
class Step:
    """One that the request cannot do without, open or certain to open."""

    name: str
    who: Reach
    barred: set[int]
    missing: int
    gate: GateRow | None = None


def review(tree: Tree) -> None:
    """Once a transaction's gates are written."""
    for run in {run.request_id: run for run in tree.runs.values() if has_other_steps(run)}.values():
        short = keep_apart(tree, run)
        root = tree.runs.get(run.row.root_id)
        if short and root and not root.stored:
            problem = (
                f"{short.name} needs {short.missing} to approve, but too few could: different steps need different "
                "people. Add an approver, or set allowRepeatApprover on that gate"
            )
            raise invalid("workflowId", problem, reason="too_few_approvers")


def has_other_steps(run: LiveRun) -> bool:
    workflow = run.machine.workflow
    if workflow.fixture or run.origin.replay:
        return False
    return outcomes.head_of(run) != run.row.id or bool(workflow.steps[1:]) or bool(_sharing(workflow))


def _sharing(workflow: Workflow) -> list[Node]:
    """The nodes whose children are part of the same request."""
    parents = workflow.order if workflow.has_children else ()
    return [node for node in parents if isinstance(node.type, Parent) and not node.type.starts_requests(workflow, node)]


def keep_apart(tree: Tree, run: LiveRun) -> Step | None:
    """Bring the open steps of this run's request up to date. Returns a step that is left short of people, if any."""
    open_gates = [gate for gate in tree.open_steps(run) if not gate.who.allow_repeat_approver]
    if not open_gates and run.machine.state.outcome and not run.row.lineage:
        return None
    accepts = standing_accepts(run)
    spent = {gate.id: _spent_at(gate, accepts) for gate in open_gates}
    needed = [
        Step(gate.title, gate.who, _own_bars(gate) | set(spent[gate.id]), gate.who.needed - gate.accepts, gate)
        for gate in open_gates
        if not gate.who.optional
    ]
    for name, who in _steps_to_come(tree, outcomes.head_of(run)):
        if not who.allow_repeat_approver:
            needed.append(Step(name, who, who.excluded | {person for person, _ in accepts}, who.needed))
    kept, short = keep(tree.router, needed)
    for gate in open_gates:
        bars = _own_bars(gate)
        approved = {person: name for person, name in spent[gate.id].items() if person not in bars}
        elsewhere = {person: step.name for person, step in kept.items() if step.gate is not gate and person not in bars}
        if (approved, elsewhere) != (gate.who.approved_elsewhere, gate.who.kept_for):
            gates.bar(gate, approved, elsewhere)
            tree.touch(gate)
    return short


def _own_bars(gate: GateRow) -> set[int]:
    """Its requesters, and those whose vote stands there."""
    return gates.ids_in(gate.barred) - {*gate.who.approved_elsewhere, *gate.who.kept_for}


Accept = tuple[int, tuple[str, str, str]]  # a person, and the run, node and title of the step


def standing_accepts(run: LiveRun) -> list[Accept]:
    accepts: list[Accept] = []
    own, *copied = rows.request_clauses(run.request_id, run.row.root_id, _last_rounds(run.origin.copied))
    # A copied gate lapses when its source goes round again, but in the branch its grant stands.
    for where, params in [(f"{own[0]} AND NOT g.lapsed", own[1]), *copied]:
        for *people, record, version, run_id, node_id, lineage, title in sql.fetch(
            f"""SELECT v.voter_id, v.on_behalf_of_id, v.record, g.version, g.run_id, g.node_id, g.lineage, g.title
            FROM runs_gate g JOIN runs_vote v ON v.gate_id = g.id WHERE {where} AND g.kind = 'approval'
            AND g.outcome != 'changes_requested' ORDER BY v.id""",
            params,
        ):
            if tally.accepts([loads(record)], version):
                accepts += [(person, (run_id if lineage else "", node_id, title)) for person in people if person]
    return accepts


def _last_rounds(gate_ids: list[str]) -> list[str]:
    """The gates that a branch copied from a child run include that child's earlier rounds."""
    if not gate_ids:
        return []
    found = Gate.objects.filter(pk__in=gate_ids).order_by("version").values_list("run", "node_id", "pk")
    return list({(run_id, node_id): gate_id for run_id, node_id, gate_id in found}.values())


def _spent_at(gate: GateRow, accepts: list[Accept]) -> dict[int, str]:
    """A new round of the same gate is the same step, also in a fork."""
    here = (gate.run_id if gate.lineage else "", gate.node_id)
    return {person: step[2] for person, step in accepts if step[:2] != here}


def keep(router: Router, needed: list[Step]) -> tuple[dict[int, Step], Step | None]:
    """A step with no more people than it needs keeps them, which may leave another with no more than it needs."""
    enough = sum(step.missing for step in needed) + 1
    barred = {step: router.kept_out(step.barred, step.who.people_only) for step in needed}
    people = {step: router.some_voters(step.who.eligible, barred[step], enough) for step in needed}
    kept: dict[int, Step] = {}
    waiting = [step for step in needed if len(people[step]) >= step.missing]  # the others are stuck regardless
    while tight := next((step for step in waiting if len(people[step] - kept.keys()) <= step.missing), None):
        waiting.remove(tight)
        if len(left := people[tight] - kept.keys()) < tight.missing:
            return kept, tight
        kept |= dict.fromkeys(left, tight)
    return kept, None


def later_steps(tree: Tree, request_id: str) -> Iterator[tuple[str, Reach, set[int]]]:
    """Each step that is certain to open, with those who will be kept from it."""
    head_id = Request.objects.get(pk=request_id).current_run_id
    if found := list(_steps_to_come(tree, head_id)):
        spent = {person for person, _ in standing_accepts(tree.peek(head_id))}
        yield from ((name, who, who.excluded | (set() if who.allow_repeat_approver else spent)) for name, who in found)


def _steps_to_come(tree: Tree, run_id: str) -> Iterator[tuple[str, Reach]]:
    row = tree.runs[run_id].row if run_id in tree.runs else rows.get_run(run_id, with_state=False)
    assert row
    workflow = catalogue.compiled(row.definition_id)
    if not (workflow.steps or any(_needs_every_child(node) for node in _sharing(workflow))):
        return  # so a large parent's state is not read for each of its children
    run = tree.peek(run_id)
    state = run.machine.state
    if state.outcome:
        return
    yield from _certain(tree, workflow, state, run.origin, ())
    for node in filter(_needs_every_child, _sharing(workflow)):
        running = state.node(node.id).status == "running"
        for dispatch_id in outcomes.current_dispatches(tree, run, node) if running else ():
            children = "SELECT workflow_id, run_id FROM runs_child WHERE dispatch_id = %s AND ended = 0"
            for worker_id, child_id in sql.fetch(f"{children} ORDER BY position", [dispatch_id]):
                if child_id:
                    yield from _steps_to_come(tree, child_id)
                else:
                    yield from _in_worker(tree, node, worker_id, state, run.origin, (workflow.id,))


def _needs_every_child(node: Node) -> bool:
    return isinstance(node.type, Parent) and node.type.join_policy(node).mode == "wait-all"


def _certain(
    tree: Tree, workflow: Workflow, state: RunState, origin: Origin, above: tuple[str, ...]
) -> Iterator[tuple[str, Reach]]:
    with suppress(Refusal):  # the run will meet it too
        for node in steps.certain(workflow, state):
            if foreseen := node.type.foreseen_routing(node, state):
                yield node.name, tree.router.reach(foreseen, origin)
            elif (
                node.type.is_step
                and isinstance(node.type, Routed)
                and (given := _routing_inputs(workflow, node, state))
            ):
                routing = node.type.routing(node, node.type.settings_from(node, given, partial=True))
                yield node.fixed("title") or node.name, tree.router.reach(routing, origin)
            elif isinstance(node.type, Parent) and node in _sharing(workflow) and _needs_every_child(node):
                for worker_id in node.type.named_workers(workflow, node):
                    yield from _in_worker(tree, node, worker_id, state, origin, (*above, workflow.id))


def _in_worker(
    tree: Tree, node: Node, worker_id: str, parent: RunState, origin: Origin, above: tuple[str, ...]
) -> Iterator[tuple[str, Reach]]:
    assert isinstance(node.type, Parent)
    if worker_id not in above and (stored := catalogue.current(worker_id)):
        mapped = gather(read_mapping(parent, node.type.worker(node, worker_id).input_mapping)).real
        yield from _certain(tree, stored.workflow, RunState(variables=stored.workflow.defaults | mapped), origin, above)


def _routing_inputs(workflow: Workflow, node: Node, state: RunState) -> Any:
    """None until all that says who is asked is known."""
    ports = {name: port for name, port in node.ports.items() if name in (*steps.WHO_IS_ASKED, REQUESTED_BY)}
    for port in ports.values():
        settled = all(state.node(source).status == "completed" for source in port.nodes)
        if not settled or not workflow.written.isdisjoint(variables_read(workflow, port)):
            return None
    values = {name: read_port(port, state) for name, port in ports.items()}
    return gather({name: value for name, value in values.items() if value.real is not ABSENT})


def plan_recheck(**kwargs: Any) -> None:
    """Whom a step keeps depends on who holds what. A vote looks again for itself; this is for the lists."""
    outbox.wake("recheck-steps", "kept", {}, due_at=outbox.now_ms() + RECHECK_AFTER_MS, lease_ms=120_000)


def recheck(payload: Json) -> None:
    keeping = Gate.objects.open().filter(reach__contains='"kept_for"')
    for run_id in dict(keeping.values_list("request", "run")).values():
        with drive(run_id) as tree:
            tree.load(run_id)
