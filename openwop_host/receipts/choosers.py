"""Whether the caller had a say in who was asked. If so, a workflow's name says nothing about who approved."""

from openwop_host.engine import dataflow
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.nodes.http import Fetch
from openwop_host.engine.steps import WHO_IS_ASKED
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import catalogue, rows
from openwop_host.runs.models import Run
from openwop_host.runs.rows import GateRow

_WHO_CAN_GRANT = (*WHO_IS_ASKED, "overrideRoleRefs", "escalation")


def caller_chose(gate: GateRow, run: Run) -> bool:
    """`run` is the request's own. In doubt the answer is yes, which only makes a verifier look at the steps."""
    if gate.settings.chosen_by_caller:  # a policy's step that goes to the person in a field
        return True
    definition_id = run.definition_id
    if gate.run_id != run.id:
        if _chooses_workers(gate, run):
            return True
        definition_id = Run.objects.values_list("definition", flat=True).get(pk=gate.run_id)
    workflow = catalogue.compiled(definition_id)
    ports = workflow.nodes[gate.node_id].ports
    reads = [read for name in _WHO_CAN_GRANT for read in dataflow.of_port(workflow, ports.get(name))]
    traced = dataflow.trace(workflow, reads, derived=True)
    return any(_is_from_caller(workflow, read, is_child=bool(gate.lineage)) for read in traced)


def _is_from_caller(workflow: Workflow, read: dataflow.Read, *, is_child: bool) -> bool:
    root, name, *_ = read.path
    if root == "nodes":
        return not (workflow.nodes[name].type.pure or isinstance(workflow.nodes[name].type, Fetch))
    # An input cannot replace a default that routes a gate, but a parent's mapping can.
    return name not in workflow.written and (is_child or name not in workflow.defaults)


def _chooses_workers(gate: GateRow, run: Run) -> bool:
    """Whether a run between the request and this gate takes the name of its child's workflow from outside."""
    above = [dispatch.rpartition("-")[0] for dispatch in rows.dispatch_ids(gate.lineage.removeprefix(run.lineage))]
    parents = map(catalogue.compiled, Run.objects.filter(pk__in=above).values_list("definition", flat=True))
    return any(
        isinstance(node.type, Parent) and not node.type.named_workers(parent, node)
        for parent in parents
        for node in parent.order
    )
