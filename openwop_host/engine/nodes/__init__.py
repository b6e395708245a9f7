"""Every kind of node, by its `typeId`."""

from openwop_host.engine.nodes import approval, basic
from openwop_host.engine.nodes.base import NodeType

NODE_TYPES: dict[str, NodeType] = {
    "core.approvalGate": approval.ApprovalGate(),
    "core.fail": basic.Fail(),
    "core.identity": basic.Identity(),
    "core.noop": basic.Noop(),
    "conformance.requiresMissing": basic.RequiresMissing(),
}
