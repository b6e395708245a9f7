"""An evidence pack: one zip that can be read and checked with no server. docs/audit.md has its format."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
from django.conf import settings
from django.contrib.staticfiles import finders
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from identity import audit
from identity.audit import keys
from identity.models import Account
from inbox.audit import record
from inbox.audit.evidence import Evidence
from inbox.audit.inclusion import Prover
from inbox.audit.names import Names
from openwop_host.approvals.models import AttachmentContent
from openwop_host.engine.values import Json, encode, timestamp
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Request
from openwop_host.runs.rows import GateRow

FORMAT = "openwop-evidence-pack/1"
MOST_REQUESTS = 20_000  # a zip's directory is kept in memory, by its writer and by its readers
_STYLES = ("inbox/base.css", "inbox/item.css", "audit/audit.css")
_READS = 3


def too_many(count: int) -> str:
    """Empty if they fit."""
    message = _("A pack holds %(most)s requests at most, and these are %(count)s. Choose a shorter period.")
    return message % {"most": f"{MOST_REQUESTS:,}", "count": f"{count:,}"} if count > MOST_REQUESTS else ""


@transaction.atomic
def note_in_log(person: Account | None, filters: list[str], count: int) -> None:
    audit.record(person, "pack.exported", "register", filters=filters, requests=count)


def write(
    file: IO[bytes],
    request_ids: Sequence[str],
    person: Account | None,
    selection: Mapping[str, str],
    progress: Callable[[int], object] = int,
) -> int:
    """The caller has checked that `person` may read these. Returns how many records do not match the log."""
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        pack, lines = _Pack(archive), []
        for request_id in request_ids:
            lines.append(pack.add_request(request_id))
            if len(lines) % 20 == 0:
                progress(len(lines))
        about = {
            "format": FORMAT,
            "issuer": settings.INBOX_BASE_URL,
            "createdAt": timestamp(now_ms()),
            "createdBy": person.member.describe() if person else None,
            "selection": dict(selection),
            "requests": list(request_ids),
        }
        key = keys.public_key_text()
        index = {"about": about, "selection": list(selection.items()), "lines": lines, "key": key, "top": ""}
        pack.add("index.html", _page("pack_index", index))
        pack.add("style.css", _style())
        pack.add("public-key.pem", f"-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n".encode())
        manifest = _indented(about | {"files": pack.digests})
        archive.writestr("manifest.json", manifest)
        # It cannot pass for a checkpoint, which is 32 bytes, or for a redaction, which has no `format`.
        archive.writestr("manifest.sig", keys.private_key().sign(manifest))
    return sum(not line["verified"] for line in lines)


class _Pack:
    def __init__(self, archive: ZipFile) -> None:
        self.digests: dict[str, str] = {}
        self._archive, self._files, self._names, self._prover = archive, dict[str, str](), Names(), Prover()

    def add(self, path: str, content: bytes) -> None:
        if path not in self.digests:
            self.digests[path] = hashlib.sha256(content).hexdigest()
            self._archive.writestr(path, content)

    def add_request(self, request_id: str) -> dict[str, Any]:
        """Returns its line of the index."""
        folder = f"requests/{request_id}"
        # No lock is held, so a vote between two of the reads looks like a mismatch. A real one is there each time.
        for _attempt in range(_READS):
            evidence = Evidence(Request.objects.get(pk=request_id), self._prover, self._names)
            if evidence.is_verified:
                break
        context = record.context_of(evidence, lambda _gate, file: f"../../{self._add_file(file)}")
        self.add(f"{folder}/record.html", _page("pack_record", context | {"top": "../../"}))
        rounds = [self._round(evidence, gate, folder) for gate in evidence.every_gate]
        self.add(f"{folder}/record.json", _indented(_facts(evidence) | {"rounds": rounds}))
        self.add(f"{folder}/entries.jsonl", b"".join(encode(each.proof) + b"\n" for each in evidence.signed))
        return {"id": request_id, "verified": evidence.is_verified, **context["heading"]}

    def _add_file(self, file: Json) -> str:
        """Once, however many requests have it, and under a name that any system can unpack."""
        if file["sha256"] not in self._files:
            name = re.sub(r"[^\w.-]+", "_", file["name"]).encode()[-100:].decode(errors="ignore").rstrip(".")
            self._files[file["sha256"]] = path = f"files/{file['sha256'][:16]}-{name}"
            # One that is missing is left for the pack's check to report.
            for data in AttachmentContent.objects.filter(pk=file["id"]).values_list("data", flat=True):
                self.add(path, bytes(data))
        return self._files[file["sha256"]]

    def _round(self, evidence: Evidence, gate: GateRow, folder: str) -> Json:
        paths = {}
        for number, content in evidence.contents(gate).items():
            paths[number] = f"{folder}/shown/{gate.id}-v{number}.json"
            self.add(paths[number], content)
        people, count = evidence.eligible(gate)
        return {
            "id": gate.id,
            "kind": "correction" if gate.settings.is_correction else gate.kind,
            "status": evidence.outcomes.get(gate.id, gate.outcome) or "pending",
            "lapsed": bool(gate.lapsed),
            "openedAt": timestamp(gate.opened_at),
            "closedAt": timestamp(gate.closed_at) if gate.closed_at else None,
            "asked": [ref.ref for ref in gate.who.eligible],
            "requiredApprovals": gate.who.needed,
            "eligible": [person.describe() for person in people],
            "eligibleCount": count,
            "versions": [{"version": number, "path": path} for number, path in paths.items()],
            "files": [file | {"path": self._add_file(file)} for file in gate.settings.attachments],
            "votes": evidence.votes[gate.id],
        }


def _facts(evidence: Evidence) -> Json:
    request = evidence.story.request
    return {
        "id": request.pk,
        "title": request.title,
        "workflowId": request.workflow_id,
        "reference": request.reference or None,
        "owner": evidence.people[request.owner_id].describe(),
        "requester": evidence.people[request.asker_id].describe(),
        "outcome": request.outcome,
        "amount": evidence.story.amount,
        "createdAt": timestamp(request.created_at),
        "decidedAt": timestamp(request.decided_at) if request.decided_at else None,
        "matchedTheLog": evidence.is_verified,
        "steps": [
            {"name": step.name, "status": step.state, "rounds": [gate.id for gate in step.rounds]}
            for step in evidence.steps
        ],
    }


def _indented(value: Json) -> bytes:
    return msgspec.json.format(encode(value)) + b"\n"


def _page(name: str, context: dict[str, Any]) -> bytes:
    return render_to_string(f"audit/{name}.html", context | {"made_at": timezone.now()}).encode()


def _style() -> bytes:
    """With its icons inside, since a browser loads no mask from a file."""

    def inline(found: re.Match[str]) -> str:
        data = base64.b64encode(_static(f"inbox/{found[1]}")).decode()
        return f'url("data:{mimetypes.guess_type(found[1])[0]};base64,{data}")'

    return re.sub(r'url\("(icons/[^"]+)"\)', inline, b"\n".join(map(_static, _STYLES)).decode()).encode()


def _static(name: str) -> bytes:
    return Path(str(finders.find(name))).read_bytes()
