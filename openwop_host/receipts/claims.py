"""What a receipt says. It is made when it is read, so that a vote costs nothing more."""

from collections.abc import Sequence

from django.conf import settings

from identity import directory
from identity.callers import Caller
from openwop_host.engine import tally
from openwop_host.engine.values import Json
from openwop_host.receipts import choosers, content, keys
from openwop_host.receipts.approval import Approval
from openwop_host.runs import catalogue, outcomes, rows
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step, Story

_REFUSALS = ("rejected", "changes_requested", "timeout")
Votes = dict[str, list[Json]]  # by gate


def receipts(caller: Caller, stories: Sequence[Story]) -> dict[str, str]:
    """By request, for those that the caller owns."""
    own = (each for each in stories if each.request.owner_id == caller.id and each.request.outcome == outcomes.APPROVED)
    if not (approvals := [approval for approval in map(Approval, own) if approval.has_receipt()]):
        return {}
    gate_ids = [gate.id for each in approvals for step in each.story.steps for gate in step.rounds]
    votes = rows.votes_by_gate(gate_ids)
    people = directory.members({key for each in approvals for key in (each.request.owner_id, each.request.asker_id)})
    sign = keys.signer()
    return {each.request.pk: sign(_claims(each, people, votes)) for each in approvals}


def _claims(approval: Approval, people: dict[int, directory.Member], votes: Votes) -> Json:
    request, final = approval.request, approval.final
    gates = [step.rounds[-1] for step in approval.granting]
    assert request.decided_at and final
    one_content = content.all_saw(final, gates)
    files = content.shared_files(gates)
    claims = {
        "iss": settings.INBOX_BASE_URL,
        "jti": request.pk,
        "iat": request.decided_at // 1000,
        "exp": approval.expires_at,
        "title": request.title,
        "workflow": request.workflow_id,
        "workflowVersion": catalogue.compiled(approval.run.definition_id).document["version"],
        "owner": _party(people[request.owner_id]),
        "requester": _party(people[request.asker_id]),
        "reference": request.reference or None,
        "approversChosenByCaller": any(choosers.caller_chose(gate, approval.run) for gate in gates),
        "dataDigest": content.digest(approval.data) if one_content else None,
        "files": files,
        "amount": _amount(approval.story.amount, gates, one_content),
        "steps": [
            _step(step, votes, own_data=not one_content, shared_files=files)
            for step in approval.story.steps
            if step.state in tally.GRANTS or any(gate.outcome in _REFUSALS for gate in step.rounds)
        ],
    }
    return _present(claims)


def _party(member: directory.Member) -> Json:
    return {"subjectId": member.subject_id, "ref": member.ref}


def _amount(amount: Json | None, gates: list[GateRow], one_content: bool) -> Json | None:
    """Each step must have seen it: as its own amount, or in the data that they share."""
    shown = [gate for gate in gates if gate.settings.amount == amount]
    in_data = one_content and any(gate.settings.amount_field for gate in shown)
    return amount if in_data or len(shown) == len(gates) else None


def _step(step: Step, votes: Votes, *, own_data: bool, shared_files: list[Json]) -> Json:
    refusals = [
        {"outcome": gate.outcome, "by": [v["voter"]["subjectId"] for v in votes[gate.id] if not _accepts(v)]}
        for gate in step.rounds
        if gate.outcome in _REFUSALS
    ]
    claims: Json = {"name": step.name, "voters": [], "refusals": refusals or None}
    if step.state in tally.GRANTS:
        gate = step.rounds[-1]
        claims["voters"] = [_voter(v, gate) for v in votes[gate.id] if _accepts(v) and tally.stands(v, gate.version)]
        claims["rule"] = gate.settings.rule or None
        claims["dataDigest"] = content.digest(content.data_of(gate)) if own_data else None
        claims["files"] = files if len(files := content.files_of(gate)) > len(shared_files) else None
    return _present(claims)


def _accepts(vote: Json) -> bool:
    return vote["action"] in tally.ACCEPTS


def _voter(vote: Json, gate: GateRow) -> Json:
    return _present(
        {
            "subjectId": vote["voter"]["subjectId"],
            "through": vote["through"],
            "cover": "onBehalfOf" in vote,
            "onBehalfOf": vote.get("onBehalfOf", {}).get("subjectId"),
            "override": vote.get("override", False),
            "fallback": bool(gate.settings.fallback),
        }
    )


def _present(members: Json) -> Json:
    return {name: value for name, value in members.items() if value is not None}
