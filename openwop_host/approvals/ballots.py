"""Reads what a caller sent to an approval gate."""

from dataclasses import dataclass
from typing import Any

from openwop_host.engine.errors import invalid
from openwop_host.engine.nodes.approval import ACTIONS
from openwop_host.engine.schemas import ANY, BOOLEAN, NAME, TEXT, Schema, array, closed, integer, one_of
from openwop_host.engine.values import ABSENT, Json

VERSION = integer(1, 2**31 - 1)
_MEMBERS = {
    "action": one_of(*ACTIONS),
    "version": VERSION,
    "override": BOOLEAN,
    "editedArtifactData": ANY,
    "refineFeedback": closed(
        "scope",
        scope=one_of("whole", "section", "items"),
        sectionPath=NAME,
        itemIds=array(NAME),
        tags=array(NAME),
        text=TEXT,
    ),
    **dict.fromkeys(["feedback", "comment", "reason", "question"], TEXT),
}
# Open, because clients of other hosts send members such as `voter` and `decidedAt`. Those mean nothing here.
SCHEMA = Schema({"type": "object", "required": ["action"], "properties": _MEMBERS})
_CARRIES = {"edit-accept": "editedArtifactData", "refine": "refineFeedback", "ask": "question"}


@dataclass
class Ballot:
    action: str
    comment: str
    version: int | None
    override: bool
    members: Json  # those of the resume value that we understand

    @property
    def edited(self) -> Any:
        return self.members.get("editedArtifactData", ABSENT)


def read(value: Any) -> Ballot:
    SCHEMA.check(value, "resumeValue")
    action, override = value["action"], value.get("override", False)
    for carrier, member in _CARRIES.items():
        if carrier == action and member not in value:
            raise invalid(f"resumeValue.{member}", f"is required for {action}")
        if carrier != action and member in value:  # dropping it would approve something other than was meant
            raise invalid(f"resumeValue.{member}", f"goes only with the action {carrier}")
    if override and action != "accept":
        raise invalid("resumeValue.override", "goes only with the action accept")
    if override and not value.get("reason", "").strip():
        raise invalid("resumeValue.reason", "is required for an override")
    if action == "ask" and not value["question"].strip():
        raise invalid("resumeValue.question", "must not be blank")
    said = (value.get(name, "").strip() for name in ("reason", "feedback", "comment"))
    members = {name: value[name] for name in _MEMBERS if name in value}
    return Ballot(action, "\n\n".join(filter(None, said)), value.get("version"), override, members)
