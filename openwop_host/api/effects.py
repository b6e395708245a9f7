"""The effect ledger of a run, without payloads."""

from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.effects.models import Attempt
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs import actions, wire


class Effects(ProtocolView):
    scopes = {"GET": "runs:read"}

    def get(self, request: HttpRequest, run_id: str) -> Response:
        run = actions.own_run(self.caller, wire.opaque_id(run_id))
        attempts = Attempt.objects.filter(effect__run_id=run.id).select_related("effect").defer("effect__request")
        return Response({"runId": wire.wire_id(run.id), "effects": [_entry(row) for row in attempts.order_by("id")]})


def _entry(attempt: Attempt) -> Json:
    effect = attempt.effect
    return {
        "effectId": wire.wire_id(effect.id),
        "nodeId": effect.node_id,
        "attempt": attempt.number,
        "keying": effect.keying or "activity-recipe",
        "state": attempt.state,
        "at": timestamp(attempt.at),
    } | ({"providerKey": effect.id} if effect.keying == "activity-recipe" else {})
