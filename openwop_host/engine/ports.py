"""Reads a node's inputs from the run's variables and from other nodes' outputs."""

from openwop_host.engine import graph
from openwop_host.engine.errors import invalid
from openwop_host.engine.expressions import EVERYTHING
from openwop_host.engine.masking import Value, collect, gather, plain, unpack
from openwop_host.engine.state import RunState
from openwop_host.engine.values import ABSENT
from openwop_host.engine.workflow import Node, Port


def read_inputs(node: Node, state: RunState) -> Value:
    found = {}
    for name, port in node.ports.items():
        value = read_port(port, state)
        if value.real is not ABSENT:
            found[name] = value
        elif not port.optional:
            wanted = port.source if port.kind == "variable" else ".".join(port.source)
            raise invalid(name, f"needs {wanted}, which has no value", reason="missing_input")
    if node.history_port:
        found[node.history_port] = collect([unpack(entry) for entry in state.node(node.id).history])
    return gather(found)


def read_port(port: Port, state: RunState) -> Value:
    match port.kind:
        case "static":
            return plain(port.source)
        case "variable":
            real = state.variables.get(port.source, ABSENT)
            return Value(real, state.masked.get(port.source, real))
        case "connection":
            return _outputs(port.source[0], state).map(lambda outputs: outputs.get(port.source[1], ABSENT))
        case "expression":
            asker = {"requester": plain(state.requester)} if port.reads_requester else {}
            node_ids = state.nodes if EVERYTHING in port.nodes else port.nodes
            nodes = gather({node_id: _outputs(node_id, state) for node_id in node_ids})
            return gather({"variables": state.all_variables(), "nodes": nodes} | asker).map(port.source.evaluate)
    edge = next((edge for edge in port.source if graph.signal(edge, state) == "completed"), None)
    if edge is None:
        return plain(ABSENT)
    return _outputs(edge.source, state).map(lambda outputs: outputs.get(edge.output or "output", outputs))


def _outputs(node_id: str, state: RunState) -> Value:
    node = state.node(node_id)
    if node.status == "completed":
        return node.result
    return plain({"error": node.error} if node.status == "failed" else {})
