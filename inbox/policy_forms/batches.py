"""Starting a batch of one policy from a spreadsheet: the upload, its preview, and sending."""

import hashlib
import io

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from identity.callers import Caller
from identity.spreadsheets import ACCEPT
from inbox import downloads, items, spreadsheets
from inbox.fields import uploads
from inbox.policy_forms import sheets
from inbox.requests import sending
from openwop_host.approvals.models import Attachment
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import Json, encode, same
from openwop_host.runs import admission, requests
from openwop_host.runs.models import Run

BATCH = "approval-batch"


class UploadForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("Spreadsheet"),
        widget=forms.FileInput({"accept": ACCEPT}),
        help_text=gettext_lazy(".xlsx or CSV. You see every row before anything is sent."),
    )


def policy_or_404(caller: Caller, policy_id: str) -> Policy:
    """One that the caller may start."""
    try:
        policy = admission.startable(policy_id, admission.origin_of(caller), "workflow").workflow.policy
    except Refusal:
        raise Http404 from None
    if not policy:
        raise Http404
    return policy


def why_not(caller: Caller, policy: Policy) -> str:
    try:
        admission.startable(BATCH, admission.origin_of(caller), "workflow")
    except Refusal:
        return _("Batches have not been opened to you. Ask an admin.")
    return sheets.why_not(policy)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def upload(request: HttpRequest, policy_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    policy = policy_or_404(caller, policy_id)
    form, obstacle = UploadForm(), why_not(caller, policy)
    if request.method == "POST" and not obstacle and (form := UploadForm(request.POST, request.FILES)).is_valid():
        file = form.cleaned_data["file"]
        try:
            sheets.open_sheet(policy, content := file.read())
            return redirect("policy_forms:batch", policy.id, uploads.keep(caller, file.name, content))
        except ValidationError as error:
            form.add_error("file", error)
    context = {"policy": policy, "form": form, "obstacle": obstacle, "columns": sheets.described(policy)}
    context["most"] = settings.INBOX_FAN_OUT.max_fan_out
    return render(request, "policy_forms/upload.html", context, status=400 if form.errors else 200)


@require_safe
@login_required
def blank(request: HttpRequest, policy_id: str) -> HttpResponse:
    policy, file = policy_or_404(items.caller_of(request), policy_id), io.BytesIO()
    spreadsheets.write(file, "xlsx", list(sheets.columns(policy).values()), [])
    return downloads.respond(f"{policy.id}.xlsx", spreadsheets.MEDIA_TYPES["xlsx"], file.getvalue())


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def preview(request: HttpRequest, policy_id: str, file_id: str) -> HttpResponse:
    """One upload is sent once, and only as it was shown."""
    caller = items.caller_of(request)
    policy, (file, content) = policy_or_404(caller, policy_id), uploads.kept_or_404(caller, file_id)
    once = f"{policy.id} {file.id}"
    if sent := sending.sent_before(caller, once):
        return _sent_already(request, sent)
    try:
        batch = sheets.read(policy, caller, content)
    except ValidationError as error:  # the policy has changed
        messages.error(request, error.messages[0])
        return redirect("policy_forms:upload", policy.id)
    shown = hashlib.sha256(encode([[line.values, line.chain] for line in batch.good])).hexdigest()
    title, problem = " ".join(request.POST.get("title", "").replace("\0", "").split())[:500], ""
    title = title or _title(policy, file)
    if request.method == "POST" and (request.POST.get("shown") != shown or not batch.good):
        problem = _("Something has changed since you saw these rows. Look at them again.")
    elif request.method == "POST":
        try:
            sent = sending.start(caller, once, BATCH, {"workflowId": policy.id, "title": title, "items": batch.items})
        except Refusal as refusal:
            problem = refusal.message
        else:
            messages.success(request, _sent_words(batch))
            return redirect("requests:show", sent)
    if problem and (sent := sending.sent_before(caller, once)):  # the other half of a double click got there first
        return _sent_already(request, sent)
    context = {"policy": policy, "file": file, "batch": batch, "shown": shown, "title": title, "problem": problem}
    context["earlier"] = _same_batch(caller, policy, batch.items)
    return render(request, "policy_forms/batch.html", context, status=409 if problem else 200)


def _sent_already(request: HttpRequest, batch_id: str) -> HttpResponse:
    messages.info(request, _("This spreadsheet has been sent, once."))
    return redirect("requests:show", batch_id)


def _title(policy: Policy, file: Attachment) -> str:
    return f"{policy.name}: {file.name.rpartition('.')[0] or file.name}"


def _sent_words(batch: sheets.Batch) -> str:
    words = ngettext("%s request was sent.", "%s requests were sent.", len(batch.good)) % f"{len(batch.good):,}"
    numbers = ", ".join(str(line.number) for line in batch.bad[:30]) + ("…" if batch.bad[30:] else "")
    left_out = ngettext("Row %s was left out.", "Rows %s were left out.", len(batch.bad)) % numbers
    return f"{words} {left_out}" if numbers else words


def _same_batch(caller: Caller, policy: Policy, wanted: list[Json]) -> str | None:
    """Without `unique`, nothing else would notice a file that is uploaded twice."""
    latest = Run.objects.filter(owner=caller.id, workflow_id=BATCH).exclude(status="cancelled").order_by("-id")
    for run_id in latest.values_list("pk", flat=True)[: 0 if policy.unique else 10]:
        inputs = requests.inputs_of(run_id)
        if inputs.get("workflowId") == policy.id and same(inputs.get("items"), wanted):
            return run_id
    return None
