"""`GET /openapi.json`."""

from copy import deepcopy
from importlib import import_module
from importlib.metadata import version

from django.conf import settings
from django.http import HttpRequest

from openwop_host.api.base import ProtocolView
from openwop_host.api.openapi.operations import SCHEMAS, SECTIONS
from openwop_host.api.responses import Response
from openwop_host.engine.values import Json

_ABOUT = (
    "OpenWOP major 2, and this server's own routes under `/api/`. Send a key as `Authorization: Bearer <key>`; "
    "`openwop-inbox create_key` makes one."
)
_KEY = {"type": "http", "scheme": "bearer", "description": "An API key. Each operation lists the scopes it needs."}


def document() -> Json:
    """A copy of its own for each caller, who may change it."""
    import_module(settings.API_URLCONF)  # routes from the packages above register as they are wired in
    paths: Json = {}
    for tag, operations in SECTIONS.items():
        for operation in operations:
            paths.setdefault(operation.path, {})[operation.method.lower()] = operation.describe(tag)
    return deepcopy(
        {
            "openapi": "3.1.0",
            "info": {"title": "OpenWOP Inbox", "version": version("openwop-inbox"), "description": _ABOUT},
            "servers": [{"url": settings.INBOX_BASE_URL}],
            "tags": [{"name": tag} for tag in SECTIONS],
            "paths": paths,
            "components": {"securitySchemes": {"apiKey": _KEY}, "schemas": SCHEMAS},
        }
    )


class OpenApi(ProtocolView):
    needs_key = False

    def get(self, request: HttpRequest) -> Response:
        return Response(document(), headers={"Vary": "OpenWOP-Version", "Cache-Control": "public, max-age=300"})
