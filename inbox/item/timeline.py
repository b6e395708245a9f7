"""All that has happened to a request, in order: across its steps and rounds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from identity.models import Account
from inbox import readable, wording
from inbox.item import diff, heading, policy, revisions
from inbox.item.reading import Reading
from inbox.item.revisions import Revision
from openwop_host.approvals.models import Message
from openwop_host.engine import tally
from openwop_host.engine.values import Json, loads, moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Event
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Story

MOST_COMPARED = 10  # the latest edits and rounds that show their changes; a request can have hundreds


@dataclass
class TimelineEntry:
    at: int
    who: str
    what: str
    tone: str = ""
    text: str = ""
    kind: str = "note"
    notes: Sequence[str] = ()
    lapsed: str = ""  # why it no longer counts
    changes: Sequence[diff.Change] = ()
    gate_id: str = ""  # of content that the entry links to
    by: str = ""  # a subject id
    is_new: bool = False
    gate: GateRow | None = None  # where the vote was cast
    vote: Json | None = None
    detail: str = ""  # what the record adds for auditors

    @property
    def when(self) -> datetime:
        return moment(self.at)


# What else there is to tell of a request.
SOURCES: list[Callable[[Story], Iterable[TimelineEntry]]] = []


def entries(reading: Reading, history: list[Revision]) -> list[TimelineEntry]:
    """Of steps that the reader may not see, it tells who voted and how, and no more."""
    request, changed = reading.story.request, _changes(history)
    thread = Message.objects.filter(gate__in=[g.id for g in reading.gates if g.id in reading.readable])
    messages = defaultdict(list)
    for message in thread.select_related("author"):
        messages[message.gate_id].append(message)
    between: list[TimelineEntry] = []
    for gate in reading.gates:
        between += _opening(reading, gate, changed)
        between += map(_message, messages[gate.id])
        between += (_vote(reading, gate, vote, changed) for vote in reading.votes[gate.id])
        between += _escalation(reading, gate)
        between += _reassignments(reading, gate)
        between += _closing(reading, gate)
    for at, voter in policy.corrections(reading.story):
        between.insert(0, TimelineEntry(at, voter["name"], _("corrected it"), "info", by=voter["subjectId"]))
    between += _ending(reading)
    between += (entry for source in SOURCES for entry in source(reading.story))
    made = TimelineEntry(request.created_at, reading.asker.label, _("made the request"), kind="request")
    return [made, *sorted(between, key=lambda entry: entry.at)]


def _changes(history: list[Revision]) -> dict[str, list[diff.Change]]:
    """By a revision's key, how it differs from the one before it at its step."""
    pairs, last = [], dict[int, Revision]()
    for revision in history:
        if before := last.get(id(revision.step)):
            pairs.append((before, revision))
        last[id(revision.step)] = revision
    return {new.key: revisions.changes(old, new) for old, new in pairs[-MOST_COMPARED:]}


def name_of(reading: Reading, gate: GateRow) -> tuple[str, int]:
    """The name of its step, and the number of its round."""
    step, number = reading.places.get(gate.id, (None, 1))
    return heading.step_name(reading, step) if step else readable.unmasked(gate.title), number


def _opening(reading: Reading, gate: GateRow, changed: dict[str, list[diff.Change]]) -> Iterator[TimelineEntry]:
    (name, number), has_others = name_of(reading, gate), len(reading.story.steps) + len(reading.story.questions) > 1
    if rule := gate.settings.rule:
        why = _("because %(rule)s") % {"rule": rule} if gate.id in reading.readable else ""
        yield TimelineEntry(gate.opened_at, name, why, "success", kind="step")
        return
    if number == 1 and not has_others:
        return
    overall = max(number, reading.round_of(gate))
    parts = [name] * has_others + [_("Round %(round)s") % {"round": overall}] * (overall > 1)
    asked = wording.some_of(reading.first_asked(gate), 3)
    title, known = readable.unmasked(gate.title), (name, gate.node_id, reading.story.request.title)
    first = min((key for key in changed if key.startswith(f"{gate.id}:")), key=lambda key: (len(key), key), default="")
    yield TimelineEntry(
        gate.opened_at,
        " · ".join(parts),
        "· " + (_("sent to %(names)s") % {"names": asked} if asked else _("began")),
        kind="step",
        notes=[f"“{title}”"] if gate.id in reading.readable and title not in known else (),
        changes=changed.get(first, ()) if number > 1 else (),
        gate_id=gate.id if gate.id in reading.readable and gate is not reading.gate else "",
    )


def voted(vote: Json) -> str:
    """What follows the voter's name."""
    return _("approved by override") if vote.get("override") else str(wording.VOTED[vote["action"]])


