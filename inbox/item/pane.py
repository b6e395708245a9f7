"""Everything that `inbox/item/pane.html` shows."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from identity.callers import Caller
from inbox import wording
from inbox.item import decision_forms, display
from inbox.item.submission import Submission
from openwop_host.engine.errors import Refusal
from openwop_host.runs.rows import GateRow


def context_of(
    request: HttpRequest, caller: Caller, gate: GateRow, sent: Submission | None = None, refusal: Refusal | None = None
) -> dict[str, Any]:
    """`sent` is a form that was refused: the pane keeps what was typed, and says why."""
    context = display.item(caller, gate) | _addresses(request, gate)
    context["may_withdraw"] = context["is_open"] and gate.who.requesters[0] == caller.id
    context["asked_through"] = context["is_open"] and gate.who.requested_by == caller.id
    if sent and refusal:
        context["problem"] = wording.refused(refusal, sent.action)
        return context | decision_forms.after_refusal(caller, gate, sent)
    return context | decision_forms.blank(caller, gate, request.GET.get("edit"))


def _addresses(request: HttpRequest, gate: GateRow) -> dict[str, str]:
    """They keep the query, which says what the list beside the item shows."""
    path, query = reverse("inbox:item", args=[gate.id]), request.GET.copy()
    query.pop("edit", None)
    kept = f"?{query.urlencode()}" if query else ""
    return {"item_query": kept, "item_url": path + kept, "edit_url": f"{path}{kept}{'&' if kept else '?'}edit"}
