"""A question waits for the people who raised the request, so it stands in their "For me" until one replies."""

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


def source(caller: Caller) -> Source:
    mine = Clause("x.person_id = %s AND g.outcome = ''", [caller.id])
    return "lists_prompt x JOIN runs_gate g ON g.id = x.gate_id", [mine, eligibility.live()]
