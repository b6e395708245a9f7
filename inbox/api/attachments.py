"""Uploading a file, and downloading one through its approval."""

import hashlib

from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError

from inbox import downloads, items
from openwop_host.api.base import ApiView
from openwop_host.api.responses import Response
from openwop_host.approvals import attachments
from openwop_host.engine.errors import invalid

_FRAMING_BYTES = 64 * 1024  # what multipart may add to a file


class Attachments(ApiView):
    scopes = {"POST": "runs:create"}

    def post(self, request: HttpRequest) -> Response:
        # The bridge stops reading an oversized body, so what did arrive must not be taken for the file.
        if int(request.META.get("CONTENT_LENGTH") or 0) > attachments.MAX_BYTES + _FRAMING_BYTES:
            raise attachments.too_large()
        name, data = _file(request)
        return self.once(
            [name, hashlib.sha256(data).hexdigest()],
            lambda _: Response(attachments.describe(attachments.upload(self.caller, name, data)), 201),
        )


def _file(request: HttpRequest) -> tuple[str, bytes]:
    if request.content_type != "multipart/form-data":
        if "filename" not in request.GET:
            raise invalid("filename", "is required in the query, unless the body is multipart/form-data")
        return request.GET["filename"], request.read()
    try:
        files = request.FILES.getlist("file")
    except MultiPartParserError:
        raise invalid("body", "is not well-formed multipart/form-data") from None
    if len(files) != 1:
        raise invalid("file", "must be exactly one file")
    with files[0] as file:
        return file.name or "", file.read()


class ApprovalAttachment(ApiView):
    scopes = {"GET": "approvals:respond runs:read"}

    def get(self, request: HttpRequest, gate_id: str, attachment_id: str) -> HttpResponse:
        listed, data = attachments.read(items.visible_gate(self.caller, gate_id), attachment_id)
        return downloads.respond(listed["name"], listed["mediaType"], data)
