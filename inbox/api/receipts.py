"""Checking a receipt, and using it up."""

from rest_framework.request import Request

from inbox.api.requests import describe
from inbox.api.shapes import REQUEST, USE_MEMBERS
from openwop_host.api.base import ApiView
from openwop_host.api.operations import Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import listed, record, told
from openwop_host.engine.schemas import ANY, ID, STRING, Schema, closed
from openwop_host.engine.values import ABSENT
from openwop_host.receipts import keys, uses
from openwop_host.runs import story

_KEYS = record(keys=listed(record(**dict.fromkeys(["kty", "crv", "x", "kid", "alg", "use"], STRING))))
_REDEMPTION = closed(
    "receipt",
    "workflow",
    receipt=told(STRING, "From the request."),
    workflow=told(ID, "The workflow whose approval you expect."),
    artifactData=told(ANY, "The data that you will act on, if the request has any."),
)


class Keys(ApiView):
    authentication_classes = ()
    refuses_unknown_parameters = False

    @operation("getReceiptKeys", "", Reply(200, "A JSON Web Key Set, newest first.", _KEYS))
    def get(self, request: Request) -> Response:
        """Read the public keys that sign receipts."""
        return Response({"keys": keys.published()}, headers={"Cache-Control": "no-cache"})


class Redemptions(ApiView):
    @operation(
        "redeemReceipt",
        "",
        Reply(201, "Go ahead. Nobody else can use this approval now.", record(requestId=STRING, **USE_MEMBERS)),
        body=Schema(_REDEMPTION),
        example={"receipt": "eyJhbGciOiJFZERTQSIs…", "workflow": "approval", "artifactData": {"order": "88213"}},
        refusals="run_state_conflict",
    )
    def post(self, request: Request) -> Response:
        """Use an approval up, just before acting on it.

        It succeeds once. Send an `Idempotency-Key` of your own, so that you can repeat a call whose answer was lost.
        """
        body = self.body()

        def redeem() -> Response:
            use = uses.redeem(self.caller, body["receipt"], body["workflow"], body.get("artifactData", ABSENT))
            return Response({"requestId": use.pk, **uses.describe(use)}, 201)

        return self.once(body, redeem)


class Revoke(ApiView):
    @operation(
        "revokeRequest",
        "runs:cancel",
        Reply(200, "The request, now without a receipt.", REQUEST),
        body=Schema(closed()),
        refusals="run_state_conflict",
    )
    def post(self, request: Request, request_id: str) -> Response:
        """Void an approval that has not been redeemed."""

        def revoke() -> Response:
            uses.revoke(self.caller, request_id)
            return Response(describe(self.caller, [story.of(self.caller, request_id)])[0])

        return self.once(self.body(), revoke)
