"""`PUT /api/workflows/{id}`."""

from django.http import HttpRequest

from openwop_host.api.base import ApiView
from openwop_host.api.responses import Response
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.parsing import parse_yaml
from openwop_host.runs import catalogue


class StoredWorkflow(ApiView):
    scopes = {"PUT": "workflows:manage"}

    def put(self, request: HttpRequest, workflow_id: str) -> Response:
        if not self.caller.may_use(workflow_id):
            raise Refusal("forbidden", f"This key is not allowed to use the workflow {workflow_id}.")
        is_yaml = (request.content_type or "").lower().endswith("yaml")
        written = parse_yaml(request.body) if is_yaml else self.body()
        workflow = compile_workflow({"id": workflow_id} | written if isinstance(written, dict) else written)
        if workflow.id != workflow_id:
            raise invalid("id", f"must be {workflow_id}, as in the path")
        [change] = catalogue.store([workflow], actor_id=self.caller.id)
        stored = {"id": workflow.id, "version": workflow.document["version"], "change": change}
        return Response(stored, 201 if change == "created" else 200)
