"""What a gate shows, and what may be done there."""

from typing import Any

import msgspec

from openwop_host.engine.values import ABSENT, Json


class GateSettings(msgspec.Struct, rename="camel", omit_defaults=True):
    """In their shown form. A gate's row stores only those for which the protocol's closed payload has no room."""

    title: str | None = None
    title_format: str | None = None  # from which an edit makes the title anew
    request_title: str | None = None  # for searching, where the gate's own is another
    description: str | None = None
    artifact_id: str | None = None
    artifact_type: str | None = None
    artifact_data: Any = ABSENT  # as it was first shown
    first_amount: Json | None = msgspec.field(default=None, name="amount")  # which votes' digests cover; see `amount`
    amount_field: str | None = None
    edited_amount: Json | None = None
    was_edited: bool = False  # here, or at an earlier step of the request
    attachments: list[Any] = []  # ids, until the driver replaces each with its file's name and digest
    questions: list[Json] = []
    actions: list[str] = []
    editable_fields: list[str] | None = None
    rejection_policy: str = "single-veto"
    escalate_after_ms: int = 0
    # These are a policy's.
    step_name: str = ""  # the title is then the request's
    because: str = ""  # why the step applies, such as "Total is over 10,000 EUR"
    fallback: str = ""  # why it went to others than it names
    rule: str = ""  # by which it was granted at once, with no vote
    labels: dict[str, str] = {}  # by field, such as total or lines.amount
    notes: dict[
        str, str
    ] = {}  # a name or a converted amount to show beside a value, by a place such as lines[0].amount
    chosen_by_caller: bool = False  # it goes to the person in a field
    due_at: int | None = None  # after which it is late
    is_correction: bool = False  # it waits for a requester to correct what was sent back
    loopback: Json | None = None
    confirm_identity: bool = False
    corrections: int = 0  # how often the request was corrected before this gate's run

    @property
    def amount(self) -> Json | None:
        """Only while it is true. One that does not stand in the data cannot follow an edit."""
        if self.amount_field:
            return self.edited_amount or self.first_amount
        return None if self.was_edited else self.first_amount
