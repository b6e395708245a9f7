"""Casting a vote at an open gate. The caller holds the tree's lock."""

import hashlib

import msgspec
from django.dispatch import Signal

from identity import audit, directory, sql
from identity.callers import Caller
from openwop_host.approvals import allowed, ballots, editing, thread
from openwop_host.approvals.ballots import Ballot
from openwop_host.engine import known, tally
from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.values import ABSENT, Json, dumps, same, timestamp
from openwop_host.runs import eligibility, eligible_sets, gates, rows
from openwop_host.runs.eligibility import Standing
from openwop_host.runs.rows import GateRow

# Sent inside the transaction, with `gate` and `editor`.
edited = Signal()
_INSERT_VOTE = """INSERT INTO runs_vote (gate_id, voter_id, on_behalf_of_id, version, override, record, edited)
    VALUES (%s, %s, %s, %s, %s, %s, %s)"""


def vote(caller: Caller, gate: GateRow, kept: Json, value: object, now: int) -> Resolution | None:
    """`kept` is what the gate's node keeps. Returns how the gate ended, or None if it stays open."""
    voters = eligibility.voters(gate)
    overrides = isinstance(value, dict) and value.get("override") is True
    through = allowed.standing(caller, gate, voters, "override" if overrides else "decide")
    ballot = ballots.read(value)
    if _is_repeat(caller, gate, ballot):
        return None
    allowed.check_action(caller, gate, "override" if overrides else ballot.action)
    if ballot.action == "ask":
        thread.post(caller, gate, "question", ballot.members["question"], now)
        return None
    check_version(gate, ballot.version)
    if ballot.action == "edit-accept" and (verdict := editing.judge(gate, kept, ballot.edited)).changes:
        if verdict.refusal:
            raise verdict.refusal
        gate.edit(ballot.edited)
        gate.change_settings(was_edited=True, edited_amount=verdict.amount)
        edited.send(None, gate=gate, editor=caller.id)

    # Every vote bars its voter until an edit, so with nobody barred for that and no edit there has been none.
    is_first = not gate.edited and gates.ids_in(gate.barred) == gate.who.excluded
    votes = [*(() if is_first else rows.votes_of(gate.id)), record(caller, gate, through, ballot, now)]
    gate.accepts = tally.accepts(votes, gate.version)
    outcome = tally.outcome(votes, gate.version, gate.who.needed, gate.settings.rejection_policy)
    if gate.edited and gate.settings.step_name:  # a policy works its steps out afresh, and this round ends
        outcome = "not_needed"
    if not outcome:
        _bar_those_who_voted(gate, votes)
        gates.save_progress(gate)
        return None
    eligible_sets.keep(gate, voters)
    recorded = ballot.members | {"decidedBy": caller.member.subject_id, "decidedAt": timestamp(now)}
    return Resolution(outcome, recorded, caller.subject(), votes, gate.content if gate.edited else ABSENT)


def carry(gate: GateRow, source_id: str, why: str) -> Resolution | None:
    """Count the last vote of another gate at this one, which has just opened on the content that it approved."""
    (voter, covered), earlier = rows.who_voted(source_id)[-1], rows.votes_of(source_id)[-1]
    voters = eligibility.voters(gate)
    entry = earlier | {"action": "accept", "version": gate.version, "carried": why, "carriedFrom": source_id}
    entry["contentDigest"] = content_digest(gate.settings, gate.content)
    entry["through"] = voters[covered or voter].ref
    sql.execute(_INSERT_VOTE, [gate.id, voter, covered, gate.version, False, dumps(entry), ""])
    audit.record(None, "vote.carried", f"gate:{gate.id}", vote=msgspec.Raw(dumps(entry)))
    gate.accepts = 1
    if gate.who.needed > 1:
        _bar_those_who_voted(gate, [entry])
        return None
    eligible_sets.keep(gate, voters)
    decided = {"action": "accept", "decidedBy": earlier["voter"]["subjectId"], "decidedAt": entry["at"]}
    return Resolution("granted", decided, votes=[entry])


def check_version(gate: GateRow, version: int | None) -> None:
    if version is None and gate.version > 1 and not gate.who.fixture:
        problem = "is required, because the content has changed since it was first shown"
        raise invalid("resumeValue.version", problem, reason="version_required")
    if version not in (None, gate.version):
        message = "The content has changed since you read it. Read it again before you decide."
        raise Refusal("version_conflict", message, reason="stale_version", field="resumeValue.version")


def content_digest(settings: GateSettings, content: object) -> str:
    return hashlib.sha256(shown(settings, content)).hexdigest()


def shown(settings: GateSettings, content: object) -> bytes:
    """All that a vote covers."""
    beside = [
        settings.title,
        settings.description,
        settings.first_amount,
        settings.attachments or None,
        settings.questions or None,
    ]
    return known.encode([*beside, None if content is ABSENT else content])


def record(caller: Caller, gate: GateRow, through: Standing, ballot: Ballot, now: int) -> Json:
    """Append a vote and its audit entry."""
    allowed.check_confirmed(caller, gate)  # last, so that nobody confirms for a vote that is then refused
    entry: Json = {
        "voter": caller.member.describe(),
        "action": ballot.action,
        "at": timestamp(now),
        "route": caller.lane,
        "through": through.ref,
        "version": gate.version,
        "contentDigest": content_digest(gate.settings, gate.content),
    }
    optional: Json = {"comment": ballot.comment, "override": ballot.override}
    optional["confirmedBy"] = caller.confirmed_by if gate.settings.confirm_identity else None
    entry |= {key: value for key, value in optional.items() if value}
    entry |= {key: ballot.members[key] for key in ("refineFeedback", "answers") if key in ballot.members}
    if through.covering:
        entry["onBehalfOf"] = directory.members([through.covering])[through.covering].describe()
    record = dumps(entry)
    put_forward = "" if ballot.edited is ABSENT else known.encode(ballot.edited).decode()
    row = gate.id, caller.id, through.covering, gate.version, ballot.override, record, put_forward
    sql.execute_many(_INSERT_VOTE, [row])
    audit.record(caller.id, "vote.cast", f"gate:{gate.id}", key=caller.key_id, vote=msgspec.Raw(record))
    return entry


def _bar_those_who_voted(gate: GateRow, votes: list[Json]) -> None:
    """A vote by cover uses up both the deputy's and the absent person's."""
    cast = zip(rows.who_voted(gate.id), votes, strict=True)
    standing = {person for pair, entry in cast if tally.stands(entry, gate.version) for person in pair if person}
    gate.barred = gates.id_list(gate.who.excluded | standing)


def _is_repeat(caller: Caller, gate: GateRow, ballot: Ballot) -> bool:
    """Whether the caller's vote, cast in person or for them, already says this."""
    if ballot.override or not eligibility.is_barred(caller.id, gate):
        return False
    earlier = rows.last_vote(gate.id, caller.id)["action"]
    alike = earlier == ballot.action or {earlier, ballot.action} <= set(tally.ACCEPTS)
    return alike and (ballot.edited is ABSENT or same(ballot.edited, gate.content))
