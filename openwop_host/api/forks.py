"""`:fork`, `:diff`, and the list of ways in which a run can reach outside."""

import hashlib
from functools import cache
from pathlib import Path

from django.http import HttpRequest

from openwop_host.api import run_requests
from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.api.runs import created
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import OBJECT, Schema, closed, integer, one_of
from openwop_host.runs import actions, forks, wire

_NO_COMMANDS = "A replay starts no node that reaches outside, and the driver carries out none of its commands."
_SEAMS = [
    ("node.http", "http", _NO_COMMANDS),
    ("interrupt.callback", "http", _NO_COMMANDS),
    ("notice.mail", "smtp", _NO_COMMANDS),
    ("notice.chat", "http", _NO_COMMANDS),
    ("webhook.delivery", "webhook-fanout", "The driver hands no event of a replay to webhooks."),
]


class Fork(ProtocolView):
    scopes = {"POST": "runs:create"}
    shape = Schema(closed("mode", mode=one_of("replay", "branch"), fromSeq=integer(0, 2**53), runOptionsOverlay=OBJECT))

    def post(self, request: HttpRequest, run_id: str) -> Response:
        if "runs:read" not in self.caller.scopes:
            raise Refusal("forbidden", "This key lacks the scope runs:read.", requiredScope="runs:read")
        source_id, body = wire.opaque_id(run_id), self.body(self.shape)
        mode, overlay = body["mode"], run_requests.read_options(body.get("runOptionsOverlay", {}), "runOptionsOverlay")
        if mode == "replay" and overlay:
            raise invalid("runOptionsOverlay", "goes only with the mode branch")
        if mode == "branch" and "fromSeq" not in body:
            raise invalid("fromSeq", "is required for a branch")
        point = {"sourceRunId": wire.wire_id(source_id), "mode": mode, "fromSeq": body.get("fromSeq", 0)}

        def fork(_: object) -> Response:
            return Response(created(forks.fork(self.caller, source_id, mode, point["fromSeq"], overlay)) | point, 201)

        return self.once(body, fork)


class Diff(ProtocolView):
    scopes = {"GET": "runs:read"}

    def get(self, request: HttpRequest, run_id: str) -> Response:
        if "against" not in request.GET:
            raise invalid("against", "is required")
        ids = wire.opaque_id(run_id), wire.opaque_id(request.GET["against"], "against")
        return Response(forks.diff(*(actions.own_run(self.caller, each, with_state=True) for each in ids)))


@cache
def _build_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class EffectSeams(ProtocolView):
    def get(self, request: HttpRequest) -> Response:
        host = {"name": "openwop-inbox", "build": {"kind": "artifact-sha256", "id": _build_digest()}}
        seams = [
            {"seam": seam, "kind": kind, "guarded": True, "guardedBy": guard, "branchReFires": True}
            for seam, kind, guard in _SEAMS
        ]
        return Response({"manifestVersion": "1", "host": host, "seams": seams})
