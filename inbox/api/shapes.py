"""The JSON Schemas of an item and of a request."""

from openwop_host.api.shapes import BOUND_ID, INTEGER, TIME, listed, named, or_null, record, told
from openwop_host.engine.nodes.approval import ACTIONS
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, STRING, one_of
from openwop_host.engine.values import Json
from openwop_host.runs.outcomes import OUTCOMES

_MEMBER = named("Member", record(subjectId=STRING, ref=STRING, name=STRING))
ATTACHMENT = named("Attachment", record(id=STRING, name=STRING, size=INTEGER, sha256=STRING, mediaType=STRING))
_VOTE_OPTIONS = (
    "comment",
    "override",
    "refineFeedback",
    "answers",
    "onBehalfOf",
    "confirmedBy",
    "carried",
    "carriedFrom",
)
_VOTE_MEMBERS: dict[str, Json] = {
    "voter": _MEMBER,
    "action": STRING,
    "at": TIME,
    "route": told(STRING, "How the voter was signed in."),
    "through": told(STRING, "The ref that made the voter eligible."),
    "version": INTEGER,
    "contentDigest": told(STRING, "A SHA-256 of what was voted on."),
    "comment": STRING,
    "override": BOOLEAN,
    "refineFeedback": OBJECT,
    "answers": ANY,
    "onBehalfOf": _MEMBER,
    "confirmedBy": told(STRING, "Where the gate has confirmIdentity: passkey, code, password or sso."),
    "carried": told(one_of("edit", "same_person"), "Why a vote that was cast at another gate of a policy counts here."),
    "carriedFrom": told(STRING, "The id of that approval."),
}
_VOTE = named("Vote", record(*_VOTE_OPTIONS, **_VOTE_MEMBERS))
_ENDINGS = ("granted", "overridden", "rejected", "changes_requested", "timeout", "cancelled", "answered", "not_needed")
_SUMMARY: dict[str, Json] = {
    "id": STRING,
    "requestId": STRING,
    "runId": BOUND_ID,
    "nodeId": STRING,
    "workflowId": STRING,
    "kind": STRING,
    "title": STRING,
    "version": told(INTEGER, "Rises when the content changes."),
    "url": told(STRING, "The item's page."),
    "status": one_of("pending", *_ENDINGS),
    "amount": or_null(record(value=STRING, currency=STRING)),
    "edited": told(BOOLEAN, "Here or at an earlier step. An amount that cannot follow an edit is then null."),
    "owner": _MEMBER,
    "requestedBy": or_null(_MEMBER),
    "approvals": INTEGER,
    "requiredApprovals": INTEGER,
    "openedAt": TIME,
    "deadline": or_null(TIME),
    "dueAt": told(or_null(TIME), "When a policy's step is late."),
    "closedAt": or_null(TIME),
}
_ASKED: dict[str, Json] = {
    "step": told(STRING, "Its name, in a policy."),
    "labels": told(OBJECT, "Of a policy's fields."),
    "notes": told(OBJECT, "Beside a policy's values: a name, or a converted amount."),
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
OUTCOME = one_of(*OUTCOMES)
_STEP = record(
    name=STRING,
    runId=BOUND_ID,
    nodeId=STRING,
    approvalId=told(or_null(STRING), "Its item, once it has opened."),
    status=one_of("not_started", "skipped", "not_reached", "pending", *_ENDINGS),
    because=told(or_null(STRING), "Why a policy's step applies."),
    fallback=told(or_null(STRING), "Why it goes to others than it names."),
    rule=told(or_null(STRING), "By which it was granted with no vote."),
    votes=listed(
        record(
            *_VOTE_OPTIONS,
            "contentDigest",
            **_VOTE_MEMBERS,
            approvalId=told(STRING, "The item of the round that it was cast in."),
            lapsed=told(BOOLEAN, "An approval that no longer counts. Rejections stand."),
        )
    ),
)
USE_MEMBERS: dict[str, Json] = {"at": TIME, "by": _MEMBER}
_RUN_STANDS = {"runId": BOUND_ID, "status": STRING, "error": or_null(record(code=STRING, message=STRING))}
_EXECUTION = record(**_RUN_STANDS, retries=listed(record(**_RUN_STANDS, retryOf=BOUND_ID, at=TIME)))
REQUEST = named(
    "Request",
    record(
        id=told(STRING, "The run's id, without the tenant."),
        runId=BOUND_ID,
        url=told(STRING, "The request's page."),
        workflowId=STRING,
        reference=or_null(STRING),
        title=STRING,
        owner=_MEMBER,
        requester=told(_MEMBER, "The person in `requestedBy`, or else the owner."),
        outcome=told(OUTCOME, "Act on `approved` alone."),
        createdAt=TIME,
        decidedAt=or_null(TIME),
        contentDeletedAt=told(or_null(TIME), "Once past its retention period, it has no data, amount or files."),
        amount=told(or_null(record(value=STRING, currency=STRING)), "Null once an edit may have made it untrue."),
        edited=BOOLEAN,
        artifactData=told(ANY, "After any edits."),
        attachments=listed(ATTACHMENT),
        steps=listed(_STEP),
        execution=told(or_null(_EXECUTION), "Once approved: the run that carries it out, after any retries."),
        receipt=told(or_null(STRING), "A JWT, for the owner of an approved request that is not revoked."),
        redeemed=or_null(record(**USE_MEMBERS)),
        revoked=or_null(record(**USE_MEMBERS)),
    ),
)
