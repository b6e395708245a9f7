"""`/api/approvals`: the inbox, for programs."""

from django.http import HttpRequest

from inbox import items
from openwop_host.api.base import ApiView
from openwop_host.api.responses import Response
from openwop_host.approvals import decide
from openwop_host.engine.schemas import TEXT, Schema, closed
from openwop_host.runs import listing

ANSWER = Schema(closed("text", text=TEXT))


class Approvals(ApiView):
    scopes = {"GET": "approvals:respond"}

    def get(self, request: HttpRequest) -> Response:
        limit = self.number("limit", 50, 1, 100)
        page = listing.pending_for(self.caller, after=self.cursor(), limit=limit)
        results = [
            summary | {"through": page.through(gate).ref}
            for gate, summary in zip(page.gates, items.summaries(page.gates), strict=True)
        ]
        return Response({"results": results, "next": self.next_page(page.next, limit)})


class Approval(ApiView):
    scopes = {"GET": "approvals:respond runs:read"}

    def get(self, request: HttpRequest, gate_id: str) -> Response:
        return Response(items.details([items.visible_gate(self.caller, gate_id)])[0])


class Answers(ApiView):
    scopes = {"POST": "runs:create"}

    def post(self, request: HttpRequest, gate_id: str) -> Response:
        body, gate = self.body(ANSWER), items.visible_gate(self.caller, gate_id)

        def answer(_: object) -> Response:
            decide.answer_question(caller=self.caller, gate=gate, text=body["text"])
            return Response(items.details([gate])[0], 201)

        return self.once(body, answer)
