"""What a policy's form asks for while it is filled in: its totals, and who would be asked."""

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from inbox import items
from inbox.policy_forms import batches, route_preview
from inbox.policy_forms.forms import PolicyForm
from inbox.requests import corrections
from openwop_host.engine.errors import Refusal
from openwop_host.runs import story


@require_POST
@login_required
def of_new(request: HttpRequest, policy_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    form = PolicyForm(batches.policy_or_404(caller, policy_id), caller, request.POST)
    return render(request, "policy_forms/preview.html", {"form": form, "route_preview": route_preview.of_new(form)})


@require_POST
@login_required
def of_correction(request: HttpRequest, request_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    try:
        asked = story.of(caller, request_id).request
    except Refusal:
        raise Http404 from None
    if not (corrections.may_correct(caller, asked) and (run := corrections.policy_run(asked))):
        raise Http404
    form = PolicyForm(run.policy, caller, request.POST, earlier=run.values)
    return render(
        request, "policy_forms/preview.html", {"form": form, "route_preview": route_preview.of_change(form, run)}
    )
