"""Major 2's views, with the request translated on the way in and the reply on the way out. No rule lives here."""

import hashlib
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from rest_framework.request import Request

from openwop_host.api import events, forks, host, interrupts, records, run_control, runs, webhooks
from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import Number
from openwop_host.api.responses import Response
from openwop_host.api.run_requests import check_tenant
from openwop_host.api.v1 import description, options, shapes
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json
from openwop_host.runs import actions, wire
from openwop_host.server.streams import EventStream

_HEADERS = {"HTTP_X_DEDUP": "HTTP_OPENWOP_DEDUP", "HTTP_X_FORCE_ENGINE_VERSION": "HTTP_OPENWOP_FORCE_ENGINE_VERSION"}


class Major1(ProtocolView):
    major = 1
    key_lengths = description.KEY_LENGTHS
    not_found_codes: tuple[str, ...] = ()  # the refusals that major 1 calls `interrupt_not_found`

    @property
    def stored_name(self) -> str:
        return f"{super().stored_name}1"  # each major has its own idempotency keys and cursors

    def take(self, body: Json) -> Json:
        return body

    def show(self, reply: Json) -> Json:
        return shapes.record(reply)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        request.META.update({new: request.META[old] for old, new in _HEADERS.items() if old in request.META})
        super().initial(request)

    def data(self) -> Any:
        value = super().data()
        return self.take(value) if isinstance(value, dict) else value

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if response.status_code >= 400:
            self._show_refusal(response)
        elif isinstance(getattr(response, "data", None), dict):
            response.data = self.show(response.data)
        return super().finalize_response(request, response)

    def _show_refusal(self, response: Response) -> None:
        envelope, details = response.data, shapes.record(response.data.get("details", {}))
        if envelope["error"] in self.not_found_codes:
            envelope["error"], response.status_code = "interrupt_not_found", 404
            del response["WWW-Authenticate"]
        if "field" in details:
            details["field"], envelope["message"] = map(options.flat_field, (details["field"], envelope["message"]))
        if "Retry-After" in response:
            seconds = int(response["Retry-After"])
            details |= {"retryAfter": seconds, "retryAfterMs": seconds * 1000}
        if details:
            envelope["details"] = details


def _created(reply: Json) -> Json:
    url = f"{settings.INBOX_PATH_PREFIX}/v1/runs/{shapes.bare(reply['runId'])}"
    return shapes.record(reply) | {"eventsUrl": f"{url}/events", "statusUrl": url}


def _page(page: Json) -> Json:
    shown = [shapes.event(event) for event in page["events"]]
    return shapes.record(page) | {"events": shown, "isComplete": page["isTerminal"]}


class Runs1(Major1, runs.Runs):
    def take(self, body: Json) -> Json:
        return options.nested(body)

    def show(self, reply: Json) -> Json:
        if "runs" in reply:
            return reply | {"runs": [shapes.snapshot(run) for run in reply["runs"]]}
        return _created(reply)


class Run1(Major1, runs.Run):
    def get(self, request: Request, run_id: str) -> Response:
        response = super().get(request, run_id)
        if response.data:
            response.data |= shapes.relatives(wire.opaque_id(run_id))
            if "childRuns" in response.data:
                del response["ETag"]  # a child's status changes without an event of this run
        return response

    def show(self, reply: Json) -> Json:
        return shapes.snapshot(reply)


class Poll1(Major1, events.Poll):
    after = Number("lastSequence", -1, 2**31 - 1, -1, "")

    def show(self, reply: Json) -> Json:
        return _page(reply)


class EventStream1(EventStream):
    show_event, show_snapshot = staticmethod(shapes.event), staticmethod(shapes.snapshot)


