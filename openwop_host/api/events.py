"""Reading a run's log, by long poll or as a stream."""

import re

from django.http import HttpResponse
from rest_framework.request import Request

from identity.callers import Caller
from openwop_host.api.access import secret_of
from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import Number, Reply, header, operation, query
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, EVENT, INTEGER, STATUS, listed, record, told
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import ANY, BOOLEAN, STRING, integer
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.runs import actions, log, wire
from openwop_host.server import streams, waiting

DEFAULT_WAIT = 25  # seconds; the official SDK's sockets give up at 30
POLLED = record(
    runId=BOUND_ID,
    events=listed(EVENT),
    lastSequence=told(INTEGER, "The head of the log."),
    status=STATUS,
    isTerminal=BOOLEAN,
)
_TIMEOUT = Number("timeout", 1, 60, DEFAULT_WAIT, "Seconds to wait for one, 60 at most.")
_BUFFER = Number("bufferMs", 0, 5_001, 0, "")
_MODES = ("updates", "debug", "values", "messages")  # we have no model nodes, so `messages` adds no frame
_SEQUENCE = "^[0-9]{1,18}$"


def read(caller: Caller, run_id: str, after: int) -> tuple[Json, waiting.Mark]:
    """The events above `after`, and the mark from which to wait for more."""
    # In this order, so that a terminal status is never sent without the events that led to it.
    run = actions.own_run(caller, run_id)
    mark = waiting.marks([run.id])[run.id]
    events = log.after(run.id, after)
    if events and events[-1].sequence > run.sequence:
        run = actions.own_run(caller, run.id)
        events += log.after(run.id, events[-1].sequence)
    return {
        "runId": wire.wire_id(run.id),
        "events": [event.document() for event in events],
        "lastSequence": events[-1].sequence if events else mark.sequence,
        "status": run.status,
        "isTerminal": run.status in TERMINAL,
    }, mark


class Poll(ProtocolView):
    tag = "Events"
    after = Number("afterSequence", -1, 2**31 - 1, -1, "Only later events.")

    @operation(
        "pollRunEvents",
        "runs:read",
        Reply(200, "The events, or none if the wait ran out.", POLLED),
        parameters=[after, _TIMEOUT],
    )
    def get(self, request: Request, run_id: str) -> Response:
        """Wait for a run's events."""
        after, seconds, run_id = self.after.read(request), _TIMEOUT.read(request), wire.opaque_id(run_id)
        page, mark = read(self.caller, run_id, after)
        response = Response(page)
        if not page["events"] and not page["isTerminal"]:
            waiting.hold(response, run_id, mark, seconds)
        return response


class Events(ProtocolView):
    tag = "Events"
    stream_class = streams.EventStream

    def modes(self) -> list[str]:
        written = self.request.GET.get("streamMode", "updates")
        modes = list(dict.fromkeys(mode.strip() for mode in written.split(",")))
        if not set(modes) <= set(_MODES) or ("values" in modes and len(modes) > 1):
            message = "streamMode: must be values alone, or any of updates, debug, messages"
            raise Refusal("unsupported_stream_mode", message, supported=_MODES, field="streamMode")
        return modes

    @operation(
        "streamRunEvents",
        "runs:read",
        Reply(200, "Server-sent events, until the run ends.", told(ANY, "Frames."), "text/event-stream"),
        parameters=[
            query(
                "streamMode", STRING | {"examples": _MODES}, "All but `values` combine with commas.", default="updates"
            ),
            query(_BUFFER.name, integer(0, 5_000), "Gather events into `batch` frames for this long."),
            query("resumable", BOOLEAN, "Let the server close the stream within 5 minutes, for you to reconnect."),
            header("Last-Event-ID", "Go on after this sequence.", pattern=_SEQUENCE),
        ],
        refusals="unsupported_stream_mode",
    )
    def get(self, request: Request, run_id: str) -> HttpResponse:
        """Stream a run's events.

        The modes are `updates`, `debug`, `messages` and `values`. A frame's `data` is an event, a snapshot in the
        mode `values`, or a list in a `batch` frame.
        """
        modes = self.modes()
        if (buffer_ms := _BUFFER.read(request)) > 5_000:
            raise invalid("bufferMs", "must be at most 5000")
        run, cursor = self.own_run(run_id), request.META.get("HTTP_LAST_EVENT_ID")
        if cursor is not None and not re.fullmatch(_SEQUENCE, cursor.strip()):
            raise invalid("Last-Event-ID", "must be the sequence of an event")
        if len(streams.open_streams) >= streams.MAX_STREAMS:
            raise Refusal("rate_limited", f"This server has its limit of {streams.MAX_STREAMS} streams open.")
        after = None if cursor is None else min(int(cursor), 2**31 - 2)
        response = HttpResponse(content_type="text/event-stream")
        response["Cache-Control"], response["X-Accel-Buffering"] = "no-store", "no"  # nginx would hold frames back
        if request.method == "GET":
            resumable = request.GET.get("resumable") == "true"
            response.stream = self.stream_class(secret_of(request), run.id, after, modes, buffer_ms / 1000, resumable)  # type: ignore[attr-defined]
        return response
