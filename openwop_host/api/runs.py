"""Creating, reading and listing runs."""

from functools import partial

from django.conf import settings
from django.db.models import OuterRef, Sum
from django.db.models.functions import Coalesce, Length
from rest_framework.request import Request

from openwop_host.api import run_requests
from openwop_host.api.base import ProtocolView
from openwop_host.api.models import ScopedRun
from openwop_host.api.operations import CONDITIONAL, JSON, UNCHANGED, Reply, header, operation, query
from openwop_host.api.pagination import ProtocolPagination
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, RUN, STATUS, STATUSES, record
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import ID, STRING, Schema, closed
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.runs import actions, finding, models, wire
from openwop_host.runs.rows import RUNS, RunRow

_PAGE_BYTES = 8 * 1024 * 1024
_FILTERS = {"workflowId": ID, "status": STATUSES}
_FILTERS_SCHEMA = Schema(closed(**_FILTERS))
DEDUP = header("OpenWOP-Dedup", "Refuse while a run with the same `scopeId` goes on.", enum=["enforce"])
CREATE_EXAMPLE = {
    "workflowId": "approval",
    "inputs": {"title": "Pay invoice 42", "approverGroupRefs": ["group:finance"]},
}
CREATED = {"runId": BOUND_ID, "status": STATUS, "eventsUrl": STRING, "statusUrl": STRING}


def created(run: RunRow) -> Json:
    url = f"{settings.INBOX_PATH_PREFIX}/runs/{wire.path_id(run.id)}"
    status = "running" if run.status in TERMINAL else run.status  # the protocol forbids a terminal one here
    return {"runId": wire.wire_id(run.id), "status": status, "eventsUrl": f"{url}/events", "statusUrl": url}


def start_in_scope(request: Request, admitted: actions.Admitted) -> RunRow:
    scope_id, alone = admitted.request.get("scopeId"), request.META.get("HTTP_OPENWOP_DEDUP")
    if alone not in (None, "enforce"):
        raise invalid("OpenWOP-Dedup", "must be enforce")
    if alone and not scope_id:
        raise invalid("scopeId", "is required with OpenWOP-Dedup")
    start = partial(actions.start_run, admitted)
    return (
        ScopedRun.objects.start(scope_id, start, alone=bool(alone)) if scope_id and not admitted.existing else start()
    )


class Runs(ProtocolView):
    pagination_class = ProtocolPagination

    @operation(
        "createRun",
        "runs:create",
        Reply(201, "Started, with its first gate already open.", record(**CREATED)),
        parameters=[DEDUP],
        request={JSON: run_requests.SCHEMA.source},
        example=CREATE_EXAMPLE,
        refusals=f"run_already_active run_state_conflict force_engine_version_forbidden {run_requests.REFUSALS}",
    )
    def post(self, request: Request) -> Response:
        """Start a run.

        To ask for one approval, start the built-in workflow `approval`. A run that has already ended still says
        `running` here.
        """
        if "HTTP_OPENWOP_FORCE_ENGINE_VERSION" in request.META:
            raise Refusal("force_engine_version_forbidden", "This key cannot choose an engine version.")
        body = run_requests.read(self.data())
        return self.once(
            body,
            lambda admitted: Response(created(start_in_scope(request, admitted)), 201),
            prepare=lambda: [actions.admit(self.caller, body)],
        )

    @operation(
        "listRuns",
        "runs:read",
        Reply(200, "Newest first.", RUN),
        parameters=[query(name, schema, "Only the runs that match.") for name, schema in _FILTERS.items()],
        paged=True,
    )
    def get(self, request: Request) -> Response:
        """List runs.

        A key reaches only its owner's runs, unless it has `runs:admin`.
        """
        filters = {name: request.GET[name] for name in _FILTERS if name in request.GET}
        _FILTERS_SCHEMA.check(filters)
        paginator, newest_first = self.paginator, models.Run.objects.order_by("-id")
        runs = newest_first.filter(id__in=self._matching(filters.get("workflowId"), filters.get("status")))
        ids: list[str] = []
        size = 0
        apart = models.LargeValue.objects.filter(run=OuterRef("id")).values("run").annotate(sum=Sum("size"))
        shown = Length("state") + 2 * Coalesce(apart.values("sum"), 0)  # as an input and as a variable
        for run_id, length in paginator.paginate_queryset(runs.values_list("id", shown, named=True), request):
            if size >= _PAGE_BYTES:  # a page of large batches ends early
                paginator.next = ids[-1]
                break
            ids.append(run_id)
            size += length
        page = newest_first.filter(id__in=ids).values_list(*RUNS.names)
        return paginator.get_paginated_response([wire.snapshot(RunRow(*row)) for row in page])

    def _matching(self, workflow_id: str | None, status: str | None) -> list[str]:
        """The ids of a page's runs, and of one more."""
        caller, wanted = self.caller, self.paginator.limit + 1
        tests = {"id__lt": self.paginator.after, "workflow_id": workflow_id, "root_workflow_id__in": caller.workflows}
        runs = models.Run.objects.filter(**{test: value for test, value in tests.items() if value})
        runs = runs.filter(finding.with_status(status, None if "runs:admin" in caller.scopes else caller.id))
        if workflow_id:
            return finding.newest(runs, wanted)
        return list(runs.order_by("-id").values_list("id", flat=True)[:wanted])


class Run(ProtocolView):
    @operation("getRun", "runs:read", Reply(200, "The snapshot.", RUN), UNCHANGED, parameters=CONDITIONAL)
    def get(self, request: Request, run_id: str) -> Response:
        """Read a run."""
        if "HTTP_IF_NONE_MATCH" in request.META and self.is_unchanged(etag := f'"{self.own_run(run_id).sequence}"'):
            return Response(None, 304, headers={"ETag": etag})
        run = actions.own_run(self.caller, wire.opaque_id(run_id), with_state=True)
        return Response(wire.snapshot(run), headers={"ETag": f'"{run.sequence}"'})
