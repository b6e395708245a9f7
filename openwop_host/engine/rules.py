"""What a definition must hold to, so that a "yes" covers the whole request. Each fault says how to mend it."""

from collections.abc import Callable, Iterable, Iterator

from openwop_host.engine import comparing, dataflow, steps
from openwop_host.engine.dataflow import Read, parts, trace
from openwop_host.engine.errors import Fault
from openwop_host.engine.workflow import Node, Workflow

Asks = Callable[[Node], bool]  # whether a node's child runs hold approval gates

LIMIT_EDITS = "List the fields that nothing relies on in editableFields, or take edit-accept out of actions"


def faults(workflow: Workflow, asks: Asks) -> Iterator[Fault]:
    yield from _threshold_faults(workflow)
    for gate in workflow.steps:
        if may_edit(gate):
            fields = gate.fixed("editableFields")
            yield from _field_faults(workflow, gate, fields) if fields else _free_edit_faults(workflow, gate, asks)


def may_edit(gate: Node) -> bool:
    from_caller = "actions" in gate.ports and gate.fixed("actions") is None
    return from_caller or "edit-accept" in (gate.fixed("actions") or ())


def edits_freely(gate: Node) -> bool:
    """By its definition alone. Where a caller gives the actions, a child run is simply not offered such an edit."""
    return "edit-accept" in (gate.fixed("actions") or ()) and not gate.fixed("editableFields")


def _threshold_faults(workflow: Workflow) -> Iterator[Fault]:
    written = [(f"{edge.field}.condition.expression", edge.expression) for edge in workflow.edges]
    for node in workflow.nodes.values():
        written += [
            (f"{node.field}.inputs.{name}", p.source) for name, p in node.ports.items() if p.kind == "expression"
        ]
        predicate = node.config.get("predicate", {})
        if predicate.get("op") in comparing.ORDERINGS and comparing.rank(predicate["value"]) is None:
            yield Fault(f"{node.field}.config.predicate.value", comparing.BAD_THRESHOLD)
    for field, expression in written:
        if expression and expression.careful and None in map(comparing.rank, expression.thresholds()):
            yield Fault(field, f"has a threshold that {comparing.BAD_THRESHOLD}")


def _free_edit_faults(workflow: Workflow, gate: Node, asks: Asks) -> Iterator[Fault]:
    field = f"{gate.field}.{'inputs' if 'actions' in gate.ports else 'config'}.actions"
    data = _shown(workflow, gate)
    # An edit may change what a free-standing amount stands for, too.
    at_stake = data + trace(workflow, dataflow.of_port(workflow, gate.ports.get("amount")))
    for other in steps.before_or_beside(workflow, gate):
        shows_no_data = other.type.is_step and "artifactData" not in {*other.config, *other.ports}
        if (other.type.is_step or asks(other)) and (shows_no_data or _clash(at_stake, _granted(workflow, other, gate))):
            yield Fault(field, f"an edit here could change what was approved at {other.id}. {LIMIT_EDITS}")
            return
    if reader := _clash(at_stake, _choosing(workflow, gate)):
        yield Fault(field, f"an edit here could change what {reader} read to choose the approvers. {LIMIT_EDITS}")
    elif reader := _clash(data, _read_later(workflow, gate)):
        yield Fault(reader, f"reads the data as it was before an edit at {gate.id}. {_read_instead(gate)}")


