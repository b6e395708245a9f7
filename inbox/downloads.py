"""Answers with a user's file in such a way that it cannot act as our site."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from openwop_host.approvals.attachments import PDF, UNKNOWN

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"


def respond(name: str, media_type: str, data: bytes, *, inline: bool = False) -> HttpResponse:
    """`media_type` is the one that we judged. A file of no known type is never shown inline."""
    inline = inline and media_type != UNKNOWN
    headers = {
        "Content-Disposition": content_disposition_header(not inline, name),
        # Some browsers will not start their PDF viewer in a sandbox. The viewer has an origin of its own.
        "Content-Security-Policy": _POLICY if inline and media_type == PDF else f"{_POLICY}; sandbox",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "SAMEORIGIN",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(data, content_type=media_type, headers=headers)
