"""Files that go with a request: uploading one, tying it to a gate, and purging those that no gate used."""

import hashlib
import re
import secrets
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from identity.callers import Caller
from openwop_host.approvals.models import Attachment, AttachmentContent
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import tree
from openwop_host.runs.models import Run
from openwop_host.runs.rows import GateRow, Origin

MAX_BYTES = 20 * 2**20
KEPT_UNUSED_MS = 7 * 86_400_000
PDF, UNKNOWN = "application/pdf", "application/octet-stream"
# The only types that are ever shown in a page. SVG is not among them, because it can hold script.
_SIGNATURES = {
    PDF: rb"%PDF-",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def too_large() -> Refusal:
    return Refusal("payload_too_large", f"A file may have {MAX_BYTES // 2**20} MiB at most.")


def upload(caller: Caller, name: str, data: bytes) -> Attachment:
    if len(data) > MAX_BYTES:
        raise too_large()
    if not data:
        raise invalid("file", "is empty")
    # A direction override, which is not printable, can make "fdp.exe" read as "exe.pdf".
    if not 0 < len(name.strip()) <= len(name) <= 255 or re.search(r"[/\\]", name) or not _is_legible(name):
        raise invalid("filename", "must have 1 to 255 characters, with no slashes or control characters")
    media_type = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), UNKNOWN)
    digest = hashlib.sha256(data).hexdigest()
    with transaction.atomic():
        attachment = Attachment.objects.create(
            id=secrets.token_hex(16),
            owner_id=caller.id,
            name=name,
            size=len(data),
            sha256=digest,
            media_type=media_type,
        )
        AttachmentContent.objects.create(attachment=attachment, data=data)
        _plan_purge(attachment.id)
    return attachment


def _is_legible(name: str) -> bool:
    return not re.search("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", name)


def describe(attachment: Attachment) -> Json:
    return {
        "id": attachment.id,
        "name": attachment.name,
        "size": attachment.size,
        "sha256": attachment.sha256,
        "mediaType": attachment.media_type,
    }


def read(gate: GateRow, attachment_id: str) -> tuple[Json, bytes]:
    """A file is reached only through a gate that lists it, so it is visible exactly as that gate is."""
    for listed in gate.settings.attachments:
        if listed["id"] == attachment_id:
            return listed, bytes(AttachmentContent.objects.get(pk=attachment_id).data)
    raise Refusal("not_found", "This approval has no such attachment.")


def own_uploads(ids: Sequence[str], origin: Origin) -> list[Attachment]:
    """Someone else's upload is answered exactly as one that does not exist."""
    found = Attachment.objects.filter(owner_id=origin.requesters[0]).in_bulk(ids) if ids else {}
    for index, attachment_id in enumerate(ids):
        if attachment_id not in found:
            raise invalid(f"attachments[{index}]", "is not a file that the run's owner has uploaded")
    return [found[attachment_id] for attachment_id in ids]


def hand_over(ids: Sequence[str], uploader_id: int, owner_id: int) -> None:
    """New files that a requester adds to a request which another account owns."""
    Attachment.objects.filter(pk__in=ids, owner_id=uploader_id, used=False).update(owner_id=owner_id)


def attach(_tree: tree.Tree, run: tree.LiveRun, command: OpenInterrupt) -> None:
    """Replaces the ids with names and digests, which every vote's `contentDigest` then covers."""
    ids, command.settings.attachments = command.settings.attachments, []
    if not ids:
        return
    # Marked before they are read, so that a purge either comes wholly before this or leaves them alone.
    mine = Attachment.objects.filter(pk__in=ids, owner_id=run.origin.requesters[0])
    mine.filter(used=False).update(used=True)
    try:
        command.settings.attachments = [describe(attachment) for attachment in own_uploads(ids, run.origin)]
    except Refusal as refusal:
        # Raising would undo the vote or the timer that led here, and do so each time.
        if not run.machine.state.outcome:
            run.machine.fail(refusal.record(), command.node_id)


def _plan_purge(attachment_id: str) -> None:
    outbox.schedule("purge-upload", attachment_id, {"id": attachment_id}, due_at=outbox.now_ms() + KEPT_UNUSED_MS)


def purge(payload: Json) -> None:
    unused = Attachment.objects.filter(pk=payload["id"], used=False)
    if not (attachment := unused.first()):
        return
    unfinished = Run.objects.filter(owner_id=attachment.owner_id).exclude(status__in=TERMINAL)
    named = Q(state__contains=attachment.id) | Q(large_values__text__contains=attachment.id)
    awaited = unfinished.filter(named).exists()  # by a gate that is still to open
    with transaction.atomic():
        if awaited:
            _plan_purge(attachment.id)
        elif still_unused := unused.select_for_update().first():
            still_unused.delete()
