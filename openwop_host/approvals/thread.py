"""The questions that approvers ask at a gate, and the requester's answers."""

from django.dispatch import Signal

from identity import audit
from identity.callers import Caller
from openwop_host.approvals.models import Message
from openwop_host.engine import limits
from openwop_host.engine.errors import invalid
from openwop_host.runs import gates
from openwop_host.runs.rows import GateRow

MAX_MESSAGES = 500
# Sent inside the transaction, with `gate` and `message`.
posted = Signal()


def post(caller: Caller, gate: GateRow, kind: str, text: str, now: int) -> None:
    """The caller holds the tree's lock, and has checked that this person may write."""
    thread, text = Message.objects.filter(gate_id=gate.id), text.strip()
    if not 0 < len(text) <= limits.TEXT:
        raise invalid("text", f"must have 1 to {limits.TEXT} characters")
    last = thread.last()
    if last and (last.author_id, last.kind, last.text) == (caller.id, kind, text):
        return  # sent twice
    if thread.count() >= MAX_MESSAGES:
        raise invalid("text", f"a thread takes at most {MAX_MESSAGES} messages", reason="thread_full")
    message = Message.objects.create(gate_id=gate.id, author_id=caller.id, kind=kind, text=text, at=now)
    audit.record(caller.id, f"{kind}.posted", f"gate:{gate.id}", key=caller.key_id)
    posted.send(None, gate=gate, message=message)
    if kind == "question":  # wakes the requester's long poll
        gates.mark_changed(gate)
