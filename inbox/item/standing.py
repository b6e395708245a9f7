"""Why the reader can or cannot decide the step in front of them, and who else can."""

from typing import Any

from django.utils.translation import gettext as _

from identity import directory
from inbox import readable, wording
from inbox.item.reading import Reading
from openwop_host.approvals.decide import too_late
from openwop_host.approvals.tokens import PROGRAM_KINDS
from openwop_host.engine import tally
from openwop_host.engine.values import moment
from openwop_host.runs import eligibility
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow

NAMED_OTHERS = 6


def of(reading: Reading, gate: GateRow) -> dict[str, Any]:
    if not reading.is_open:
        return {"standing": _ended(reading, gate)}
    if gate.kind in PROGRAM_KINDS:
        return {"standing": _("This step waits for a program. It cannot be answered here.")}
    voters, who = eligibility.still_to_vote(gate), gate.who
    return {
        "standing": _why(reading, gate, voters.get(reading.caller.id)),
        "others": _others(reading, voters),
        "later": [reading.name(ref) for ref in who.later if ref not in who.eligible],
        "later_at": moment(gate.opened_at + gate.settings.escalate_after_ms),
        "is_stuck": bool(eligibility.stuck_cause(gate, Router())),
    }


def _ended(reading: Reading, gate: GateRow) -> str:
    said = too_late(reading.caller, gate).message
    if not (reading.story.steps[1:] or reading.is_behind):
        return said
    if reading.story.request.outcome == "pending" or reading.is_behind:
        return said.replace("This request", "This round" if gate.lapsed else "This step", 1)
    return _("This request has ended: %(outcome)s.") % {
        "outcome": wording.REQUEST_OUTCOMES[reading.story.request.outcome][0].lower()
    }


def _others(reading: Reading, voters: dict[int, eligibility.Standing]) -> str:
    left = [key for key in voters if key != reading.caller.id]
    named = left[:NAMED_OTHERS]
    people = directory.members({*named, *filter(None, (voters[key].covering for key in named))})
    names = [
        _("%(deputy)s (for %(absent)s)") % {"deputy": people[key].label, "absent": people[absent].label}
        if (absent := voters[key].covering)
        else people[key].label
        for key in named
    ]
    return wording.some_of(sorted(names), NAMED_OTHERS, len(left))


def _why(reading: Reading, gate: GateRow, through: eligibility.Standing | None) -> str:
    me, votes = reading.caller.member, reading.votes[gate.id]
    if gate.kind == "clarification":
        return _("These questions are for you to answer.") if through else _("These questions are for others.")
    if gate.who.approved_elsewhere.get(me.id) == gate.title:  # its steps share the request's title
        return _("You approved another of its steps, and different steps need different people.")
    if gate.who.kept_for.get(me.id) == gate.title:
        return _("You are needed for another of its steps, and different steps need different people.")
    if step := gate.who.approved_elsewhere.get(me.id):
        return _("You approved “%(step)s”, and different steps need different people.") % {
            "step": readable.unmasked(step)
        }
    if step := gate.who.kept_for.get(me.id):
        return _("You are needed for “%(step)s”, and different steps need different people.") % {
            "step": readable.unmasked(step)
        }
    if me.id in gate.who.excluded:
        return _("You cannot decide your own request.")
    if eligibility.is_barred(me.id, gate):
        for vote in votes:
            if vote.get("onBehalfOf", {}).get("subjectId") == me.subject_id and tally.stands(vote, gate.version):
                return _("%(name)s has voted for you. It is waiting for others.") % vote["voter"]
        return _("You have voted. It is waiting for others.")
    if not through:
        return _("You can read this request, but you are not one of its approvers.")
    if any(vote["voter"]["subjectId"] == me.subject_id for vote in votes):
        return _("The data was edited after you approved it. Read the changes, then decide again.")
    if through.covering:
        absent = directory.members([through.covering])[through.covering].label
        return _("You can decide because you are covering for %(name)s. Your vote counts as theirs.") % {"name": absent}
    if through.kind == "user" and (step := gate.settings.step_name):  # a policy found them, as a manager, say
        return _("You are asked for the step “%(step)s”.") % {"step": readable.unmasked(step)}
    reasons = {
        "user": _("You were asked by name."),
        "group": _("You can decide because you are in the group %(label)s."),
        "role": _("You can decide because you hold the role %(label)s."),
    }
    return reasons[through.kind] % {"label": reading.name(through)}
