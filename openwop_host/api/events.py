"""Reading a run's log."""

from django.http import HttpRequest

from identity.callers import Caller
from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.runs import actions, log, wire
from openwop_host.server import waiting

DEFAULT_WAIT = 25  # seconds; the official SDK's sockets give up at 30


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
    scopes = {"GET": "runs:read"}
    cursor_name = "afterSequence"

    def get(self, request: HttpRequest, run_id: str) -> Response:
        after, seconds = self.number(self.cursor_name, -1, -1, 2**31 - 1), self.number("timeout", DEFAULT_WAIT, 1, 60)
        run_id = wire.opaque_id(run_id)
        page, mark = read(self.caller, run_id, after)
        response = Response(page)
        if not page["events"] and not page["isTerminal"]:
            waiting.hold(response, run_id, mark, seconds)
        return response
