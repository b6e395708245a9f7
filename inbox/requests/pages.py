"""A requester's pages: raising a request, correcting it and withdrawing it."""

import secrets
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from identity.callers import Caller
from inbox import items, readable
from inbox.policy_forms import batches, route_preview
from inbox.policy_forms.forms import PolicyForm
from inbox.requests import corrections, sending, withdrawing
from inbox.requests.fields import TextField
from inbox.requests.forms import RequestForm, form_for
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import moment
from openwop_host.engine.workflow import PLAIN_APPROVAL, Workflow
from openwop_host.runs import admission, catalogue, models, outcomes, rows, story
from openwop_host.runs.story import Story

form_page = require_http_methods(["GET", "HEAD", "POST"])


def startable(caller: Caller) -> dict[str, Workflow]:
    """Policies come first, and the built-in `approval` last."""
    found, origin = {}, admission.origin_of(caller)
    stored = models.Workflow.objects.filter(current__fixture=False).values_list("id", flat=True)
    for workflow_id in stored:
        try:
            found[workflow_id] = admission.startable(workflow_id, origin, "workflow").workflow
        except Refusal:
            continue
    order = sorted(found.values(), key=lambda w: (not w.policy, w.id == PLAIN_APPROVAL, w.document["name"].casefold()))
    return {workflow.id: workflow for workflow in order}


def _posted(request: HttpRequest) -> tuple[Any, Any]:
    return (request.POST, request.FILES) if request.method == "POST" else (None, None)


def _is_ready(form: RequestForm | PolicyForm) -> bool:
    """A form that was sent for another row is read, so that its files are kept, and comes back without complaint."""
    is_valid = form.is_valid()
    if isinstance(form, PolicyForm) and form.adds_row:
        form.errors.clear()
        return False
    return is_valid


def _story_or_404(caller: Caller, request_id: str) -> Story:
    try:
        return story.of(caller, request_id)
    except Refusal:
        raise Http404 from None


def _render(request: HttpRequest, template: str, form: forms.Form, **context: Any) -> HttpResponse:
    return render(request, f"requests/{template}.html", {"form": form, **context}, status=400 if form.errors else 200)


@never_cache
@form_page
@login_required
def new(request: HttpRequest) -> HttpResponse:
    caller = items.caller_of(request)
    workflows = startable(caller)
    cards = [each for each in workflows.values() if each.id != batches.BATCH]  # a batch starts from a policy's form
    chosen = request.GET.get("workflow") or (cards[0].id if len(cards) == 1 else "")
    if not chosen:
        return render(request, "requests/kinds.html", {"cards": cards})
    if not (workflow := workflows.get(chosen)):
        raise Http404
    policy, earlier = workflow.policy, None
    form = PolicyForm(policy, caller, *_posted(request)) if policy else form_for(request, caller, workflow)
    once = request.POST.get("once") or secrets.token_hex(16)
    if _is_ready(form):
        try:
            return _sent(request, sending.send(form, workflow.id, once, another="another" in request.POST))
        except sending.SentBefore as question:
            earlier = {"request": question.earlier, "at": moment(question.earlier.created_at)}
        except Refusal as refusal:
            form.show(refusal)
    context: dict[str, Any] = {"workflow": workflow, "has_others": len(cards) > 1, "once": once, "earlier": earlier}
    if isinstance(form, PolicyForm):
        context |= {
            "route_preview": route_preview.of(form, caller.id),
            "takes_batch": not batches.why_not(caller, form.policy),
        }
    return _render(request, "new", form, **context)


def _sent(request: HttpRequest, request_id: str) -> HttpResponse:
    if models.Request.objects.filter(pk=request_id, outcome="failed").exists():
        messages.error(request, _("Your request failed before anyone was asked. Give an admin this page's address."))
    else:
        messages.success(request, _("Your request was sent."))
    return redirect("requests:show", request_id)


@never_cache
@form_page
@login_required
def correct(request: HttpRequest, request_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    told = _story_or_404(caller, request_id)
    may_correct, stored = corrections.may_correct(caller, told.request), catalogue.current(told.request.workflow_id)
    # A form that comes too late is shown again, so that what was typed is not lost.
    run = corrections.policy_run(told.request)
    is_theirs = caller.id in (told.request.owner_id, told.request.asker_id if run else None)
    if not stored or not (may_correct or (request.method == "POST" and is_theirs)):
        messages.info(request, _("This request is not waiting for a correction from you."))
        return redirect("requests:show", request_id)
    form = (
        PolicyForm(run.policy, caller, *_posted(request), earlier=run.values)
        if run
        else form_for(request, caller, stored.workflow, corrections.inputs_of(told.request))
    )
    after = request.POST.get("after", corrections.round_of(told.request))
    if _is_ready(form):
        try:
            corrections.resubmit(caller, request_id, form.changes(), after=after)
        except Refusal as refusal:
            form.show(refusal)
        else:
            messages.success(request, _("Your correction was sent."))
            return redirect("requests:show", request_id)
    ahead = route_preview.of_change(form, run) if run and isinstance(form, PolicyForm) else None
    return _render(request, "correct", form, asked=told.request, after=after, wishes=_wishes(told), route_preview=ahead)


def _wishes(told: Story) -> list[dict[str, str]]:
    """What those who last sent it back want changed."""
    sent_back = [gate for step in told.steps for gate in step.rounds if gate.outcome == outcomes.SENT_BACK]
    last = max(sent_back, key=lambda gate: gate.closed_at or 0, default=None)
    return [
        {"name": vote["voter"]["name"], "text": vote["refineFeedback"].get("text") or vote.get("comment", "")}
        for vote in (rows.votes_of(last.id) if last else ())
        if "refineFeedback" in vote
    ]


class WithdrawalForm(forms.Form):
    reason = TextField(
        label=gettext_lazy("Why?"),
        required=False,
        max_length=500,
        widget=forms.Textarea({"rows": 3, "dir": "auto", "autofocus": True}),
    )


@never_cache
@form_page
@login_required
def withdraw(request: HttpRequest, request_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    asked = _story_or_404(caller, request_id).request
    batch = asked.parent if asked.parent and withdrawing.may_withdraw(caller, asked.parent) else None
    form = WithdrawalForm(request.POST if request.method == "POST" else None)
    if not form.is_valid() and withdrawing.may_withdraw(caller, asked):
        return _render(request, "withdraw", form, asked=asked, batch=batch)
    chosen = batch if batch and request.POST.get("scope") == "all" else asked
    try:
        withdrawing.check(caller, chosen)
        if form.is_valid():
            withdrawing.withdraw(caller, chosen, form.cleaned_data["reason"])
            messages.success(request, _("You withdrew “%(title)s”.") % {"title": readable.unmasked(chosen.title)})
    except Refusal as refusal:
        messages.error(request, _("It was not withdrawn. %s") % refusal.message)
    return redirect("requests:show", request_id)
