"""What a client can ask about the host as a whole. Discovery has a module of its own."""

import hashlib
from functools import cache
from pathlib import Path

from rest_framework.request import Request

from identity import directory
from identity.audit import verifying
from openwop_host.api.base import ApiView, ProtocolView
from openwop_host.api.operations import Number, Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import INTEGER, listed, named, record, told
from openwop_host.engine import document
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import BOOLEAN, OBJECT, STRING, one_of
from openwop_host.runs import catalogue
from openwop_host.server import health

_NO_COMMANDS = "A replay starts no node that reaches outside, and the driver carries out none of its commands."
_SEAMS = [
    ("node.http", "http", _NO_COMMANDS),
    ("interrupt.callback", "http", _NO_COMMANDS),
    ("notice.mail", "smtp", _NO_COMMANDS),
    ("notice.chat", "http", _NO_COMMANDS),
    ("webhook.delivery", "webhook-fanout", "The driver hands no event of a replay to webhooks."),
]
_MANIFEST = record(
    manifestVersion=STRING,
    host=record(name=STRING, build=record(kind=STRING, id=STRING)),
    seams=listed(record(seam=STRING, kind=STRING, guarded=BOOLEAN, guardedBy=STRING, branchReFires=BOOLEAN)),
)
_WORKFLOW = named("Workflow", document.SCHEMA.source)
_VERIFIED = record(
    fromSeq=INTEGER,
    toSeq=INTEGER,
    chainValid=told(BOOLEAN, "True exactly when there is no anomaly."),
    checkpointsValid=BOOLEAN,
    checkpoints=listed(record(checkpoint=STRING, atSequence=INTEGER, merkleRoot=STRING, signature=STRING)),
    anomalies=listed(record("detail", atSeq=INTEGER, kind=STRING, detail=STRING) | {"additionalProperties": True}),
)
_RANGE = (
    Number("fromSeq", 0, verifying.END, None, "The first entry."),
    Number("toSeq", 0, verifying.END, None, "The last entry."),
)


class HostView(ProtocolView):
    tag = "The host"


class Workflow(HostView):
    @operation("getWorkflow", "manifest:read", Reply(200, "The current definition.", _WORKFLOW))
    def get(self, request: Request, workflow_id: str) -> Response:
        """Read a workflow."""
        entry = catalogue.current(workflow_id) if self.caller.may_use(workflow_id) else None
        if not entry:
            raise Refusal("not_found", "There is no such workflow.")
        return Response(entry.workflow.shown_document())


@cache
def _build_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class EffectSeams(HostView):
    @operation("getEffectSeams", "", Reply(200, "Each, with what stops a replay from using it.", _MANIFEST))
    def get(self, request: Request) -> Response:
        """List the ways in which a run can reach outside."""
        host = {"name": "openwop-inbox", "build": {"kind": "artifact-sha256", "id": _build_digest()}}
        seams = [
            {"seam": seam, "kind": kind, "guarded": True, "guardedBy": guard, "branchReFires": True}
            for seam, kind, guard in _SEAMS
        ]
        return Response({"manifestVersion": "1", "host": host, "seams": seams})


class VerifyAuditLog(HostView):
    @operation(
        "verifyAuditLog",
        "audit:read",
        Reply(200, "The verdict, and the range's checkpoints.", _VERIFIED),
        parameters=_RANGE,
    )
    def get(self, request: Request) -> Response:
        """Verify the audit log.

        A personal key needs its owner to be an auditor or an admin.
        """
        if self.caller.member.email and not directory.holds_role(self.caller.id, "auditor", "admin"):
            raise Refusal("forbidden", "A personal key needs its owner to be an auditor or an admin.")
        first, last = (number.read(request) for number in _RANGE)
        if last < first:
            raise invalid("toSeq", "must be fromSeq or more")
        return Response(verifying.verify(first, last))


class Health(ApiView):
    authentication_classes, tag = (), HostView.tag

    @operation("getHealth", "", Reply(200, "The database answers, and can be written to.", record(status=one_of("ok"))))
    def get(self, request: Request) -> Response:
        """Check the server's health."""
        health.check()
        return Response({"status": "ok"})


class OpenApi(HostView):
    authentication_classes = ()

    @operation("getOpenApi", "", Reply(200, "An OpenAPI 3.1 document.", told(OBJECT, "Describes every operation.")))
    def get(self, request: Request) -> Response:
        """Read this description."""
        from openwop_host.api import openapi  # only here, since drf-spectacular takes much memory

        return Response(openapi.document(), headers={"Vary": "OpenWOP-Version", "Cache-Control": "public, max-age=300"})
