"""Works out the shape of a graph at load: its order, its cycles and its declared loopbacks."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from openwop_host.engine.errors import Fault
from openwop_host.engine.values import dumps
from openwop_host.engine.workflow import ENDED, FAILURE_RULES, Edge, Loop, Node, Workflow


def connect(workflow: Workflow) -> list[Fault]:
    nodes = workflow.nodes
    plain_edges = [edge for edge in workflow.edges if not edge.loopback]
    back_edges = _back_edges(workflow, plain_edges)
    for edge in plain_edges:
        if edge.rule in FAILURE_RULES:
            nodes[edge.source].failure_routes.append(edge)
        if edge not in back_edges:
            nodes[edge.source].outgoing.append(edge)
            nodes[edge.target].incoming.append(edge)

    sorter = TopologicalSorter({node.id: [edge.source for edge in node.incoming] for node in nodes.values()})
    for node in (nodes[node_id] for node_id in sorter.static_order()):
        for edge in node.incoming:
            source = nodes[edge.source]
            node.ancestors |= {source.id, *source.ancestors}
            node.always_reached &= source.always_reached and not edge.condition and edge.rule != "any_failed"
        node.requires = _requirements(workflow, node)

    for head in dict.fromkeys(edge.target for edge in back_edges):
        closing = [edge for edge in back_edges if edge.target == head]
        workflow.loops.append(Loop(head, _between(workflow, head, [edge.source for edge in closing]), closing))
    workflow.has_rounds |= bool(workflow.loops)
    workflow.loops.sort(key=lambda loop: len(loop.body))
    return [*_order(workflow), *_rule_faults(workflow), *_declare_loopbacks(workflow)]


def _requirements(workflow: Workflow, node: Node) -> dict[tuple[str, str], str]:
    """What must be so on every way to a node. Two nodes that differ in one of these never both run."""
    ways = []
    for edge in node.incoming:
        way, condition = dict(workflow.nodes[edge.source].requires), edge.condition or {}
        if edge.rule == "all_complete":  # even a skipped source will do
            return {}
        way[edge.source, ENDED] = "failed" if edge.rule == "any_failed" else "completed"
        if condition.get("type") == "equals" and isinstance(condition["right"], str | bool):
            way[edge.source, condition["left"]] = dumps(condition["right"])
        elif condition.get("type") in ("truthy", "falsy"):
            way[edge.source, f"{condition['left']}?"] = condition["type"]
        ways.append(way)
    if not ways or node.incoming[0].rule == "all_success":
        return {key: value for way in ways for key, value in way.items()}
    return {key: value for key, value in ways[0].items() if all(way.get(key) == value for way in ways)}


def _back_edges(workflow: Workflow, edges: list[Edge]) -> list[Edge]:
    """The edges that close a cycle, walking from the entry nodes, or from a cycle's first node if it has none."""
    leaving: dict[str, list[Edge]] = {node_id: [] for node_id in workflow.nodes}
    for edge in edges:
        leaving[edge.source].append(edge)
    targets = {edge.target for edge in edges}
    found: list[Edge] = []
    on_path: dict[str, bool] = {}

    def walk(node_id: str) -> None:
        on_path[node_id] = True
        for edge in leaving[node_id]:
            if edge.target not in on_path:
                walk(edge.target)
            elif on_path[edge.target]:
                found.append(edge)
        on_path[node_id] = False

    for node in sorted(workflow.nodes.values(), key=lambda node: (node.id in targets, not node.type.leads_loop)):
        if node.id not in on_path:
            walk(node.id)
    return found


def _between(workflow: Workflow, first: str, lasts: list[str]) -> list[str]:
    """The nodes on the forward paths from `first` to any of `lasts`, ends included."""
    before = set(lasts).union(*(workflow.nodes[last].ancestors for last in lasts))
    return [node.id for node in workflow.nodes.values() if node.id in before and first in {node.id, *node.ancestors}]


def _order(workflow: Workflow) -> Iterator[Fault]:
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(workflow.nodes, ()))
    for node in workflow.nodes.values():
        sources = [edge.source for edge in node.incoming]
        node.waits_for = [
            loop for loop in workflow.loops if node.id not in loop.body and not set(sources).isdisjoint(loop.body)
        ]
        sorter.add(node.id, *sources, *(member for loop in node.waits_for for member in loop.body))
    try:
        workflow.order = [workflow.nodes[node_id] for node_id in sorter.static_order()]
    except CycleError as error:
        yield Fault("edges", f"the cycles through {', '.join(error.args[1][1:])} would wait for each other for ever")


def _rule_faults(workflow: Workflow) -> Iterator[Fault]:
    for node in workflow.nodes.values():
        for edge in node.incoming[1:]:
            if edge.rule != node.incoming[0].rule:
                first = node.incoming[0].rule
                yield Fault(f"{edge.field}.triggerRule", f"must be {first}, like the other edges into {node.id}")


def _declare_loopbacks(workflow: Workflow) -> Iterator[Fault]:
    taken: set[str] = set()
    for edge in workflow.edges:
        if not edge.loopback:
            continue
        gate, region = workflow.nodes[edge.source], _between(workflow, edge.target, [edge.source])
        if problem := _loopback_problem(workflow, gate, edge, region, taken):
            yield Fault(f"{edge.field}.loopback", problem)
        taken.update(region)
        gate.loopback, gate.region = edge, region
        workflow.nodes[edge.target].history_port = edge.loopback.get("historyInput")


def _loopback_problem(workflow: Workflow, gate: Node, edge: Edge, region: list[str], taken: set[str]) -> str | None:
    if workflow.loops:
        return "cannot be used in a workflow whose other edges form a cycle"
    if not gate.type.may_refine(gate):
        return f"needs {gate.id} to be an approval gate with refine among its actions"
    if edge.target not in gate.ancestors:
        return f"must lead to a node that comes before {gate.id}"
    if not taken.isdisjoint(region):
        return "overlaps another loopback"
    for inner in (workflow.nodes[node_id] for node_id in region if node_id != gate.id):
        if any(leaving.target not in region for leaving in inner.outgoing):
            return f"would run {inner.id} again, which has an edge that leaves the loop"
    return None
