"""The audit log for auditors, who need not be admins: search, export and verification."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Substr
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from identity import directory
from identity.audit import proofs, sealing, verifying
from identity.models import Account, AuditEntry
from inbox import readable, spreadsheets
from openwop_host.engine.values import dumps, loads
from openwop_host.runs import searching
from openwop_host.runs.models import Gate

PAGE_SIZE = 50
_CHUNK = 500
_GATE = "gate:"  # how the target of an entry about an item starts


def is_auditor(request: HttpRequest) -> bool:
    person = getattr(request, "user", None)
    return isinstance(person, Account) and directory.holds_role(person.pk, "auditor", "admin")


def roles(request: HttpRequest) -> dict[str, Any]:
    """A context processor, for the links to these pages."""
    return {"is_auditor": SimpleLazyObject(lambda: is_auditor(request))}


def for_auditors(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def checked(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not is_auditor(request):
            raise PermissionDenied
        return view(request, **kwargs)

    return never_cache(login_required(checked))


class Search(forms.Form):
    q = forms.CharField(label=_("Search"), required=False, max_length=200)
    since = forms.DateField(label=_("From"), required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label=_("To"), required=False, widget=forms.DateInput({"type": "date"}))
    before = forms.IntegerField(required=False, min_value=0, max_value=2**62)

    def entries(self) -> QuerySet[AuditEntry]:
        if not self.is_valid():
            return AuditEntry.objects.none()
        found, asked = AuditEntry.objects.all(), self.cleaned_data
        for word in asked["q"].split()[:10]:
            named = Account.objects.filter(Q(email__icontains=word) | Q(name__icontains=word) | Q(service_name=word))
            text = Q(action__icontains=word) | Q(target__icontains=word) | Q(details__icontains=word)
            found = found.filter(text | Q(actor__in=named) | _about_an_item_with(word))
        if asked["since"]:
            found = found.filter(at__gte=_midnight(asked["since"]))
        return found.filter(at__lt=_midnight(asked["until"]) + timedelta(days=1)) if asked["until"] else found


def _about_an_item_with(word: str) -> Q:
    """An entry names its item by id alone, while people know it by its title, amount or data."""
    item = Gate.objects.filter(pk=Substr(OuterRef("target"), len(_GATE) + 1), search__contains=searching.fold(word))
    return Q(Exists(item), target__startswith=_GATE)


def _midnight(day: date) -> datetime:
    return datetime.combine(min(max(day, date(1970, 1, 2)), date(9000, 1, 1)), time(), timezone.get_current_timezone())


@for_auditors
def page(request: HttpRequest) -> HttpResponse:
    search = Search(request.GET)
    found = search.entries().select_related("actor").order_by("-id")
    if before := search.cleaned_data.get("before"):
        found = found.filter(id__lt=before)
    entries = list(found[: PAGE_SIZE + 1])
    gates = Gate.objects.filter(pk__in=[_gate_id(entry) for entry in entries]).values_list("pk", "title")
    items = {key: {"id": key, "title": readable.unmasked(title)} for key, title in gates}
    rows = [(entry, items.get(_gate_id(entry)), _summary(entry)) for entry in entries[:PAGE_SIZE]]
    context = {"search": search, "rows": rows, "next": entries[-2].id if len(entries) > PAGE_SIZE else None}
    return render(request, "audit/log.html", context | {"check": request.method == "POST" and verifying.verify()})


def _gate_id(entry: AuditEntry) -> str:
    return entry.target.removeprefix(_GATE) if entry.target.startswith(_GATE) else ""


def _summary(entry: AuditEntry) -> str:
    details = loads(entry.details)
    if vote := details.get("vote"):
        details = {name: vote.get(name) for name in ("action", "through", "route", "comment")}
    return ", ".join(f"{name}: {v if isinstance(v, str) else dumps(v)}" for name, v in details.items() if v)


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
