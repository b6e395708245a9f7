"""The shapes of the protocol's replies, as this server sends them."""

from openwop_host.api import runs
from openwop_host.api.openapi.operations import ERROR, named, told
from openwop_host.engine import document
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, STRING, closed, mapping, one_of
from openwop_host.engine.values import Json

INTEGER: Json = {"type": "integer"}
TIME: Json = {"type": "string", "format": "date-time"}
BOUND_ID: Json = {"type": "string", "pattern": "^[A-Za-z0-9._~-]+/[A-Za-z0-9._~-]{16,128}$"}
FILTERS: Json = runs.FILTERS.source["properties"]
STATUS = named("RunStatus", FILTERS["status"])


def record(*optional: str, **members: Json) -> Json:
    """A closed object that has all of these members, but for those named first."""
    return closed(*(name for name in members if name not in optional), **members)


def listed(items: Json) -> Json:
    return {"type": "array", "items": items}


def or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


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
WORKFLOW = named("Workflow", document.SCHEMA.source)

_CREATED = {"runId": BOUND_ID, "status": STATUS, "eventsUrl": STRING, "statusUrl": STRING}
CREATED = record(**_CREATED)
FORKED = record(**_CREATED, sourceRunId=BOUND_ID, mode=one_of("replay", "branch"), fromSeq=INTEGER)
RUNS = record("nextCursor", runs=listed(RUN), nextCursor=told(STRING, "Absent on the last page."))
CANCELLED = record(runId=BOUND_ID, status=one_of("cancelled"))
PAUSED = record(runId=BOUND_ID, status=one_of("paused"), pausedAt=TIME)
RESUMED = record(runId=BOUND_ID, status=one_of("running"), resumedAt=TIME)
BULK_CANCELLED = record(
    results=listed(record("status", "error", runId=STRING, ok=BOOLEAN, status=one_of("cancelled"), error=ERROR))
)
POLLED = record(
    runId=BOUND_ID,
    events=listed(EVENT),
    lastSequence=told(INTEGER, "The head of the log."),
    status=STATUS,
    isTerminal=BOOLEAN,
)
DIFF = record(
    a=BOUND_ID,
    b=BOUND_ID,
    divergedAtSeq=or_null(INTEGER),
    eventDiffs=listed(
        record("aEvent", "bEvent", seq=INTEGER, op=one_of("added", "removed", "changed"), aEvent=EVENT, bEvent=EVENT)
    ),
    stateDiff=mapping(record(a=ANY, b=ANY)),
    truncated=told(BOOLEAN, "One of the runs has not ended."),
)
ARTIFACT = record(artifactId=STRING, artifactType=STRING, title=STRING, nodeId=STRING, version=STRING, data=ANY)
EFFECTS = record(
    runId=BOUND_ID,
    effects=listed(
        record(
            "providerKey",
            effectId=BOUND_ID,
            nodeId=STRING,
            attempt=INTEGER,
            keying=one_of("business-identity", "activity-recipe"),
            state=one_of("claimed", "completed", "released", "escaped"),
            at=TIME,
            providerKey=STRING,
        )
    ),
)
SEAMS = record(
    manifestVersion=STRING,
    host=record(name=STRING, build=record(kind=STRING, id=STRING)),
    seams=listed(record(seam=STRING, kind=STRING, guarded=BOOLEAN, guardedBy=STRING, branchReFires=BOOLEAN)),
)
WEBHOOK = record(
    *("secret", "signatureAlgorithms"),
    webhookId=BOUND_ID,
    subscriptionId=told(BOUND_ID, "The same as `webhookId`."),
    url=STRING,
    eventTypes=listed(STRING),
    createdAt=TIME,
    secret=told(STRING, "Signs the deliveries. Present when you sent none."),
    signatureAlgorithms=listed(STRING),
)
_DEAD_LETTER = record(
    "lastStatus",
    deliveryId=BOUND_ID,
    webhookId=BOUND_ID,
    runId=BOUND_ID,
    eventId=STRING,
    eventType=STRING,
    attempts=INTEGER,
    deadLetteredAt=TIME,
    expiresAt=TIME,
    reason=one_of("retries_exhausted"),
    lastStatus=told(INTEGER, "The receiver's last answer."),
)
DEAD_LETTERS = record("nextCursor", deliveries=listed(_DEAD_LETTER), nextCursor=STRING)
RESOLVED = record(runId=BOUND_ID, nodeId=STRING, status=told(STATUS, "The run's status afterwards."))
INTERRUPT = record("key", kind=STRING, key=STRING, data=ANY) | {"additionalProperties": True}
_ANOMALY = record("detail", atSeq=INTEGER, kind=STRING, detail=STRING) | {"additionalProperties": True}
VERIFIED = record(
    fromSeq=INTEGER,
    toSeq=INTEGER,
    chainValid=told(BOOLEAN, "True exactly when there is no anomaly."),
    checkpointsValid=BOOLEAN,
    checkpoints=listed(record(checkpoint=STRING, atSequence=INTEGER, merkleRoot=STRING, signature=STRING)),
    anomalies=listed(_ANOMALY),
)
DISCOVERY = record(
    protocolVersions=listed(STRING),
    preferredVersion=STRING,
    implementation=record(name=STRING, version=STRING),
    limits=OBJECT,
) | {"additionalProperties": True, "description": "Has one more member for each family that is served."}
