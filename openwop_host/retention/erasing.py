"""Replaces a leaver's name and address with a pseudonym. It goes in small steps, and can be run again after a crash."""

from dataclasses import dataclass, field

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.dispatch import Signal

from identity import audit, authority
from identity.audit import redacting, sealing
from identity.models import Account, AuditEntry, folded_name
from identity.scim.models import ScimUser
from identity.sso.models import Identity, RecoveryLink
from openwop_host.api.models import IdempotencyRecord
from openwop_host.approvals.models import Message
from openwop_host.engine.values import Json, loads
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.policies import tables
from openwop_host.policies.models import TableRow
from openwop_host.retention import holds, places, remains
from openwop_host.retention.family import Family, in_parts, request_with
from openwop_host.retention.models import Erasure
from openwop_host.retention.traces import Traces
from openwop_host.runs import outcomes
from openwop_host.runs.models import Request, Vote, Workflow
from openwop_host.runs.tree import drive

State = Erasure.State
LEASE_MS = 3_600_000
ENTRIES_AT_ONCE = 50

# Sent inside the last transaction, with the person's `traces` and the `request_ids` in which they were replaced.
erased = Signal()


@dataclass
class Survey:
    runs: dict[str, list[str]] = field(default_factory=dict)  # by request, those in which we recorded them
    obstacles: set[str] = field(default_factory=set)  # open or held requests that they are part of
    mentions: set[str] = field(default_factory=set)
    workflows: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)


def check(person: Account) -> None:
    if person.kind != Account.Kind.PERSON:
        raise ValidationError("Only a person can be erased.")
    if Erasure.objects.filter(person=person, state=State.DONE).exists():
        raise ValidationError("They have been erased already.")
    if Account.objects.filter(pk=person.pk, is_active=True).exists():
        raise ValidationError(f"{person.email} is active. Deactivate them first, which passes on what waits for them.")


def keep_erased_out(account: Account, **signal: object) -> None:
    if Erasure.objects.filter(person=account).exclude(state=State.REFUSED).exists():
        raise ValidationError(f"{account} is erased, or being erased, and cannot come back. Add them as a new person.")


def survey(traces: Traces) -> Survey:
    """It only reads."""
    found, person = Survey(), traces.person
    for request_id, run_ids in places.runs_by_request(traces).items():
        for run_id in run_ids:
            findings = places.look_at(run_id, traces)
            if findings.changes:
                found.runs.setdefault(request_id, []).append(run_id)
            if findings.is_mentioned:
                found.mentions.add(request_id)
    for entry in AuditEntry.objects.filter(traces.in_column("details"), details__contains='"reason"').iterator():
        key = entry.target.partition(":")[2]
        if entry.action != "gate.fell_back" and traces.are_in(loads(entry.details).get("reason")):
            found.mentions.update(filter(None, [request_with(key)]))
    # These show their name from the account.
    involved = {*found.runs, *Request.objects.filter(Q(owner=person) | Q(asker=person)).values_list("pk", flat=True)}
    involved.update(Message.objects.filter(author=person).values_list("gate__request", flat=True))
    involved.update(
        Vote.objects.filter(Q(voter=person) | Q(on_behalf_of=person)).values_list("gate__request", flat=True)
    )
    for some in in_parts(sorted(involved)):
        found.obstacles.update(each.pk for each in Request.objects.filter(pk__in=some) if _is_kept_whole(each))
    stored = Workflow.objects.order_by("id").values_list("id", "opened_to", "current__document")
    found.workflows = [key for key, *texts in stored if traces.are_in(texts)]
    found.tables = sorted({table for table, cells in _table_rows(traces) if traces.are_in(traces.table_row(cells))})
    return found


def _table_rows(traces: Traces) -> list[tuple[str, list[str]]]:
    named = TableRow.objects.filter(traces.in_column("cells")).values_list("table", "cells")
    return [(table, loads(cells)) for table, cells in named]


def _is_kept_whole(request: Request) -> bool:
    return request.outcome == outcomes.PENDING or holds.is_held(request) or Family(request).is_open()


@authority.change()
def order(*, actor: Account | None, person: Account) -> None:
    """`carry_out` does it."""
    check(person)
    if not Erasure.objects.filter(person=person, state__in=[State.ORDERED, State.BEGUN]).exists():
        facts: Json = {"ordered_by": actor, "ordered_at": outbox.now_ms(), "state": State.ORDERED, "requests": []}
        Erasure.objects.update_or_create(person=person, defaults=facts)


