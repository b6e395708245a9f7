"""A request's record and its pack, for those who read its part of the register."""

import tempfile
from typing import cast

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from identity.models import Account
from inbox.audit import names, pack, record
from inbox.audit.evidence import Evidence
from inbox.audit.inclusion import Prover
from inbox.reports import access
from openwop_host.runs.models import Gate, Request


def _permitted(request: HttpRequest, found: Request | None) -> Request:
    """Another policy's request is answered exactly as one that does not exist."""
    if (allowed := access.workflows_open_to(cast(Account, request.user).pk)) == []:
        raise PermissionDenied
    if not found or (allowed is not None and found.workflow_id not in allowed):
        raise Http404
    return found


@never_cache
@require_safe
@login_required
def show(request: HttpRequest, request_id: str = "", gate_id: str = "") -> HttpResponse:
    """Any step's address gives the record of its whole request."""
    if gate_id:
        request_id = Gate.objects.filter(pk=gate_id).values_list("request", flat=True).first() or ""
    found = Request.objects.filter(pk=request_id)
    evidence = Evidence(_permitted(request, found.first()), Prover(), names.Names())
    return render(request, "audit/record.html", record.context_of(evidence))


@never_cache
@require_POST
@login_required
def download_pack(request: HttpRequest, request_id: str) -> FileResponse:
    found, person = _permitted(request, Request.objects.filter(pk=request_id).first()), cast(Account, request.user)
    file, selection = tempfile.TemporaryFile(), {"request": found.pk}  # noqa: SIM115 (the response closes it)
    pack.write(file, [found.pk], person, selection)
    pack.note_in_log(person, list(selection), 1)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"evidence-{found.pk}.zip")
