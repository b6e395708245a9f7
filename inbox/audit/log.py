"""The audit log for auditors, who need not be admins: search, export and verification."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, NamedTuple

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from identity import directory
from identity.audit import proofs, sealing, verifying
from identity.audit.models import Redaction
from identity.models import Account, AuditEntry
from inbox import readable, spreadsheets
from inbox.audit import lines, names, sentences
from inbox.audit.search import Search
from openwop_host.engine.values import dumps

PAGE_SIZE = 50
CHUNKS_WHILE_WAITING = 3
_CHUNK = 500


def is_auditor(request: HttpRequest) -> bool:
    person = getattr(request, "user", None)
    return isinstance(person, Account) and directory.holds_role(person.pk, "auditor", "admin")


def for_auditors(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def checked(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not is_auditor(request):
            raise PermissionDenied
        return view(request, **kwargs)

    return never_cache(login_required(checked))


class Row(NamedTuple):
    entry: AuditEntry
    said: sentences.Sentence
    request_id: str
    is_redacted: bool


@for_auditors
def page(request: HttpRequest) -> HttpResponse:
    search = Search(request.GET)
    if is_behind := search.is_narrowed and lines.catch_up(CHUNKS_WHILE_WAITING):
        lines.hurry()
    found = search.ids().order_by("-id")
    if before := search.cleaned_data.get("before"):
        found = found.filter(id__lt=before)
    ids = list(found[: PAGE_SIZE + 1])
    entries = AuditEntry.objects.filter(id__in=ids[:PAGE_SIZE]).select_related("actor").order_by("-id")
    context = {
        "tab": "log",
        "search": search,
        "is_behind": is_behind,
        "rows": list(_rows(list(entries))),
        "next": ids[-2] if len(ids) > PAGE_SIZE else None,
        "check": request.method == "POST" and verifying.verify(),
    }
    return render(request, "audit/log.html", context)


def _rows(entries: list[AuditEntry]) -> Iterator[Row]:
    known = names.Names(since=entries[-1].pk if entries else 0)
    requests = names.requests_of({entry.target for entry in entries})
    redacted = set(Redaction.objects.filter(entry__in=entries).values_list("entry", flat=True))
    for entry in entries:
        about = requests.get(entry.target)
        said = sentences.of(entry, known, readable.unmasked(about.title) if about else "")
        yield Row(entry, said, about.pk if about else "", entry.pk in redacted)


@for_auditors
def export(request: HttpRequest, form: str) -> StreamingHttpResponse:
    sealing.seal_all()
    if (search := Search(request.GET)).is_narrowed:
        lines.catch_up()
    found = search.ids()
    content, media_type = (_csv(found), "text/csv") if form == "csv" else (_json_lines(found), "application/jsonl")
    headers = {"Content-Disposition": f'attachment; filename="audit-log.{form}"'}
    return StreamingHttpResponse(content, content_type=f"{media_type}; charset=utf-8", headers=headers)


def _chunks(found: QuerySet[Any, int]) -> Iterator[list[proofs.Proof]]:
    """Each entry with its proof, and who its actor is."""
    after, columns = 0, ("id", "actor__email", "actor__service_name")
    while ids := list(found.filter(id__gt=after).order_by("id")[:_CHUNK]):
        after, proved = ids[-1], proofs.of(ids)
        rows = AuditEntry.objects.filter(id__in=ids).order_by("id").values_list(*columns)
        yield [proved[key] | {"actor": email or service or ""} for key, email, service in rows]


def _json_lines(found: QuerySet[Any, int]) -> Iterator[str]:
    for chunk in _chunks(found):
        yield "".join(dumps(line) + "\n" for line in chunk)


def _csv(found: QuerySet[Any, int]) -> Iterator[str]:
    proved = ((proofs.header(line), line) for chunk in _chunks(found) for line in chunk)
    rows = ([e["seq"], e["at"], at["actor"], e["action"], e["target"], e["details"], at["hash"]] for e, at in proved)
    return spreadsheets.csv_lines(["sequence", "at", "actor", "action", "target", "details", "hash"], rows)
