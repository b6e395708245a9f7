"""Reading a run's log."""

from rest_framework.request import Request
from rest_framework.response import Response

from openwop_host.api import waiting
from openwop_host.api.base import ProtocolView
from openwop_host.engine.state import TERMINAL
from openwop_host.runs import actions, log, wire

DEFAULT_WAIT = 25  # seconds; the official SDK's sockets give up at 30


class Poll(ProtocolView):
    scopes = {"GET": "runs:read"}

    def get(self, request: Request, run_id: str) -> Response:
        after, seconds = self.number("afterSequence", -1, -1, 2**31 - 1), self.number("timeout", DEFAULT_WAIT, 1, 60)
        # In this order, so that a terminal status is never sent without the events that led to it.
        run = actions.own_run(self.caller, wire.opaque_id(run_id))
        mark = waiting.marks([run.id])[run.id]
        events = log.after(run.id, after)
        if events and events[-1].sequence > run.sequence:
            run = actions.own_run(self.caller, run.id)
            events += log.after(run.id, events[-1].sequence)
        response = Response(
            {
                "runId": wire.wire_id(run.id),
                "events": [event.document() for event in events],
                "lastSequence": events[-1].sequence if events else mark.sequence,
                "status": run.status,
                "isTerminal": run.status in TERMINAL,
            }
        )
        if not events and run.status not in TERMINAL:
            waiting.hold(response, run.id, mark, seconds)
        return response
