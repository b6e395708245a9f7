"""Uploading a file, and downloading one through its approval."""

import hashlib

from django.http import HttpResponse
from rest_framework.exceptions import ParseError
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request

from inbox import downloads, items
from inbox.api.shapes import ATTACHMENT
from openwop_host.api.base import ApiView
from openwop_host.api.formats import media_type_of
from openwop_host.api.operations import Reply, header, operation, query
from openwop_host.api.responses import Response
from openwop_host.api.shapes import record
from openwop_host.approvals import attachments
from openwop_host.engine.errors import invalid
from openwop_host.engine.schemas import STRING

_FRAMING_BYTES = 64 * 1024  # what multipart may add to a file
_FILE = STRING | {"format": "binary"}


class Attachments(ApiView):
    parser_classes = [MultiPartParser]

    @operation(
        "uploadAttachment",
        "runs:create",
        Reply(201, "Stored. List its `id` in a gate's `attachments`.", ATTACHMENT),
        parameters=[query("filename", STRING, "Required unless the body is multipart.")],
        request={"multipart/form-data": record(file=_FILE), "application/octet-stream": _FILE},
        refusals="payload_too_large",
    )
    def post(self, request: Request) -> Response:
        """Upload a file.

        Send it as the multipart field `file`, or as the whole body with `filename`.
        """
        # The bridge stops reading an oversized body, so what did arrive must not be taken for the file.
        if int(request.META.get("CONTENT_LENGTH") or 0) > attachments.MAX_BYTES + _FRAMING_BYTES:
            raise attachments.too_large()
        name, data = _file(request)
        return self.once(
            [name, hashlib.sha256(data).hexdigest()],
            lambda: Response(attachments.describe(attachments.upload(self.caller, name, data)), 201),
        )


def _file(request: Request) -> tuple[str, bytes]:
    if media_type_of(request) != MultiPartParser.media_type:
        if "filename" not in request.GET:
            raise invalid("filename", "is required in the query, unless the body is multipart/form-data")
        return request.GET["filename"], request.read()
    try:
        files = request.FILES.getlist("file")
    except ParseError:
        raise invalid("body", "is not well-formed multipart/form-data") from None
    if len(files) != 1:
        raise invalid("file", "must be exactly one file")
    with files[0] as file:
        return file.name or "", file.read()


class ApprovalAttachment(ApiView):
    @operation(
        "downloadAttachment",
        "approvals:respond or runs:read",
        Reply(200, "The file, with its `mediaType`.", _FILE, "*/*"),
        parameters=[header("Content-Disposition", "Holds the file's name.", response=[200])],
    )
    def get(self, request: Request, gate_id: str, attachment_id: str) -> HttpResponse:
        """Download one of an item's files."""
        listed, data = attachments.read(items.visible_gate(self.caller, gate_id), attachment_id)
        return downloads.respond(listed["name"], listed["mediaType"], data)
