"""Every kind of node, by its `typeId`."""

from openwop_host.engine.nodes import approval, basic, dispatch, flow, http, interrupts, policy, supervisor
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.policy import graph

NODE_TYPES: dict[str, NodeType] = {
    "core.approvalGate": approval.ApprovalGate(),
    "core.clarificationGate": interrupts.ClarificationGate(),
    "core.delay": flow.Delay(),
    "core.dispatch": dispatch.Dispatch(),
    "core.fail": basic.Fail(),
    "core.flow.if": flow.If(),
    "core.flow.switch": flow.Switch(),
    "core.identity": basic.Identity(),
    "core.interrupt": interrupts.Interrupt(),
    "core.noop": basic.Noop(),
    "core.openwop.http.fetch": http.Fetch(),
    "core.orchestrator.supervisor": supervisor.Supervisor(),
    "core.setVariable": flow.SetVariable(),
    "core.subWorkflow": dispatch.SubWorkflow(),
    "conformance.requiresMissing": basic.RequiresMissing(),
    graph.SUBMISSION_TYPE: policy.Submission(),
    graph.AUTOMATIC_TYPE: policy.Automatic(),
    graph.STEP_TYPE: policy.PolicyStep(),
    graph.RESULT_TYPE: policy.Result(),
}
