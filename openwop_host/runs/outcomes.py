"""The one outcome of a request, from all its steps in all its runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity import sql
from openwop_host.engine import steps
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.state import ACTIVE
from openwop_host.engine.workflow import FAILURE_RULES, Node
from openwop_host.runs import catalogue

if TYPE_CHECKING:
    from openwop_host.runs.tree import LiveRun, Tree

PENDING, APPROVED, SENT_BACK = "pending", "approved", "changes_requested"
OUTCOMES = (PENDING, APPROVED, "rejected", "changes_requested", "timed_out", "withdrawn", "failed", "no_decision")
_REFUSALS = {"rejected": "rejected", "changes_requested": "changes_requested", "timeout": "timed_out"}


@dataclass
class Verdict:
    """Of a step, or of all those in a run or below a node."""

    unfinished: bool = False  # a step is open or can still open, or could when its run ended
    refusal: str = ""  # one that was not made good
    granted: bool = False
    only_copied: bool = True  # every grant is history that a fork took over
    some_copied: bool = False

    def add(self, other: "Verdict") -> None:
        self.unfinished |= other.unfinished
        # A correction must not be a way past another step's "no".
        self.refusal = other.refusal if other.refusal == "rejected" and self.refusal == SENT_BACK else self.refusal
        self.refusal = self.refusal or other.refusal
        self.granted |= other.granted
        self.only_copied &= other.only_copied
        self.some_copied |= other.some_copied


def outcome(tree: "Tree", head_id: str) -> str:
    """Once it is no longer pending it is stored, and stands whatever becomes of the run.

    Only a correction by its owner reopens it, and only from `changes_requested`.
    """
    run = tree.peek(head_id)
    if run.origin.replay:
        return "no_decision"
    verdict = _of_run(tree, run)
    if verdict.refusal == SENT_BACK and run.origin.by_form and takes_correction(run):
        return PENDING
    if verdict.unfinished or verdict.refusal:
        return PENDING if verdict.unfinished else verdict.refusal
    if not verdict.only_copied:
        return APPROVED
    return "no_decision" if run.machine.state.outcome else PENDING


def head_of(run: "LiveRun") -> str:
    """The id of the run at the top of its request. That is the request's own id, until it is corrected."""
    return run.row.root_id if run.origin.corrects == run.request_id else run.request_id


def takes_correction(run: "LiveRun") -> bool:
    """Of one that was sent back. An item's outcome has gone to its batch, and a loop's limit holds for corrections."""
    state = run.machine.state
    out_of_rounds = (state.error or {}).get("code") == "loop_limit_exceeded"
    return not (run.row.lineage or out_of_rounds or state.outcome == "cancelled")


def has_a_step_left(tree: "Tree", head_id: str) -> bool:
    return _of_run(tree, tree.peek(head_id)).unfinished


def rests_on_a_copied_grant(tree: "Tree", run_id: str) -> bool:
    return _of_run(tree, tree.peek(run_id)).some_copied


def children_ask(tree: "Tree", run_id: str, node: Node) -> bool:
    return _of_children(tree, tree.peek(run_id), node).unfinished


def _of_run(tree: "Tree", run: "LiveRun") -> Verdict:
    workflow, state = run.machine.workflow, run.machine.state
    holders = steps.holders(workflow)
    found = {node: (_of_gate if node.type.is_step else _of_children)(tree, run, node) for node in holders}
    for node in _skipped_by_a_fault(run, found):
        found[node].refusal = "failed"
    whole = Verdict()
    for node, verdict in found.items():
        appeals = [found[appeal] for appeal in steps.appeals(workflow, node)] if verdict.refusal else []
        made_good = any(appeal.granted and not appeal.refusal for appeal in appeals)
        whole.add(Verdict(verdict.unfinished) if made_good else verdict)
    if state.outcome and whole.unfinished:
        was_open = any(state.node(node.id).status == "cancelled" for node in holders)
        ran_out = was_open and (state.error or {}).get("details", {}).get("reason") == "run-duration"
        broke = whole.refusal or ("timed_out" if ran_out else "failed")
        whole.unfinished, whole.refusal = False, broke if state.outcome == "failed" else "withdrawn"
    return whole


def _skipped_by_a_fault(run: "LiveRun", found: dict[Node, Verdict]) -> list[Node]:
    """A failure route carries a run past a fault, but the steps behind that fault were never asked."""
    workflow, state = run.machine.workflow, run.machine.state
    refused = {node.id for node, verdict in found.items() if verdict.refusal}
    broken = {node_id for node_id, node in state.nodes.items() if node.status == "failed"} - refused
    for node in workflow.order if broken else ():
        behind = any(edge.source in broken and edge.rule not in FAILURE_RULES for edge in node.incoming)
        if behind and state.node(node.id).status == "skipped" and not state.node(node.id).unneeded:
            broken.add(node.id)
    skipped = [node for node in found if node.id in broken and state.node(node.id).status == "skipped"]
    return [node for node in skipped if node.type.is_step or catalogue.asks(workflow, node, same_request=True)]


