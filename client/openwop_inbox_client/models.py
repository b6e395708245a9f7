"""What the server answers with."""

from datetime import datetime
from typing import Any

import msgspec

from openwop_inbox_client.values import Json


class _Reply(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    pass


class Member(_Reply, frozen=True):
    subject_id: str
    ref: str
    name: str


class Vote(_Reply, frozen=True):
    voter: Member
    action: str
    lapsed: bool = False
    approval_id: str | None = None
    comment: str = ""
    refine_feedback: Json = {}
    answers: Any = None

    @property
    def words(self) -> str:
        return self.refine_feedback.get("text") or self.comment


class Step(_Reply, frozen=True):
    name: str
    status: str
    votes: list[Vote]
    approval_id: str | None = None

    @property
    def current_votes(self) -> list[Vote]:
        """Those that count in the round which it has reached."""
        return [vote for vote in self.votes if vote.approval_id == self.approval_id and not vote.lapsed]


class Attachment(_Reply, frozen=True):
    id: str
    name: str
    sha256: str


class Use(_Reply, frozen=True):
    at: datetime
    by: Member


class Request(_Reply, frozen=True):
    """One thing asked for. Act only when `Inbox.redeem` has succeeded, and then on `data`."""

    id: str
    run_id: str
    url: str
    workflow_id: str
    reference: str | None
    title: str
    owner: Member
    requester: Member
    outcome: str
    created_at: datetime
    decided_at: datetime | None
    amount: Json | None
    edited: bool
    data: Any = msgspec.field(name="artifactData")
    attachments: list[Attachment]
    steps: list[Step]
    receipt: str | None
    redeemed: Use | None
    revoked: Use | None

    def __repr__(self) -> str:  # without the receipt and the data, since it may be logged
        return f"<Request {self.title!r}: {self.outcome}, {self.url}>"

    @property
    def is_pending(self) -> bool:
        return self.outcome == "pending"

    @property
    def is_sent_back(self) -> bool:
        """Pending, but it is a requester whom it waits for."""
        statuses = {step.status for step in self.steps}
        return self.is_pending and "changes_requested" in statuses and "pending" not in statuses

    @property
    def was_changed(self) -> bool:
        """Whether `data` may differ from what was asked: by an approver's edit, or by a requester's correction."""
        return self.edited or any(vote.action == "refine" for step in self.steps for vote in step.votes)

    @property
    def objections(self) -> list[Vote]:
        votes = (vote for step in self.steps for vote in step.current_votes)
        return [vote for vote in votes if vote.action in ("reject", "refine")]


class Question(_Reply, frozen=True):
    """From an approver, about a pending request."""

    text: str
    author: Member
    request: Request
    approval_id: str
