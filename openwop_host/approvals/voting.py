"""Casting a vote at an open gate. The caller holds the tree's lock."""

import hashlib

import msgspec

from identity import audit, directory, sql
from identity.callers import Caller
from openwop_host.approvals import ballots, thread
from openwop_host.approvals.ballots import Ballot
from openwop_host.engine import tally
from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.values import ABSENT, Json, dumps, encode, loads, same, timestamp
from openwop_host.runs import eligibility, gates, rows
from openwop_host.runs.eligibility import Standing
from openwop_host.runs.rows import GateRow


def standing_of(caller: Caller, gate: GateRow, entitled: dict[int, Standing], what: str = "decide") -> Standing:
    """The ref through which the caller may act."""
    if caller.id in gate.who.excluded:
        raise Refusal("forbidden", f"You cannot {what} your own request.", reason="own_request")
    if caller.id not in entitled:
        raise Refusal("forbidden", f"You are not among those who may {what} this.", reason="not_eligible")
    return entitled[caller.id]


def vote(caller: Caller, gate: GateRow, value: object, now: int) -> Resolution | None:
    """Returns how the gate ended, or None if it stays open."""
    voters = eligibility.voters(gate)
    if isinstance(value, dict) and value.get("override") is True:
        through = standing_of(caller, gate, eligibility.overriders(gate), "override")
    else:
        through = standing_of(caller, gate, voters)
    ballot = ballots.read(value, gate)
    if ballot.action == "ask":
        thread.post(caller, gate, "question", ballot.members["question"], now)
        return None
    if eligibility.is_barred(caller.id, gate) and not ballot.override:
        _refuse_unless_repeated(caller, gate, ballot)
        return None
    check_version(gate, ballot.version)
    if ballot.action == "edit-accept" and not same(ballot.edited, gate.content):
        ballots.check_edit(ballot.edited, gate)
        gate.version, gate.edited = gate.version + 1, dumps(ballot.edited)

    votes = [*rows.votes_of(gate.id), record(caller, gate, through, ballot, now)]
    gate.accepts = tally.accepts(votes, gate.version)
    outcome = tally.outcome(votes, gate.version, gate.who.needed, gate.settings.rejection_policy)
    if not outcome:
        _bar_those_who_voted(gate, votes)
        gates.save_progress(gate)
        return None
    gate.eligible_then = dumps(sorted(voters))
    recorded = ballot.members | {"decidedBy": caller.member.subject_id, "decidedAt": timestamp(now)}
    return Resolution(outcome, recorded, caller.subject(), votes, loads(gate.edited) if gate.edited else ABSENT)


def check_version(gate: GateRow, version: int | None) -> None:
    if version is None and gate.version > 1 and not gate.who.fixture:
        problem = "is required, because the content has changed since it was first shown"
        raise invalid("resumeValue.version", problem, reason="version_required")
    if version not in (None, gate.version):
        message = "The content has changed since you read it. Read it again before you decide."
        raise Refusal("version_conflict", message, reason="stale_version", field="resumeValue.version")


def content_digest(settings: GateSettings, content: object) -> str:
    shown = [
        settings.title,
        settings.description,
        settings.amount,
        settings.attachments or None,
        settings.questions or None,
    ]
    return hashlib.sha256(encode([*shown, None if content is ABSENT else content])).hexdigest()


def record(caller: Caller, gate: GateRow, through: Standing, ballot: Ballot, now: int) -> Json:
    """Append a vote and its audit entry."""
    entry: Json = {
        "voter": caller.member.describe(),
        "action": ballot.action,
        "at": timestamp(now),
        "route": caller.lane,
        "through": through.ref,
        "version": gate.version,
        "contentDigest": content_digest(gate.settings, gate.content),
    }
    optional = {"comment": ballot.comment, "override": ballot.override}
    entry |= {key: value for key, value in optional.items() if value}
    entry |= {key: ballot.members[key] for key in ("refineFeedback", "answers") if key in ballot.members}
    if through.covering:
        entry["onBehalfOf"] = directory.members([through.covering])[through.covering].describe()
    record = dumps(entry)
    edited = "" if ballot.edited is ABSENT else dumps(ballot.edited)
    sql.execute(
        """INSERT INTO runs_vote (gate_id, voter_id, on_behalf_of_id, version, override, record, edited)
        VALUES (%s, %s, %s, %s, %s, %s, %s)""",
        [gate.id, caller.id, through.covering, gate.version, ballot.override, record, edited],
    )
    audit.record(caller.id, "vote.cast", f"gate:{gate.id}", key=caller.key_id, vote=msgspec.Raw(record))
    return entry


def _bar_those_who_voted(gate: GateRow, votes: list[Json]) -> None:
    """A vote by cover uses up both the deputy's and the absent person's."""
    cast = zip(rows.who_voted(gate.id), votes, strict=True)
    standing = {person for pair, entry in cast if tally.stands(entry, gate.version) for person in pair if person}
    gate.barred = gates.id_list(gate.who.excluded | standing)


def _refuse_unless_repeated(caller: Caller, gate: GateRow, ballot: Ballot) -> None:
    cast = zip(rows.who_voted(gate.id), rows.votes_of(gate.id), strict=True)
    last = [entry for pair, entry in cast if caller.id in pair][-1]
    earlier = last["action"]
    alike = earlier == ballot.action or {earlier, ballot.action} <= set(tally.ACCEPTS)
    if not alike or not (ballot.edited is ABSENT or same(ballot.edited, gate.content)):
        mine = last["voter"]["subjectId"] == caller.member.subject_id
        said = "You have already voted on this" if mine else f"{last['voter']['name']} has already voted for you"
        message = f"{said}, and a vote cannot be changed."
        raise Refusal("run_state_conflict", message, reason="already_voted", runStatus="waiting-approval")
