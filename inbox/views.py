"""The inbox and its items."""

import re
from typing import cast

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from identity import callers
from identity.callers import Caller
from identity.models import Account
from inbox import display, items, offers, readable, wording
from inbox.submission import Submission
from openwop_host.engine.errors import Refusal
from openwop_host.runs import listing
from openwop_host.runs.rows import GateRow

PAGE_SIZE = 50
_CURSOR = re.compile(r"[0-9a-f-]{0,64}")
_STATUSES = {"validation_error": 400, "forbidden": 403}  # any other refusal is a conflict


def _caller(request: HttpRequest) -> Caller:
    return callers.from_session(cast(Account, request.user).member)


def _visible(caller: Caller, gate_id: str) -> GateRow:
    try:
        return items.visible_gate(caller, gate_id)
    except Refusal:
        raise Http404 from None


@never_cache
@require_safe
@login_required
def pending(request: HttpRequest) -> HttpResponse:
    after = request.GET.get("after", "")
    if not _CURSOR.fullmatch(after):
        return redirect("inbox:list")
    page = listing.pending_for(_caller(request), after=after, limit=PAGE_SIZE)
    if after and not page.gates:  # the rest were decided meanwhile, but earlier ones may still wait
        return redirect("inbox:list")
    return render(request, "inbox/list.html", {"rows": display.listing(page), "after": after, "next": page.next})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def item(request: HttpRequest, gate_id: str) -> HttpResponse:
    caller = _caller(request)
    gate = _visible(caller, gate_id)
    if request.method != "POST":
        context = display.item(caller, gate) | offers.blank(caller, gate, request.GET.get("edit"))
        return render(request, "inbox/item.html", context)
    sent = Submission(caller, gate, request.POST)
    try:
        sent.send()
    except Refusal as refusal:
        gate = _visible(caller, gate_id)  # what caused the refusal may have happened since this request began
        context = display.item(caller, gate) | offers.after_refusal(caller, gate, sent)
        context["problem"] = wording.refused(refusal, sent.action)
        return render(request, "inbox/item.html", context, status=_STATUSES.get(refusal.code, 409))
    done = wording.DONE[sent.action] % {"title": readable.unmasked(gate.title)}
    if sent.action in ("ask", "reply"):
        messages.success(request, done)
        return redirect(reverse("inbox:item", args=[gate.id]) + "#thread")
    waiting = "" if _visible(caller, gate_id).outcome else " " + _("It is now waiting for others.")
    messages.success(request, done + waiting)
    return redirect("inbox:list")
