"""A selection's running total, and its one page: to confirm it, to follow it, and to read what came of it."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from identity import confirming
from inbox import wording
from inbox.item.controls import as_typed
from inbox.lists import bulk, facts, rows, selecting
from inbox.lists.models import BulkDecision
from inbox.lists.page import digest
from inbox.lists.views import query_of
from openwop_host.engine.errors import Refusal

ACTIONS = {"accept-all": "accept", "reject-all": "reject"}  # by the name of its button
PAGE = 100


@never_cache
@require_http_methods(["GET", "POST"])
@login_required
def selection(request: HttpRequest) -> HttpResponse:
    """Decides nothing. A GET is someone who has had to sign in again on the way here."""
    query, action = query_of(request), request.POST.get("do", "")
    try:
        chosen = selecting.selected(query, request.POST)
        if action == "total":
            known = [(facts.amount_of(gate), gate.settings.was_edited) for gate in chosen.gates]
            return render(request, "inbox/lists/total.html", _sums(known))
        if action not in ACTIONS:
            raise Refusal("validation_error", _("The form was incomplete. Select the requests again."))
    except Refusal as refusal:
        if action == "total":
            return render(request, "inbox/lists/total.html", {"problem": refusal.message})
        messages.error(
            request, refusal.message if request.POST else _("Nothing was decided. Select the requests again.")
        )
        return redirect(query.list_url())
    laid_out = bulk.lay_out(query.caller, chosen, ACTIONS[action])
    return redirect(reverse("inbox:bulk", args=[laid_out.id]) + query.string())


def _sums(amounts: list[tuple[facts.Amount | None, bool]]) -> dict[str, Any]:
    """Of each request's amount, and whether it was edited."""
    return {
        "count": len(amounts),
        "totals": selecting.totals(amount for amount, _edited in amounts),
        "edited": sum(edited and not amount for amount, edited in amounts),
        "without_amount": sum(not (edited or amount) for amount, edited in amounts),
    }


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def decision(request: HttpRequest, decision_id: str) -> HttpResponse:
    comment = as_typed(request.POST.get("comment", "")).strip()
    if not request.user.is_authenticated:
        if request.method != "POST":
            return redirect_to_login(request.get_full_path())
        context = {"is_signed_out": True, "unsent": [comment] if comment else [], "here": request.get_full_path()}
        return render(request, "inbox/item/not_sent.html", context, status=403)
    query = query_of(request)
    stored = get_object_or_404(BulkDecision, pk=decision_id, voter=query.caller.id)
    shown: dict[str, Any] = {"decision": stored, "suffix": query.string(), "comment": stored.comment}
    if request.method == "POST":
        try:
            if stored.total is None:
                is_as_shown = request.POST.get("shown") == digest(stored.lines)
                bulk.revise(stored, comment, request.POST.getlist("toggle") if is_as_shown else ())
                if not is_as_shown:
                    raise Refusal(
                        "validation_error", _("Nothing was decided, because this list has changed. Check it again.")
                    )
            if "confirm" in request.POST:
                is_to_do = stored.total is None or stored.stopped
                if is_to_do and bulk.must_confirm_identity(query.caller, stored):
                    return confirming.hold(request)
                confirming.release(request)
                bulk.confirm(query.caller, stored)
            return redirect(request.get_full_path())
        except Refusal as refusal:
            shown |= {"problem": refusal.message, "comment": comment}
    elif confirming.held(request) is not None:
        messages.info(request, wording.after_confirming(query.caller))
    if stored.total is None:
        name, context = "confirm", _confirmation(request, stored)
    else:
        name, context = "outcomes", _outcomes(request, stored, stored.total)
    response = render(request, f"inbox/lists/{name}.html", context | shown, status=400 if "problem" in shown else 200)
    if "is_running" in context:
        response["Refresh"] = "1"
    return response


def _paged(request: HttpRequest, lines: list[tuple[bulk.Line, Any]]) -> dict[str, Any]:
    page = Paginator(lines, PAGE).get_page(request.GET.get("page"))
    return {"page": page, "lines": [(line, rows.money(line.amount), more) for line, more in page]}


def _confirmation(request: HttpRequest, stored: BulkDecision) -> dict[str, Any]:
    lines = bulk.lines_of(stored)
    return (
        _sums([(line.amount, line.edited) for line in lines if line.counts])
        | _paged(request, [(line, None) for line in sorted(lines, key=lambda line: line.is_offered)])
        | {"not_offered": sum(not line.is_offered for line in lines), "shown": digest(stored.lines)}
    )


def _outcomes(request: HttpRequest, stored: BulkDecision, total: int) -> dict[str, Any]:
    done = stored.results.count()
    if done < total and not stored.stopped:
        return {"is_running": True, "done": done, "total": total}
    lines = [line for line in bulk.lines_of(stored) if line.counts]
    results = sorted(stored.results.order_by("position"), key=lambda result: not result.problem)
    said = {**wording.REQUEST_OUTCOMES, "pending": (_("Waiting for others"), "info")}
    refused = sum(bool(result.problem) for result in results)
    listed = [(lines[each.position], (each.problem, "") if each.problem else said[each.outcome]) for each in results]
    return _paged(request, listed) | {
        "recorded": len(results) - refused,
        "refused": refused,
        "left": total - len(results),
    }
