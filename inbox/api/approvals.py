"""`/api/approvals`: the inbox, for programs."""

from rest_framework.request import Request
from rest_framework.response import Response

from inbox import items
from openwop_host.api.base import ApiView
from openwop_host.runs import eligibility


class Approvals(ApiView):
    scopes = {"GET": "approvals:respond"}

    def get(self, request: Request) -> Response:
        limit = self.number("limit", 50, 1, 100)
        page = eligibility.pending_for(self.caller, after=self.cursor(), limit=limit)
        results = [
            summary | {"through": page.through(gate).ref}
            for gate, summary in zip(page.gates, items.summaries(page.gates), strict=True)
        ]
        return Response({"results": results, "next": self.next_page(page.next, limit)})


class Approval(ApiView):
    scopes = {"GET": "approvals:respond runs:read"}

    def get(self, request: Request, gate_id: str) -> Response:
        return Response(items.details([items.visible_gate(self.caller, gate_id)])[0])
