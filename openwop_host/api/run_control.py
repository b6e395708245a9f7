"""Cancelling, pausing and resuming runs."""

from rest_framework.request import Request

from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import JSON, Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, ERROR, TIME, listed, record, refined
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import BOOLEAN, NAME, STRING, Schema, array, closed, one_of
from openwop_host.engine.values import Json, timestamp
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import actions, wire
from openwop_host.runs.models import Run

MAX_RUN_IDS = 100
_REASON = {"type": "string", "maxLength": 512}
_CANCELLED = one_of("cancelled")
_RUN_IDS = closed("runIds", runIds=array(NAME, 1, 100_000), reason=_REASON)
_RESULT = record("status", "error", runId=STRING, ok=BOOLEAN, status=_CANCELLED, error=ERROR)


class RunControl(ProtocolView):
    def control(self, run_id: str) -> Response:
        run_id, body, status = wire.opaque_id(run_id), self.body(), self.operation.replies[0].status
        return self.once(body, lambda: Response({"runId": wire.wire_id(run_id)} | self.change(run_id, body), status))

    def change(self, run_id: str, body: Json) -> Json:
        raise NotImplementedError


class Cancel(RunControl):
    @operation(
        "cancelRun",
        "runs:cancel",
        Reply(200, "Cancelled. Its open items have left every inbox.", record(runId=BOUND_ID, status=_CANCELLED)),
        body=Schema(closed(reason=_REASON)),
        refusals="run_terminal",
    )
    def post(self, request: Request, run_id: str) -> Response:
        """Cancel a run."""
        return self.control(run_id)

    def change(self, run_id: str, body: Json) -> Json:
        actions.cancel_run(self.caller, run_id, body.get("reason"))
        return {"status": "cancelled"}


class Pause(RunControl):
    @operation(
        "pauseRun",
        "runs:cancel",
        Reply(202, "Paused.", record(runId=BOUND_ID, status=one_of("paused"), pausedAt=TIME)),
        body=Schema(closed(reason=_REASON, drainPolicy=one_of("drain-current-node", "immediate"))),
        refusals="run_terminal run_state_conflict",
    )
    def post(self, request: Request, run_id: str) -> Response:
        """Pause a run.

        It starts no node and does not end. Its gates can still be decided, and their deadlines go on.
        """
        return self.control(run_id)

    def change(self, run_id: str, body: Json) -> Json:
        actions.pause_run(self.caller, run_id, body.get("drainPolicy", "drain-current-node"), body.get("reason"))
        return {"status": "paused", "pausedAt": timestamp(now_ms())}


class Resume(RunControl):
    @operation(
        "resumeRun",
        "runs:cancel",
        Reply(202, "Resumed.", record(runId=BOUND_ID, status=one_of("running"), resumedAt=TIME)),
        body=Schema(closed(reason=_REASON)),
        refusals="run_terminal run_state_conflict",
    )
    def post(self, request: Request, run_id: str) -> Response:
        """Resume a paused run."""
        return self.control(run_id)

    def change(self, run_id: str, body: Json) -> Json:
        actions.resume_run(self.caller, run_id, body.get("reason"))
        return {"status": "running", "resumedAt": timestamp(now_ms())}  # the protocol allows no other status here


class BulkCancel(ProtocolView):
    @operation(
        "bulkCancelRuns",
        "runs:cancel",
        Reply(200, "A result for each id, in order.", record(results=listed(_RESULT))),
        body=Schema(_RUN_IDS),
        request={JSON: refined(_RUN_IDS, runIds={"maxItems": MAX_RUN_IDS})},
    )
    def post(self, request: Request) -> Response:
        """Cancel several runs."""
        body = self.body()
        if len(body["runIds"]) > MAX_RUN_IDS:
            raise invalid("runIds", f"must have at most {MAX_RUN_IDS} items", maxRunIds=MAX_RUN_IDS)
        return self.once(body, lambda: Response({"results": self._cancel_all(body["runIds"], body.get("reason"))}))

    def _cancel_all(self, run_ids: list[str], reason: str | None) -> list[Json]:
        """With an Idempotency-Key every lock is kept to the end, so all callers must take them in one order."""
        stored = [run_id.replace("~2F", "/").rpartition("/")[2] for run_id in run_ids]
        roots = dict(Run.objects.filter(pk__in=stored).values_list("pk", "root_id"))
        in_order = sorted(range(len(run_ids)), key=lambda index: roots.get(stored[index], ""))
        results = {index: self._cancel(run_ids[index], reason, len(run_ids)) for index in in_order}
        return [results[index] for index in sorted(results)]

    def _cancel(self, run_id: str, reason: str | None, among: int) -> Json:
        try:
            actions.cancel_run(self.caller, wire.opaque_id(run_id), reason, among=among)
        except Refusal as refusal:
            return {"runId": run_id, "ok": False, "error": refusal.envelope()}
        return {"runId": run_id, "ok": True, "status": "cancelled"}
