"""A request's address, and downloading what it holds."""

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from inbox import downloads, items
from openwop_host.approvals import attachments
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import ABSENT, encode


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