def _of_gate(tree: "Tree", run: "LiveRun", node: Node) -> Verdict:
    progress = run.machine.state.node(node.id)
    verdict = Verdict(steps.may_go_round(run.machine.workflow, run.machine.state, node))
    if progress.unneeded or progress.status == "skipped":
        return verdict
    if progress.status == "completed":
        verdict.granted, verdict.only_copied = True, not (progress.interrupt_id or "").startswith(run.row.id)
        verdict.some_copied = verdict.only_copied
    elif progress.status in ("failed", "cancelled"):
        ended = tree.gate(progress.interrupt_id).outcome if progress.interrupt_id else ""
        verdict.refusal = _REFUSALS.get(ended, "failed" if progress.status == "failed" else "")
    verdict.unfinished |= progress.status not in ("completed", "failed")
    return verdict


def _of_children(tree: "Tree", run: "LiveRun", node: Node) -> Verdict:
    workflow, state = run.machine.workflow, run.machine.state
    progress = state.node(node.id)
    assert isinstance(node.type, Parent)
    if progress.unneeded or progress.status == "skipped" or not catalogue.asks(workflow, node, same_request=True):
        return Verdict()
    policy, joined = node.type.join_policy(node), progress.status == "completed"
    # Until such a join fires there is no answer, so its children, which may be thousands, are not read.
    if progress.status == "pending" or (policy.mode != "wait-all" and progress.status in (*ACTIVE, "cancelled")):
        return Verdict(unfinished=True)
    dispatches = current_dispatches(tree, run, node)
    whole = Verdict(steps.may_go_round(workflow, state, node) and not _has_had_its_turn(run, node))
    whole.unfinished |= not (dispatches or joined)
    for dispatch_id in dispatches:
        children = sql.fetch(
            "SELECT workflow_id, run_id, ended FROM runs_child WHERE dispatch_id = %s ORDER BY position", [dispatch_id]
        )
        if policy.counts:
            verdict = _counted(tree, [run_id for _, run_id, ended in children if ended > 0], policy.quorum)
        else:
            verdict = Verdict()
            for child in (child for child in children if child[2] > 0 or not joined):
                verdict.add(_of_child(tree, *child))
        verdict.only_copied |= not dispatch_id.startswith(run.row.id)
        verdict.some_copied |= verdict.granted and verdict.only_copied
        whole.add(verdict)
    return whole


def _has_had_its_turn(run: "LiveRun", node: Node) -> bool:
    """A supervisor with no agent to ask decides once, though its loop goes round again to end."""
    sources = (run.machine.workflow.nodes[edge.source] for edge in node.incoming)
    return any(source.type.leads_loop and "url" not in {*source.config, *source.ports} for source in sources)


def _of_child(tree: "Tree", workflow_id: str, run_id: str, ended: int) -> Verdict:
    if not run_id:
        return Verdict(catalogue.has_steps(workflow_id, same_request=True))
    verdict = _of_run(tree, tree.peek(run_id))
    if ended <= 0 and verdict.refusal == "withdrawn":  # by its parent, whose own end says why
        verdict.unfinished, verdict.refusal = True, ""
    return verdict


def _counted(tree: "Tree", run_ids: list[str], quorum: int) -> Verdict:
    """The join counts children that completed, and a child can complete over a failure route."""
    good, bad, count = Verdict(), Verdict(), 0
    for child in map(tree.peek, run_ids):
        verdict = _of_run(tree, child)
        counts = not verdict.refusal and (verdict.granted or child.machine.state.outcome == "completed")
        (good if counts else bad).add(verdict)
        count += counts
    return good if count >= quorum else Verdict(refusal=bad.refusal or "failed")


def current_dispatches(tree: "Tree", run: "LiveRun", node: Node) -> list[str]:
    """The ids of a node's dispatches whose children still count. A fork's may be those of the run that it copied."""
    loops = (loop for loop in run.machine.workflow.loops if node.id in loop.body)
    by_turns = any(run.machine.workflow.nodes[loop.head].type.leads_loop for loop in loops)
    last, source = run.machine.state.node(node.id).activation or 2**31 - 1, run
    while True:
        found = sql.fetch(
            "SELECT id FROM runs_dispatch WHERE run_id = %s AND node_id = %s AND activation <= %s ORDER BY activation",
            [source.row.id, node.id, last],
        )
        if found or not source.origin.forked_from or run.machine.state.node(node.id).status in ACTIVE:
            return [row[0] for row in (found if by_turns else found[-1:])]
        source = tree.peek(source.origin.forked_from)
