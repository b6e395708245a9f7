"""Which inputs a caller may give a run. They must never be a way round its gates."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from openwop_host.engine import limits
from openwop_host.engine.errors import Fault
from openwop_host.engine.expressions import EVERYTHING
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy import fields
from openwop_host.engine.schemas import NAME, Schema, integer, suggest
from openwop_host.engine.steps import WHO_IS_ASKED
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import PLAIN_APPROVAL, REQUESTED_BY, VALID_FOR, Node, Port, Workflow

_VALIDITY = Schema(integer(1_000, limits.VALIDITY_MS))


def input_faults(workflow: Workflow, given: Json, field: str, fixed: set[str]) -> Iterator[Fault]:
    """`fixed` are the variables that a definition has set and that say who may approve."""
    if workflow.policy:
        yield from fields.faults(workflow.policy, {name: given[name] for name in given if name != REQUESTED_BY}, field)
        given = {name: given[name] for name in given if name == REQUESTED_BY}
    for name, value in given.items():
        path = join_path(field, [name[:100]])
        if name == VALID_FOR and workflow.id == PLAIN_APPROVAL:
            yield from _VALIDITY.faults(value, path)
        elif name in workflow.variables or name == REQUESTED_BY:
            schema = _of_type("ref" if name == REQUESTED_BY else workflow.variables[name]["type"])
            yield from schema.faults(value, path)
        if workflow.fixture:
            continue
        if name in workflow.written:
            yield Fault(path, "is written by the workflow, so it cannot be an input")
        elif name not in workflow.variables and name != REQUESTED_BY:
            yield Fault(path, f"is not a variable of {workflow.id}{suggest(name, [*workflow.variables, REQUESTED_BY])}")
        elif name in fixed:
            yield Fault(path, "bears on who must approve, so its value in the workflow cannot be replaced")


def missing_inputs(workflow: Workflow, given: Iterable[str], field: str) -> Iterator[Fault]:
    supplied = {*given, *workflow.defaults, *workflow.written}
    for name, spec in workflow.variables.items():
        if spec.get("required") and name not in supplied and not workflow.policy:
            yield Fault(join_path(field, [name]), "is required")


@lru_cache
def _of_type(name: str) -> Schema:
    return Schema(NAME if name == "ref" else {"type": name})


def routing_variables(workflow: Workflow, to_children: Iterable[Port]) -> set[str]:
    """The variables from which, directly or through other nodes, it follows who is asked, or whether anyone is."""
    nodes = workflow.nodes.values()
    ports = [port for node in nodes for name, port in node.ports.items() if name in node.type.routing_settings]
    ports += [*to_children, *(port for node in _choosers(workflow) for port in _passed_on(node))]
    ports += [port for node in _feeders(workflow, ports) for port in node.ports.values()]
    return {name for port in ports for name in variables_read(workflow, port)}


def mark_what_chooses_gates(workflow: Workflow) -> None:
    """From then on, doubt there fails the run."""
    asking = [node for node in workflow.nodes.values() if node.type.routing_settings or node.type.has_children]
    # A way round a gate decides as much as a way to it.
    asking_ids = {node.id for node in asking}
    merges = [
        n for n in workflow.order if n.incoming[1:] and n.incoming[0].rule != "all_success" and n.ancestors & asking_ids
    ]
    leads_to_one = {node_id for node in (*asking, *merges) for node_id in (node.id, *node.ancestors)}
    for edge in workflow.edges:
        edge.chooses_gates = bool(edge.condition) and edge.target in leads_to_one
        if edge.expression:
            edge.expression.careful = edge.chooses_gates and edge.rule != "any_failed"
    ports = [port for node in asking for name, port in node.ports.items() if name in (*WHO_IS_ASKED, "items")]
    choosers = _choosers(workflow)
    feeders = _feeders(workflow, [*ports, *(port for node in choosers for port in _passed_on(node))])
    for node in (node for node in (*choosers, *feeders) if node.type.pure):
        node.chooses_gates = True
        ports += node.ports.values()
    for port in (port for port in ports if port.kind == "expression"):
        port.source.careful = True


def _choosers(workflow: Workflow) -> list[Node]:
    return [workflow.nodes[edge.source] for edge in workflow.edges if edge.chooses_gates]


def _passed_on(node: Node) -> list[Port]:
    """Of a gate's own inputs, only its data comes out again."""
    asks = node.type.routing_settings or node.type.has_children
    return [port for name, port in node.ports.items() if not asks or name == "artifactData"]


def _feeders(workflow: Workflow, ports: list[Port]) -> list[Node]:
    """The nodes whose outputs or variables reach these ports, directly or through each other."""
    pending, found = list(ports), dict[str, Node]()
    while pending:
        port = pending.pop()
        read = variables_read(workflow, port)
        for node in workflow.nodes.values():
            feeds = node.id in port.nodes or EVERYTHING in port.nodes or not read.isdisjoint(node.type.writes(node))
            if feeds and node.id not in found:
                found[node.id] = node
                pending += node.ports.values()
    return list(found.values())


def variables_read(workflow: Workflow, port: Port) -> set[str]:
    return {*workflow.variables, *workflow.written} if EVERYTHING in port.variables else port.variables
