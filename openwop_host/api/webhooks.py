"""Registering and removing webhooks, and reading their dead letters."""

from django.db.models import Q
from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.schemas import ID, NAME, Schema, array, closed, one_of
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs.wire import opaque_id, wire_id
from openwop_host.webhooks import actions, policy
from openwop_host.webhooks.models import Delivery, Subscription

SCOPE = "webhooks:manage"


class Webhooks(ProtocolView):
    scopes = {"POST": SCOPE}
    shape = Schema(
        closed(
            "url",
            "events",
            url={"type": "string"},
            events=array(ID, 1, 200),
            secret=NAME | {"pattern": r"^[^\x00]+$"},
            tags=array(NAME, at_most=100),
            signatureAlgorithms=array(one_of(*policy.SIGNATURE_ALGORITHMS), 1, 10),
        )
    )

    def post(self, request: HttpRequest) -> Response:
        body = self.body(self.shape)
        # Only the same key can have the reply repeated, and the record of it holds no secret.
        response = self.once([self.caller.key_id, body], lambda _: Response(self._register(body), 201))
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
    scopes = {"DELETE": SCOPE}

    def delete(self, request: HttpRequest, webhook_id: str) -> Response:
        opaque = opaque_id(webhook_id, "webhookId")

        def remove(_: object) -> Response:
            actions.remove(self.caller.id, actions.own_subscription(self.caller, opaque))
            return Response(None, 204)

        return self.once({}, remove)


class DeadLetters(ProtocolView):
    scopes = {"GET": SCOPE}

    def get(self, request: HttpRequest, webhook_id: str) -> Response:
        dead = actions.dead_letters(self.caller, opaque_id(webhook_id, "webhookId"))
        limit = self.number("limit", policy.MAX_PAGE_SIZE, 1, policy.MAX_PAGE_SIZE)
        if cursor := self.cursor():
            ended_at, last_id = map(int, cursor.split("."))
            dead = dead.filter(Q(ended_at__lt=ended_at) | Q(ended_at=ended_at, id__lt=last_id))
        found = list(dead[: limit + 1])
        page: Json = {"deliveries": [_dead_letter(delivery) for delivery in found[:limit]]}
        if len(found) > limit:
            page["nextCursor"] = self.sign_cursor(f"{found[limit - 1].ended_at}.{found[limit - 1].id}")
        return Response(page)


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
