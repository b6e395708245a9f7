"""Raising a request, withdrawing it, and downloading what it holds."""

import hashlib
import secrets

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from identity.callers import Caller
from inbox import downloads, items, readable
from inbox.item.controls import as_typed
from inbox.requests.forms import ApprovalForm, RequestForm
from openwop_host.api.idempotency import Claim
from openwop_host.api.responses import Response
from openwop_host.approvals import attachments
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import ABSENT, encode
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import actions, admission, models, story

BUILT_IN = "approval"


def _startable(caller: Caller) -> dict[str, Workflow]:
    found = {}
    for workflow_id in (
        models.Workflow.objects.filter(current__fixture=False).order_by("id").values_list("id", flat=True)
    ):
        try:
            found[workflow_id] = admission.startable(workflow_id, admission.origin_of(caller), "workflow").workflow
        except Refusal:
            continue
    return {BUILT_IN: found[BUILT_IN]} | found


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def new(request: HttpRequest) -> HttpResponse:
    caller = items.caller_of(request)
    workflows = _startable(caller)
    if not (workflow := workflows.get(request.GET.get("workflow", BUILT_IN))):
        raise Http404
    sent = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = (ApprovalForm if workflow.id == BUILT_IN else RequestForm)(caller, workflow, *sent)
    if form.is_valid():
        try:
            return _show_run(request, _start_once(form, request.POST.get("once") or secrets.token_hex(16)))
        except Refusal as refusal:
            form.show(refusal)
    context = {"form": form, "workflow": workflow, "workflows": workflows.values(), "once": secrets.token_hex(16)}
    return render(request, "requests/new.html", context, status=400 if form.is_bound else 200)


def _start_once(form: RequestForm, token: str) -> str:
    """The same page sent twice with the same content makes one run. Its files count by digest, not by id."""
    inputs = form.inputs()
    content = inputs | {name: [(file.name, file.sha256) for file in files] for name, files in form.kept.items()}
    key = hashlib.sha256(encode([form.caller.id, token, form.workflow.id, content])).hexdigest()
    admitted = actions.admit(form.caller, {"workflowId": form.workflow.id, "inputs": inputs})
    answer = Claim(key, "new-request", None).run(lambda: Response({"runId": actions.start_run(admitted).id}, 201))
    if "runId" not in answer.data:
        raise Refusal(answer.data["error"], answer.data["message"])
    return answer.data["runId"]


def _show_run(request: HttpRequest, run_id: str) -> HttpResponse:
    gate_id = models.Gate.objects.filter(root_id=run_id).order_by("id").values_list("id", flat=True).first()
    if gate_id:
        messages.success(request, _("Your request was sent."))
        return redirect("inbox:item", gate_id)
    if models.Run.objects.filter(pk=run_id, status="failed").exists():
        messages.error(request, _("The workflow failed before it asked anyone. Tell an admin: run %s.") % run_id)
    else:
        messages.success(request, _("The workflow was started. It has asked nobody for a decision so far."))
    return redirect("inbox:list")


@require_POST
@login_required
def withdraw(request: HttpRequest, gate_id: str) -> HttpResponse:
    gate = items.gate_or_404(items.caller_of(request), gate_id)
    run_id = gate.run_id if request.POST.get("scope") == "item" else gate.root_id
    reason = as_typed(request.POST.get("reason", "")).replace("\0", "").strip()
    try:
        if len(reason) > 500:
            raise Refusal("validation_error", _("The reason can have at most 500 characters."))
        actions.cancel_run(items.caller_of(request), run_id, reason or None)
    except Refusal as refusal:
        causes = {"not_found": _("Only whoever sent it can withdraw it."), "run_terminal": _("It has already ended.")}
        messages.error(request, _("It was not withdrawn. %s") % causes.get(refusal.code, refusal.message))
    else:
        messages.success(request, _("You withdrew “%(title)s”.") % {"title": readable.unmasked(gate.title)})
    return redirect(reverse("inbox:item", args=[gate.id], query=request.GET))


@require_safe
@login_required
def file(request: HttpRequest, gate_id: str, attachment_id: str) -> HttpResponse:
    try:
        listed, content = attachments.read(items.gate_or_404(items.caller_of(request), gate_id), attachment_id)
    except Refusal:
        raise Http404 from None
    return downloads.respond(listed["name"], listed["mediaType"], content, inline="inline" in request.GET)


@require_safe
@login_required
def data(request: HttpRequest, gate_id: str) -> HttpResponse:
    gate = items.gate_or_404(items.caller_of(request), gate_id)
    if gate.content is ABSENT:
        raise Http404
    return downloads.respond(f"request-{gate.id}-v{gate.version}.json", "application/json", encode(gate.content))


@require_safe
@login_required
def show(request: HttpRequest, request_id: str) -> HttpResponse:
    """A request's address leads to its open step, or else to its last."""
    try:
        told = story.of(items.caller_of(request), request_id)
    except Refusal:
        raise Http404 from None
    gates = [*told.questions, *(step.rounds[-1] for step in told.steps if step.rounds and step.readable)]
    if not gates:
        return redirect(reverse("inbox:list", query={"view": "mine", "batch": request_id}))
    return redirect("inbox:item", next((gate for gate in gates if not gate.outcome), gates[-1]).id)
