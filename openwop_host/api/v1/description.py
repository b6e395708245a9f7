"""The OpenAPI document of major 1, computed from that of major 2."""

from typing import Any

from openwop_host.api.events import POLLED
from openwop_host.api.shapes import BOUND_ID, listed, record
from openwop_host.engine.schemas import BOOLEAN, OBJECT, STRING, one_of
from openwop_host.engine.values import Json

KEY_LENGTHS = (1, 255)
_ABOUT = "OpenWOP major 1. Send a key as `Authorization: Bearer <key>`. `/openapi.json` describes major 2 and `/api/`."
_PARAMETERS: dict[str, Json] = {
    "OpenWOP-Dedup": {"name": "X-Dedup"},
    "afterSequence": {"name": "lastSequence"},
    "runId": {"description": "The run's id."},
    "webhookId": {"description": "The webhook's id."},
    "OpenWOP-Version": {"schema": STRING | {"pattern": r"^1(\.[0-9]+)*$"}},
    "Idempotency-Key": {"schema": STRING | {"pattern": "^[A-Za-z0-9._~-]{{{},{}}}$".format(*KEY_LENGTHS)}},
}
# By a member that marks an object's schema, the members that major 1 adds or writes differently.
_MEMBERS: dict[str, Json] = {
    "configurable": {"configurable": OBJECT},
    "isTerminal": {"isComplete": BOOLEAN},
    "ok": {"error": record("details", code=STRING, message=STRING, details=OBJECT)},
    "subscriptionId": {"secretFingerprint": STRING},
    "eventLogSchemaVersion": {
        "owner": record(tenant=STRING, principal=STRING),
        "engineVersion": STRING,
        "parentRunId": STRING | {"description": "The run that started this one, or that it was forked from."},
        "parentNodeId": STRING,
        "childRuns": listed(record(runId=STRING, status=STRING)),
    },
}


def _schemas(value: Any) -> Any:
    if isinstance(value, list):
        return [_schemas(item) for item in value]
    if not isinstance(value, dict):
        return value
    shown = {key: _schemas(held) for key, held in value.items() if (key, held) != ("pattern", BOUND_ID["pattern"])}
    for marker, members in _MEMBERS.items():
        if marker in value.get("properties", ()):
            shown["properties"] |= members
    return shown


def _operation(operation: Json) -> Json:
    responses = operation["responses"]
    operation["parameters"] = [each | _PARAMETERS.get(each["name"], {}) for each in operation["parameters"]]
    del responses["406"]
    for status in {"400", "404", *responses} - {"200", "201", "202", "204", "304"}:  # any code may come with a status
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        responses[status] = {"description": "Refused.", "content": content}
    match operation["operationId"]:
        case "streamRunEvents":
            responses["200"]["content"]["application/json"] = {"schema": _schemas(POLLED)}
        case "cancelRun":
            members = responses["200"]["content"]["application/json"]["schema"]["properties"]
            members["status"] = one_of("cancelled", "completed", "failed")
        case "getCapabilities":
            responses["200"]["content"]["application/json"]["schema"] = OBJECT
    if "requestBody" in operation:
        members = operation["requestBody"]["content"]["application/json"]["schema"].get("properties", {})
        members |= {"tenantId": STRING} if "events" in members else {}
    return operation


def translate(document: Json) -> Json:
    shown = _schemas(document)
    paths = {
        path if path.startswith("/.well-known/") else f"/v1{path}": {
            method: _operation(operation) for method, operation in operations.items()
        }
        for path, operations in shown["paths"].items()
        if all("406" in operation["responses"] for operation in operations.values())  # those of the protocol
    }
    ballot = {"application/json": {"schema": {"$ref": "#/components/schemas/Ballot"}}}
    paths["/v1/runs/{runId}/approvals/{nodeId}"] = {
        "post": paths["/v1/runs/{runId}/interrupts/{nodeId}"]["post"]
        | {"operationId": "resolveApproval", "requestBody": {"required": True, "content": ballot}}
    }
    shown["components"]["schemas"]["Error"]["properties"]["error"] = STRING
    used = {tag for operations in paths.values() for operation in operations.values() for tag in operation["tags"]}
    tags = [tag for tag in shown["tags"] if tag["name"] in used]
    return shown | {"info": shown["info"] | {"description": _ABOUT}, "tags": tags, "paths": paths}
