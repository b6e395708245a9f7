"""The lists, their live updates and their export."""

import re
import time

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from inbox import items
from inbox.lists import export, page
from inbox.lists.page import Page
from inbox.lists.query import CURSOR, Query
from openwop_host.engine.errors import Refusal
from openwop_host.server import waiting

HOLD_SECONDS = 25
LIVE_SIZE = 3 * page.SIZE  # room for arrivals, so that they do not push the rows on screen out of the answer
MOST_LIVE = 1_000  # rows below these are not kept up to date


def query_of(request: HttpRequest) -> Query:
    return Query(items.caller_of(request), request.GET)


@never_cache
@require_safe
@login_required
def show(request: HttpRequest) -> HttpResponse:
    if "X-Pane" in request.headers:  # the script, after the last request has been decided
        return render(request, "inbox/item/in_place.html")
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
    on_screen = int(rows) if re.fullmatch(r"[0-9]{1,9}", rows := request.GET.get("rows", "")) else 0
    size = page.SIZE if "more" in request.GET else min(LIVE_SIZE + on_screen, MOST_LIVE)
    shown = Page(query, size=size, end=end if query.is_cursor(end) else "")
    item = _item_fingerprint(query, request.GET.get("item", ""))
    if request.GET.get("seen") == f"{shown.fingerprint}.{item}":
        response = HttpResponse(status=204)
        if not query.reads_everything:  # that would be done again at every change; the browser asks seldom instead
            waiting.hold_for_gates(response, set().union(*query.holdings.values()), since, HOLD_SECONDS)
        return response
    latest = {"list": shown.fingerprint, "item": item, "count": shown.count, "next": shown.next}
    return JsonResponse(latest | {"rows": render_to_string("inbox/lists/rows.html", shown.context())})


def _item_fingerprint(query: Query, gate_id: str) -> str:
    try:
        return (
            page.item_fingerprint(query.caller, items.visible_gate(query.caller, gate_id))
            if CURSOR.fullmatch(gate_id)
            else ""
        )
    except Refusal:
        return "hidden"


@never_cache
@require_safe
@login_required
def download(request: HttpRequest) -> HttpResponseBase:
    query = query_of(request)
    if query.problems:
        messages.error(request, query.problems[0])
        return redirect(query.list_url())
    headers = {"Content-Disposition": f'attachment; filename="inbox-{query.view or "waiting"}.csv"'}
    return StreamingHttpResponse(export.lines(query.listing), content_type="text/csv; charset=utf-8", headers=headers)
