"""Where the values that nodes and conditions read come from, as far as the definition alone can tell.

Only plain paths are followed. Any other expression is taken to read the whole of each variable or output that it names.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openwop_host.engine.expressions import EVERYTHING, Expression
from openwop_host.engine.workflow import Edge, Node, Port, Workflow

Path = tuple[str, ...]
_LONGEST = 32  # a loop can feed a part of a value back into the whole


class Read(NamedTuple):
    path: Path  # such as ("variables", "order", "total") or ("nodes", "manager", "artifactData")
    by: str = ""  # the place in the definition that reads it
    whole: bool = False  # something is made from it, so a part of that says nothing about a part of this

    def overlaps(self, other: "Read") -> bool:
        return all(ours == theirs for ours, theirs in zip(self.path, other.path, strict=False))

    def at(self, part: Path) -> "Read":
        return self if self.whole else self._replace(path=(*self.path, *part)[:_LONGEST])


def parts(dotted: str) -> Path:
    return tuple(part.replace(r"\.", ".") for part in re.split(r"(?<!\\)\.", dotted)) if dotted else ()


def of_port(workflow: Workflow, port: Port | None, by: str = "") -> list[Read]:
    if port is None or port.kind == "static":
        return []
    if port.kind == "variable":
        return [Read(("variables", port.source), by)]
    if port.kind == "connection":
        return [Read(("nodes", *port.source), by)]
    if port.kind == "edges":
        return [Read(("nodes", edge.source, *filter(None, [edge.output])), by) for edge in port.source]
    everything = {"variables": [*workflow.variables, *workflow.written], "nodes": list(workflow.nodes)}
    if (path := port.source.plain_path()) and len(path) > 1 and path[0] in everything:
        return [Read(path, by)]
    return [
        Read((root, name, *([] if root == "variables" or output == EVERYTHING else [output])), by, whole=True)
        for root, named, output in port.source.paths_read()
        if root in everything  # nothing in a run can change its `requester`
        for name in (everything[root] if named == EVERYTHING else [named])
    ]


def of_condition(edge: Edge) -> list[Read]:
    source, by = ("nodes", edge.source), f"{edge.field}.condition"
    if not edge.expression:
        return [Read((*source, *parts(edge.condition["left"])), by)] if edge.condition else []
    return _of_outputs(edge.expression, source, by)


def _of_outputs(expression: Expression, source: Path, by: str) -> list[Read]:
    if path := expression.plain_path():
        return [Read((*source, *path), by)]
    everything = any(name == EVERYTHING and root in ("variables", "nodes") for root, name in expression.reads())
    return (
        [Read(source, by, True)] if everything else [Read((*source, root), by, True) for root, _ in expression.reads()]
    )


def of_node(workflow: Workflow, node: Node, *leaving_out: str) -> list[Read]:
    ports = [(name, port) for name, port in node.ports.items() if name not in leaving_out]
    reads = [read for name, port in ports for read in of_port(workflow, port, f"{node.field}.inputs.{name}")]
    return reads + [Read(("variables", name), f"{node.field}.config.inputMapping") for name in node.type.hands_on(node)]


def trace(workflow: Workflow, reads: Iterable[Read], *, stop_at: str = "", derived: bool = False) -> list[Read]:
    """These reads, under every name that their values had earlier. What has passed `stop_at` is left out.

    With `derived`, whatever comes back from outside counts as a reading of all that was sent there.
    """
    writers: dict[str, list[Node]] = {}
    for node in workflow.nodes.values():
        for name in node.type.writes(node):
            writers.setdefault(name, []).append(node)
    found: dict[tuple[Path, bool], Read] = {}
    pending = list(reads)
    for read in pending:
        root, name, *rest = read.path
        if (read.path, read.whole) in found or (root, name) == ("nodes", stop_at):
            continue
        if root == "variables":
            earlier = [each for node in writers.get(name, ()) for each in _written(workflow, node, tuple(rest))]
        else:
            earlier = list(_behind(workflow, workflow.nodes[name], tuple(rest), derived))
        found[read.path, read.whole] = read
        pending += [Read(each.path, read.by, read.whole or each.whole) for each in earlier]
    return list(found.values())


def _written(workflow: Workflow, node: Node, part: Path) -> list[Read]:
    if node.type.pure:
        return [read.at(part) for read in of_port(workflow, node.ports.get("value"))]
    return [Read(("nodes", node.id), whole=not node.type.is_step).at(part)]


def _behind(workflow: Workflow, node: Node, path: Path, derived: bool) -> Iterator[Read]:
    passed = node.type.passes_on(node)
    for output, (name, part, unchanged) in passed.items():
        for read in of_port(workflow, node.ports.get(name)) if path[:1] in ((), (output,)) else ():
            yield read.at(path[1:]) if unchanged and path else read.at(parts(part))._replace(whole=True)
    if derived and not passed:
        yield from (read._replace(whole=True) for read in of_node(workflow, node))


def content_key(workflow: Workflow, gate: Node) -> tuple[str, ...]:
    """The same for gates that read the same port, and for one that shows another's data unchanged."""
    seen = set()
    while gate.id not in seen:
        seen.add(gate.id)
        port = gate.ports.get("artifactData")
        reads = of_port(workflow, port)
        if len(reads) != 1 or reads[0].whole:
            return ("text", port.source.text) if port and port.kind == "expression" else ("nodes", gate.id)
        root, name, *rest = path = reads[0].path
        if root != "nodes" or rest != ["artifactData"] or not workflow.nodes[name].type.is_step:
            return path
        gate = workflow.nodes[name]
    return ("nodes", min(seen))