def _field_faults(workflow: Workflow, gate: Node, fields: list[str]) -> Iterator[Fault]:
    place = f"{gate.field}.{'inputs' if 'editableFields' in gate.ports else 'config'}.editableFields"
    choosing, later = _choosing(workflow, gate), _read_later(workflow, gate)
    others = [other for other in workflow.steps if other is not gate and not steps.exclusive(gate, other)]
    amounts = trace(workflow, (read for other in others for read in _amount(workflow, other)), stop_at=gate.id)
    whole = trace(workflow, (Read(("nodes", o.id, "artifactData"), o.id) for o in others), stop_at=gate.id)
    own_amount = Read(parts(gate.fixed("amountField") or ""))
    for index, name in enumerate(fields):
        data, field = _shown(workflow, gate, name), f"{place}[{index}]"
        is_amount = bool(own_amount.path) and own_amount.overlaps(Read(parts(name)))
        singled_out = [read for read in later if any(read.path[: len(d.path)] == d.path and not d.whole for d in data)]
        if reader := _clash(data, choosing):
            yield Fault(field, f"{reader} has already read {name} to choose the approvers. Take it out of this list")
        elif other := _clash(data, amounts + whole if is_amount else amounts):
            yield Fault(field, f"{name} is the amount that {other} grants. Take it out of this list")
        elif reader := _clash(data, later if is_amount else singled_out):
            yield Fault(reader, f"reads {name} as it was before an edit at {gate.id}. {_read_instead(gate)}")


def why_children_cannot_edit(workflow: Workflow, parent: Node, asks: Asks) -> str:
    """What a free edit in one of a node's child runs could overtake. Empty if nothing."""
    for other in steps.before_or_beside(workflow, parent):
        if other.type.is_step or asks(other):
            return f"what was approved at {other.id}"
    if parent.type.shares_request_between_children(workflow, parent):
        return "what was approved in another of its children"
    data = trace(workflow, parent.type.handed_down(workflow, parent))
    reader = _clash(data, _choosing(workflow, parent)) or _clash(data, _read_later(workflow, parent))
    return f"what {reader} reads" if reader else ""


def _read_instead(gate: Node) -> str:
    name = gate.id if gate.id.isidentifier() else f'"{gate.id}"'
    return f"Read nodes.{name}.artifactData instead"


def _shown(workflow: Workflow, gate: Node, field: str = "") -> list[Read]:
    return trace(
        workflow, (read.at(parts(field)) for read in dataflow.of_port(workflow, gate.ports.get("artifactData")))
    )


def _amount(workflow: Workflow, gate: Node) -> list[Read]:
    if field := gate.fixed("amountField"):
        return [Read(("nodes", gate.id, "artifactData", *parts(field)), gate.id)]
    return dataflow.of_port(workflow, gate.ports.get("amount"), gate.id)


def _granted(workflow: Workflow, other: Node, editor: Node) -> list[Read]:
    reads = [Read(("nodes", other.id)), *dataflow.of_node(workflow, other), *other.type.handed_down(workflow, other)]
    return trace(workflow, (read._replace(by=other.id) for read in reads), stop_at=editor.id)


def _choosing(workflow: Workflow, editor: Node) -> list[Read]:
    """What chose the gates and their approvers, other than from the edited data."""
    reads = [read for edge in workflow.edges if edge.chooses_gates for read in dataflow.of_condition(edge)]
    for gate in workflow.steps:
        for name in steps.WHO_IS_ASKED:
            reads += dataflow.of_port(workflow, gate.ports.get(name), f"{gate.field}.inputs.{name}")
    return trace(workflow, reads, stop_at=editor.id, derived=True)


def _read_later(workflow: Workflow, editor: Node) -> list[Read]:
    reads = []
    for node in (node for node in workflow.order if editor.id in node.ancestors):
        reads += dataflow.of_node(workflow, node, *["amount"] * node.type.is_step)  # an edit drops that one
        reads += [read for edge in node.incoming for read in dataflow.of_condition(edge)]
    return trace(workflow, reads, stop_at=editor.id)


def _clash(edited: list[Read], reads: Iterable[Read]) -> str:
    """The first place that reads any part of what is edited."""
    exact = {read.path for read in edited}
    above = {path[:length] for path in exact for length in range(len(path))}
    for read in reads:
        if read.path in above or any(read.path[:length] in exact for length in range(len(read.path) + 1)):
            return read.by
    return ""
