"""Which requests are past their period. With no period, none is."""

from collections.abc import Mapping

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from identity import audit, authority
from identity.models import Account
from openwop_host.jobs import outbox
from openwop_host.retention.models import INSTALLATION, Period
from openwop_host.runs.models import Request

DAY_MS = 86_400_000
# By then a request's passing copies are gone: idempotent replies, selections for a bulk decision, unused uploads.
FEWEST_DAYS, MOST_DAYS = 7, 36_500
GRACE_MS = 3_600_000
LEASE_MS = 120_000
Days = Mapping[str, int | None]  # by workflow, or for the `INSTALLATION`


def stored() -> dict[str, int | None]:
    return dict(Period.objects.values_list("workflow_id", "days"))


def governed_by(workflow_id: str, days: Days) -> Q:
    """A request goes by its own workflow's period, or else by that of its batch, or else by the installation's."""
    named = days.keys() - {INSTALLATION}
    if workflow_id == INSTALLATION:
        return ~Q(workflow_id__in=named) & ~Q(parent__isnull=False, run__root_workflow_id__in=named)
    as_item = Q(parent__isnull=False, run__root_workflow_id=workflow_id) & ~Q(workflow_id__in=named)
    return Q(workflow_id=workflow_id) | as_item


def governing(request: Request) -> Period | None:
    """`governed_by`, from the other side."""
    order = [request.workflow_id, request.run.root_workflow_id if request.parent_id else INSTALLATION, INSTALLATION]
    found = Period.objects.in_bulk(order, field_name="workflow_id")
    return next((found[key] for key in order if key in found), None)


def past(days: Days, now: int) -> QuerySet[Request]:
    """Those that still have content. Some may have to wait: see `family`."""
    wanted = Q(pk__in=[])
    for workflow_id, kept in days.items():
        if kept:
            wanted |= governed_by(workflow_id, days) & Q(decided_at__lt=now - kept * DAY_MS)
    return Request.objects.filter(wanted, purged_at=None)


@authority.change()  # so it comes wholly before or after each deletion
def set_period(*, actor: Account, workflow_id: str, days: int | None) -> None:
    """None keeps the requests for ever."""
    if days is not None and not FEWEST_DAYS <= days <= MOST_DAYS:
        raise ValidationError(f"A period has from {FEWEST_DAYS} to {MOST_DAYS:,} days.")
    if days is None and workflow_id == INSTALLATION:
        remove_period(actor=actor, workflow_id=workflow_id)
        return
    before = stored()
    if workflow_id not in before or before[workflow_id] != days:
        values = {"days": days, "set_by": actor, "set_at": outbox.now_ms(), "starts_at": 0}
        Period.objects.update_or_create(workflow_id=workflow_id, defaults=values)
        _changed(actor, "retention.set", workflow_id, days=days, before=before.get(workflow_id))


@authority.change()
def remove_period(*, actor: Account, workflow_id: str) -> None:
    """A workflow then goes by the installation's."""
    if period := Period.objects.filter(workflow_id=workflow_id).first():
        period.delete()
        _changed(actor, "retention.removed", workflow_id, before=period.days)


def _changed(actor: Account, action: str, workflow_id: str, **details: int | None) -> None:
    audit.record(actor, action, f"workflow:{workflow_id}" if workflow_id else "installation", **details)
    starts_at = outbox.now_ms() + GRACE_MS
    Period.objects.update(starts_at=starts_at)
    outbox.schedule("retention", "sweep", {}, due_at=starts_at, lease_ms=LEASE_MS)
