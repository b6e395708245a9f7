"""Keeps a narrow copy of the log for its filters, since an index on the log itself would cost every vote."""

import re
from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef

from identity.audit import sealing
from identity.audit.models import Checkpoint, Link, SigningKey
from identity.models import AuditEntry
from inbox.reports import index
from inbox.reports.models import Copied, Gist, Line, Mention
from inbox.reports.shapes import key_of
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import searching

CHUNK = 500
GATE, RUN = "gate:", "run:"  # how the targets of entries about a request start
_OWN_TO_A_VOTE = re.compile(r'"(?:at|contentDigest)":"[^"]*"')
_PERSON = re.compile(r'"((?:user|service):[^"\\]{1,290}|[0-9a-f]{24})"')  # a ref, or a subject id
_JOB = "index-log", "entries"


def start(**kwargs: object) -> None:
    """After a migration."""
    if getattr(kwargs["sender"], "label", "") == "reports":
        outbox.schedule(*_JOB, {}, due_at=outbox.now_ms() + index.EVERY_MS, lease_ms=120_000)


def job(payload: Json) -> int:
    return outbox.now_ms() + (0 if catch_up(1) else index.EVERY_MS)


@transaction.atomic
def hurry() -> None:
    outbox.wake(*_JOB, {}, lease_ms=120_000)


def catch_up(most_chunks: int = 2**31) -> bool:
    """Returns whether any entry is left."""
    for _ in range(most_chunks):
        ids, sequence = _next()
        if not ids:
            return False
        with transaction.atomic():
            SigningKey.objects.select_for_update().first()  # as a redaction does, so no old text is copied after one
            _copy(ids)
            if sequence:
                Copied.objects.update_or_create(pk=1, defaults={"sequence": sequence})
    return bool(_next()[0])


def _next() -> tuple[list[int], int]:
    """Entries to copy, and the link that they reach. It goes by the chain, since ids can commit out of order."""
    last = Checkpoint.objects.order_by("at_sequence").last()  # first, or one that is sealed meanwhile is in neither
    after = Copied.objects.values_list("sequence", flat=True).first() or 0
    links = Link.objects.filter(sequence__gt=after).order_by("sequence").values_list("sequence", "entry")
    if sealed := dict(links[:CHUNK]):
        return list(sealed.values()), max(sealed)
    fresh = sealing.unsealed(last).filter(~Exists(Line.objects.filter(pk=OuterRef("pk"))))
    return list(fresh.values_list("pk", flat=True)[:CHUNK]), 0


def redacted(entry_ids: Collection[int], **signal: object) -> None:
    old = Line.objects.filter(pk__in=entry_ids)
    gists = set(old.values_list("gist", flat=True))
    old.delete()
    Gist.objects.filter(~Exists(Line.objects.filter(gist=OuterRef("pk"))), pk__in=gists).delete()
    _copy(entry_ids)


def _copy(entry_ids: Collection[int]) -> None:
    lines, keys = [], dict[str, int]()
    entries = AuditEntry.objects.filter(pk__in=entry_ids).values_list(
        "pk", "at", "actor", "action", "target", "details"
    )
    for key, at, actor, action, target, details in entries:
        item = target if target.startswith((GATE, RUN)) else ""
        details = _OWN_TO_A_VOTE.sub("", details) if action.startswith("vote.") else details
        said = f'{action} "{target.partition(":")[0] + ":" if item else target}" {details}'
        keys[said] = keys.get(said) or key_of(said)
        ms = int(at.timestamp() * 1000)
        lines.append(Line(id=key, at=ms, actor=actor, action=action, gist_id=keys[said], item=item))
    gists = [Gist(key, searching.fold(said)) for said, key in keys.items()]
    mentions = [Mention(ref=ref, gist_id=key) for said, key in keys.items() for ref in set(_PERSON.findall(said))]
    for rows in (gists, mentions, lines):
        index.insert(rows, "ON CONFLICT DO NOTHING")
