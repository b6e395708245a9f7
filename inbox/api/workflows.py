"""`PUT /api/workflows/{id}`."""

from rest_framework.request import Request

from openwop_host.api.base import ApiView
from openwop_host.api.formats import JSONParser, YAMLParser
from openwop_host.api.operations import Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import named, record, told
from openwop_host.engine import document
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import STRING, mapping, one_of
from openwop_host.engine.values import Json
from openwop_host.runs import catalogue

_STORED = record(id=STRING, version=STRING, change=one_of("created", "updated", "unchanged"))


def _written_workflow() -> Json:
    """The definition's schema, loosened by the shorthands that `document.complete` spells out."""
    full = document.SCHEMA.source
    nodes = full["properties"]["nodes"]
    inputs = told(mapping({"type": ["string", "object"]}), "Each is a port, or an expression as text.")
    node = nodes["items"] | {"properties": nodes["items"]["properties"] | {"inputs": inputs}}
    loosened = {"version": {"type": ["string", "number"]}, "nodes": nodes | {"items": node}}
    return full | {"required": ["nodes"], "properties": full["properties"] | loosened}


class StoredWorkflow(ApiView):
    parser_classes = [JSONParser, YAMLParser]

    @operation(
        "storeWorkflow",
        "workflows:manage",
        Reply(200, "Updated, or unchanged.", _STORED),
        Reply(201, "Created.", _STORED),
        request=dict.fromkeys(["application/json", "application/yaml"], named("WrittenWorkflow", _written_workflow())),
        example={"nodes": [{"id": "gate", "typeId": "core.approvalGate", "config": {"approverRoleRefs": ["admin"]}}]},
        refusals="capability_required capability_not_provided",
    )
    def put(self, request: Request, workflow_id: str) -> Response:
        """Store a workflow."""
        if not self.caller.may_use(workflow_id):
            raise Refusal("forbidden", f"This key is not allowed to use the workflow {workflow_id}.")
        written = self.data()
        workflow = compile_workflow({"id": workflow_id} | written if isinstance(written, dict) else written)
        if workflow.id != workflow_id:
            raise invalid("id", f"must be {workflow_id}, as in the path")
        [change] = catalogue.store([workflow], actor_id=self.caller.id)
        stored = {"id": workflow.id, "version": workflow.document["version"], "change": change}
        return Response(stored, 201 if change == "created" else 200)
