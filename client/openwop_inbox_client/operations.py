"""The operations that are one call each."""

from typing import Any
from urllib.parse import quote

import msgspec

from openwop_inbox_client.errors import AlreadyUsed, ApiError, Pending, Refused, Unusable
from openwop_inbox_client.models import Request, Use
from openwop_inbox_client.transport import Flow, Session, call
from openwop_inbox_client.values import Json

PLAIN, QUESTION = "approval", "approval-question"  # the built-in workflows


def as_request(reply: Json) -> Request:
    return msgspec.convert(reply, Request)


def request_path(request: Request | str) -> str:
    return "/api/requests/" + quote(request if isinstance(request, str) else request.id, safe="")


def run_path(request: Request) -> str:
    return "/runs/" + request.run_id.replace("/", "~2F")


def get(session: Session, request: Request | str) -> Flow[Request]:
    """A request as it stands now."""
    return as_request((yield from call(session, "GET", request_path(request))))


def find(session: Session, reference: str, *, workflow: str = PLAIN) -> Flow[Request | None]:
    """What was asked under this reference, if anything."""
    page = yield from call(session, "GET", "/api/requests", query={"reference": reference, "workflowId": workflow})
    return as_request(page["results"][0]) if page["results"] else None


def answer(session: Session, approval_id: str, text: str) -> Flow[None]:
    """Answer an approver's `Question`."""
    yield from call(session, "POST", f"/api/approvals/{quote(approval_id, safe='')}/answers", {"text": text})


def withdraw(session: Session, request: Request | str) -> Flow[Request]:
    """Take a pending request out of every inbox. One that has been decided is left as it is."""
    if (request := (yield from get(session, request))).is_pending:
        try:
            yield from call(session, "POST", f"{run_path(request)}/cancel", {})
        except ApiError as error:
            if error.code != "run_terminal":
                raise
    return (yield from get(session, request))


def revoke(session: Session, request: Request | str) -> Flow[Request]:
    """Void an approval that has not been redeemed."""
    return as_request((yield from call(session, "POST", f"{request_path(request)}/revoke", {})))


def keys(session: Session) -> Flow[Json]:
    """The JWKS that `verify` needs. Reading it needs no API key."""
    return (yield from call(session, "GET", "/.well-known/jwks.json", public=True))


def usable_receipt(request: Request) -> str:
    """Raises `NotApproved` if the request already shows that redeeming would fail."""
    if request.is_pending and not request.is_sent_back:
        raise Pending(request)
    if request.outcome != "approved":
        raise Refused(request)
    if request.redeemed:
        raise AlreadyUsed(request, f"{request.redeemed.at:%Y-%m-%d %H:%M:%S} UTC", request.redeemed.by.name)
    if request.revoked:
        raise Unusable(request, f"was approved, but {request.revoked.by.name} revoked the approval.")
    if not request.receipt:
        raise Unusable(request, "was approved, but has no receipt for this key.")
    return request.receipt


def redeem(session: Session, request: Request) -> Flow[Any]:
    """Use the approval up, and return the data to act on. Raises `NotApproved` unless this call is the one."""
    try:
        yield from redeem_receipt(session, usable_receipt(request), workflow=request.workflow_id, data=request.data)
    except ApiError as error:
        if error.code != "run_state_conflict":
            raise
        usable_receipt((yield from get(session, request)))
        raise Unusable(request, f"was approved, but that cannot be used. {error}") from None
    return request.data


def redeem_receipt(session: Session, receipt: str, *, workflow: str, data: Any = None) -> Flow[Use]:
    """Use up an approval that someone else asked for. `verify` it first: this does not check who approved."""
    body = {"receipt": receipt, "workflow": workflow, "artifactData": data}
    return msgspec.convert((yield from call(session, "POST", "/api/redemptions", body)), Use)
