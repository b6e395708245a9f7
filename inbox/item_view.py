"""Everything that `inbox/item_pane.html` shows."""

from typing import Any

from django.http import HttpRequest

from identity.callers import Caller
from inbox import display, offers, wording
from inbox.submission import Submission
from openwop_host.engine.errors import Refusal
from openwop_host.runs.rows import GateRow


def pane(
    request: HttpRequest, caller: Caller, gate: GateRow, sent: Submission | None = None, refusal: Refusal | None = None
) -> dict[str, Any]:
    """`sent` is a form that was refused: the pane keeps what was typed, and says why."""
    context = display.item(caller, gate)
    if sent and refusal:
        return context | offers.after_refusal(caller, gate, sent) | {"problem": wording.refused(refusal, sent.action)}
    return context | offers.blank(caller, gate, request.GET.get("edit"))
