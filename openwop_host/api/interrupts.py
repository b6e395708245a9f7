"""Resolving interrupts."""

from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.approvals import tokens
from openwop_host.approvals.decide import decide, too_late
from openwop_host.engine.schemas import ANY, Schema, closed
from openwop_host.runs import eligibility, wire

BODY = Schema(closed("resumeValue", resumeValue=ANY))


class Resolve(ProtocolView):
    scopes = {"POST": "approvals:respond"}

    def post(self, request: HttpRequest, run_id: str, node_id: str) -> Response:
        run_id, body = wire.opaque_id(run_id), self.body(BODY)

        def resolve(_: object) -> Response:
            status = decide(caller=self.caller, run_id=run_id, node_id=node_id, value=body["resumeValue"])
            return Response({"runId": wire.wire_id(run_id), "nodeId": node_id, "status": status})

        return self.once(body, resolve)


class ByToken(ProtocolView):
    needs_key = False

    def get(self, request: HttpRequest, token: str) -> Response:
        gate = tokens.gate_of(token)
        if eligibility.outcome(gate):
            raise too_late(None, gate)
        return Response(gate.payload, headers={"Cache-Control": "no-store"})

    def post(self, request: HttpRequest, token: str) -> Response:
        gate, body = tokens.gate_of(token), self.body(BODY)

        def resolve(_: object) -> Response:
            where = {"run_id": gate.run_id, "node_id": gate.node_id, "gate_id": gate.id}
            status = decide(caller=None, value=body["resumeValue"], **where)
            return Response({"runId": wire.wire_id(gate.run_id), "nodeId": gate.node_id, "status": status})

        return self.once(body, resolve)
