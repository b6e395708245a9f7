"""A `NotApproved` is worded for whoever asked, a model included."""

from typing import Any

from openwop_inbox_client.models import Request
from openwop_inbox_client.values import Json

_ENDINGS = {
    "rejected": "was rejected",
    "changes_requested": "was sent back for changes",
    "timed_out": "was not decided in time",
    "withdrawn": "was withdrawn",
    "failed": "failed before it was decided",
    "no_decision": "ended with no decision",
}


class InboxError(Exception):
    def __reduce__(self) -> tuple[Any, ...]:  # frameworks copy and pickle errors, and ours take other arguments
        return type(self).__new__, (type(self), *self.args), self.__dict__


class Unreachable(InboxError):
    """The server did not answer for as long as we were to keep trying."""


class ApiError(InboxError):
    """The server refused a call."""

    def __init__(self, status: int, code: str, message: str, details: Json) -> None:
        super().__init__(message)
        self.status, self.code, self.details = status, code, details
        self.reason: str = details.get("reason", "")


class BadReceipt(InboxError):
    """A receipt does not vouch for what is about to be done."""


class NotApproved(InboxError):
    """The action must not go ahead."""

    def __init__(self, request: Request, what_happened: str) -> None:
        super().__init__(f'The request "{request.title}" {what_happened}')
        self.request = request


class Pending(NotApproved):
    def __init__(self, request: Request) -> None:
        advice = "Nothing has been done yet. Make the same call again later to pick it up."
        super().__init__(request, f"is pending: people have not decided yet ({request.url}). {advice}")


class Refused(NotApproved):
    """It ended with no approval. `words` are the approvers' own."""

    def __init__(self, request: Request) -> None:
        self.outcome = "changes_requested" if request.is_sent_back else request.outcome
        self.words = [vote.words for vote in request.objections if vote.words]
        said = "".join(f' {vote.voter.name} said: "{vote.words}"' for vote in request.objections if vote.words)
        super().__init__(request, f"{_ENDINGS.get(self.outcome, 'was not approved')}, so nothing was done.{said}")


class Unusable(NotApproved):
    """It was approved, but the approval has expired, was revoked, or does not cover this."""


class AlreadyUsed(Unusable):
    def __init__(self, request: Request, at: str, by: str) -> None:
        super().__init__(request, f"was approved, and {by} used that approval at {at}. It was not carried out again.")
