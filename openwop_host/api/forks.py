"""`:fork` and `:diff`."""

from rest_framework.request import Request

from openwop_host.api import run_requests
from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import Reply, operation, query
from openwop_host.api.responses import Response
from openwop_host.api.runs import CREATED, created
from openwop_host.api.shapes import BOUND_ID, EVENT, INTEGER, listed, or_null, record, told
from openwop_host.engine.errors import invalid
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, Schema, closed, integer, mapping, one_of
from openwop_host.runs import actions, forks, wire

_MODE = one_of("replay", "branch")
_CHANGE = record("aEvent", "bEvent", seq=INTEGER, op=one_of("added", "removed", "changed"), aEvent=EVENT, bEvent=EVENT)
_DIFF = record(
    a=BOUND_ID,
    b=BOUND_ID,
    divergedAtSeq=or_null(INTEGER),
    eventDiffs=listed(_CHANGE),
    stateDiff=mapping(record(a=ANY, b=ANY)),
    truncated=told(BOOLEAN, "One of the runs has not ended."),
)
_AGAINST = query("against", BOUND_ID, "The other run.", required=True)


class Fork(ProtocolView):
    tag = "Forks"

    @operation(
        "forkRun",
        "runs:create and runs:read",
        Reply(201, "The new run.", record(**CREATED, sourceRunId=BOUND_ID, mode=_MODE, fromSeq=INTEGER)),
        body=Schema(closed("mode", mode=_MODE, fromSeq=integer(0, 2**53), runOptionsOverlay=OBJECT)),
        example={"mode": "replay"},
        refusals=f"fork_point_invalid {run_requests.REFUSALS}",
    )
    def post(self, request: Request, run_id: str) -> Response:
        """Replay or branch a run.

        A `replay` asks nobody and sends nothing, so it is not a new approval. A `branch` needs `fromSeq`, and goes on
        from there for real.
        """
        source_id, body = wire.opaque_id(run_id), self.body()
        mode, overlay = body["mode"], run_requests.read_options(body.get("runOptionsOverlay", {}), "runOptionsOverlay")
        if mode == "replay" and overlay:
            raise invalid("runOptionsOverlay", "goes only with the mode branch")
        if mode == "branch" and "fromSeq" not in body:
            raise invalid("fromSeq", "is required for a branch")
        point = {"sourceRunId": wire.wire_id(source_id), "mode": mode, "fromSeq": body.get("fromSeq", 0)}

        def fork() -> Response:
            return Response(created(forks.fork(self.caller, source_id, mode, point["fromSeq"], overlay)) | point, 201)

        return self.once(body, fork)


class Diff(ProtocolView):
    tag = "Forks"

    @operation("diffRun", "runs:read", Reply(200, "Where their logs and states differ.", _DIFF), parameters=[_AGAINST])
    def get(self, request: Request, run_id: str) -> Response:
        """Compare two runs."""
        if "against" not in request.GET:
            raise invalid("against", "is required")
        ids = wire.opaque_id(run_id), wire.opaque_id(request.GET["against"], "against")
        return Response(forks.diff(*(actions.own_run(self.caller, each, with_state=True) for each in ids)))
