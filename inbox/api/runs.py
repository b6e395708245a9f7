"""`/api/runs/{runId}/…`: what a requester can learn about the approvals of a run and its children."""

from rest_framework.request import Request

from inbox import items
from inbox.api.shapes import ITEM
from openwop_host.api.base import ApiView
from openwop_host.api.events import DEFAULT_WAIT
from openwop_host.api.operations import Number, Reply, operation
from openwop_host.api.pagination import MAX_PAGE_SIZE
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, INTEGER, STATUS, TIME, listed, record
from openwop_host.approvals import callbacks, decide, tokens
from openwop_host.engine.schemas import BOOLEAN, STRING, Schema, closed, integer, one_of
from openwop_host.engine.state import TERMINAL
from openwop_host.runs import actions, wire
from openwop_host.runs.models import Gate
from openwop_host.server import waiting

_AFTER = Number("after", 0, 2**31 - 1, 0, "From the reply before.")
_TIMEOUT = Number("timeout", 0, 60, DEFAULT_WAIT, "Seconds to wait, 60 at most.")
_UPDATES = record(runId=BOUND_ID, status=STATUS, done=BOOLEAN, approvals=listed(ITEM), after=INTEGER)


class RunApprovals(ApiView):
    @operation("listRunApprovals", "runs:read", Reply(200, "Open and closed, its children's too.", ITEM), paged=True)
    def get(self, request: Request, run_id: str) -> Response:
        """List a run's items."""
        gates = Gate.objects.under(self.own_run(run_id)).filter(id__gt=self.paginator.after).order_by("id")
        page = self.paginator.paginate_queryset(gates, request)
        return self.paginator.get_paginated_response(items.details([gate.row for gate in page]))


class Updates(ApiView):
    @operation("waitForUpdates", "runs:read", Reply(200, "The changed items.", _UPDATES), parameters=[_AFTER, _TIMEOUT])
    def get(self, request: Request, run_id: str) -> Response:
        """Wait for a question, a decision or the end of a run.

        Answer any question, and call again with the new `after` until `done` is true.
        """
        after, seconds, run_id = _AFTER.read(request), _TIMEOUT.read(request), wire.opaque_id(run_id)
        mark = waiting.marks([run_id]).get(run_id)
        run = actions.own_run(self.caller, run_id)  # before the gates, so that an end never comes without them
        gates = Gate.objects.under(run).filter(revision__gt=after).order_by("revision")[: MAX_PAGE_SIZE + 1].rows()
        changed = gates[:MAX_PAGE_SIZE]
        done = run.status in TERMINAL and len(gates) <= MAX_PAGE_SIZE
        response = Response(
            {
                "runId": wire.wire_id(run.id),
                "status": run.status,
                "done": done,
                "approvals": items.details(changed),
                "after": changed[-1].revision if changed else after,
            }
        )
        if mark and not changed and not done:
            waiting.hold(response, run.id, mark, seconds)
        return response


class InterruptToken(ApiView):
    @operation(
        "createInterruptToken",
        "runs:create",
        Reply(201, "The token.", record(token=STRING, url=STRING, intent=one_of("resolve", "inspect"), expiresAt=TIME)),
        body=Schema(closed(expiresInMs=integer(1, tokens.LONGEST_LIFE_MS))),
        refusals="interrupt_already_resolved run_terminal",
        repeatable=False,
    )
    def post(self, request: Request, run_id: str, node_id: str) -> Response:
        """Make a token for an interrupt.

        It lasts 30 minutes unless you say otherwise, and never outlives its interrupt.
        """
        body, run = self.body(), self.own_run(run_id)
        with decide.open_gate(self.caller, run.id, node_id, None) as (_, _, gate):
            return Response(callbacks.describe_token(gate, body.get("expiresInMs", tokens.DEFAULT_LIFE_MS)), 201)
