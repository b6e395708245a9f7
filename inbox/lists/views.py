"""The lists, their live updates, their export and the actions on a selection."""

import time
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from inbox import items
from inbox.item.controls import as_typed
from inbox.lists import bulk, export, page, snoozing
from inbox.lists.page import Page
from inbox.lists.query import CURSOR, Query
from openwop_host.engine.errors import Refusal
from openwop_host.server import waiting

HOLD_SECONDS = 25
LIVE_SIZE = 3 * page.SIZE  # room for arrivals, so that they do not push the rows on screen out of the answer


def query_of(request: HttpRequest) -> Query:
    return Query(items.caller_of(request), request.GET)


@never_cache
@require_safe
@login_required
def show(request: HttpRequest) -> HttpResponse:
    query = query_of(request)
    shown = Page(query)
    if "start" in query.given and not shown.gates:  # the rest were decided meanwhile, but earlier ones may still wait
        return redirect(query.list_url(start=""))
    return render(request, "inbox/lists/page.html", shown.context(), status=400 if query.problems else 200)


@never_cache
@require_safe
def live(request: HttpRequest) -> HttpResponse:
    """Answers once the list, or the open `item`, differs from what the browser has `seen`."""
    if not request.user.is_authenticated:
        return HttpResponse(status=403)
    since, query, end = time.monotonic(), query_of(request), request.GET.get("end", "")
    shown = Page(query, size=LIVE_SIZE, end=end if query.is_cursor(end) else "")
    item = _item_fingerprint(query, request.GET.get("item", ""))
    if request.GET.get("seen") == f"{shown.fingerprint}.{item}":
        response = HttpResponse(status=204)
        if not query.reads_everything:  # that would be done again at every change; the browser asks seldom instead
            waiting.hold_for_gates(response, set().union(*query.holdings.values()), since, HOLD_SECONDS)
        return response
    latest = {"list": shown.fingerprint, "item": item, "count": shown.count, "complete": not shown.next}
    return JsonResponse(latest | {"rows": render_to_string("inbox/lists/rows.html", shown.context())})


def _item_fingerprint(query: Query, gate_id: str) -> str:
    try:
        return page.item_fingerprint(items.visible_gate(query.caller, gate_id)) if CURSOR.fullmatch(gate_id) else ""
    except Refusal:
        return "hidden"


@never_cache
@require_safe
@login_required
def download(request: HttpRequest) -> HttpResponseBase:
    query = query_of(request)
    if query.problems:
        return _back(request, query, query.problems[0])
    headers = {"Content-Disposition": f'attachment; filename="inbox-{query.view or "waiting"}.csv"'}
    return StreamingHttpResponse(export.lines(query.listing), content_type="text/csv; charset=utf-8", headers=headers)


@never_cache
@require_POST
@login_required
def selection(request: HttpRequest) -> HttpResponse:
    """Snoozes at once. A decision is only laid out here, for `confirmed` to make."""
    query, picks, action = query_of(request), request.POST.getlist("pick"), request.POST.get("do", "")
    try:
        if action in bulk.ACTIONS:
            return _render(request, query, "confirm", bulk.confirmation(query, picks, bulk.ACTIONS[action]))
        gates = bulk.selected(query, picks)
    except Refusal as refusal:
        return _back(request, query, refusal.message)
    if action == "wake":
        count = snoozing.wake(query.caller, gates)
        said = ngettext("%(count)s item is back in your inbox.", "%(count)s items are back in your inbox.", count)
    elif action in snoozing.SPANS:
        count = snoozing.snooze(query.caller, gates, int(action))
        said = ngettext("Snoozed %(count)s item.", "Snoozed %(count)s items.", count)
        if any(gate.deadline for gate in gates):
            said += " " + _("Nothing stays snoozed in the last hour before its deadline.")
    else:
        return _back(request, query, _("The form was incomplete. Select the items again."))
    messages.success(request, said % {"count": count})
    return redirect(query.list_url())


@never_cache
@require_POST
@login_required
def confirmed(request: HttpRequest) -> HttpResponse:
    query = query_of(request)
    covered, action, comment = (request.POST.get(name, "").strip() for name in ("covered", "action", "comment"))
    try:
        outcomes = bulk.decide_all(query.caller, covered, action, as_typed(comment))
    except Refusal as refusal:
        return _render(request, query, "outcomes", {"problem": refusal.message, "comment": comment}, status=400)
    outcomes.sort(key=lambda outcome: outcome.recorded)
    recorded = sum(outcome.recorded for outcome in outcomes)
    context = {"outcomes": outcomes, "recorded": recorded, "refused": len(outcomes) - recorded}
    return _render(request, query, "outcomes", context)


def _render(request: HttpRequest, query: Query, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    return render(request, f"inbox/lists/{name}.html", context | {"suffix": query.string()}, status=status)


def _back(request: HttpRequest, query: Query, problem: str) -> HttpResponse:
    messages.error(request, problem)
    return redirect(query.list_url())
