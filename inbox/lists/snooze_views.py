"""Snoozing the open request, or those that are selected, and bringing them back."""

from datetime import date, datetime, time

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from inbox import items, readable
from inbox.lists import page, selecting, snoozing
from inbox.lists.query import CURSOR, Query
from inbox.lists.views import query_of
from openwop_host.engine.errors import Refusal
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.rows import GateRow

MORNING = time(8)
MOST_DAYS = 366


@never_cache
@require_POST
@login_required
def snooze(request: HttpRequest) -> HttpResponse:
    query, action, item = query_of(request), request.POST.get("do", ""), request.POST.get("item", "")
    item = item if CURSOR.fullmatch(item) else ""
    here = reverse("inbox:item", args=[item]) + query.string() if item else query.list_url()
    try:
        gates = [items.visible_gate(query.caller, item)] if item else selecting.selected(query, request.POST).gates
        if action == "wake":
            count = snoozing.wake(query.caller, gates)
            said = ngettext(
                "%(count)s request is back in your inbox.", "%(count)s requests are back in your inbox.", count
            )
            messages.success(request, said % {"count": count})
            return redirect(here)
        messages.success(request, _put_aside(query, gates, _until(action, request.POST.get("day", ""))))
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect(here)
    return redirect(page.after_deciding(query, gates[0]) if item else here)


def _until(span: str, day: str) -> int:
    if span in snoozing.SPANS:
        return now_ms() + int(span) * snoozing.HOUR
    try:
        chosen = date.fromisoformat(day)
    except ValueError:
        chosen = date.min
    if not 0 < (chosen - timezone.localdate()).days <= MOST_DAYS:
        raise Refusal("validation_error", _("Nothing was snoozed. Choose a day after today, within a year."))
    return int(datetime.combine(chosen, MORNING, timezone.get_current_timezone()).timestamp() * 1000)


def _put_aside(query: Query, gates: list[GateRow], wanted: int) -> str:
    returns = snoozing.snooze_until(query.caller, gates, wanted)
    if not returns:
        raise Refusal("validation_error", _("Nothing can be snoozed in the last hour before its deadline."))
    if len(gates) == 1:
        named = {"title": readable.unmasked(gates[0].title), "when": snoozing.in_words(returns[0])}
        early = " " + _("That is an hour before its deadline.") if returns[0] < wanted else ""
        return _("“%(title)s” comes back on %(when)s.") % named + early
    said = ngettext(
        "Snoozed %(count)s request until %(when)s.", "Snoozed %(count)s requests until %(when)s.", len(returns)
    )
    early = (
        " " + _("Those that are due by then come back an hour before their deadline.") if min(returns) < wanted else ""
    )
    return said % {"count": len(returns), "when": snoozing.in_words(wanted)} + early
