"""Reads the body of createRun."""

from typing import Any

from django.conf import settings

from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import ID, NAME, OBJECT, Schema, array, closed, integer, mapping, one_of
from openwop_host.engine.values import Json
from openwop_host.jobs import http

REFUSALS = "credential_forbidden mock_provider_forbidden capability_not_provided capability_required"
_COUNT = integer(1, 2**53)
_CONFIGURABLE = closed(
    "version",
    version=one_of(1),
    run=closed(
        recursionLimit=_COUNT,
        runTimeoutMs=integer(1, limits.DURATION_MS),
        maxLoopIterations=_COUNT,
        escalationThreshold={"type": "number", "minimum": 0, "maximum": 1},
    ),
    ai=closed(),  # we run no models
    distillation=closed(),
    budget=closed(),
    extensions=mapping(OBJECT),
)
_OPTIONS = {"configurable": _CONFIGURABLE, "tags": array(NAME, at_most=100), "metadata": OBJECT}
_OPTIONS_SCHEMA = Schema(closed(**_OPTIONS))
SCHEMA = Schema(
    closed(
        "workflowId",
        workflowId=ID,
        inputs=OBJECT,
        tenantId=NAME,
        scopeId=NAME,
        callbackUrl={"type": "string", "maxLength": 2048},
        **_OPTIONS,
    )
)


def read(body: Any) -> Json:
    if isinstance(body, dict):
        if body.get("mode") == "eval":
            raise Refusal("capability_not_provided", "This host runs no evaluations.", field="mode")
        if isinstance(body.get("configurable"), dict):
            body = body | {"configurable": _configurable(body["configurable"])}
    SCHEMA.check(body)
    check_tenant(body.get("tenantId"))
    if "callbackUrl" in body:
        try:
            http.check_url(body["callbackUrl"])
        except http.Denied as denied:
            raise invalid("callbackUrl", str(denied), reason="egress_denied") from None
    return body


def check_tenant(named: object) -> None:
    if named not in (None, settings.INBOX_TENANT):
        raise Refusal("forbidden", f"tenantId: this host serves only {settings.INBOX_TENANT}", field="tenantId")


def read_options(options: Json, field: str) -> Json:
    if isinstance(options.get("configurable"), dict):
        options = options | {"configurable": _configurable(options["configurable"])}
    _OPTIONS_SCHEMA.check(options, field)
    return options


def _configurable(written: Json) -> Json:
    # The official Python SDK sends its unset sections as null.
    sections = {name: section for name, section in written.items() if section is not None}
    for member, code in (("credentialRef", "credential_forbidden"), ("mockProvider", "mock_provider_forbidden")):
        if isinstance(sections.get("ai"), dict) and member in sections["ai"]:
            raise Refusal(code, "This host runs no models.", field=f"configurable.ai.{member}")
    return sections
