"""Resolving interrupts."""

from rest_framework.request import Request

from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import JSON, Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, STATUS, named, record, refined, told
from openwop_host.approvals import ballots, editing, tokens
from openwop_host.approvals.decide import decide, too_late
from openwop_host.engine import known
from openwop_host.engine.schemas import ANY, STRING, Schema, closed
from openwop_host.runs import eligibility, wire

_BODY = Schema(closed("resumeValue", resumeValue=ANY))
_RESUME_VALUE = {
    "anyOf": [named("Ballot", ballots.SCHEMA.source), {}],
    "description": "A ballot for an approval, `{answers: {id: answer}}` for a clarification, or else the event's data.",
}
_RESOLVED = record(runId=BOUND_ID, nodeId=STRING, status=told(STATUS, "The run's status afterwards."))
_ASKED = record("key", kind=STRING, key=STRING, data=ANY) | {"additionalProperties": True}
TOO_LATE = "interrupt_already_resolved run_terminal run_state_conflict"
_BAD_TOKEN = f"interrupt_token_invalid interrupt_expired {TOO_LATE}"


class Deciding(ProtocolView):
    tag = "Deciding"

    def resolve(self, run_id: str, node_id: str, gate_id: str | None = None) -> Response:
        body = self.body()

        def resolve() -> Response:
            status = decide(
                caller=self.caller, run_id=run_id, node_id=node_id, gate_id=gate_id, value=body["resumeValue"]
            )
            return Response({"runId": wire.wire_id(run_id), "nodeId": node_id, "status": status})

        with known.memory:
            editing.look_ahead(run_id, node_id, body["resumeValue"])
            return self.once(body, resolve)


class Resolve(Deciding):
    @operation(
        "resolveInterruptByRun",
        "approvals:respond",
        Reply(200, "The vote counted, or repeated one that had.", _RESOLVED),
        body=_BODY,
        request={JSON: refined(_BODY.source, resumeValue=_RESUME_VALUE)},
        example={"resumeValue": {"action": "accept", "feedback": "Matches the order"}},
        refusals=f"version_conflict {TOO_LATE}",
    )
    def post(self, request: Request, run_id: str, node_id: str) -> Response:
        """Decide a gate.

        The voter is the key's owner. Once the content has changed, a vote must carry the item's current `version`.
        """
        return self.resolve(wire.opaque_id(run_id), node_id)


class ByToken(Deciding):
    authentication_classes = ()

    @operation("inspectInterruptByToken", "", Reply(200, "What is being asked.", _ASKED), refusals=_BAD_TOKEN)
    def get(self, request: Request, token: str) -> Response:
        """Inspect an interrupt with a token."""
        gate = tokens.gate_of(token)
        if eligibility.outcome(gate):
            raise too_late(None, gate)
        return Response(gate.payload, headers={"Cache-Control": "no-store"})

    @operation(
        "resolveInterruptByToken",
        "",
        Reply(200, "Answered.", _RESOLVED),
        body=_BODY,
        refusals=f"forbidden {_BAD_TOKEN}",
    )
    def post(self, request: Request, token: str) -> Response:
        """Answer an interrupt with a token.

        Only for `external-event` and `custom` interrupts, because a token does not say who is deciding.
        """
        gate = tokens.gate_of(token)
        return self.resolve(gate.run_id, gate.node_id, gate.id)
