"""A question or a wish for changes waits for whoever raised the request, so it stands in their "For me"."""

from typing import Any

from identity import directory
from identity.callers import Caller
from inbox.lists.models import Prompt
from openwop_host.approvals.models import Message
from openwop_host.runs import eligibility
from openwop_host.runs.eligibility import Clause
from openwop_host.runs.listing import Source
from openwop_host.runs.rows import GateRow


def message_posted(gate: GateRow, message: Message, **_signal: Any) -> None:
    Prompt.objects.filter(gate_id=gate.id).delete()
    if message.kind == "question":
        asked = directory.members({gate.who.asker, gate.who.requesters[0]} - {message.author_id})
        people = [key for key, member in asked.items() if member.email]
        Prompt.objects.bulk_create(Prompt(person_id=key, gate_id=gate.id, sort_key=gate.sort_key) for key in people)


def sources(caller: Caller) -> list[Source]:
    """CROSS JOIN makes SQLite begin with the few that wait, and never with the gates."""
    asked = Clause("x.person_id = %s AND g.outcome = ''", [caller.id])
    sent_back = " UNION ALL ".join(
        f"""SELECT h.id, h.sort_key, '' AS batch, q.owner_id, q.asker_id FROM runs_request q CROSS JOIN runs_gate h
        WHERE q.sent_back_at IS NOT NULL AND {way} AND h.outcome || '' = 'changes_requested'"""
        for way in ("h.root_id = q.run_id", "NOT (h.request_id = h.root_id) AND h.request_id = q.run_id")
    )
    mine = Clause("%s IN (x.owner_id, x.asker_id)", [caller.id])
    return [
        Source("lists_prompt", "CROSS JOIN runs_gate g", [Clause("g.id = x.gate_id", []), asked, eligibility.live()]),
        Source(f"({sent_back})", "CROSS JOIN runs_gate g", [Clause("g.id = x.id", []), mine]),
    ]
