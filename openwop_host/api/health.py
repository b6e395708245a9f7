from django.http import HttpRequest

from identity import sql
from openwop_host.api.base import ApiView
from openwop_host.api.responses import Response


class Health(ApiView):
    needs_key = False

    def get(self, request: HttpRequest) -> Response:
        sql.fetch("SELECT 1 FROM runs_workflow LIMIT 1")
        return Response({"status": "ok"})
