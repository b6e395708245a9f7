"""`/api/workflows/{id}`: storing and deleting a workflow or a policy."""

from rest_framework.request import Request

from openwop_host.api.base import ApiView
from openwop_host.api.formats import JSONParser, YAMLParser
from openwop_host.api.operations import Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import listed, named, record, told
from openwop_host.engine import document
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.policy import shape
from openwop_host.engine.policy.document import is_policy
from openwop_host.engine.schemas import STRING, mapping, one_of
from openwop_host.engine.values import Json
from openwop_host.policies import loading
from openwop_host.runs import catalogue

_WARNINGS = told(listed(record(field=STRING, problem=STRING)), "Refs and tables that name nothing. Absent if none.")
_STORED = record(
    "warnings", id=STRING, version=STRING, change=one_of("created", "updated", "unchanged"), warnings=_WARNINGS
)


def _written_workflow() -> Json:
    """The definition's schema, loosened by the shorthands that `document.complete` spells out."""
    full = document.SCHEMA.source
    nodes = full["properties"]["nodes"]
    inputs = told(mapping({"type": ["string", "object"]}), "Each is a port, or an expression as text.")
    node = nodes["items"] | {"properties": nodes["items"]["properties"] | {"inputs": inputs}}
    loosened = {"version": {"type": ["string", "number"]}, "nodes": nodes | {"items": node}}
    return full | {"required": ["nodes"], "properties": full["properties"] | loosened}


_WRITTEN = {"anyOf": [named("WrittenWorkflow", _written_workflow()), named("Policy", shape.SCHEMA.source)]}


class StoredWorkflow(ApiView):
    parser_classes = [JSONParser, YAMLParser]

    @operation(
        "storeWorkflow",
        "workflows:manage",
        Reply(200, "Updated, or unchanged.", _STORED),
        Reply(201, "Created.", _STORED),
        request=dict.fromkeys(["application/json", "application/yaml"], _WRITTEN),
        example={"nodes": [{"id": "gate", "typeId": "core.approvalGate", "config": {"approverRoleRefs": ["admin"]}}]},
        refusals="capability_required capability_not_provided",
    )
    def put(self, request: Request, workflow_id: str) -> Response:
        """Store a workflow or a policy."""
        self._check_key(workflow_id)
        written = self.data()
        key = "policy" if is_policy(written) or (isinstance(written, dict) and "steps" in written) else "id"
        workflow = compile_workflow({key: workflow_id} | written if isinstance(written, dict) else written)
        if workflow.id != workflow_id:
            raise invalid(key, f"must be {workflow_id}, as in the path")
        [change] = catalogue.store([workflow], actor_id=self.caller.id)
        stored = {"id": workflow.id, "version": workflow.document["version"], "change": change}
        if warnings := loading.warnings(workflow):
            stored["warnings"] = [{"field": fault.field, "problem": fault.problem} for fault in warnings]
        return Response(stored, 201 if change == "created" else 200)

    @operation("deleteWorkflow", "workflows:manage", Reply(204, "Deleted."))
    def delete(self, request: Request, workflow_id: str) -> Response:
        """Delete a workflow or a policy that was never used."""
        self._check_key(workflow_id)
        catalogue.delete(workflow_id, actor_id=self.caller.id)
        return Response(None, 204)

    def _check_key(self, workflow_id: str) -> None:
        if not self.caller.may_use(workflow_id):
            raise Refusal("forbidden", f"This key is not allowed to use the workflow {workflow_id}.")
