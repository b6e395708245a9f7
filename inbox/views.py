"""The inbox and its items."""

import re
from typing import cast

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from identity import callers
from identity.callers import Caller
from identity.models import Account
from inbox import display, items, readable, wording
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.runs import eligibility
from openwop_host.runs.rows import GateRow

PAGE_SIZE = 50
_CURSOR = re.compile(r"[0-9a-f-]{0,64}")
_STATUSES = {"validation_error": 400, "forbidden": 403}  # any other refusal is a conflict


class DecisionForm(forms.Form):
    action = forms.ChoiceField(choices=[("accept", "accept"), ("reject", "reject")])
    version = forms.IntegerField(min_value=1, max_value=2**31 - 1)
    comment = forms.CharField(required=False)

    def clean_comment(self) -> str:
        return self.cleaned_data["comment"].replace("\r\n", "\n")  # as it was typed, before the browser sent it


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
    page = eligibility.pending_for(_caller(request), after=after, limit=PAGE_SIZE)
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
        return render(request, "inbox/item.html", display.item(caller, gate))
    try:
        action = _decide(caller, gate, DecisionForm(request.POST))
    except Refusal as refusal:
        # Read again: what caused the refusal may have happened since this request began.
        context = display.item(caller, _visible(caller, gate_id))
        context |= {"problem": wording.refused(refusal), "comment": request.POST.get("comment", "")}
        return render(request, "inbox/item.html", context, status=_STATUSES.get(refusal.code, 409))
    done = _("You approved “%(title)s”.") if action == "accept" else _("You rejected “%(title)s”.")
    waiting = "" if _visible(caller, gate_id).outcome else " " + _("It is now waiting for others.")
    messages.success(request, done % {"title": readable.unmasked(gate.title)} + waiting)
    return redirect("inbox:list")


def _decide(caller: Caller, gate: GateRow, form: DecisionForm) -> str:
    if not form.is_valid():
        incomplete = _("The form was incomplete. Read the request again, then decide.")
        raise Refusal("validation_error", str(form.errors.get("comment", [incomplete])[0]))
    value = {name: value for name, value in form.cleaned_data.items() if value}
    decide(caller=caller, run_id=gate.run_id, node_id=gate.node_id, value=value, gate_id=gate.id)
    return value["action"]
