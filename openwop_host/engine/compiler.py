"""Turns a definition into a `Workflow`, or refuses it whole with the path of each fault."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from openwop_host.engine import document, patterns, topology
from openwop_host.engine.errors import Fault, invalid, refuse_faults
from openwop_host.engine.expressions import EVERYTHING, Expression
from openwop_host.engine.inputs import mark_what_chooses_gates
from openwop_host.engine.nodes import NODE_TYPES
from openwop_host.engine.policy import graph
from openwop_host.engine.policy.document import is_policy
from openwop_host.engine.policy.document import read as read_policy
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.schemas import Schema, schema_faults, suggest
from openwop_host.engine.values import Json, dig, same
from openwop_host.engine.workflow import REQUESTED_BY, REQUESTER_FACTS, Edge, Node, Port, Workflow


def compile_workflow(written: Any, *, fixture: bool = False, stored: bool = False) -> Workflow:
    """A `stored` definition must go on serving its runs, even if a later release would no longer take it."""
    policy = _policy_in(written, stored)
    definition = document.complete(graph.definition(policy) if policy and is_policy(written) else written)
    faults = list(_name_faults(definition, fixture, policy))
    refuse_faults(faults)  # each later stage relies on the ones before it

    nodes = {spec["id"]: _node(spec, f"nodes[{index}]", faults) for index, spec in enumerate(definition["nodes"])}
    edges = [_edge(spec, f"edges[{index}]", nodes, faults) for index, spec in enumerate(definition["edges"])]
    for node in nodes.values():
        faults += node.type.setting_faults(node, fixture)
    refuse_faults(faults)

    workflow = Workflow(definition, fixture, nodes, edges, policy=policy)
    refuse_faults(topology.connect(workflow))
    for node in nodes.values():
        faults += _source_faults(workflow, node)
        faults += node.type.faults(workflow, node)
    faults += _condition_faults(workflow)
    if not (fixture or stored):
        faults += [fault for node in nodes.values() for fault in node.type.unsupported(node)]
    refuse_faults(faults)
    if not fixture:
        mark_what_chooses_gates(workflow)
    return workflow


def _policy_in(written: Any, stored: bool) -> Policy | None:
    """A policy's own document, or the workflow that was made of one, as it is stored and served."""
    if is_policy(written):
        return read_policy(written)
    source = dig(written, "metadata.customProperties.policy")
    if dig(written, "nodes.0.typeId") != graph.SUBMISSION_TYPE or not is_policy(source):
        return None
    policy = read_policy(source)
    if not stored and not same(document.complete(graph.definition(policy)), written):
        raise invalid("nodes", "are made from a policy, so change that. It is in metadata.customProperties.policy")
    return policy


def _name_faults(definition: Json, fixture: bool, policy: Policy | None) -> Iterator[Fault]:
    for section, key in (("nodes", "id"), ("edges", "id"), ("variables", "name")):
        counts = Counter(item[key] for item in definition[section])
        yield from (Fault(section, f"the {key} {name} is used twice") for name, count in counts.items() if count > 1)
    types = [name for name, node_type in NODE_TYPES.items() if fixture or not node_type.fixtures_only]
    types = [name for name in types if policy or not NODE_TYPES[name].policies_only]
    for index, node in enumerate(definition["nodes"]):
        if node["typeId"] not in types:
            yield Fault(f"nodes[{index}].typeId", f"there is no type {node['typeId']}{suggest(node['typeId'], types)}")
    node_ids = {node["id"] for node in definition["nodes"]}
    for index, edge in enumerate(definition["edges"]):
        for end in ("sourceNodeId", "targetNodeId"):
            if edge[end] not in node_ids:
                yield Fault(f"edges[{index}].{end}", f"there is no node {edge[end]}{suggest(edge[end], node_ids)}")
    for index, variable in enumerate(definition["variables"]):
        if variable["name"] == REQUESTED_BY and (variable["type"] != "string" or "defaultValue" in variable):
            yield Fault(f"variables[{index}]", f"{REQUESTED_BY} is a string that each caller gives, with no default")
        elif "defaultValue" in variable:
            of_its_type = Schema({"type": variable["type"]})
            yield from of_its_type.faults(variable["defaultValue"], f"variables[{index}].defaultValue")
    if "configurableSchema" in definition:
        yield from schema_faults(definition["configurableSchema"], "configurableSchema")


def _node(spec: Json, field: str, faults: list[Fault]) -> Node:
    ports = {name: _port(port, f"{field}.inputs.{name}", faults) for name, port in spec["inputs"].items()}
    return Node(spec["id"], field, NODE_TYPES[spec["typeId"]], spec, ports)


