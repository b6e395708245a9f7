"""Runs inside the transaction of each change, so it only writes a job. With nobody to tell, it writes nothing."""

from typing import Any
from weakref import WeakKeyDictionary

from django.conf import settings

from inbox.notifications import chat
from openwop_host.approvals.models import Message
from openwop_host.engine.children import Ended
from openwop_host.engine.commands import CloseInterrupt, OpenInterrupt
from openwop_host.jobs import outbox
from openwop_host.runs.rows import GateRow, RunRow
from openwop_host.runs.tree import LiveRun, Tree

_opened: WeakKeyDictionary[Tree, list[str]] = WeakKeyDictionary()


def _anyone_listens() -> bool:
    return settings.INBOX_MAIL_IS_ON or chat.is_in_use()


def gate_opened(tree: Tree, run: LiveRun, command: OpenInterrupt) -> None:
    if command.routing and command.routing.needed and _anyone_listens():
        gate_ids = _opened.setdefault(tree, [])  # one job for all that a transaction opens
        gate_ids.append(command.id)
        outbox.schedule("tell-opened", gate_ids[0], {"gateIds": gate_ids})


def gate_rerouted(gate: GateRow, by: int | None, **kwargs: Any) -> None:
    if _anyone_listens():
        outbox.schedule("tell-opened", f"{gate.id}:rerouted", {"gateIds": [gate.id], "by": by})


def gate_closed(tree: Tree, run: LiveRun, command: CloseInterrupt) -> None:
    if command.outcome == "changes_requested" and settings.INBOX_MAIL_IS_ON:  # the rest wait for the outcome
        outbox.schedule("tell-sent-back", command.id, {"gateId": command.id})


def gate_overdue(gate: GateRow, **kwargs: Any) -> None:
    if settings.INBOX_MAIL_IS_ON:
        outbox.schedule("tell-deadline", f"{gate.id}:late", {"gateIds": [gate.id], "late": True})


def gate_edited(gate: GateRow, editor: int, **kwargs: Any) -> None:
    if settings.INBOX_MAIL_IS_ON:
        payload = {"gateId": gate.id, "version": gate.version, "editor": editor}
        outbox.schedule("tell-edited", f"{gate.id}:{gate.version}", payload)


def request_settled(run: RunRow, by: int | None = None, **kwargs: Any) -> None:
    """The items of a batch wait for its end."""
    if not run.lineage and _anyone_listens():
        outbox.schedule("tell-outcome", run.id, {"runId": run.id, "by": by})


def run_ended(tree: Tree, run: LiveRun, command: Ended) -> None:
    request_settled(run.row)


def message_posted(message: Message, **kwargs: Any) -> None:
    if settings.INBOX_MAIL_IS_ON:
        outbox.schedule("tell-message", str(message.pk), {"messageId": message.pk})
