from rest_framework.request import Request
from rest_framework.response import Response

from identity import sql
from openwop_host.api.base import ApiView


class Health(ApiView):
    authentication_classes = []

    def get(self, request: Request) -> Response:
        sql.fetch("SELECT 1 FROM runs_workflow LIMIT 1")
        return Response({"status": "ok"})
