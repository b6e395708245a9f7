"""What has happened to an item, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from identity.models import Account
from inbox import readable, wording
from openwop_host.approvals.models import Message
from openwop_host.engine import tally
from openwop_host.engine.values import Json, loads, moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Event
from openwop_host.runs.rows import GateRow


@dataclass
class TimelineEvent:
    at: datetime | None  # None for an ending that is certain but not yet written
    kind: str
    who: str
    what: str
    tone: str = ""
    text: str = ""
    notes: Sequence[str] = ()
    lapsed: bool = False


def entries(gate: GateRow, outcome: str, asker: str, votes: list[Json], labels: dict[str, str]) -> list[TimelineEvent]:
    """`labels` has what people call each of the gate's refs."""
    between = [*(_vote(vote, gate, labels) for vote in votes), *_thread(gate), *_escalation(gate, labels)]
    return [
        TimelineEvent(moment(gate.opened_at), "request", asker, _("Made the request")),
        *sorted(between, key=lambda entry: entry.at or moment(0)),
        *([_ending(gate, outcome)] if outcome else []),
    ]


def _vote(vote: Json, gate: GateRow, labels: dict[str, str]) -> TimelineEvent:
    what, tone = wording.OUTCOMES["overridden"] if vote.get("override") else wording.VOTES[vote["action"]]
    notes = [_("for %(name)s") % vote["onBehalfOf"]] if "onBehalfOf" in vote else []
    if not vote["through"].startswith(("user:", "service:")):
        notes.append(labels.get(vote["through"], vote["through"]))
    text = readable.unmasked(vote.get("comment") or vote.get("refineFeedback", {}).get("text", ""))
    lapsed = vote["action"] in tally.ACCEPTS and not tally.stands(vote, gate.version)
    return TimelineEvent(
        datetime.fromisoformat(vote["at"]), "vote", vote["voter"]["name"], str(what), tone, text, notes, lapsed
    )


def _thread(gate: GateRow) -> Iterator[TimelineEvent]:
    for message in Message.objects.filter(gate_id=gate.id).select_related("author"):
        what = _("Asked a question") if message.kind == "question" else _("Replied")
        text = readable.unmasked(message.text)
        yield TimelineEvent(moment(message.at), message.kind, message.author.member.label, what, text=text)


def _escalation(gate: GateRow, labels: dict[str, str]) -> Iterator[TimelineEvent]:
    due = gate.opened_at + gate.settings.escalate_after_ms
    added = [labels[ref.ref] for ref in gate.who.later if ref in gate.who.eligible]
    if added and due <= (gate.closed_at or now_ms()):
        yield TimelineEvent(
            moment(due), "escalation", "", _("Escalated to %(names)s") % {"names": ", ".join(added)}, "warning"
        )


def _ending(gate: GateRow, outcome: str) -> TimelineEvent:
    what, tone = wording.OUTCOMES[outcome]
    at = gate.deadline if outcome == "timeout" and gate.deadline else gate.closed_at
    entry = TimelineEvent(moment(at) if at else None, "ending", "", str(what), tone)
    if outcome == "cancelled":
        cancels = Event.objects.filter(run_id=gate.run_id, type="run.cancelled").values_list("payload", flat=True)
        payload = loads(cancels.first() or "{}")
        if by := Account.objects.filter(subject_id=payload.get("cancelledBy", "")).first():
            entry.what = _("Withdrawn by %(name)s") % {"name": by.member.label}
            entry.text = readable.unmasked(payload.get("reason", ""))
    return entry
