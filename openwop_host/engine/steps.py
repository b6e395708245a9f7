"""A run's approval gates as the steps of a request: how they stand to each other, and which still matter."""

from collections.abc import Iterator

from openwop_host.engine import graph
from openwop_host.engine.state import ACTIVE, RunState
from openwop_host.engine.workflow import ENDED, Edge, Node, Workflow

WHO_IS_ASKED = ("approversList", "approverGroupRefs", "approverRoleRefs", "requiredApprovals")
UNSETTLED = ("pending", *ACTIVE)


def holders(workflow: Workflow) -> list[Node]:
    """The gates, and the nodes whose child runs may have some."""
    return [node for node in workflow.order if node.type.is_step or node.type.has_children]


def exclusive(first: Node, second: Node) -> bool:
    """Whether no run can complete both."""
    ours, theirs = ({**node.requires, (node.id, ENDED): "completed"} for node in (first, second))
    return any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())


def before_or_beside(workflow: Workflow, node: Node) -> list[Node]:
    others = (other for other in holders(workflow) if other is not node and node.id not in other.ancestors)
    return [other for other in others if not exclusive(node, other)]


def appeals(workflow: Workflow, refused: Node) -> list[Node]:
    """The steps behind an `any_failed` edge from it, where a grant makes its refusal good."""
    routes = {edge.target for edge in refused.failure_routes if edge.rule == "any_failed"}
    return [node for node in holders(workflow) if node.id in routes or any((t, ENDED) in node.requires for t in routes)]


def may_go_round(workflow: Workflow, state: RunState, node: Node) -> bool:
    """Whether a cycle may yet ask this node again, or might have, had the run not been cut short."""
    for loop in (loop for loop in workflow.loops if node.id in loop.body):
        members = map(state.node, loop.body)
        if any(member.status in (*UNSETTLED, "cancelled") and not member.unneeded for member in members):
            return True
    return state.paused and not state.outcome and graph.due_loop(workflow, state) is not None


def certain(workflow: Workflow, state: RunState) -> Iterator[Node]:
    """The nodes that have not started, and will unless something before them fails."""
    coming: set[str] = set()

    def will_pass(edge: Edge) -> bool:
        if edge.source in coming or state.node(edge.source).status in ACTIVE:
            return not edge.condition and edge.rule != "any_failed"
        return graph.signal(edge, state) == ("failed" if edge.rule == "any_failed" else "completed")

    for node in (node for node in workflow.order if state.node(node.id).status == "pending"):
        enough = any if node.incoming and node.incoming[0].rule != "all_success" else all
        if enough(map(will_pass, node.incoming)):
            coming.add(node.id)
            yield node


def unneeded(workflow: Workflow, state: RunState) -> list[Node]:
    """The unsettled steps that the run has gone on without.

    A skipped successor does not make a step unneeded, because its refusal would still count. It does once another
    refusal has settled the request.
    """
    is_lost = any(_is_refused_for_good(workflow, state, node) for node in workflow.steps)
    go_round = {edge.source for loop in workflow.loops for edge in loop.back_edges}
    passed: dict[str, Node] = {}

    def fate(target: Node) -> str:
        progress = state.node(target.id)
        if progress.status == "pending":
            only_leads_on = target.type.pure or target.type.is_step
            return "passed" if target.id in passed and only_leads_on else "waits"
        return "idle" if progress.status == "skipped" and not (is_lost or progress.unneeded) else "passed"

    for node in reversed(workflow.order):
        if state.node(node.id).status in UNSETTLED and node.id not in go_round:
            fates = {fate(workflow.nodes[edge.target]) for edge in node.outgoing if edge.rule != "any_failed"}
            if fates - {"idle"} == {"passed"}:
                passed[node.id] = node
    return [node for node in holders(workflow) if node.id in passed]


def _is_refused_for_good(workflow: Workflow, state: RunState, node: Node) -> bool:
    if state.node(node.id).status != "failed" or any(node.id in loop.body for loop in workflow.loops):
        return False
    return not any(state.node(appeal.id).status in (*UNSETTLED, "completed") for appeal in appeals(workflow, node))