def _port(spec: Json, field: str, faults: list[Fault]) -> Port:
    kind, optional = spec["type"], spec.get("optional", False)
    if kind == "static":
        return Port(kind, spec["value"])
    if kind == "variable":
        return Port(kind, spec["variableName"], optional, variables={spec["variableName"]})
    if kind == "connection":
        return Port(kind, (spec["nodeId"], spec["outputKey"]), optional, nodes={spec["nodeId"]})
    port = Port(kind, _expression(spec["expression"], field, faults))
    for root, name in port.source.reads() if port.source else ():
        if root in ("variables", "nodes"):
            getattr(port, root).add(name)
        elif root == "requester":
            port.reads_requester = True
            if name not in (*REQUESTER_FACTS, EVERYTHING):
                faults.append(Fault(field, f"a requester has no {name}, only {', '.join(REQUESTER_FACTS)}"))
        else:
            roots = "variables., nodes. or requester."
            problem = f"reads {root}, but a path starts with {roots} (write a literal as {{value: ...}})"
            faults.append(Fault(field, problem))
    return port


def _expression(text: str, field: str, faults: list[Fault]) -> Expression | None:
    try:
        return Expression(text)
    except ValueError as error:
        faults.append(Fault(field, str(error)))
        return None


def _edge(spec: Json, field: str, nodes: dict[str, Node], faults: list[Fault]) -> Edge:
    edge = Edge(spec["id"], field, spec["sourceNodeId"], spec["targetNodeId"], spec.get("triggerRule", "all_success"))
    edge.condition, edge.output, edge.loopback = spec.get("condition"), spec.get("sourceOutput"), spec.get("loopback")
    if edge.loopback:
        extras = spec.keys() & {"condition", "sourceOutput", "targetInput", "triggerRule"}
        faults += [Fault(f"{field}.{key}", "is not allowed on a loopback edge") for key in sorted(extras)]
    if edge.condition:
        _check_condition(edge, edge.condition, faults)
    if "sourceOutput" in spec or "targetInput" in spec:
        name = spec.get("targetInput", "input")
        port = nodes[edge.target].ports.setdefault(name, Port("edges", [], optional=True))
        if port.kind == "edges":
            port.source.append(edge)
            port.nodes.add(edge.source)
        else:
            faults.append(Fault(f"{field}.targetInput", f"the node {edge.target} already has an input {name}"))
    return edge


def _check_condition(edge: Edge, condition: Json, faults: list[Fault]) -> None:
    kind, field = condition["type"], f"{edge.field}.condition"
    needed = {"expression": ["expression"], "truthy": ["left"], "falsy": ["left"]}.get(kind, ["left", "right"])
    if missing := [key for key in needed if key not in condition]:
        faults += [Fault(f"{field}.{key}", f"is required for the type {kind}") for key in missing]
    elif kind == "regex" and (problem := patterns.problem(condition["right"])):
        faults.append(Fault(f"{field}.right", problem))
    elif kind == "expression":
        edge.expression = _expression(condition["expression"], f"{field}.expression", faults)
        if edge.expression and any(r == "variables" and n != EVERYTHING for r, n in edge.expression.reads()):
            faults.append(Fault(f"{field}.expression", "can read only its source's outputs; use core.flow.if"))


def _source_faults(workflow: Workflow, node: Node) -> Iterator[Fault]:
    variables = {*workflow.variables, *workflow.written, REQUESTED_BY}
    # In a loop a node may also read what a later one gave in the round before.
    earlier = node.ancestors.union(*(loop.body for loop in workflow.loops if node.id in loop.body))
    for name, port in node.ports.items():
        field = f"{node.field}.inputs.{name}"
        for variable in sorted(port.variables - variables - {EVERYTHING}):
            yield Fault(field, f"there is no variable {variable}{suggest(variable, variables)}")
        for source in sorted(port.nodes - earlier - {EVERYTHING}):
            yield Fault(field, f"no path of edges leads here from a node {source}{suggest(source, earlier)}")
        for source, output in sorted(_outputs_read(port)):
            known = workflow.nodes[source].type.outputs if source in earlier and not workflow.fixture else ()
            # An expression would give null, and a gate would then open without its data.
            if known and output not in (*known, "error"):
                advice = suggest(output, known) or f"; it has {', '.join(known)}"
                yield Fault(field, f"{source} has no output {output}{advice}")


def _condition_faults(workflow: Workflow) -> Iterator[Fault]:
    """A condition on a misspelt output is never true, and would quietly skip the gate behind it."""
    for edge in workflow.edges:
        known = workflow.nodes[edge.source].type.outputs
        output = (edge.condition or {}).get("left", "error").partition(".")[0]
        if known and output not in (*known, "error"):
            yield Fault(f"{edge.field}.condition.left", f"{edge.source} has no output {output}{suggest(output, known)}")


def _outputs_read(port: Port) -> set[tuple[str, str]]:
    if port.kind == "expression":
        return port.source.outputs_read()
    return {port.source} if port.kind == "connection" else set()
