"""Answers to the interrupts that take no vote. The caller holds the tree's lock."""

from typing import Any

from identity import audit, directory
from identity.callers import Caller
from openwop_host.approvals import allowed, voting
from openwop_host.approvals.ballots import VERSION, Ballot
from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Fault, invalid, refuse_faults
from openwop_host.engine.schemas import ANY, NAME, Schema, array, closed, suggest
from openwop_host.engine.values import ABSENT, Json, same
from openwop_host.runs import eligibility, eligible_sets
from openwop_host.runs.rows import GateRow

_ENVELOPE = Schema({"type": "object", "required": ["answers"], "properties": {"version": VERSION}})
_LISTED = Schema(array(closed("id", "answer", id=NAME, answer=ANY)))


def clarify(caller: Caller, gate: GateRow, value: Any, now: int) -> Resolution:
    voters = _correctors(gate) if gate.settings.is_correction else eligibility.voters(gate)
    if gate.settings.is_correction and caller.id in voters:  # the one thing that requesters are not barred from
        through = voters[caller.id]
    else:
        through = allowed.standing(caller, gate, voters, "answer")
        allowed.check_action(caller, gate, "answer")
    _ENVELOPE.check(value, "resumeValue")
    voting.check_version(gate, value.get("version"))
    answers = _answers(value["answers"], gate.settings.questions)
    recorded = {"answers": [{"id": question_id, "answer": answer} for question_id, answer in answers.items()]}
    _check_resume_schema(gate, recorded)
    entry = voting.record(caller, gate, through, Ballot("answer", "", None, False, {"answers": answers}), now)
    eligible_sets.keep(gate, voters)
    return Resolution("answered", recorded, caller.subject(), [entry])


def _correctors(gate: GateRow) -> allowed.Voters:
    """The owner and the person for whom they asked, and nobody by cover."""
    members = directory.members({gate.who.requesters[0], gate.who.asker})
    return {key: eligibility.Standing("user", key, member.ref) for key, member in members.items()}


def _answers(sent: Any, questions: list[Json]) -> Json:
    """By question id, from either form that clients use."""
    if not isinstance(sent, dict):
        _LISTED.check(sent, "resumeValue.answers")
        if len(by_id := {entry["id"]: entry["answer"] for entry in sent}) < len(sent):
            raise invalid("resumeValue.answers", "answers one question twice")
        sent = by_id
    ids = [question["id"] for question in questions]
    for stray in sent.keys() - ids:
        raise invalid(f"resumeValue.answers.{stray[:100]}", f"is not one of the questions{suggest(stray, ids)}")
    faults = []
    for question in questions:
        field = f"resumeValue.answers.{question['id']}"
        if question["id"] not in sent:
            faults.append(Fault(field, "is required"))
        elif "schema" in question:
            faults += Schema(question["schema"]).faults(sent[question["id"]], field)
    refuse_faults(faults)
    return {question_id: sent[question_id] for question_id in ids}


def signal(caller: Caller | None, gate: GateRow, value: Any, correlation: Json) -> Resolution:
    """An external event, or the answer to a custom interrupt. No caller means that a token was shown."""
    if gate.kind == "external-event" and isinstance(value, dict) and value.keys() == {"eventPayload"}:
        value = value["eventPayload"]
    for key, wanted in correlation.items():
        if not same(value.get(key, ABSENT) if isinstance(value, dict) else ABSENT, wanted):
            raise invalid(f"resumeValue.{key}", "is not what this run is waiting for", reason="correlation_mismatch")
    _check_resume_schema(gate, value)
    actor_id, route = (caller.id, caller.lane) if caller else (None, "token")
    audit.record(actor_id, "interrupt.answered", f"gate:{gate.id}", route=route)
    return Resolution("answered", value, caller.subject() if caller else None)


def _check_resume_schema(gate: GateRow, value: Any) -> None:
    if "resumeSchema" in gate.payload:
        Schema(gate.payload["resumeSchema"]).check(value, "resumeValue")