@transaction.atomic
def order_as_job(*, actor: Account, person: Account) -> None:
    order(actor=actor, person=person)
    outbox.wake("erase", str(person.pk), {"person": person.pk}, lease_ms=LEASE_MS)


def job(payload: Json) -> int | None:
    """One that has begun, and then met a new hold or a request that was opened again, waits for that."""
    return outbox.now_ms() + LEASE_MS if carry_out(payload["person"]).state == State.BEGUN else None


def carry_out(person_id: int) -> Erasure:
    erasure = Erasure.objects.select_related("person").get(person=person_id)
    if erasure.state in (State.DONE, State.REFUSED):
        return erasure
    sealing.seal_all()  # while their address still leads to their id
    traces = Traces(erasure.person)
    found = survey(traces)
    if found.obstacles:
        return _stop(erasure, found.obstacles)
    with transaction.atomic():
        if not erasure.cause_id:
            erasure.cause_id = audit.record_cause(
                erasure.ordered_by_id, "person.erased", f"user:{traces.person.subject_id}"
            )
        erasure.state, erasure.requests = State.BEGUN, sorted(found.mentions)
        erasure.workflows, erasure.tables = found.workflows, found.tables
        erasure.save()
    for request_id, run_ids in found.runs.items():
        if not _replace_in(request_id, run_ids, traces):
            return _stop(erasure, {request_id})
    _replace_in_the_log(traces, erasure.cause_id)
    for key, body in IdempotencyRecord.objects.filter(traces.in_column("body")).values_list("pk", "body"):
        IdempotencyRecord.objects.filter(pk=key).update(body=places.rewritten(body, traces)[0])
    with authority.change():
        for table in {table for table, cells in _table_rows(traces) if traces.table_row(cells) != cells}:
            tables.rewrite(table, traces.table_row)
        _replace_in_the_account(traces)
        erased.send(None, traces=traces, request_ids=found.runs)
        erasure.state = State.DONE
        erasure.save()
        remains.plan()
    return erasure


def _stop(erasure: Erasure, obstacles: set[str]) -> Erasure:
    erasure.state, erasure.requests = State.BEGUN if erasure.cause_id else State.REFUSED, sorted(obstacles)
    erasure.save()
    return erasure


def _replace_in(request_id: str, run_ids: list[str], traces: Traces) -> bool:
    for run_id in run_ids:
        with drive(run_id):
            request = Request.objects.get(pk=request_id)
            if request.outcome == outcomes.PENDING or holds.is_held(request):
                return False
            places.look_at(run_id, traces).save(traces)
    return True


def _replace_in_the_log(traces: Traces, cause: int) -> None:
    """Oldest first, because the later entries say which addresses were theirs."""
    about = traces.in_column("target") | Q(target__in=[each.ref for each in traces.identities])
    ids = list(
        AuditEntry.objects.filter(about | traces.in_column("details")).order_by("id").values_list("id", flat=True)
    )
    for some in in_parts(ids, ENTRIES_AT_ONCE):
        with transaction.atomic():
            redacting.redact(some, traces.entry, cause=cause)


def _replace_in_the_account(traces: Traces) -> None:
    person, identities = traces.person, [each.pk for each in traces.identities]
    person.set_unusable_password()
    bare = {"password": person.password, "time_zone": "", "last_login": None}
    bare["folded"] = folded_name(traces.name, traces.address)
    Account.objects.filter(pk=person.pk).update(name=traces.name, email=traces.address, **bare)
    person.aliases.all().delete()
    person.api_keys.update(label="")
    for rows in (EmailAddress.objects.filter(user=person), Authenticator.objects.filter(user=person)):
        rows.delete()
    RecoveryLink.objects.filter(person=person).delete()
    ScimUser.objects.filter(identity__in=identities).delete()
    Identity.objects.filter(pk__in=identities).delete()
    for report in ScimUser.objects.filter(identity__account__manager=person):
        for part in report.document.values():
            if isinstance(part, dict) and part.get("manager"):
                part["manager"] = traces.document(part)["manager"]
        report.manager_value = traces.document({"value": report.manager_value})["value"]
        report.save(update_fields=["document", "manager_value"])
    Job.objects.filter(traces.in_column("error")).update(error="It named somebody who has been erased.")
