"""Starts, joins and stops child runs, a bounded number in each transaction.

When one child ends, only its own row and its dispatch's counters are touched, so a join costs the same for each
child however many there are. The tree's lock makes the counting safe, and so a join fires once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from identity import sql
from identity.encryption import encrypt_beside, reveal
from openwop_host.engine import children, joins, limits, values
from openwop_host.engine.children import ContinueChildren, Ended, Harvest, Joined, Plan, StartChildren, StopChildren
from openwop_host.engine.errors import Refusal
from openwop_host.engine.masking import Value, collect, gather, pack, plain, unpack
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.engine.workflow import Workflow
from openwop_host.jobs import outbox
from openwop_host.runs import admission, catalogue, rows, wire
from openwop_host.runs.rows import Origin, RunRow, Table
from openwop_host.runs.secrecy import stored_json
from openwop_host.runs.tree import LiveRun, Tree, drive, new_run_id

JOB_BUDGET = 32  # children for each job, which is about as long as another request may have to wait
ROWS_AT_ONCE = 250


class Brief(msgspec.Struct):
    """All that is needed to start a child without loading its parent."""

    plan: Plan
    started: Json
    origin: Origin
    root_id: str
    root_workflow_id: str
    lineage: str


_decode_brief = msgspec.json.Decoder(Brief, float_hook=values.number).decode


def load_brief(stored: str) -> Brief:
    return _decode_brief(reveal(stored))


def dump_brief(brief: Brief) -> str:
    replace, workers = msgspec.structs.replace, brief.plan.workers
    if not any(unpack(worker.inputs).has_secret for worker in workers.values()):
        return dumps(brief)
    shown = {name: replace(worker, inputs=worker.inputs[-1:]) for name, worker in workers.items()}
    return encrypt_beside(dumps(brief), dumps(replace(brief, plan=replace(brief.plan, workers=shown))))


@dataclass
class DispatchRow:
    id: str
    run_id: str
    node_id: str
    activation: int
    total: int
    brief: str
    started: int = 0
    completed: int = 0
    bad: int = 0
    closed: bool = False
    abandoned: str = ""


DISPATCHES = Table("runs_dispatch", DispatchRow)


class Dispatch:
    def __init__(self, tree: Tree, row: DispatchRow) -> None:
        self.tree, self.row, self.brief = tree, row, load_brief(row.brief)
        self._filling = False
        tree.dispatches[row.id] = self

    @classmethod
    def find(cls, tree: Tree, dispatch_id: str) -> "Dispatch | None":
        if dispatch_id in tree.dispatches:
            return tree.dispatches[dispatch_id]
        if not (found := sql.fetch(f"{DISPATCHES.select} WHERE id = %s", [dispatch_id])):
            return None
        dispatch = cls(tree, DispatchRow(*found[0]))
        tree.router.root_id = dispatch.brief.root_id
        return dispatch

    @property
    def _running(self) -> int:
        return self.row.started - self.row.completed - self.row.bad

    def _save(self) -> None:
        row = self.row
        sql.execute_many(
            """UPDATE runs_dispatch SET started = %s, completed = %s, bad = %s, closed = %s, abandoned = %s, brief = %s
            WHERE id = %s""",
            [(row.started, row.completed, row.bad, bool(row.closed), row.abandoned, row.brief, row.id)],
        )

    def _save_child(self, position: int, changes: str, *params: object) -> None:
        update = f"UPDATE runs_child SET {changes} WHERE dispatch_id = %s AND position = %s"
        sql.execute_many(update, [(*params, self.row.id, position)])

    def _continue_later(self) -> None:
        outbox.schedule("dispatch", self.row.id, {"runId": self.row.run_id, "dispatchId": self.row.id})

    def fill_window(self) -> None:
        """Start queued children while there is room."""
        if self._filling:  # a child that ended as soon as it started
            return
        row, self._filling = self.row, True
        if row.started < row.total and not row.closed and not self._parent_holds_back():
            queued: list[tuple[str, str]] = []
            while not row.closed and row.started < row.total and self._running < self.brief.plan.window:
                if not self.tree.spend():
                    self._continue_later()
                    break
                queued = queued or self._queued()
                self._start_next(*queued.pop(0))
        self._filling = False
        self._save()

    def _parent_holds_back(self) -> bool:
        if parent := self.tree.runs.get(self.row.run_id):
            return parent.machine.state.paused or bool(parent.machine.state.outcome)
        return bool(sql.fetch("SELECT 1 FROM runs_run WHERE id = %s AND status = 'paused'", [self.row.run_id]))

    def _queued(self) -> list[tuple[str, str]]:
        """The workflow and item of as many of the next children as could start now."""
        room = min(self.brief.plan.window - self._running, self.tree.budget + 1)
        return sql.fetch(
            """SELECT workflow_id, item FROM runs_child
            WHERE dispatch_id = %s AND position >= %s AND position < %s ORDER BY position""",
            [self.row.id, self.row.started, self.row.started + room],
        )

    def _start_next(self, workflow_id: str, packed: str) -> None:
        tree, brief, position, run_id = self.tree, self.brief, self.row.started, new_run_id()
        self._save_child(position, "run_id = %s", run_id)
        self.row.started += 1
        worker, item = brief.plan.workers[workflow_id], unpack(loads(reveal(packed)))
        mapped = unpack(worker.inputs)
        inputs = collect([mapped, item]).map(lambda both: both[0] | both[1])
        origin, refusal = msgspec.structs.replace(brief.origin, position=position), None
        if brief.plan.starts_requests:
            origin.request, origin.parent_request = run_id, origin.request or brief.root_id
        try:
            workflow = catalogue.compiled(worker.digest)
            origin = admission.check_inputs(workflow, item.real, mapped.real, "inputs", origin, tree.router)
        except Refusal as error:
            refusal = error
        tree_columns = brief.root_id, brief.root_workflow_id, brief.lineage, dumps(origin)
        child = tree.add(RunRow(run_id, workflow_id, worker.digest, origin.requesters[0], *tree_columns), origin)
        announced = {"childRunId": wire.wire_id(run_id), "childWorkflowId": workflow_id}
        tree.log(self.row.run_id, "node.dispatched", announced, self.row.node_id, brief.plan.cause)
        child.machine.start(inputs, brief.started, refusal=refusal)
        tree.budget -= child.machine.weight  # so that fewer heavy children start together
        tree.settle_run(child)

    def child_ended(self, child: LiveRun, ended: Ended) -> None:
        row, plan, state = self.row, self.brief.plan, child.machine.state
        if row.closed:  # too late to change anything in the parent
            self._save_child(child.origin.position, "ended = -1")
            return
        summary = _named(child.origin.position, child.row.workflow_id, child.row.id)
        summary |= children.summary(child.machine.workflow, state)
        if ended.skipped_terminals:
            summary["childSkippedTerminals"] = plain(ended.skipped_terminals)
        harvest = {}
        if state.outcome == "completed":
            harvest = children.read_mapping(state, plan.workers[child.row.workflow_id].output_mapping)
            row.completed += 1
        else:
            row.bad += 1
        kept = {} if plan.sequential else {name: pack(value) for name, value in harvest.items()}
        secret = any(value.has_secret for value in (*summary.values(), *harvest.values()))
        report = stored_json([pack(gather(summary)), kept], secret)
        self._save_child(child.origin.position, "ended = %s, report = %s", row.completed + row.bad, report)
        if plan.sequential and harvest:
            self._hand_up(harvest)
        if outcome := joins.judge(plan.policy, row.total, row.completed, row.bad):
            self._join(outcome)
        else:
            self.fill_window()

    def _hand_up(self, harvest: dict[str, Value]) -> None:
        parent = self.tree.load(self.row.run_id).machine
        parent.deliver(self.row.node_id, self.row.activation, Harvest(harvest))
        for worker in self.brief.plan.workers.values():
            worker.inputs = pack(gather(children.read_mapping(parent.state, worker.input_mapping)))
        self.row.brief = dump_brief(self.brief)

    def _started(self) -> Iterator[tuple[int, str, str, int, str]]:
        """A few at a time, so that the reports are not all in memory as text beside their parsed form."""
        for first in range(0, self.row.started, ROWS_AT_ONCE):
            yield from sql.fetch(
                """SELECT position, workflow_id, run_id, ended, report FROM runs_child
                WHERE dispatch_id = %s AND position >= %s AND position < %s ORDER BY position""",
                [self.row.id, first, min(first + ROWS_AT_ONCE, self.row.started)],
            )

    def _join(self, outcome: str) -> None:
        parent, summaries, endings = self.tree.load(self.row.run_id).machine, [], {}
        for position, workflow_id, run_id, ended, report in self._started():
            if ended:
                summary, harvest = loads(reveal(report))
                summaries.append(unpack(summary))
                endings[ended] = wire.wire_id(run_id), harvest
            else:
                cut_short = {"childStatus": plain("cancelled"), "votes": plain([])}
                summaries.append(gather(_named(position, workflow_id, run_id) | cut_short))
        in_order = [endings[number] for number in sorted(endings)]
        variables = {name: unpack(value) for _, harvest in in_order for name, value in harvest.items()}
        joined = Joined(outcome, summaries, [run_id for run_id, _ in in_order], Harvest(variables))
        self.close("not_needed")
        parent.deliver(self.row.node_id, self.row.activation, joined)

    def close(self, outcome: str) -> None:
        """From this commit, the mark on this row hides the gates of every child that is still running."""
        if not self.row.closed:
            self.row.closed = True
            self.row.abandoned = outcome if self._running and not self.brief.plan.outlives_parent else ""
            self._save()
            self.tidy()

    def tidy(self) -> None:
        """Cancel the children that the mark covers, and remove it once there are none."""
        if not self.row.abandoned:
            return
        running = sql.fetch(
            "SELECT run_id FROM runs_child WHERE dispatch_id = %s AND run_id != '' AND ended = 0 LIMIT %s",
            [self.row.id, max(self.tree.budget, 0) + 1],
        )
        for (run_id,) in running:
            if not self.tree.spend():
                self._continue_later()
                return
            child = self.tree.load(run_id)
            self.tree.budget -= max(len(child.row.state), child.machine.state.recorded) // limits.LIGHT_RUN_BYTES
            self.tree.abandon(child, self.row.abandoned)
            self.tree.settle_run(child)
        self.row.abandoned = ""
        self._save()


def _named(position: int, workflow_id: str, run_id: str) -> dict[str, Value]:
    return {"index": plain(position), "workflowId": plain(workflow_id), "childRunId": plain(wire.wire_id(run_id))}


def place_below(origin: Origin, parent: Workflow, node_id: str) -> None:
    """Turn a copy of a parent's origin into that of the children of one of its nodes."""
    node = parent.nodes[node_id]
    assert isinstance(node.type, Parent)
    if node.type.starts_requests(parent, node):
        origin.optional, origin.copied = False, []
    else:
        origin.optional |= node.type.join_policy(node).mode != "wait-all"
    origin.free_edits &= not catalogue.why_children_cannot_edit(parent, node)


