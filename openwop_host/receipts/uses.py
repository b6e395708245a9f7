"""An approval is redeemed or revoked, once."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from identity import audit, directory, sql
from identity.callers import Caller
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import ABSENT, Json, same, timestamp
from openwop_host.jobs.outbox import now_ms
from openwop_host.receipts import keys
from openwop_host.receipts.approval import Approval
from openwop_host.receipts.models import Use
from openwop_host.runs import outcomes, rows, story
from openwop_host.runs.models import Request
from openwop_host.runs.story import Story

revoked = Signal()  # with `request_id`, inside the transaction


def of(request_id: str) -> Use | None:
    return of_many([request_id]).get(request_id)


def of_many(request_ids: Collection[str]) -> dict[str, Use]:
    # Most have none when they are read, which SQL finds in a tenth of the ORM's time.
    select = f"SELECT request_id FROM receipts_use WHERE request_id IN ({sql.slots(request_ids)})"
    used = [key for (key,) in sql.fetch(select, list(request_ids))] if request_ids else []
    return Use.objects.select_related("account").in_bulk(used) if used else {}


def describe(use: Use) -> Json:
    return {"at": timestamp(use.at), "by": use.account.member.describe()}


def redeem(caller: Caller, receipt: str, workflow_id: str, data: Any = ABSENT) -> Use:
    """`workflow_id` and `data` are what the caller is about to act on. Holding the receipt is all the right needed."""
    request_id = keys.read(receipt)["jti"]
    request = Request.objects.filter(pk=request_id).first()
    if not request:  # the database was restored from before it, or it is no longer kept
        raise _conflict(request_id, "unknown_request", "The request that this receipt is for is not stored here.")
    if earlier := of(request.pk):
        raise _too_late(earlier)
    if request.purged_at:
        raise _conflict(request.pk, "content_deleted", "This approval has expired, and its content has been deleted.")
    approval = Approval(story.whole(request))
    if not approval.has_receipt():
        raise _conflict(request.pk, "not_approved", "This approval no longer stands.")
    if request.workflow_id != workflow_id:
        raise _conflict(
            request.pk, "other_workflow", f"This receipt is for the workflow {request.workflow_id}.", field="workflow"
        )
    if now_ms() >= approval.expires_at * 1000:
        expired_at = timestamp(approval.expires_at * 1000)
        raise _conflict(request.pk, "expired", f"This approval expired at {expired_at}.", at=expired_at)
    if not same(*(None if each is ABSENT else each for each in (data, approval.data.real))):
        raise _conflict(
            request.pk, "other_data", "artifactData: is not the data that was approved", field="artifactData"
        )
    use, is_first = _record(caller, request, Use.Kind.REDEEMED)
    if not is_first:
        raise _too_late(use)
    return use


def may_revoke(caller: Caller, told: Story) -> bool:
    return told.request.outcome == outcomes.APPROVED and _speaks_for(caller, told.request) and not of(told.request.pk)


def _speaks_for(caller: Caller, request: Request) -> bool:
    if "runs:admin" in caller.scopes or (caller.key_id is None and directory.holds_role(caller.id, "admin")):
        return True
    run = rows.get_run(request.pk, with_state=False)
    return bool(run and caller.id in rows.load_origin(run.origin).requesters)


def revoke(caller: Caller, request_id: str) -> Use:
    """Doing it again changes nothing."""
    request = story.of(caller, request_id).request
    if not _speaks_for(caller, request):
        raise Refusal("forbidden", "Only a requester or an admin can revoke an approval.", reason="not_requester")
    if request.outcome != outcomes.APPROVED:
        hint = " Withdraw it instead." if request.outcome == outcomes.PENDING else ""
        raise _conflict(
            request.pk, "not_approved", f"There is no approval to revoke: the outcome is {request.outcome}.{hint}"
        )
    use, _ = _record(caller, request, Use.Kind.REVOKED)
    if use.kind != Use.Kind.REVOKED:
        raise _too_late(use)
    return use


@transaction.atomic
def _record(caller: Caller, request: Request, kind: Use.Kind) -> tuple[Use, bool]:
    """The request's one use, and whether this is it."""
    facts = {"kind": kind, "account_id": caller.id, "at": now_ms()}
    use, is_first = Use.objects.get_or_create(request=request, defaults=facts)
    if is_first:
        audit.record(caller.id, f"approval.{kind}", f"run:{request.pk}", key=caller.key_id)
        if kind == Use.Kind.REVOKED:
            revoked.send(None, request_id=request.pk)
    return use, is_first


def _too_late(use: Use) -> Refusal:
    message = f"This approval was {use.kind} at {timestamp(use.at)} by {use.account.member.label}."
    return _conflict(use.pk, use.kind, message, **describe(use))


def _conflict(request_id: str, reason: str, message: str, **details: Any) -> Refusal:
    run = rows.get_run(request_id, with_state=False)  # the protocol wants its status in every such error
    return Refusal("run_state_conflict", message, reason=reason, runStatus=run.status if run else "unknown", **details)