def _vote(reading: Reading, gate: GateRow, vote: Json, changed: dict[str, list[diff.Change]]) -> TimelineEntry:
    action, voter = vote["action"], vote["voter"]
    at = round(datetime.fromisoformat(vote["at"]).timestamp() * 1000)
    entry = TimelineEntry(at, voter["name"], voted(vote), wording.VOTES[action][1], kind=action, by=voter["subjectId"])
    entry.gate, entry.vote = gate, vote
    entry.notes = [_("for %(name)s") % vote["onBehalfOf"]] if "onBehalfOf" in vote else []
    if "carried" in vote:  # it was cast earlier, and is told there
        entry.at, entry.what = gate.opened_at, _("has already approved this, which counts here")
    if action == "edit-accept" and gate.edited and gate.settings.step_name:
        entry.notes = [*entry.notes, _("so the steps began again")]
    elif action in tally.ACCEPTS and not tally.stands(vote, gate.version):
        entry.lapsed = _("No longer counts: the data was edited afterwards.")
    elif action in tally.ACCEPTS and gate.lapsed:
        entry.lapsed = _("No longer counts: the request went round again.")
    if gate.id in reading.readable and "carried" not in vote:
        entry.text = readable.unmasked(vote.get("comment") or vote.get("refineFeedback", {}).get("text", ""))
        entry.changes = changed.get(f"{gate.id}:{vote['version']}", ()) if action == "edit-accept" else ()
        if answers := vote.get("answers"):
            asked = ((readable.unmasked(each["question"]), answers[each["id"]]) for each in gate.settings.questions)
            entry.changes = [diff.Change(question, diff.briefly(answer)) for question, answer in asked]
    return entry


def _message(message: Message) -> TimelineEntry:
    what, author = _("asked") if message.kind == "question" else _("replied"), message.author.member
    return TimelineEntry(
        message.at, author.label, what, "info", readable.unmasked(message.text), message.kind, by=author.subject_id
    )


def _escalation(reading: Reading, gate: GateRow) -> Iterator[TimelineEntry]:
    due = gate.opened_at + gate.settings.escalate_after_ms
    added = [reading.name(ref) for ref in gate.who.later if ref in gate.who.eligible]
    if added and due <= (gate.closed_at or now_ms()):
        yield TimelineEntry(
            due, "", _("Escalated to %(names)s") % {"names": ", ".join(added)}, "warning", kind="escalation"
        )


def _reassignments(reading: Reading, gate: GateRow) -> Iterator[TimelineEntry]:
    """The admin's reason can be about a colleague, so only the record gives it."""
    for entry, details in reading.reassignments(gate):
        told = {
            name: wording.some_of(reading.named_in(entry, details.get(name, ())), 3) for name in ("before", "after")
        }
        what = _("reassigned it from %(before)s to %(after)s") % told if all(told.values()) else _("reassigned it")
        who = readable.unmasked(str(entry.actor or _("The server")))
        yield TimelineEntry(int(entry.at.timestamp() * 1000), who, what, kind="reassignment")


def _closing(reading: Reading, gate: GateRow) -> Iterator[TimelineEntry]:
    """An end that no vote explains, and that the request's own outcome does not."""
    outcome = reading.outcomes[gate.id]
    if outcome in ("timeout", "not_needed") and reading.gates[1:] and not gate.lapsed:
        label, tone = wording.OUTCOMES[outcome]
        yield TimelineEntry(gate.closed_at or gate.deadline or now_ms(), name_of(reading, gate)[0], f"· {label}", tone)


def _ending(reading: Reading) -> Iterator[TimelineEntry]:
    request = reading.story.request
    if not request.decided_at:
        return
    what, tone = wording.REQUEST_OUTCOMES[request.outcome]
    entry = TimelineEntry(request.decided_at, "", str(what), tone, kind="ending")
    if request.outcome in ("withdrawn", "no_decision"):  # a batch has no decision of its own, however it ends
        payload = _cancellation(request.current_run_id)
        if by := Account.objects.filter(subject_id=payload.get("cancelledBy", "")).first():
            entry.what, entry.by = _("Withdrawn by %(name)s") % {"name": by.member.label}, by.subject_id
            entry.text = readable.unmasked(payload.get("reason", ""))
    yield entry


def _cancellation(run_id: str) -> Json:
    """An item that went with its batch was withdrawn by whoever withdrew that."""
    cancels = Event.objects.filter(run_id=run_id, type="run.cancelled")
    payload = loads(cancels.values_list("payload", flat=True).first() or "{}")
    return _cancellation(payload["parentRunId"].rpartition("/")[2]) if "parentRunId" in payload else payload
