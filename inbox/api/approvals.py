"""`/api/approvals`: the inbox, for programs."""

from rest_framework.request import Request

from inbox import items
from inbox.api.shapes import ITEM, WAITING
from openwop_host.api.base import ApiView
from openwop_host.api.interrupts import TOO_LATE
from openwop_host.api.operations import Reply, operation
from openwop_host.api.responses import Response
from openwop_host.approvals import decide
from openwop_host.engine.schemas import TEXT, Schema, closed
from openwop_host.runs import listing


class Approvals(ApiView):
    @operation("listApprovals", "approvals:respond", Reply(200, "Soonest deadline first.", WAITING), paged=True)
    def get(self, request: Request) -> Response:
        """List what the caller can decide now."""
        page = listing.pending_for(self.caller, after=self.paginator.after, limit=self.paginator.limit)
        self.paginator.next = page.next
        results = [
            summary | {"through": page.through(gate).ref}
            for gate, summary in zip(page.gates, items.summaries(page.gates), strict=True)
        ]
        return self.paginator.get_paginated_response(results)


class Approval(ApiView):
    @operation("getApproval", "approvals:respond or runs:read", Reply(200, "With its data, votes and thread.", ITEM))
    def get(self, request: Request, gate_id: str) -> Response:
        """Read an item."""
        return Response(items.details([items.visible_gate(self.caller, gate_id)])[0])


class Answers(ApiView):
    @operation(
        "answerQuestion",
        "runs:create",
        Reply(201, "The item, with the answer in its thread.", ITEM),
        body=Schema(closed("text", text=TEXT)),
        example={"text": "The order number is 7731."},
        refusals=TOO_LATE,
    )
    def post(self, request: Request, gate_id: str) -> Response:
        """Answer an approver's question."""
        body, gate = self.body(), items.visible_gate(self.caller, gate_id)

        def answer() -> Response:
            decide.answer_question(caller=self.caller, gate=gate, text=body["text"])
            return Response(items.details([gate])[0], 201)

        return self.once(body, answer)
