"""`/api/runs/{runId}/…`: what a requester can learn about the approvals of a run and its children."""

from django.http import HttpRequest

from inbox import items
from openwop_host.api.base import ApiView
from openwop_host.api.events import DEFAULT_WAIT
from openwop_host.api.responses import Response
from openwop_host.approvals import callbacks, decide, tokens
from openwop_host.engine.schemas import Schema, closed, integer
from openwop_host.engine.state import TERMINAL
from openwop_host.runs import actions, rows, wire
from openwop_host.server import waiting

PAGE_SIZE = 100
TOKEN_REQUEST = Schema(closed(expiresInMs=integer(1, tokens.LONGEST_LIFE_MS)))


class RunApprovals(ApiView):
    scopes = {"GET": "runs:read"}

    def get(self, request: HttpRequest, run_id: str) -> Response:
        run, limit = actions.own_run(self.caller, wire.opaque_id(run_id)), self.number("limit", 50, 1, PAGE_SIZE)
        gates = rows.gates_under(run, "id", self.cursor(), limit + 1)
        more = gates[limit - 1].id if len(gates) > limit else None
        return Response({"results": items.details(gates[:limit]), "next": self.next_page(more, limit)})


class Updates(ApiView):
    """One long poll for a waiting agent: it returns on a question, a decision or the end of the run."""

    scopes = {"GET": "runs:read"}

    def get(self, request: HttpRequest, run_id: str) -> Response:
        after, seconds = self.number("after", 0, 0, 2**31 - 1), self.number("timeout", DEFAULT_WAIT, 0, 60)
        run_id = wire.opaque_id(run_id)
        mark = waiting.marks([run_id]).get(run_id)
        run = actions.own_run(self.caller, run_id)  # before the gates, so that an end never comes without them
        gates = rows.gates_under(run, "revision", after, PAGE_SIZE + 1)
        changed = gates[:PAGE_SIZE]
        done = run.status in TERMINAL and len(gates) <= PAGE_SIZE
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
    scopes = {"POST": "runs:create"}

    def post(self, request: HttpRequest, run_id: str, node_id: str) -> Response:
        body, run = self.body(TOKEN_REQUEST), actions.own_run(self.caller, wire.opaque_id(run_id))
        with decide.open_gate(self.caller, run.id, node_id, None) as (_, _, gate):
            return Response(callbacks.describe_token(gate, body.get("expiresInMs", tokens.DEFAULT_LIFE_MS)), 201)