class Events1(Major1, events.Events):
    stream_class = EventStream1

    def show(self, reply: Json) -> Json:
        return _page(reply)

    def get(self, request: Request, run_id: str) -> HttpResponse:
        if "text/event-stream" in request.META.get("HTTP_ACCEPT", "").lower():
            return super().get(request, run_id)
        self.modes()  # a bad one is refused whatever Accept says
        page, _ = events.read(self.caller, wire.opaque_id(run_id), -1)
        return Response(page, headers={"Vary": "Accept"})


class Cancel1(Major1, run_control.Cancel):
    def change(self, run_id: str, body: Json) -> Json:
        try:
            return super().change(run_id, body)
        except Refusal as refusal:
            if refusal.code != "run_terminal":
                raise
            return {"status": actions.own_run(self.caller, run_id).status}


class BulkCancel1(Major1, run_control.BulkCancel):
    def show(self, reply: Json) -> Json:
        return {"results": [self._result(result) for result in reply["results"]]}

    def _result(self, result: Json) -> Json:
        if result["ok"]:
            return result
        error = dict(result["error"])
        code = error.pop("error")
        if code == "run_terminal" and error["details"]["runStatus"] == "cancelled":
            return {"runId": result["runId"], "ok": True, "status": "cancelled"}
        return result | {"error": {"code": "forbidden" if code == "id_tenant_mismatch" else code, **error}}


class Resolve1(Major1, interrupts.Resolve):
    not_found_codes = ("not_found",)


class Approve1(Resolve1):
    """The route that upstream's example client takes. Its body is the ballot itself."""

    def take(self, body: Json) -> Json:
        return {"resumeValue": body}


class ByToken1(Major1, interrupts.ByToken):
    not_found_codes = ("interrupt_token_invalid",)


class Fork1(Major1, forks.Fork):
    def take(self, body: Json) -> Json:
        return {name: options.nested(value) if name == "runOptionsOverlay" else value for name, value in body.items()}

    def show(self, reply: Json) -> Json:
        return _created(reply)


class Diff1(Major1, forks.Diff):
    def show(self, reply: Json) -> Json:
        differences = [
            each | {side: shapes.event(each[side]) for side in ("aEvent", "bEvent") if side in each}
            for each in reply["eventDiffs"]
        ]
        state = dict(reply["stateDiff"])
        if "error" in state:
            state["error"] = {side: shapes.failure(error) for side, error in state["error"].items()}
        return (
            reply | {side: shapes.bare(reply[side]) for side in "ab"} | {"eventDiffs": differences, "stateDiff": state}
        )


class Effects1(Major1, records.Effects):
    def show(self, reply: Json) -> Json:
        return shapes.record(reply) | {"effects": [shapes.record(effect) for effect in reply["effects"]]}


class OpenApi1(Major1, host.OpenApi):
    def show(self, reply: Json) -> Json:
        return description.translate(reply)


class Webhooks1(Major1, webhooks.Webhooks):
    def take(self, body: Json) -> Json:
        check_tenant(body.pop("tenantId", None))  # the official SDK may leave it out
        return body

    def show(self, reply: Json) -> Json:
        if secret := reply.get("secret") or self.data().get("secret"):
            reply = reply | {"secretFingerprint": hashlib.sha256(secret.encode()).hexdigest()[:8]}
        return shapes.record(reply)


class Webhook1(Major1, webhooks.Webhook):
    def delete(self, request: Request, webhook_id: str) -> Response:
        check_tenant(request.GET.get("tenantId"))
        return super().delete(request, webhook_id)


class DeadLetters1(Major1, webhooks.DeadLetters):
    def show(self, reply: Json) -> Json:
        letters = [
            shapes.record(each) | {"eventType": shapes.event_name(each["eventType"])} for each in reply["deliveries"]
        ]
        return reply | {"deliveries": letters}


def twin(view: type[ProtocolView]) -> type[Major1]:
    """The class above that translates `view`. Without one, only the ids at the top of its reply differ."""
    written = (found for found in Major1.__subclasses__() if found.__bases__ == (Major1, view))
    return next(written, None) or type(f"{view.__name__}1", (Major1, view), {})
