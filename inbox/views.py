"""An item's page: its pane beside the list that it was opened from."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from inbox import items, readable, wording
from inbox.item.pane import context_of
from inbox.item.submission import Submission
from inbox.lists import page, rows
from inbox.lists.query import Query
from inbox.lists.views import query_of
from openwop_host.engine.errors import Refusal
from openwop_host.runs.rows import GateRow, get_gate

_STATUSES = {"validation_error": 400, "forbidden": 403}  # any other refusal is a conflict


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def item(request: HttpRequest, gate_id: str) -> HttpResponse:
    query = query_of(request)
    gate = items.gate_or_404(query.caller, gate_id)
    if request.method != "POST":
        return _show(request, query, gate)
    sent = Submission(query.caller, gate, request.POST)
    try:
        sent.send()
    except Refusal as refusal:
        gate = items.gate_or_404(query.caller, gate_id)  # the cause may be newer than this request
        return _show(request, query, gate, sent, refusal)
    done = wording.DONE[sent.action] % {"title": readable.unmasked(gate.title)}
    if sent.action in ("ask", "reply"):
        messages.success(request, done)
        return redirect(reverse("inbox:item", args=[gate.id]) + query.string() + "#thread")
    waiting = "" if (get_gate(gate_id) or gate).outcome else " " + _("It is now waiting for others.")
    messages.success(request, done + waiting)
    return redirect(page.after_deciding(query, gate))


def _show(
    request: HttpRequest, query: Query, gate: GateRow, sent: Submission | None = None, refusal: Refusal | None = None
) -> HttpResponse:
    frame: dict[str, Any] = {
        "seen": page.item_fingerprint(gate),
        "title": readable.unmasked(gate.title),
        "amount": rows.money(rows.amount_of(gate)) or (_("Edited") if gate.settings.was_edited else ""),
        "back": query.list_url(),
    }
    content = context_of(request, query.caller, gate, sent, refusal) | {"frame": frame, "gate": gate}
    pane = render_to_string("inbox/lists/pane.html", content, request)
    if "X-Pane" in request.headers:  # the script, for a list that is already on screen
        return HttpResponse(pane)
    context = page.Page(query).context() | {"pane": pane, "frame": frame}
    return render(request, "inbox/item/page.html", context, status=_STATUSES.get(refusal.code, 409) if refusal else 200)
