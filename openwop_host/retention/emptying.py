"""Turns a request into its stub. It lists what stays, so that whatever is added to these rows later goes."""

from collections.abc import Sequence

import msgspec
from django.dispatch import Signal

from identity import audit
from identity.audit import redacting
from identity.models import AuditEntry
from openwop_host.api.models import ScopedRun
from openwop_host.approvals.models import Message
from openwop_host.effects.models import Attempt, Effect
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.state import TERMINAL, Event, dump_state, fold
from openwop_host.engine.values import Json, dumps, loads, timestamp
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.retention.family import Family, entries_about
from openwop_host.retention.models import Leftover, LooseFile, Period
from openwop_host.runs import catalogue, models, rows
from openwop_host.runs.models import Gate, Request, Run, Vote
from openwop_host.webhooks.models import Delivery, Subscription

AT_ONCE = 25  # runs, and as many gates, in one transaction
DELETED = "This has been deleted."
_VOTE = {"voter", "onBehalfOf", "action", "at", "route", "through", "version", "contentDigest", "override"}
_VOTE |= {"confirmedBy", "carried", "carriedFrom"}
_SETTINGS = {"step_name", "rule", "was_edited", "is_correction", "corrections", "chosen_by_caller", "confirm_identity"}
_SETTINGS |= {"rejection_policy", "escalate_after_ms", "due_at"}
_STARTED = {"workflowId", "owner", "transport", "engineVersion"}
_ENDED = {"durationMs", "cancelledBy", "failedNodeId", "parentRunId"}
_LOGGED = {"key", "route", "run", "fork", "mode", "fromSeq", "node", "retry", "before", "after", "added", "days"}
_LOGGED |= {"rule", "policy", "digest"}
_ABOUT_RETENTION = ("request.held", "request.released")

# Sent inside the transaction, with the `request_id` of one that has lost all or some of its content.
emptied = Signal()


def begin(family: Family, period: Period) -> None:
    """From this commit on it is a stub. The caller holds its locks."""
    request = family.request
    name = catalogue.compiled(request.run.definition_id).document["name"]
    request.title, request.purged_at = f"{name} (content deleted)", outbox.now_ms()
    request.save(update_fields=["title", "purged_at"])
    cause = audit.record_cause(period.set_by_id, "request.content_deleted", f"run:{request.pk}", days=period.days)
    carry_on(Leftover(request=request, cause_id=cause, runs=family.runs, gates=family.gates))


def carry_on(left: Leftover) -> None:
    gates = left.gates[:AT_ONCE]
    runs = [] if left.gates[AT_ONCE:] else left.runs[:AT_ONCE]  # a gate cannot be read without its run's large values
    _empty_gates(gates, left.request.title)
    _empty_runs(runs, left.request)
    about = entries_about([*(f"run:{key}" for key in runs), *(f"gate:{key}" for key in gates)])
    ids = list(about.exclude(action__in=_ABOUT_RETENTION).values_list("id", flat=True))
    redacting.redact(ids, _bare_entry, cause=left.cause_id)
    emptied.send(None, request_id=left.request.pk)
    left.runs, left.gates = left.runs[len(runs) :], left.gates[AT_ONCE:]
    if left.runs or left.gates:
        left.save()
    else:
        Leftover.objects.filter(pk=left.pk).delete()


def _only(members: Json, names: set[str]) -> Json:
    return {name: value for name, value in members.items() if name in names}


def _bare_entry(entry: AuditEntry) -> tuple[str, str]:
    details = loads(entry.details)
    kept = {name: value for name, value in details.items() if name in _LOGGED or value is None}
    kept |= {"vote": _only(details["vote"], _VOTE)} if "vote" in details else {}
    return entry.target, entry.details if kept == details else dumps(kept)


def _empty_gates(ids: Sequence[str], title: str) -> None:
    for gate in Gate.objects.filter(pk__in=ids).rows():
        was, who = gate.settings, gate.who
        for file in was.attachments:
            LooseFile.objects.update_or_create(pk=file["id"], defaults={"since": outbox.now_ms()})
        kept = GateSettings(fallback=was.fallback and DELETED, **{name: getattr(was, name) for name in _SETTINGS})
        who.unknown = []
        who.approved_elsewhere, who.kept_for = (
            dict.fromkeys(who.approved_elsewhere, ""),
            dict.fromkeys(who.kept_for, ""),
        )
        Gate.objects.filter(pk=gate.id).update(
            title=title,
            search="",
            amount_key="",
            reach=dumps(who),
            extras=dumps(kept),
            edited=gate.edited and "null",  # that it was edited stays
            interrupt=dumps(_only(gate.payload, {"kind", "key"}) | {"data": {"title": title}}),
        )
    for key, record in Vote.objects.filter(gate__in=ids).values_list("pk", "record"):
        Vote.objects.filter(pk=key).update(record=dumps(_only(loads(record), _VOTE)), edited="")
    Message.objects.filter(gate__in=ids).delete()
    Job.objects.filter(pk__in=[f"callback:{key}" for key in ids]).delete()


def _empty_runs(ids: Sequence[str], request: Request) -> None:
    for key, stored in Run.objects.filter(pk__in=ids).values_list("pk", "origin"):
        events, origin = _first_and_last(key, request), rows.load_origin(stored)
        origin = msgspec.structs.replace(origin, callback_url=None, secret_pins="")
        Run.objects.filter(pk=key).update(state=dump_state(fold(events)), origin=dumps(origin))
        models.Event.objects.filter(run=key).delete()
        models.Event.objects.bulk_create(
            models.Event(run_id=key, sequence=e.sequence, type=e.type, at=e.at, payload=dumps(e.payload), private="{}")
            for e in events
        )
    models.LargeValue.objects.filter(run__in=ids).delete()
    models.Dispatch.objects.filter(run__in=ids).update(brief="")
    models.Child.objects.filter(dispatch__run__in=ids).update(item="", report="")
    models.Batch.objects.filter(pk__in=ids).update(title=request.title, search="")
    models.PinnedRef.objects.filter(run__in=ids).delete()
    Attempt.objects.filter(effect__run__in=ids).delete()
    Effect.objects.filter(run__in=ids).delete()
    ScopedRun.objects.filter(run_id__in=ids).delete()
    Delivery.objects.filter(subscription__in=Subscription.objects.values("pk"), run__in=ids).delete()


def _first_and_last(run_id: str, request: Request) -> list[Event]:
    """With these, a client that polls or streams the run still sees it end."""
    logged = models.Event.objects.filter(run=run_id)
    first, last = logged.get(sequence=0), logged.filter(type__in=[f"run.{end}" for end in TERMINAL]).latest("sequence")
    assert request.purged_at
    note = {"inputs": {}, "metadata": {"contentDeletedAt": timestamp(request.purged_at)}}
    ended = loads(last.payload)
    bare: Json = {"outputs": {}} if "outputs" in ended else {}
    bare |= {"error": {"code": ended["error"]["code"], "message": DELETED}} if "error" in ended else {}
    return [
        Event(0, first.type, first.at, _only(loads(first.payload), _STARTED) | note),
        Event(last.sequence, last.type, last.at, _only(ended, _ENDED) | bare),
    ]
