"""The audit log for auditors, who need not be admins: search, export and verification."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import wraps
from typing import Any, NamedTuple

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from identity import directory
from identity.audit import proofs, sealing, verifying
from identity.audit.models import Link, Redaction
from identity.models import Account, AuditEntry
from inbox import readable, spreadsheets
from inbox.audit import names, sentences
from inbox.reports.filters import people_named
from openwop_host.engine.values import dumps
from openwop_host.runs import searching
from openwop_host.runs.models import Gate, Request

PAGE_SIZE = 50
MOST_PEOPLE = 20  # that a name may fit
_CHUNK = 500
_GATE, _RUN = "gate:", "run:"  # how the targets of entries about a request start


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


class Search(forms.Form):
    q = forms.CharField(label=_("Search"), required=False, max_length=200)
    person = forms.CharField(label=_("By or about"), required=False, max_length=256)
    kind = forms.ChoiceField(
        label=_("Kind"),
        required=False,
        choices=[("", _("Any")), *((kind, label) for kind, (label, _starts) in sentences.KINDS.items())],
    )
    since = forms.DateField(label=_("From"), required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label=_("To"), required=False, widget=forms.DateInput({"type": "date"}))
    before = forms.IntegerField(required=False, min_value=0, max_value=2**62)

    def clean_person(self) -> list[Account]:
        ids = people_named(self.cleaned_data["person"]) or []
        if len(ids) > MOST_PEOPLE:
            raise forms.ValidationError(_("Type more of the name."))
        return list(Account.objects.filter(pk__in=ids))

    def entries(self) -> QuerySet[AuditEntry]:
        if not self.is_valid():
            return AuditEntry.objects.none()
        found, asked = AuditEntry.objects.all(), self.cleaned_data
        for word in asked["q"].split()[:10]:
            named = Account.objects.filter(Q(email__icontains=word) | Q(name__icontains=word) | Q(service_name=word))
            text = Q(action__icontains=word) | Q(target__icontains=word) | Q(details__icontains=word)
            found = found.filter(text | Q(actor__in=named) | _about_an_item_with(word))
        if asked["person"]:
            found = found.filter(_by_or_about(asked["person"]))
        if asked["kind"]:
            found = found.filter(sentences.of_kind(asked["kind"]))
        if asked["since"]:
            found = found.filter(at__gte=_midnight(asked["since"]))
        return found.filter(at__lt=_midnight(asked["until"]) + timedelta(days=1)) if asked["until"] else found


def _by_or_about(people: list[Account]) -> Q:
    """An entry's link names its target by id, which finds those from before a change of address."""
    refs = [ref for person in people for ref in (person.ref, f"user:{person.subject_id}")]
    found = Q(actor__in=people) | Q(target__in=refs) | Q(id__in=Link.objects.filter(target__in=refs).values("entry"))
    for person in people:
        found |= Q(details__contains=dumps(person.ref)) | Q(details__contains=dumps(person.subject_id))
    return found


def _about_an_item_with(word: str) -> Q:
    """An entry names its item by id alone, while people know it by its title, amount or data."""
    item = Gate.objects.filter(pk=Substr(OuterRef("target"), len(_GATE) + 1), search__contains=searching.fold(word))
    asked = Request.objects.filter(pk=Substr(OuterRef("target"), len(_RUN) + 1), title__icontains=word)
    return Q(Q(target__startswith=_GATE), Exists(item)) | Q(Q(target__startswith=_RUN), Exists(asked))


def _midnight(day: date) -> datetime:
    return datetime.combine(min(max(day, date(1970, 1, 2)), date(9000, 1, 1)), time(), timezone.get_current_timezone())


@for_auditors
def page(request: HttpRequest) -> HttpResponse:
    search = Search(request.GET)
    found = search.entries().select_related("actor").order_by("-id")
    if before := search.cleaned_data.get("before"):
        found = found.filter(id__lt=before)
    entries = list(found[: PAGE_SIZE + 1])
    context = {
        "tab": "log",
        "search": search,
        "rows": list(_rows(entries[:PAGE_SIZE])),
        "next": entries[-2].id if len(entries) > PAGE_SIZE else None,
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
    found = Search(request.GET).entries()
    lines, media_type = (_csv(found), "text/csv") if form == "csv" else (_json_lines(found), "application/jsonl")
    headers = {"Content-Disposition": f'attachment; filename="audit-log.{form}"'}
    return StreamingHttpResponse(lines, content_type=f"{media_type}; charset=utf-8", headers=headers)


def _chunks(found: QuerySet[AuditEntry]) -> Iterator[list[proofs.Proof]]:
    """Each entry with its proof, and who its actor is."""
    after, columns = 0, ("id", "actor__email", "actor__service_name")
    while rows := list(found.filter(id__gt=after).order_by("id").values_list(*columns)[:_CHUNK]):
        after, proved = rows[-1][0], proofs.of([row[0] for row in rows])
        yield [proved[key] | {"actor": email or service or ""} for key, email, service in rows]


def _json_lines(found: QuerySet[AuditEntry]) -> Iterator[str]:
    for chunk in _chunks(found):
        yield "".join(dumps(line) + "\n" for line in chunk)


def _csv(found: QuerySet[AuditEntry]) -> Iterator[str]:
    lines = ((proofs.header(line), line) for chunk in _chunks(found) for line in chunk)
    rows = ([e["seq"], e["at"], at["actor"], e["action"], e["target"], e["details"], at["hash"]] for e, at in lines)
    return spreadsheets.csv_lines(["sequence", "at", "actor", "action", "target", "details", "hash"], rows)
