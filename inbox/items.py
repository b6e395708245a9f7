"""A gate as the pages and /api/ describe it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from django.conf import settings
from django.http import Http404, HttpRequest

from identity import callers, directory
from identity.callers import Caller
from identity.models import Account
from openwop_host.approvals.models import Message
from openwop_host.engine.errors import Refusal
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.values import ABSENT, Json, timestamp
from openwop_host.runs import eligibility, rows, story, wire
from openwop_host.runs.rows import GateRow


def caller_of(request: HttpRequest) -> Caller:
    """For pages that need a sign-in."""
    return callers.from_session(cast(Account, request.user).member, request.session)


def visible_gate(caller: Caller, gate_id: str) -> GateRow:
    """One that the caller may not see is answered exactly as one that does not exist."""
    gate = rows.get_gate(gate_id)
    if not gate or not story.may_read(caller, gate):
        raise Refusal("not_found", "There is no such approval.")
    return gate


def gate_or_404(caller: Caller, gate_id: str) -> GateRow:
    """`visible_gate`, for pages."""
    try:
        return visible_gate(caller, gate_id)
    except Refusal:
        raise Http404 from None


def votes_by_gate(gate_ids: Sequence[str]) -> defaultdict[str, list[Json]]:
    return rows.votes_by_gate(gate_ids)


def summaries(gates: Sequence[GateRow]) -> list[Json]:
    people = directory.members({account_id for gate in gates for account_id in gate.who.requesters})
    outcomes = eligibility.outcomes(gates)
    return [
        {
            "id": gate.id,
            "requestId": gate.request_id,
            "runId": wire.wire_id(gate.run_id),
            "nodeId": gate.node_id,
            "workflowId": gate.root_workflow_id,
            "kind": gate.kind,
            "title": gate.title,
            "version": gate.version,
            "url": f"{settings.INBOX_BASE_URL}/inbox/{gate.id}/",
            "status": outcomes[gate.id] or "pending",
            "amount": gate.settings.amount,
            "edited": gate.settings.was_edited,
            "owner": people[gate.who.requesters[0]].describe(),
            "requestedBy": people[gate.who.requested_by].describe() if gate.who.requested_by else None,
            "approvals": gate.accepts,
            "requiredApprovals": gate.who.needed,
            "openedAt": timestamp(gate.opened_at),
            "deadline": timestamp(gate.deadline) if gate.deadline else None,
            "dueAt": timestamp(gate.settings.due_at) if gate.settings.due_at else None,
            "closedAt": timestamp(gate.closed_at) if gate.closed_at else None,
        }
        for gate in gates
    ]


def details(gates: Sequence[GateRow]) -> list[Json]:
    """Summaries, with what is asked, the votes and the question thread."""
    ids = [gate.id for gate in gates]
    votes, messages = votes_by_gate(ids), defaultdict(list)
    for message in Message.objects.filter(gate_id__in=ids).select_related("author"):
        author, at = message.author.member.describe(), timestamp(message.at)
        messages[message.gate_id].append({"kind": message.kind, "author": author, "text": message.text, "at": at})
    return [
        summary
        | _asked(gate.settings)
        | ({} if gate.content is ABSENT else {"artifactData": gate.content})
        | {"votes": votes[gate.id], "messages": messages[gate.id]}
        for gate, summary in zip(gates, summaries(gates), strict=True)
    ]


def _asked(settings: GateSettings) -> Json:
    members = {
        "description": settings.description,
        "step": settings.step_name or None,
        "labels": settings.labels or None,
        "notes": settings.notes or None,
        "actions": settings.actions or None,
        "editableFields": settings.editable_fields,
        "questions": settings.questions or None,
        "loopback": settings.loopback,
        "attachments": settings.attachments or None,
    }
    return {name: value for name, value in members.items() if value is not None}
