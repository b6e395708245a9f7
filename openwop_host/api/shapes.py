"""The JSON Schemas that several operations share, and the words to write more of them."""

from openwop_host.api import errors
from openwop_host.engine.schemas import OBJECT, STRING, closed, mapping, one_of
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json

INTEGER: Json = {"type": "integer"}
TIME: Json = {"type": "string", "format": "date-time"}
BOUND_ID: Json = {"type": "string", "pattern": "^[A-Za-z0-9._~-]+/[A-Za-z0-9._~-]{16,128}$"}
COMPONENTS: dict[str, Json] = {}


def named(name: str, schema: Json) -> Json:
    """Lists a schema among the OpenAPI document's components, and returns a reference to it."""
    COMPONENTS[name] = schema
    return {"$ref": f"#/components/schemas/{name}"}


def told(schema: Json, description: str) -> Json:
    return schema | {"description": description}


def refined(schema: Json, **members: Json) -> Json:
    """An object's schema, with more said of some members: what a view checks after the schema."""
    known = schema["properties"]
    return schema | {"properties": known | {name: known[name] | more for name, more in members.items()}}


def record(*optional: str, **members: Json) -> Json:
    """A closed object that has all of these members, but for those named first."""
    return closed(*(name for name in members if name not in optional), **members)


def listed(items: Json) -> Json:
    return {"type": "array", "items": items}


def or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


_DETAILS = {
    "field": told(STRING, "The input at fault."),
    "faults": told({"type": "array"}, "Every fault, when there are several."),
    "reason": told(STRING, "A finer cause."),
    "correlationId": told(STRING, "Finds the failure in the server's log."),
}
ERROR = named(
    "Error",
    record(
        "details",
        error=told(one_of(*errors.STATUS), "The code, which fixes the status."),
        message=told(STRING | {"minLength": 1}, "For a person to read."),
        details=OBJECT | {"properties": _DETAILS},
    ),
)
_UNFINISHED = ("pending", "running", "paused", "waiting-approval", "waiting-input", "waiting-external", "cancelling")
STATUSES = one_of(*_UNFINISHED, *TERMINAL)
STATUS = named("RunStatus", STATUSES)
RUN = named(
    "Run",
    closed(
        *("runId", "workflowId", "status", "owner", "eventLogSchemaVersion"),
        runId=BOUND_ID,
        workflowId=STRING,
        status=STATUS,
        owner=record("workspace", tenant=STRING, workspace=STRING, subject=OBJECT),
        currentNodeId=told(STRING, "The node that the run waits at."),
        startedAt=TIME,
        completedAt=TIME,
        inputs=OBJECT,
        variables=told(OBJECT, "Sensitive ones are masked."),
        nodeStates=told(mapping(record(status=STRING)), "By node id."),
        error=record("details", code=STRING, message=STRING, details=OBJECT),
        parentRunId=told(BOUND_ID, "The run that this one was forked from."),
        runOrchestrator=record(agentId=STRING),
        tags=listed(STRING),
        metadata=OBJECT,
        configurable=OBJECT,
        engineVersion=INTEGER,
        eventLogSchemaVersion=INTEGER,
    ),
)
EVENT = named(
    "Event",
    record(
        *("nodeId", "causationId"),
        eventId=STRING,
        runId=BOUND_ID,
        sequence=told(INTEGER, "Counts from 0 in each run."),
        type=told(STRING, "Such as `run.started` or `node.completed`."),
        timestamp=TIME,
        schemaVersion=INTEGER,
        nodeId=STRING,
        causationId=told(STRING, "The event that led to this one."),
        payload=OBJECT,
    ),
)
