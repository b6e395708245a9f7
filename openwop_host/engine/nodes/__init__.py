"""Every kind of node, by its `typeId`."""

from openwop_host.engine.nodes import approval, basic, flow, http, interrupts
from openwop_host.engine.nodes.base import NodeType

NODE_TYPES: dict[str, NodeType] = {
    "core.approvalGate": approval.ApprovalGate(),
    "core.clarificationGate": interrupts.ClarificationGate(),
    "core.delay": flow.Delay(),
    "core.fail": basic.Fail(),
    "core.flow.if": flow.If(),
    "core.flow.switch": flow.Switch(),
    "core.identity": basic.Identity(),
    "core.interrupt": interrupts.Interrupt(),
    "core.noop": basic.Noop(),
    "core.openwop.http.fetch": http.Fetch(),
    "core.setVariable": flow.SetVariable(),
    "conformance.requiresMissing": basic.RequiresMissing(),
}
