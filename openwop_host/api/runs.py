"""Creating, reading and listing runs."""

from functools import partial

from django.conf import settings
from django.http import HttpRequest

from identity import sql
from openwop_host.api import dedup, run_requests
from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import ID, Schema, closed, one_of
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.runs import actions, wire
from openwop_host.runs.rows import RUNS, RunRow

MAX_PAGE_SIZE = 100
_PAGE_BYTES = 8 * 1024 * 1024
_STATUSES = ("pending", "running", "paused", "waiting-approval", "waiting-input", "waiting-external", "cancelling")
FILTERS = Schema(closed(workflowId=ID, status=one_of(*_STATUSES, *TERMINAL)))


def created(run: RunRow) -> Json:
    url = f"{settings.INBOX_PATH_PREFIX}/runs/{wire.path_id(run.id)}"
    status = "running" if run.status in TERMINAL else run.status  # the protocol forbids a terminal one here
    return {"runId": wire.wire_id(run.id), "status": status, "eventsUrl": f"{url}/events", "statusUrl": url}


class Runs(ProtocolView):
    scopes = {"POST": "runs:create", "GET": "runs:read"}

    def post(self, request: HttpRequest) -> Response:
        if "HTTP_OPENWOP_FORCE_ENGINE_VERSION" in request.META:
            raise Refusal("force_engine_version_forbidden", "This key cannot choose an engine version.")
        body = run_requests.read(self.body())
        return self.once(body, self._start, prepare=lambda: actions.admit(self.caller, body))

    def _start(self, admitted: actions.Admitted) -> Response:
        scope_id, alone = admitted.request.get("scopeId"), self.request.META.get("HTTP_OPENWOP_DEDUP")
        if alone not in (None, "enforce"):
            raise invalid("OpenWOP-Dedup", "must be enforce")
        if alone and not scope_id:
            raise invalid("scopeId", "is required with OpenWOP-Dedup")
        start = partial(actions.start_run, admitted)
        return Response(created(dedup.start_in_scope(scope_id, start, alone=bool(alone)) if scope_id else start()), 201)

    def get(self, request: HttpRequest) -> Response:
        filters = {name: request.GET[name] for name in ("workflowId", "status") if name in request.GET}
        FILTERS.check(filters)
        limit, caller = self.number("limit", 50, 1, MAX_PAGE_SIZE), self.caller
        tests = {
            "id < %s": self.cursor(),
            "workflow_id = %s": filters.get("workflowId"),
            "status = %s": filters.get("status"),
            "owner_id = %s": None if "runs:admin" in caller.scopes else caller.id,
        }
        conditions = [test for test, value in tests.items() if value]
        if caller.workflows:
            conditions.append(f"root_workflow_id IN ({sql.slots(caller.workflows)})")
        where = " AND ".join(conditions) or "TRUE"
        found = sql.fetch(
            f"SELECT id, length(state) FROM runs_run WHERE {where} ORDER BY id DESC LIMIT %s",
            [*filter(None, tests.values()), *caller.workflows, limit + 1],
        )
        ids, size = [], 0
        for run_id, length in found[:limit]:
            if size < _PAGE_BYTES:  # a page of large batches ends early
                ids.append(run_id)
                size += length
        listed = sql.fetch(f"{RUNS.select} WHERE id IN ({sql.slots(ids) or 'NULL'}) ORDER BY id DESC", ids)
        more = {"nextCursor": self.sign_cursor(ids[-1])} if len(found) > len(ids) else {}
        return Response({"runs": [wire.snapshot(RunRow(*row)) for row in listed], **more})


class Run(ProtocolView):
    scopes = {"GET": "runs:read"}

    def get(self, request: HttpRequest, run_id: str) -> Response:
        run_id = wire.opaque_id(run_id)
        if "HTTP_IF_NONE_MATCH" in request.META:
            etag = f'"{actions.own_run(self.caller, run_id).sequence}"'
            if self.is_unchanged(etag):
                return Response(None, 304, headers={"ETag": etag})
        run = actions.own_run(self.caller, run_id, with_state=True)
        return Response(wire.snapshot(run), headers={"ETag": f'"{run.sequence}"'})
