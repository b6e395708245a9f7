"""Reading workflow definitions."""

from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal
from openwop_host.runs import catalogue


class Workflow(ProtocolView):
    scopes = {"GET": "manifest:read"}

    def get(self, request: HttpRequest, workflow_id: str) -> Response:
        entry = catalogue.current(workflow_id) if self.caller.may_use(workflow_id) else None
        if not entry:
            raise Refusal("not_found", "There is no such workflow.")
        return Response(entry.workflow.shown_document())
