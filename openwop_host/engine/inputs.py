"""Which inputs a caller may give a run. They must never be a way round its gates."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from openwop_host.engine.errors import Fault
from openwop_host.engine.expressions import EVERYTHING
from openwop_host.engine.parsing import join_path
from openwop_host.engine.schemas import NAME, Schema, suggest
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import REQUESTED_BY, Port, Workflow


def input_faults(workflow: Workflow, given: Json, field: str, fixed: set[str]) -> Iterator[Fault]:
    """`fixed` are the variables that a definition has set and that say who may approve."""
    for name, value in given.items():
        path = join_path(field, [name[:100]])
        if name in workflow.variables or name == REQUESTED_BY:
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
        if spec.get("required") and name not in supplied:
            yield Fault(join_path(field, [name]), "is required")


@lru_cache
def _of_type(name: str) -> Schema:
    return Schema(NAME if name == "ref" else {"type": name})


def routing_variables(workflow: Workflow, to_children: Iterable[Port]) -> set[str]:
    """The variables from which, directly or through other nodes, it follows who is asked, or whether anyone is."""
    nodes = workflow.nodes.values()
    pending = [port for node in nodes for name, port in node.ports.items() if name in node.type.routing_settings]
    pending += [*to_children, *_ports_that_choose_gates(workflow)]
    variables: set[str] = set()
    followed: set[str] = set()
    while pending:
        port = pending.pop()
        read = variables_read(workflow, port)
        variables |= read
        for node in nodes:
            feeds = node.id in port.nodes or EVERYTHING in port.nodes or not read.isdisjoint(node.type.writes(node))
            if feeds and node.id not in followed:
                followed.add(node.id)
                pending += node.ports.values()
    return variables


def _ports_that_choose_gates(workflow: Workflow) -> Iterator[Port]:
    """The inputs of each node whose outputs a condition reads on the way to a gate or to child runs."""
    asking = [node for node in workflow.nodes.values() if node.type.routing_settings or node.type.has_children]
    leads_to_one = {node_id for node in asking for node_id in (node.id, *node.ancestors)}
    for edge in workflow.edges:
        if edge.condition and edge.target in leads_to_one:
            source = workflow.nodes[edge.source]
            # Of a gate's own inputs, only its data comes out again.
            yield from (port for name, port in source.ports.items() if source not in asking or name == "artifactData")


def variables_read(workflow: Workflow, port: Port) -> set[str]:
    return {*workflow.variables, *workflow.written} if EVERYTHING in port.variables else port.variables
