"""What a run leaves beside its log: the data that it put up for approval, and the ledger of its HTTP calls."""

from rest_framework.request import Request

from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import BOUND_ID, INTEGER, TIME, listed, record
from openwop_host.effects.models import Attempt
from openwop_host.engine.errors import Refusal
from openwop_host.engine.schemas import ANY, STRING, one_of
from openwop_host.engine.values import ABSENT, Json, timestamp
from openwop_host.runs import wire
from openwop_host.runs.models import Gate

_ARTIFACT = record(artifactId=STRING, artifactType=STRING, title=STRING, nodeId=STRING, version=STRING, data=ANY)
_ATTEMPT = record(
    "providerKey",
    effectId=BOUND_ID,
    nodeId=STRING,
    attempt=INTEGER,
    keying=one_of("business-identity", "activity-recipe"),
    state=one_of("claimed", "completed", "released", "escaped"),
    at=TIME,
    providerKey=STRING,
)
_EFFECTS = record(runId=BOUND_ID, effects=listed(_ATTEMPT))


class Artifact(ProtocolView):
    @operation("getArtifact", "artifacts:read", Reply(200, "The data, after any edits.", _ARTIFACT))
    def get(self, request: Request, run_id: str, artifact_id: str) -> Response:
        """Read what a gate put up for approval."""
        run = self.own_run(run_id)
        newest_first = Gate.objects.filter(root_id=run.root_id, run=run.id).order_by("-opened_at", "-version")
        for gate in newest_first.rows():
            if gate.settings.artifact_id == artifact_id:
                named = {"artifactId": artifact_id, "artifactType": gate.settings.artifact_type, "title": gate.title}
                data = None if gate.content is ABSENT else gate.content
                return Response(named | {"nodeId": gate.node_id, "version": str(gate.version), "data": data})
        raise Refusal("not_found", "This run has no such artifact.")


class Effects(ProtocolView):
    @operation("getRunEffects", "runs:read", Reply(200, "Each attempt, without its payload.", _EFFECTS))
    def get(self, request: Request, run_id: str) -> Response:
        """List a run's HTTP calls."""
        run = self.own_run(run_id)
        attempts = Attempt.objects.filter(effect__run_id=run.id).select_related("effect").defer("effect__request")
        return Response({"runId": wire.wire_id(run.id), "effects": [_entry(row) for row in attempts.order_by("id")]})


def _entry(attempt: Attempt) -> Json:
    effect = attempt.effect
    return {
        "effectId": wire.wire_id(effect.id),
        "nodeId": effect.node_id,
        "attempt": attempt.number,
        "keying": effect.keying or "activity-recipe",
        "state": attempt.state,
        "at": timestamp(attempt.at),
    } | ({"providerKey": effect.key} if effect.keying == "activity-recipe" else {})
