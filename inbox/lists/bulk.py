"""Deciding many requests at once. A selection is stored as it was shown, confirmed once, and then cast by a job."""

import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from decimal import Decimal

import msgspec
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from identity import callers, directory
from identity.callers import Caller
from inbox import items, readable, wording
from inbox.lists import facts
from inbox.lists.models import BulkDecision, BulkResult
from inbox.lists.selecting import Selection
from openwop_host.approvals import allowed
from openwop_host.approvals.decide import decide
from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json, dumps
from openwop_host.jobs import outbox
from openwop_host.runs import listing

AT_ONCE = 10  # so few are cast while the voter waits
KEPT_MS = 7 * 86_400_000
_TURN_SECONDS, _LEASE_MS = 2, 30_000


class Line(msgspec.Struct, array_like=True):
    gate_id: str
    version: int
    title: str
    asker: str
    amount: tuple[Decimal, str] | None
    edited: bool
    is_offered: bool  # whether it offers the action
    is_left_out: bool = False

    @property
    def counts(self) -> bool:
        return self.is_offered and not self.is_left_out


def lines_of(decision: BulkDecision) -> list[Line]:
    return msgspec.json.decode(decision.lines, type=list[Line])


def lay_out(caller: Caller, selection: Selection, action: str) -> BulkDecision:
    lines = dumps(list(_lines([gate.id for gate in selection.gates], action)))
    with transaction.atomic():
        decision = BulkDecision.objects.create(
            id=secrets.token_hex(16),
            voter_id=caller.id,
            action=action,
            gone=selection.gone,
            queued=selection.queued,
            lines=lines,
        )
        outbox.schedule("forget-bulk", decision.id, {"id": decision.id}, due_at=outbox.now_ms() + KEPT_MS)
    return decision


def _lines(gate_ids: list[str], action: str) -> Iterator[Line]:
    """A few at a time, since only a gate's payload says which actions it offers, and that can be large."""
    for start in range(0, len(gate_ids), 100):
        gates = list(listing.load(gate_ids[start : start + 100], with_content=True))
        known, people = facts.of(gates, "pending"), directory.members({gate.who.asker for gate in gates})
        for gate in gates:
            each, is_offered = known[gate.id], action in gate.settings.actions
            title, asker = readable.unmasked(each.title), people[gate.who.asker].label
            yield Line(gate.id, gate.version, title, asker, each.amount, each.edited, is_offered)


def revise(decision: BulkDecision, comment: str, toggled: Collection[str] = ()) -> None:
    """Leaves these out or puts them back, unless it has been confirmed meanwhile."""
    if len(comment) > limits.TEXT or "\0" in comment:
        problem = _("A comment is plain text of at most %(limit)s characters.") % {"limit": f"{limits.TEXT:,}"}
        raise Refusal("validation_error", problem)
    lines = lines_of(decision)
    for line in lines:
        line.is_left_out ^= line.gate_id in toggled
    decision.lines, decision.comment = dumps(lines), comment
    with transaction.atomic():
        BulkDecision.objects.filter(pk=decision.pk, total=None).update(lines=decision.lines, comment=comment)


def must_confirm_identity(caller: Caller, decision: BulkDecision) -> bool:
    """Asked before any is decided. The stored sign-in then carries that one confirmation to the last of them."""
    ids = [] if caller.confirmed_by else [line.gate_id for line in lines_of(decision) if line.counts]
    return any(allowed.must_confirm(caller, gate) for gate in listing.load(ids))


def confirm(caller: Caller, decision: BulkDecision) -> None:
    """A second confirmation changes nothing, unless the first was stopped: then it goes on under this sign-in."""
    total, payload = sum(line.counts for line in lines_of(decision)), {"id": decision.id}
    with transaction.atomic():
        stored = BulkDecision.objects.filter(pk=decision.pk, lines=decision.lines)
        startable = stored.filter(total=None) | stored.filter(stopped=True)
        sign_in = caller.sign_in and caller.sign_in._replace(
            ends_at=min(caller.sign_in.ends_at, 2**53)
        )  # JSON is finite
        if not startable.update(total=total, stopped=False, sign_in=sign_in):
            return
        due_at = outbox.now_ms() + (_LEASE_MS if total <= AT_ONCE else 0)  # for a few, only in case of a crash
        outbox.schedule("bulk", decision.id, payload, due_at=due_at, lease_ms=_LEASE_MS)
    if total <= AT_ONCE and carry_on(payload) is None:
        with transaction.atomic():
            outbox.drop("bulk", decision.id)


def carry_on(payload: Json) -> int | None:
    """Each is a decision of its own, on the version that was confirmed, so one refusal does not stop the rest."""
    running = BulkDecision.objects.filter(pk=payload["id"], stopped=False).exclude(total=None)
    if not (decision := running.first()):
        return None
    sign_in = callers.SignIn(*decision.sign_in) if decision.sign_in else None
    caller = replace(callers.from_session(decision.voter.member), sign_in=sign_in)
    value = {"action": decision.action} | ({"comment": decision.comment} if decision.comment else {})
    lines, ends = [line for line in lines_of(decision) if line.counts], time.monotonic() + _TURN_SECONDS
    for position in range(decision.results.count(), len(lines)):
        if time.monotonic() > ends:
            return outbox.now_ms()
        try:
            with transaction.atomic():
                result = BulkResult.objects.create(decision=decision, position=position)
                result.outcome, result.problem = _cast(caller, lines[position], value)
                result.save()
        except IntegrityError:  # another runner has this one, and will take the rest
            return outbox.now_ms() + _LEASE_MS
        except Refusal:
            with transaction.atomic():
                running.update(stopped=True)
            break
    return None


def _cast(caller: Caller, line: Line, value: Json) -> tuple[str, str]:
    """The request's outcome, or why the vote was refused. Raises the refusal if the sign-in has ended."""
    try:
        gate = items.visible_gate(caller, line.gate_id)
        decide(
            caller=caller,
            run_id=gate.run_id,
            node_id=gate.node_id,
            value=value | {"version": line.version},
            gate_id=gate.id,
        )
    except Refusal as refusal:
        if not callers.still_holds(caller):
            raise
        hidden = refusal.code == "not_found"
        return "", _("It is no longer yours to see.") if hidden else wording.refused(refusal, value["action"])
    return listing.headings([gate.request_id])[gate.request_id].outcome, ""


@transaction.atomic
def forget(payload: Json) -> None:
    BulkDecision.objects.filter(pk=payload["id"]).delete()
