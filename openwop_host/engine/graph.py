"""The graph rules at run time: which node starts, which is skipped, and when a loop goes round."""

from typing import Literal

from openwop_host.engine import comparing, patterns
from openwop_host.engine.state import ACTIVE, RunState
from openwop_host.engine.values import ABSENT, Json, contains, dig, same, truthy
from openwop_host.engine.workflow import FAILURE_RULES, Edge, Loop, Node, Workflow

# What an edge carries. "off" is a false condition.
Signal = Literal["open", "completed", "failed", "skipped", "off"]
Verdict = Literal["run", "skip", "wait"]


def signal(edge: Edge, state: RunState) -> Signal:
    source = state.node(edge.source)
    if source.status == "completed":
        return "completed" if _holds(edge, source.outputs) else "off"
    if source.status == "failed":
        # A condition can choose among failure routes, but can never hide a failure from `none_failed`.
        return "failed" if edge.rule not in FAILURE_RULES or _holds(edge, {"error": source.error}) else "off"
    return "open" if source.status == "pending" or source.status in ACTIVE else "skipped"


def _holds(edge: Edge, outputs: Json) -> bool:
    if not edge.condition:
        return True
    if edge.expression:
        result = edge.expression.evaluate(outputs)
        return result not in (None, "", [], {}) and result is not False  # JMESPath's own idea of true
    left, right = dig(outputs, edge.condition["left"]), edge.condition.get("right", ABSENT)
    if edge.chooses_gates and edge.condition["left"].partition(".")[0] != "error":
        kind, field = edge.condition["type"], f"{edge.source}.{edge.condition['left']}"
        if kind in ("equals", "notEquals"):
            return comparing.equal(left, right, field) == (kind == "equals")
        if kind in ("contains", "regex"):
            comparing.searchable(left, field, lists_too=kind == "contains")
    match edge.condition["type"]:
        case "equals":
            return same(left, right)
        case "notEquals":
            return not same(left, right)
        case "contains":
            return contains(left, right)
        case "regex":
            return patterns.matches(right, left)
    return truthy(left) == (edge.condition["type"] == "truthy")


def _judge(rule: str, signals: set[Signal]) -> Verdict:
    unsettled = "open" in signals
    if rule in ("any_success", "any_failed"):
        wanted = "completed" if rule == "any_success" else "failed"
        return "run" if wanted in signals else "wait" if unsettled else "skip"
    # A skipped source stops `all_success`, so that a skipped gate never counts as passed.
    stoppers = {"all_success": {"failed", "skipped", "off"}, "none_failed": {"failed"}}.get(rule, set())
    if signals & stoppers:
        return "skip"
    if unsettled:
        return "wait"
    return "run" if "completed" in signals or (rule == "all_complete" and signals != {"off"}) else "skip"


def verdict(node: Node, state: RunState) -> Verdict:
    """For a node that has not started."""
    if not node.incoming:
        return "run"
    held = {member for loop in node.waits_for if not _finished(loop, state) for member in loop.body}
    signals: set[Signal] = {"open" if edge.source in held else signal(edge, state) for edge in node.incoming}
    found = _judge(node.incoming[0].rule, signals)
    return "skip" if found == "run" and not node.type.applies(node, state) else found


def unrouted_failure(workflow: Workflow, state: RunState) -> str | None:
    """A failed node that no edge carries on from. A route whose condition is false does not count."""
    for node_id, node in state.nodes.items():
        routes = workflow.nodes[node_id].failure_routes
        sent_back = routes and (node.error or {}).get("details", {}).get("reason") == "changes_requested"
        if sent_back and loops_in_vain(workflow, workflow.nodes[node_id]):
            routes = []  # the run ends, and its owner corrects the inputs
        if node.status == "failed" and not any(signal(edge, state) == "failed" for edge in routes):
            return node_id
    return None


def brings_data(node: Node) -> bool:
    """Whether it can hand on anything that does not follow from the run's inputs."""
    if node.type.is_step:
        return "actions" in node.ports or "edit-accept" in node.config.get("actions", ())
    return not node.type.pure and node.document["typeId"] != "core.delay"


def loops_in_vain(workflow: Workflow, gate: Node) -> bool:
    """Whether going round would only ask this gate about the same data again."""
    bodies = [gate.region] if gate.loopback else [loop.body for loop in workflow.loops if gate.id in loop.body]
    others = (workflow.nodes[node_id] for body in bodies for node_id in body if node_id != gate.id)
    return gate.type.is_step and bool(bodies) and not workflow.fixture and not any(map(brings_data, others))


def _is_settled(node_id: str, state: RunState) -> bool:
    return state.node(node_id).status not in ("pending", *ACTIVE)


def _settled(loop: Loop, state: RunState) -> bool:
    return all(_is_settled(member, state) for member in loop.body)


def _finished(loop: Loop, state: RunState) -> bool:
    return _settled(loop, state) and not _goes_round(loop, state)


def _goes_round(loop: Loop, state: RunState) -> bool:
    # A head that was skipped stays skipped: a back edge is no way past the gate in front of it.
    if state.node(loop.head).status not in ("completed", "failed"):
        return False
    return any(
        (carried := signal(edge, state)) != "skipped" and _judge(edge.rule, {carried}) == "run"
        for edge in loop.back_edges
    ) and not _terminated(loop, state)


def _terminated(loop: Loop, state: RunState) -> bool:
    """Whether the loop is a supervisor's, and it has said to stop."""
    head = state.node(loop.head)
    return bool(head.decision) and head.outputs.get("kind") == "terminate"


def terminated(workflow: Workflow, state: RunState) -> bool:
    """Whether a supervisor has ended the run, and all that follows its loop has had its turn."""
    return any(
        _terminated(loop, state)
        and all(_is_settled(node.id, state) for node in workflow.order if loop.head in node.ancestors)
        for loop in workflow.loops
    )


def due_loop(workflow: Workflow, state: RunState) -> Loop | None:
    return next((loop for loop in workflow.loops if _settled(loop, state) and _goes_round(loop, state)), None)
