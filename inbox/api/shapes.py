"""The JSON Schemas of an item, as `inbox.items` writes it."""

from openwop_host.api.shapes import BOUND_ID, INTEGER, TIME, listed, named, or_null, record, told
from openwop_host.engine.nodes.approval import ACTIONS
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, STRING, one_of
from openwop_host.engine.values import Json

_MEMBER = named("Member", record(subjectId=STRING, ref=STRING, name=STRING))
ATTACHMENT = named("Attachment", record(id=STRING, name=STRING, size=INTEGER, sha256=STRING, mediaType=STRING))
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
    "attachments": listed(ATTACHMENT),
}
_MESSAGE = record(kind=STRING, author=_MEMBER, text=STRING, at=TIME)
ITEM = named("Approval", record(*_ASKED, **_SUMMARY, **_ASKED, votes=listed(_VOTE), messages=listed(_MESSAGE)))
WAITING = named("ApprovalSummary", record(**_SUMMARY, through=told(STRING, "The ref that makes the caller eligible.")))
