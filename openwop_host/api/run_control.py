"""Cancelling, pausing and resuming runs."""

from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import NAME, Schema, array, closed, one_of
from openwop_host.engine.values import Json, timestamp
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import actions, wire

MAX_RUN_IDS = 100
_REASON = {"type": "string", "maxLength": 512}


class Steering(ProtocolView):
    scopes = {"POST": "runs:cancel"}
    shape = Schema(closed(reason=_REASON))
    success = 202

    def post(self, request: HttpRequest, run_id: str) -> Response:
        run_id, body = wire.opaque_id(run_id), self.body(self.shape)
        named = {"runId": wire.wire_id(run_id)}
        return self.once(body, lambda _: Response(named | self.steer(run_id, body), self.success))

    def steer(self, run_id: str, body: Json) -> Json:
        raise NotImplementedError


class Cancel(Steering):
    success = 200

    def steer(self, run_id: str, body: Json) -> Json:
        actions.cancel_run(self.caller, run_id, body.get("reason"))
        return {"status": "cancelled"}


class Pause(Steering):
    shape = Schema(closed(reason=_REASON, drainPolicy=one_of("drain-current-node", "immediate")))

    def steer(self, run_id: str, body: Json) -> Json:
        actions.pause_run(self.caller, run_id, body.get("drainPolicy", "drain-current-node"), body.get("reason"))
        return {"status": "paused", "pausedAt": timestamp(now_ms())}


class Resume(Steering):
    def steer(self, run_id: str, body: Json) -> Json:
        actions.resume_run(self.caller, run_id, body.get("reason"))
        return {"status": "running", "resumedAt": timestamp(now_ms())}  # the protocol allows no other status here


class BulkCancel(ProtocolView):
    scopes = {"POST": "runs:cancel"}
    shape = Schema(closed("runIds", runIds=array(NAME, 1, 100_000), reason=_REASON))

    def post(self, request: HttpRequest) -> Response:
        body = self.body(self.shape)
        if len(body["runIds"]) > MAX_RUN_IDS:
            raise invalid("runIds", f"must have at most {MAX_RUN_IDS} items", maxRunIds=MAX_RUN_IDS)
        results = (self._cancel(run_id, body.get("reason")) for run_id in body["runIds"])
        return self.once(body, lambda _: Response({"results": list(results)}))

    def _cancel(self, run_id: str, reason: str | None) -> Json:
        try:
            actions.cancel_run(self.caller, wire.opaque_id(run_id), reason)
        except Refusal as refusal:
            return {"runId": run_id, "ok": False, "error": refusal.envelope()}
        return {"runId": run_id, "ok": True, "status": "cancelled"}