def start(tree: Tree, run: LiveRun, command: StartChildren) -> None:
    machine, row, count = run.machine, run.row, len(command.children)
    if not machine.awaits(command.node_id, command.activation):  # the run ended in the same step
        return
    try:
        if row.lineage.count("/") >= limits.DEPTH or count > run.origin.allowance:
            message = f"Runs may nest {limits.DEPTH} deep, with {limits.DESCENDANTS} descendants in all."
            raise Refusal("recursion_limit_exceeded", message, reason="tree_too_large")
        for workflow_id, worker in command.plan.workers.items():
            copies = sum(name == workflow_id for name, _ in command.children)
            machine.afford(unpack(worker.inputs).real.values(), copies)
            worker.digest = admission.worker_entry(
                machine.workflow, workflow_id, run.origin, command.plan.chosen_by_caller
            ).digest
    except Refusal as refusal:
        machine.deliver(command.node_id, command.activation, refusal)
        return
    dispatch_id = f"{row.id}-{command.activation}"
    deadline = min(filter(None, [run.origin.deadline, machine.state.deadline]), default=None)
    origin = msgspec.structs.replace(
        run.origin, allowance=run.origin.allowance // count, deadline=deadline, forked_from=None, secret_pins=""
    )
    place_below(origin, machine.workflow, command.node_id)
    started = {key: machine.state.started[key] for key in ("owner", "transport", "engineVersion")}
    brief = Brief(command.plan, started, origin, row.root_id, row.root_workflow_id, f"{row.lineage}{dispatch_id}/")
    new = DispatchRow(dispatch_id, row.id, command.node_id, command.activation, count, dump_brief(brief))
    sql.execute(DISPATCHES.insert, DISPATCHES.values(new))
    sql.execute_many(
        """INSERT INTO runs_child (dispatch_id, position, workflow_id, item, run_id, ended, report)
        VALUES (%s, %s, %s, %s, '', 0, '')""",
        [
            (dispatch_id, index, name, stored_json(pack(item), item.has_secret))
            for index, (name, item) in enumerate(command.children)
        ],
    )
    Dispatch(tree, new).fill_window()


def resume(tree: Tree, run: LiveRun, command: ContinueChildren) -> None:
    if dispatch := Dispatch.find(tree, f"{run.row.id}-{command.activation}"):
        dispatch.fill_window()


def stop(tree: Tree, run: LiveRun, command: StopChildren) -> None:
    if dispatch := Dispatch.find(tree, f"{run.row.id}-{command.activation}"):
        dispatch.close(command.outcome)


def report(tree: Tree, run: LiveRun, command: Ended) -> None:
    if run.row.lineage and (dispatch := Dispatch.find(tree, rows.dispatch_ids(run.row.lineage)[-1])):
        dispatch.child_ended(run, command)


def carry_on(payload: Json) -> None:
    with drive(payload["runId"]) as tree:
        tree.budget = JOB_BUDGET
        if dispatch := Dispatch.find(tree, payload["dispatchId"]):
            dispatch.tidy()
            dispatch.fill_window()
