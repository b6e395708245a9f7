"""`GET /runs/{runId}/artifacts/{artifactId}`: the data that a gate put up for approval, after any edits."""

from django.http import HttpRequest

from identity import sql
from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import ABSENT
from openwop_host.runs import actions, wire
from openwop_host.runs.rows import GATES, GateRow


class Artifact(ProtocolView):
    scopes = {"GET": "artifacts:read"}

    def get(self, request: HttpRequest, run_id: str, artifact_id: str) -> Response:
        run = actions.own_run(self.caller, wire.opaque_id(run_id))
        newest_first = f"{GATES.select} WHERE root_id = %s AND run_id = %s ORDER BY opened_at DESC, version DESC"
        for gate in (GateRow(*row) for row in sql.fetch(newest_first, [run.root_id, run.id])):
            if gate.settings.artifact_id == artifact_id:
                named = {"artifactId": artifact_id, "artifactType": gate.settings.artifact_type, "title": gate.title}
                data = None if gate.content is ABSENT else gate.content
                return Response(named | {"nodeId": gate.node_id, "version": str(gate.version), "data": data})
        raise Refusal("not_found", "This run has no such artifact.")
