"""A request's page: its pane beside the list that it was opened from."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from identity import confirming
from identity.callers import Caller
from inbox import items, readable, wording
from inbox.item.controls import as_typed
from inbox.item.pane import context_of
from inbox.item.reading import Reading
from inbox.item.submission import Submission
from inbox.lists import page
from inbox.lists.query import Query
from inbox.lists.views import query_of
from openwop_host.approvals import allowed
from openwop_host.engine import known
from openwop_host.engine.errors import Refusal
from openwop_host.runs import listing, story
from openwop_host.runs.rows import GateRow

_STATUSES = {"validation_error": 400, "forbidden": 403}  # any other refusal is a conflict


@never_cache
@require_safe
@login_required
def show(request: HttpRequest, request_id: str) -> HttpResponse:
    query, step = query_of(request), request.GET.get("step", "")
    try:
        reading = Reading(query.caller, story.of(query.caller, request_id), step, pinned=True)
    except Refusal:
        return _items_or_404(query.caller, request_id)
    asked = reading.story.request
    if not query.given and "X-Pane" not in request.headers and query.caller.id in (asked.owner_id, asked.asker_id):
        query = Query(query.caller, QueryDict("view=mine"))  # the list that holds it
    return _render(request, query, reading, edit=request.GET.get("edit"))


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def item(request: HttpRequest, gate_id: str) -> HttpResponse:
    """A gate's address shows its request as that now stands, and takes the composer."""
    if request.method != "POST":
        return _show_gate(request, gate_id)
    with known.memory:  # so that the vote need not parse large data again, under the lock
        return _act(request, gate_id)


@login_required
def _show_gate(request: HttpRequest, gate_id: str) -> HttpResponse:
    query = query_of(request)
    found = next(listing.load([gate_id]), None)
    if not found:
        raise Http404
    whole = _story_or_404(query.caller, found.request_id)
    if (held := confirming.held(request)) and request.headers.get("X-Pane") != "news":
        with suppress(Refusal):
            sent = Submission(query.caller, gate := items.visible_gate(query.caller, gate_id), held)
            sent.restore()
            messages.info(request, wording.after_confirming(query.caller))
            return _show_again(request, query, gate, sent, None)
    reading = Reading(query.caller, whole, gate_id)
    return _render(request, query, reading, edit=request.GET.get("edit"))


def _act(request: HttpRequest, gate_id: str) -> HttpResponse:
    if not request.user.is_authenticated:
        return _not_sent(request, 403)
    query = query_of(request)
    try:
        gate = items.visible_gate(query.caller, gate_id)
    except Refusal:
        return _not_sent(request, 404)
    confirming.release(request)
    sent = Submission(query.caller, gate, request.POST)
    try:
        sent.send()
    except Refusal as refusal:
        if refusal.reason == allowed.MUST_CONFIRM:
            return confirming.hold(request)
        if refusal.code == "credential_revoked":
            return _not_sent(request, 403)
        return _show_again(request, query, gate, sent, refusal)
    if sent.action not in wording.DONE:  # it only opened or closed the form for editing
        return _show_again(request, query, gate, sent, None)
    heading = listing.headings([gate.request_id])[gate.request_id]
    title = gate.title if listing.unit_of(gate) == gate.id else heading.title
    done = wording.DONE[sent.action] % {"title": readable.unmasked(title)}
    if sent.action in ("ask", "reply"):
        messages.success(request, done)
        return redirect(reverse("inbox:item", args=[gate.id]) + query.string() + "#latest")
    goes_on = heading.outcome == "pending" and sent.action != "refine"
    messages.success(request, done + (" " + _("It is now waiting for others.") if goes_on else ""))
    return redirect(page.after_deciding(query, gate))


def _show_again(
    request: HttpRequest, query: Query, gate: GateRow, sent: Submission, refusal: Refusal | None
) -> HttpResponse:
    """As it is now, since the cause of a refusal may be newer than this request."""
    try:
        reading = Reading(query.caller, story.of(query.caller, gate.request_id), gate.id, pinned=True)
    except Refusal:
        return _not_sent(request, 404)
    problem = wording.refused(refusal, sent.action) if refusal else ""
    status = _STATUSES.get(refusal.code, 409) if refusal else 200
    return _render(request, query, reading, status, problem, sent=sent, edit="" if sent.action == "edit" else None)


def _not_sent(request: HttpRequest, status: int) -> HttpResponse:
    """For someone who can no longer be shown the request. They get back what they typed."""
    names = [name for name in request.POST if name == "comment" or name.startswith(("field-", "answer-"))]
    typed = [text for name in names if (text := as_typed(str(request.POST[name]))).strip()]
    context = {"is_signed_out": status == 403, "unsent": typed, "here": request.get_full_path()}
    return render(request, "inbox/item/not_sent.html", context, status=status)


def _items_or_404(caller: Caller, batch_id: str) -> HttpResponse:
    """A batch's own page tells of all its items, so someone who is asked about some of them gets just those."""
    for view in ("", "view=decided&"):
        query = Query(caller, QueryDict(f"{view}batch={batch_id}"))
        if query.listing.entries(1, in_batches=False):
            return redirect(query.list_url())
    raise Http404


def _story_or_404(caller: Caller, request_id: str) -> story.Story:
    try:
        return story.of(caller, request_id)
    except Refusal:
        raise Http404 from None


def _render(
    request: HttpRequest, query: Query, reading: Reading, status: int = 200, problem: str = "", **options: Any
) -> HttpResponse:
    """The script asks for the pane alone: to be `read`, or for the `news` of one that is already on screen."""
    wanted = request.headers.get("X-Pane", "")
    context = context_of(reading, query, is_read=wanted != "news", **options) | {"problem": problem}
    if wanted:
        hidden = {"messages": ()} if wanted == "news" else {}  # they are left for the page that someone will read
        return render(request, "inbox/item/in_place.html", context | hidden, status=status)
    return render(request, "inbox/item/page.html", page.Page(query).context() | context, status=status)
