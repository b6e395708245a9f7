"""`GET /.well-known/openwop`, computed from what is built and configured."""

import hashlib
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from rest_framework.request import Request

from identity.audit import keys, sealing
from identity.sso import lanes
from openwop_host.api.base import VERSIONS, asked_major, protocol_versions
from openwop_host.api.host import HostView
from openwop_host.api.operations import CONDITIONAL, UNCHANGED, Reply, operation
from openwop_host.api.pagination import MAX_PAGE_SIZE
from openwop_host.api.responses import Response
from openwop_host.api.shapes import listed, record
from openwop_host.api.v1 import capabilities
from openwop_host.engine import limits
from openwop_host.engine.schemas import OBJECT, STRING
from openwop_host.engine.values import Json, encode
from openwop_host.runs import catalogue
from openwop_host.runs.actions import ENGINE_VERSION
from openwop_host.runs.wire import EVENT_LOG_SCHEMA_VERSION
from openwop_host.server import streams
from openwop_host.webhooks import policy as webhook_policy

SEALED_WITHIN_SECONDS = 60  # leaves room for a sealing job that is late
_DOCUMENT = record(
    protocolVersions=listed(STRING),
    preferredVersion=STRING,
    implementation=record(name=STRING, version=STRING),
    limits=OBJECT,
) | {"additionalProperties": True, "description": "Has one more member for each family that is served."}
_IMPLEMENTATION = {"name": "openwop-inbox", "version": version("openwop-inbox")}


def _family(witness: str = "witnessable-gated", **facets: Any) -> Json:
    # No family may claim more maturity than upstream gives it, and only `limits` is stable there.
    return {"status": "experimental", "since": "2.0", "until": "2.1", "witness": witness, **facets}


def _fan_out() -> Json:
    admitted = settings.INBOX_FAN_OUT
    facet = {
        "joinModes": admitted.join_modes,
        "onChildFailureModes": admitted.failure_modes,
        "maxFanOut": admitted.max_fan_out,
        "perItemInput": admitted.per_item_input,
    }
    return {"fanOut": facet} if admitted.offered else {}


def document() -> Json:
    return {
        "protocolVersions": protocol_versions(),
        "preferredVersion": protocol_versions()[0],
        "protocolVersion": VERSIONS[2],
        "implementation": _IMPLEMENTATION,
        "engineVersion": ENGINE_VERSION,
        "eventLogSchemaVersion": EVENT_LOG_SCHEMA_VERSION,
        "fixtures": catalogue.fixture_ids(),
        "limits": {
            "status": "stable",
            "since": "2.0",
            "witness": "witnessable-gated",
            "clarificationRounds": limits.LOOP_ITERATIONS,  # a node asks again only by going round a loop
            "maxNodeExecutions": limits.NODE_EXECUTIONS,
            "maxLoopIterations": limits.LOOP_ITERATIONS,
            "maxStreamAgeSec": streams.MAX_AGE_SECONDS,
            "maxRequestBodyBytes": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        },
        "eventLog": _family("claims-check"),
        "idempotency": _family(crossRegion="single-region"),
        "replay": _family(modes=["replay", "branch"], effectSeamsManifest="/host/effect-seams"),
        "webhooks": _family(**webhook_policy.advertised()),
        "runList": _family(maxPageSize=MAX_PAGE_SIZE, filters=["workflowId", "status"]),
        "interrupt": _family(tokenAlgs=["hs256"], refKinds=["principal", "group", "role"], callbackDelivery=True),
        "loopback": _family(maxIterations=limits.LOOP_ITERATIONS, maxHistoryEntryBytes=limits.HISTORY_ENTRY_BYTES),
        "auditLogIntegrity": _family(
            checkpointSignatureAlgorithm="ed25519",
            checkpointPublicKey=keys.public_key_text(),
            checkpointIntervalEntries=sealing.ENTRIES_PER_CHECKPOINT,
            checkpointIntervalSeconds=SEALED_WITHIN_SECONDS,
        ),
        "subWorkflow": _family("claims-check", inputMapping=True),
        "agents": _family(orchestrator=True, dispatch=True, dispatchMapping=True, **_fan_out()),
        "auth": _family("seam-gated", **lanes.advertised()),
    }


class Discovery(HostView):
    authentication_classes = ()

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        if settings.INBOX_SERVE_V1 and asked_major(request, default="1") == 1:
            self.major = 1

    @operation("getCapabilities", "", Reply(200, "The document.", _DOCUMENT), UNCHANGED, parameters=CONDITIONAL)
    def get(self, request: Request) -> Response:
        """Discover the versions, limits and families that are served."""
        found = capabilities.translate(document()) if self.major == 1 else document()
        etag = f'"{hashlib.sha256(encode(found)).hexdigest()[:32]}"'
        headers = {"ETag": etag, "Vary": "OpenWOP-Version", "Cache-Control": "public, max-age=300"}
        return Response(None, 304, headers=headers) if self.is_unchanged(etag) else Response(found, headers=headers)
