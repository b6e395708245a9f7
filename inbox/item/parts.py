"""What is too large for a request's page, a page at a time: the rest of its data, description and files."""

import re
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from inbox import downloads, items, readable
from inbox.item import content, diff, files, markup
from openwop_host.approvals.attachments import PDF
from openwop_host.engine.values import ABSENT, Json
from openwop_host.runs.rows import GateRow

SCALE = 4  # times as much as the request's own page shows
PDF_PAGES = 20


def _numbers(request: HttpRequest, name: str) -> tuple[int, ...]:
    if not re.fullmatch(r"([0-9]{1,9}(\.[0-9]{1,9}){0,64})?", text := request.GET.get(name, "")):
        raise Http404
    return tuple(map(int, text.split("."))) if text else ()


def _start(request: HttpRequest) -> int:
    return next(iter(_numbers(request, "from")), 0)


def _gate(request: HttpRequest, gate_id: str) -> GateRow:
    return items.gate_or_404(items.caller_of(request), gate_id)


def _file(gate: GateRow, attachment_id: str) -> Json:
    if not (listed := [file for file in gate.settings.attachments if file["id"] == attachment_id]):
        raise Http404
    return listed[0]


def _page(request: HttpRequest, gate: GateRow, name: str, **context: Any) -> HttpResponse:
    named = {"gate": gate, "title": readable.unmasked(gate.title), "name": name}
    return render(request, "inbox/item/part.html", context | named)


@never_cache
@require_safe
@login_required
def data(request: HttpRequest, gate_id: str) -> HttpResponse:
    """Of the version that the reader began with, so that an edit cannot splice two together."""
    gate, at, start = _gate(request, gate_id), _numbers(request, "at"), _start(request)
    current, versions = gate.version, {version.number: version for version in diff.versions(gate)}
    try:
        version = versions[_numbers(request, "version")[0]]
        path, value = readable.follow(version.content, at)
    except LookupError:
        raise Http404 from None
    if value is ABSENT or not isinstance(value, str | list | dict) or start >= len(value):
        raise Http404
    gate.version = version.number
    shown = content.writer(gate, SCALE).html(value, at, start)
    return _page(request, gate, readable.place(path), data=shown, is_old=version.number != current)


@never_cache
@require_safe
@login_required
def description(request: HttpRequest, gate_id: str) -> HttpResponse:
    gate = _gate(request, gate_id)
    text = gate.settings.description or ""
    shown, end = markup.page(text, _start(request))
    return _page(request, gate, _("Description"), prose=shown, next=end if end < len(text) else 0)


@never_cache
@require_safe
@login_required
def file(request: HttpRequest, gate_id: str, attachment_id: str) -> HttpResponse:
    gate, start = _gate(request, gate_id), _start(request)
    listed = _file(gate, attachment_id)
    if listed["mediaType"] != PDF:
        text = files.text(listed, start, files.PAGE_BYTES)
        more = text.end if text and text.end < listed["size"] else 0
        return _page(request, gate, listed["name"], file=listed, code=text and text.html, next=more)
    try:
        count = files.pdf_page(attachment_id, start + 1)[0]
    except files.Unreadable:
        count = 0
    end = min(start + PDF_PAGES, count)
    pages = range(start + 1, end + 1)
    return _page(request, gate, listed["name"], file=listed, pages=pages, count=count, next=end if end < count else 0)


@require_safe
@login_required
def pdf_page(request: HttpRequest, gate_id: str, attachment_id: str, number: str) -> HttpResponse:
    if _file(_gate(request, gate_id), attachment_id)["mediaType"] != PDF:
        raise Http404
    try:
        picture = files.pdf_page(attachment_id, int(number))[1]
    except files.Unreadable:
        raise Http404 from None
    return downloads.respond(f"page-{number}.png", "image/png", picture, inline=True)
