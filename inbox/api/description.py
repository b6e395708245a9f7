"""The routes under `/api/`, for the OpenAPI document."""

from inbox.api import approvals, attachments, runs, workflows
from openwop_host.api.events import DEFAULT_WAIT
from openwop_host.api.openapi.operations import PAGING, Operation, named, query, reply, told, whole
from openwop_host.api.openapi.replies import BOUND_ID, INTEGER, STATUS, TIME, listed, or_null, record
from openwop_host.engine import document
from openwop_host.engine.nodes.approval import ACTIONS
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, STRING, mapping, one_of
from openwop_host.engine.values import Json

_FILE = STRING | {"format": "binary"}
_MEMBER = named("Member", record(subjectId=STRING, ref=STRING, name=STRING))
_ATTACHMENT = named("Attachment", record(id=STRING, name=STRING, size=INTEGER, sha256=STRING, mediaType=STRING))
_VOTE = named(
    "Vote",
    record(
        *("comment", "override", "refineFeedback", "answers", "onBehalfOf"),
        voter=_MEMBER,
        action=STRING,
        at=TIME,
        route=told(STRING, "How the voter was signed in."),
        through=told(STRING, "The ref that made the voter eligible."),
        version=INTEGER,
        contentDigest=told(STRING, "A SHA-256 of what was voted on."),
        comment=STRING,
        override=BOOLEAN,
        refineFeedback=OBJECT,
        answers=ANY,
        onBehalfOf=_MEMBER,
    ),
)
_ENDINGS = ("granted", "overridden", "rejected", "changes_requested", "timeout", "cancelled", "answered", "not_needed")
_SUMMARY: dict[str, Json] = {
    "id": STRING,
    "runId": BOUND_ID,
    "nodeId": STRING,
    "workflowId": STRING,
    "kind": STRING,
    "title": STRING,
    "version": told(INTEGER, "Rises when the content changes."),
    "url": told(STRING, "The item's page."),
    "status": one_of("pending", *_ENDINGS),
    "amount": or_null(record(value=STRING, currency=STRING)),
    "owner": _MEMBER,
    "requestedBy": or_null(_MEMBER),
    "approvals": INTEGER,
    "requiredApprovals": INTEGER,
    "openedAt": TIME,
    "deadline": or_null(TIME),
    "closedAt": or_null(TIME),
}
_ASKED: dict[str, Json] = {
    "description": STRING,
    "artifactData": told(ANY, "After any edits."),
    "actions": listed(one_of(*ACTIONS)),
    "editableFields": listed(STRING),
    "questions": listed(OBJECT),
    "loopback": OBJECT,
    "attachments": listed(_ATTACHMENT),
}
_MESSAGE = record(kind=STRING, author=_MEMBER, text=STRING, at=TIME)
_ITEM = named("Approval", record(*_ASKED, **_SUMMARY, **_ASKED, votes=listed(_VOTE), messages=listed(_MESSAGE)))
_WAITING = named("ApprovalSummary", record(**_SUMMARY, through=told(STRING, "The ref that makes the caller eligible.")))
_STORED = record(id=STRING, version=STRING, change=one_of("created", "updated", "unchanged"))


def _page(item: Json) -> Json:
    return record(results=listed(item), next=told(or_null(STRING), "The address of the next page."))


def _written_workflow() -> Json:
    """The definition's schema, loosened by the shorthands that `document.complete` spells out."""
    full = document.SCHEMA.source
    nodes = full["properties"]["nodes"]
    inputs = told(mapping({"type": ["string", "object"]}), "Each is a port, or an expression as text.")
    node = nodes["items"] | {"properties": nodes["items"]["properties"] | {"inputs": inputs}}
    loosened = {"version": {"type": ["string", "number"]}, "nodes": nodes | {"items": node}}
    return full | {"required": ["nodes"], "properties": full["properties"] | loosened}


OPERATIONS = (
    Operation(
        "listApprovals",
        "GET /api/approvals",
        approvals.Approvals,
        "List what the caller can decide now",
        {200: reply("Soonest deadline first.", _page(_WAITING))},
        parameters=PAGING,
    ),
    Operation(
        "getApproval",
        "GET /api/approvals/{approvalId}",
        approvals.Approval,
        "Read an item",
        {200: reply("The item, with its data, votes and thread.", _ITEM)},
    ),
    Operation(
        "answerQuestion",
        "POST /api/approvals/{approvalId}/answers",
        approvals.Answers,
        "Answer an approver's question",
        {201: reply("The item, with the answer in its thread.", _ITEM)},
        body=approvals.ANSWER.source,
        example={"text": "The order number is 7731."},
        refusals="interrupt_already_resolved run_terminal run_state_conflict",
    ),
    Operation(
        "listRunApprovals",
        "GET /api/runs/{runId}/approvals",
        runs.RunApprovals,
        "List a run's items",
        {200: reply("Open and closed, with those of its children.", _page(_ITEM))},
        parameters=PAGING,
    ),
    Operation(
        "waitForUpdates",
        "GET /api/runs/{runId}/updates",
        runs.Updates,
        "Wait for a question, a decision or the end of a run",
        {
            200: reply(
                "The items that changed.",
                record(runId=BOUND_ID, status=STATUS, done=BOOLEAN, approvals=listed(_ITEM), after=INTEGER),
            )
        },
        "Answer any question, and call again with the new `after` until `done` is true.",
        [
            query("after", whole(0, 0), "From the reply before."),
            query("timeout", whole(0, DEFAULT_WAIT), "Seconds to wait, 60 at most."),
        ],
    ),
    Operation(
        "createInterruptToken",
        "POST /api/runs/{runId}/interrupts/{nodeId}/token",
        runs.InterruptToken,
        "Make a token for an interrupt",
        {
            201: reply(
                "The token.", record(token=STRING, url=STRING, intent=one_of("resolve", "inspect"), expiresAt=TIME)
            )
        },
        "It lasts 30 minutes unless you say otherwise, and never outlives its interrupt.",
        body=runs.TOKEN_REQUEST.source,
        refusals="interrupt_already_resolved run_terminal",
        repeatable=False,
    ),
    Operation(
        "uploadAttachment",
        "POST /api/attachments",
        attachments.Attachments,
        "Upload a file",
        {201: reply("Stored. List its `id` in a gate's `attachments`.", _ATTACHMENT)},
        "Send it as the multipart field `file`, or as the whole body with `filename`.",
        [query("filename", STRING, "Required unless the body is multipart.")],
        other_bodies={"multipart/form-data": record(file=_FILE), "application/octet-stream": _FILE},
        refusals="payload_too_large",
    ),
    Operation(
        "downloadAttachment",
        "GET /api/approvals/{approvalId}/attachments/{attachmentId}",
        attachments.ApprovalAttachment,
        "Download one of an item's files",
        {200: reply("The file, with its `mediaType`.", _FILE, "*/*", Content_Disposition="Holds the file's name.")},
    ),
    Operation(
        "storeWorkflow",
        "PUT /api/workflows/{workflowId}",
        workflows.StoredWorkflow,
        "Store a workflow",
        {200: reply("Updated, or unchanged.", _STORED), 201: reply("Created.", _STORED)},
        body=(_WRITTEN := named("WrittenWorkflow", _written_workflow())),
        example={
            "nodes": [{"id": "gate", "typeId": "core.approvalGate", "config": {"approverRoleRefs": ["role:admin"]}}]
        },
        other_bodies={"application/yaml": _WRITTEN},
        refusals="capability_required capability_not_provided",
    ),
)
