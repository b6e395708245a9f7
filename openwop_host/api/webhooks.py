"""Registering and removing webhooks, and reading their dead letters."""

from django.db.models import Q
from rest_framework.request import Request

from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import Number, Reply, operation
from openwop_host.api.pagination import ProtocolPagination
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, INTEGER, TIME, listed, record, told
from openwop_host.engine.schemas import ID, NAME, STRING, Schema, array, closed, one_of
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs.wire import opaque_id, wire_id
from openwop_host.webhooks import actions, policy
from openwop_host.webhooks.models import Delivery, Subscription

_SCOPE = "webhooks:manage"
_REGISTRATION = closed(
    "url",
    "events",
    url=STRING,
    events=array(ID, 1, 200),
    secret=NAME | {"pattern": r"^[^\x00]+$"},
    tags=array(NAME, at_most=100),
    signatureAlgorithms=array(one_of(*policy.SIGNATURE_ALGORITHMS), 1, 10),
)
_WEBHOOK = record(
    *("secret", "signatureAlgorithms"),
    webhookId=BOUND_ID,
    subscriptionId=told(BOUND_ID, "The same as `webhookId`."),
    url=STRING,
    eventTypes=listed(STRING),
    createdAt=TIME,
    secret=told(STRING, "Signs the deliveries. Present when you sent none."),
    signatureAlgorithms=listed(STRING),
)
_DEAD_LETTER = record(
    "lastStatus",
    deliveryId=BOUND_ID,
    webhookId=BOUND_ID,
    runId=BOUND_ID,
    eventId=STRING,
    eventType=STRING,
    attempts=INTEGER,
    deadLetteredAt=TIME,
    expiresAt=TIME,
    reason=one_of("retries_exhausted"),
    lastStatus=told(INTEGER, "The receiver's last answer."),
)


class Webhooks(ProtocolView):
    tag = "Webhooks"
    secret_reply = True  # it repeats the URL

    @operation(
        "registerWebhook",
        _SCOPE,
        Reply(201, "Registered.", _WEBHOOK),
        body=Schema(_REGISTRATION),
        example={"url": "https://hooks.example.com/openwop", "events": ["run.completed", "run.failed"]},
        refusals="webhook_url_rejected",
    )
    def post(self, request: Request) -> Response:
        """Register a webhook.

        Each event of the listed types is sent to `url` as a signed `POST`. With `tags`, only those of runs that
        share one.
        """
        body = self.body()
        # Only the same key can have the reply repeated, and the record of it holds no secret.
        response = self.once([self.caller.key_id, body], lambda: Response(self._register(body), 201))
        if response.status_code == 201 and "secret" not in body:
            made = Subscription.objects.filter(pk=opaque_id(response.data["webhookId"]), removed_at=None).first()
            response.data |= {"secret": made.secret} if made else {}
        response["Cache-Control"] = "no-store"
        return response

    def _register(self, body: Json) -> Json:
        made = actions.register(self.caller, body, int(self.major))
        return {
            "webhookId": wire_id(made.id),
            "subscriptionId": wire_id(made.id),  # the SDKs read this and the next three
            "url": made.url,
            "eventTypes": body["events"],
            "createdAt": timestamp(made.created_at),
        } | ({"signatureAlgorithms": policy.SIGNATURE_ALGORITHMS} if "signatureAlgorithms" in body else {})


class Webhook(ProtocolView):
    tag = "Webhooks"

    @operation("unregisterWebhook", _SCOPE, Reply(204, "Removed. No further attempt starts."))
    def delete(self, request: Request, webhook_id: str) -> Response:
        """Remove a webhook."""
        opaque = opaque_id(webhook_id, "webhookId")

        def remove() -> Response:
            actions.remove(self.caller.id, actions.own_subscription(self.caller, opaque))
            return Response(None, 204)

        return self.once({}, remove)


class DeadLetterPagination(ProtocolPagination):
    member = "deliveries"
    size = Number("limit", 1, policy.MAX_PAGE_SIZE, policy.MAX_PAGE_SIZE, "The default is also the most.")
    position = staticmethod("{0.ended_at}.{0.id}".format)


class DeadLetters(ProtocolView):
    tag, pagination_class = "Webhooks", DeadLetterPagination

    @operation("listWebhookDeadLetters", _SCOPE, Reply(200, "Newest first.", _DEAD_LETTER), paged=True)
    def get(self, request: Request, webhook_id: str) -> Response:
        """List the deliveries that were given up."""
        dead = actions.dead_letters(self.caller, opaque_id(webhook_id, "webhookId"))
        if self.paginator.after:
            ended_at, last_id = map(int, self.paginator.after.split("."))
            dead = dead.filter(Q(ended_at__lt=ended_at) | Q(ended_at=ended_at, id__lt=last_id))
        page = self.paginator.paginate_queryset(dead, request)
        return self.paginator.get_paginated_response([_dead_letter(delivery) for delivery in page])


def _dead_letter(delivery: Delivery) -> Json:
    assert delivery.ended_at
    return {
        "deliveryId": wire_id(f"{delivery.id:016d}"),
        "webhookId": wire_id(delivery.subscription_id),
        "runId": wire_id(delivery.run_id),
        "eventId": f"{delivery.run_id}.{delivery.sequence}",
        "eventType": delivery.type,
        "attempts": delivery.attempts,
        "deadLetteredAt": timestamp(delivery.ended_at),
        "expiresAt": timestamp(delivery.ended_at + policy.RETENTION_MS),
        "reason": "retries_exhausted",
    } | ({"lastStatus": delivery.last_status} if delivery.last_status else {})
