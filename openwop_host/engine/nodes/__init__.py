"""Every kind of node, by its `typeId`."""

from openwop_host.engine.nodes import approval, basic, dispatch, flow, http, interrupts, supervisor
from openwop_host.engine.nodes.base import NodeType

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
}
