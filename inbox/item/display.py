"""A gate, made ready for the item's templates."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.utils.timesince import timeuntil
from django.utils.translation import gettext as _

from identity import directory
from identity.callers import Caller
from inbox import readable, wording
from inbox.item import diff, markup, next_steps, timeline
from inbox.lists.rows import Labels, amount_of
from openwop_host.approvals.attachments import PDF, UNKNOWN
from openwop_host.approvals.decide import too_late
from openwop_host.approvals.tokens import PROGRAM_KINDS
from openwop_host.engine import tally
from openwop_host.engine.values import ABSENT, Json, moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, listing, rows
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow

SOON_MS = 86_400_000
NAMED_OTHERS = 6
FOLD_DESCRIPTION = 4_000


@dataclass
class Heading:
    """The top of an item."""

    title: str
    amount: str
    currency: str
    asker: str
    sender: str  # the account that sent it on the asker's behalf, if another did
    round: tuple[int, int] | None  # this one, and the last that there can be
    due: datetime | None
    due_soon: bool

    @property
    def due_in(self) -> str:
        return timeuntil(self.due, depth=1) if self.due else ""


def _heading(gate: GateRow) -> Heading:
    people = directory.members(gate.who.requesters)
    owner, amount = people[gate.who.requesters[0]], amount_of(gate)
    asker = people[gate.who.asker]
    loopback = gate.settings.loopback  # counts the times that it was sent back
    return Heading(
        title=readable.unmasked(gate.title),
        amount=f"{amount[0]:,f}" if amount else "",
        currency=amount[1] if amount else "",
        asker=asker.label,
        sender="" if asker == owner else owner.label,
        round=(loopback["round"] + 1, loopback["maxIterations"] + 1) if loopback else None,
        due=moment(gate.deadline) if gate.deadline else None,
        due_soon=bool(gate.deadline and gate.deadline - now_ms() < SOON_MS),
    )


def item(caller: Caller, gate: GateRow) -> dict[str, Any]:
    who, outcome, heading = gate.who, eligibility.outcome(gate), _heading(gate)
    refs = (*who.eligible, *who.override, *who.later)
    labels = Labels({(ref.kind, ref.id) for ref in refs})
    votes, by_program = rows.votes_of(gate.id), gate.kind in PROGRAM_KINDS
    voters = {} if outcome else eligibility.still_to_vote(gate)
    edits = list(pairwise(diff.versions(gate)))
    description, files = gate.settings.description or "", gate.settings.attachments
    history = timeline.entries(gate, outcome, heading.asker, votes, {ref.ref: labels.of(ref) for ref in refs})
    return next_steps.of(gate) | {
        "heading": heading,
        "gate": gate,
        "is_open": not outcome,
        "status": wording.REQUEST_OUTCOMES[listing.headings([gate.request_id])[gate.request_id].outcome],
        "description": markup.render(description) if description.strip() else "",
        "description_length": f"{len(description):,}" if len(description) > FOLD_DESCRIPTION else "",
        "data": None if gate.content is ABSENT else readable.render(gate.content),
        "files": [file | {"shown": file["mediaType"] != UNKNOWN, "is_pdf": file["mediaType"] == PDF} for file in files],
        "has_preview": any(file["mediaType"] != UNKNOWN for file in files),
        "approvers": [(ref, labels.of(ref)) for ref in who.eligible],
        "later": [labels.of(ref) for ref in who.later if ref not in who.eligible],
        "later_at": moment(gate.opened_at + gate.settings.escalate_after_ms),
        "others": _others(caller, voters),
        "rejects": sum(vote["action"] == "reject" for vote in votes),
        "rejects_needed": who.needed // 2 + 1,
        "edits": [(new.editor, diff.changes(old.content, new.content)) for old, new in reversed(edits)],
        "timeline": history,
        "questions": _questions(gate, votes),
        "awaited": readable.render(gate.payload["data"]) if by_program else None,
        "standing": _standing(caller, gate, voters.get(caller.id), labels, votes),
        "meaning": wording.MEANINGS.get(outcome),
        "stuck": None if outcome or by_program else eligibility.stuck_cause(gate, Router()),
    }


def _others(caller: Caller, voters: dict[int, eligibility.Standing]) -> str:
    """Who else can still vote: a few by name, and a count of the rest."""
    left = [key for key in voters if key != caller.id]
    named = left[:NAMED_OTHERS]
    people = directory.members({*named, *filter(None, (voters[key].covering for key in named))})
    names = [
        _("%(deputy)s (for %(absent)s)") % {"deputy": people[key].label, "absent": people[absent].label}
        if (absent := voters[key].covering)
        else people[key].label
        for key in named
    ]
    listed = ", ".join(sorted(names))
    if rest := len(left) - len(named):
        return _("%(names)s and %(count)s more") % {"names": listed, "count": f"{rest:,}"}
    return listed


def _questions(gate: GateRow, votes: list[Json]) -> list[tuple[str, str | None]]:
    """A clarification's questions, each with its answer once there is one."""
    answers = votes[-1].get("answers") if votes else None
    return [
        (readable.unmasked(question["question"]), readable.render(answers[question["id"]]) if answers else None)
        for question in gate.settings.questions
    ]


def _standing(
    caller: Caller, gate: GateRow, through: eligibility.Standing | None, labels: Labels, votes: list[Json]
) -> str:
    """Why the caller can or cannot decide."""
    if eligibility.outcome(gate):
        return too_late(caller, gate).message
    if gate.kind in PROGRAM_KINDS:
        return _("This step waits for a program. It cannot be answered here.")
    if gate.kind == "clarification":
        return _("These questions are for you to answer.") if through else _("These questions are for others.")
    if step := gate.who.approved_elsewhere.get(caller.id):
        return _("You approved “%(step)s”, and different steps need different people.") % {"step": step}
    if step := gate.who.kept_for.get(caller.id):
        return _("You are needed for “%(step)s”, and different steps need different people.") % {"step": step}
    if caller.id in gate.who.excluded:
        return _("You cannot decide your own request.")
    if eligibility.is_barred(caller.id, gate):
        for vote in votes:
            for_me = vote.get("onBehalfOf", {}).get("subjectId") == caller.member.subject_id
            if for_me and tally.stands(vote, gate.version):
                return _("%(name)s has voted for you. It is waiting for others.") % vote["voter"]
        return _("You have voted. It is waiting for others.")
    if not through:
        return _("You can read this request, but you are not one of its approvers.")
    if any(vote["voter"]["subjectId"] == caller.member.subject_id for vote in votes):
        return _("The data was edited after you approved it. Read the changes, then decide again.")
    if through.covering:
        absent = directory.members([through.covering])[through.covering].label
        return _("You can decide because you are covering for %(name)s. Your vote counts as theirs.") % {"name": absent}
    reasons = {
        "user": _("You were asked by name."),
        "group": _("You can decide because you are in the group %(label)s."),
        "role": _("You can decide because you hold the role %(label)s."),
    }
    return reasons[through.kind] % {"label": labels.of(through)}
