"""Withdrawing a request, by whoever sent it or the person it was sent for."""

from identity import audit
from identity.callers import Caller
from inbox.requests import corrections
from openwop_host.engine.errors import Refusal
from openwop_host.runs import outcomes, requests
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.rows import load_reach


def may_withdraw(caller: Caller, request: Request) -> bool:
    return request.outcome == outcomes.PENDING and _speaks_for(caller, request)


def _speaks_for(caller: Caller, request: Request) -> bool:
    if caller.id in (request.owner_id, request.asker_id):
        return True
    # A definition can also name the person at a gate. One named in a child run speaks only for that part.
    own = Gate.objects.of_requests([request]).filter(run=request.current_run_id).values_list("reach", flat=True)
    return any(load_reach(reach).requested_by == caller.id for reach in own)


def check(caller: Caller, request: Request) -> None:
    if not _speaks_for(caller, request):
        message = "Only whoever sent it, or the person it was sent for, can withdraw it."
        raise Refusal("forbidden", message, reason="not_requester")
    if request.outcome != outcomes.PENDING:
        raise Refusal("run_terminal", "It has already ended.")


def withdraw(caller: Caller, request: Request, reason: str = "") -> None:
    with corrections.locked(request) as tree:
        check(caller, request)
        run = tree.load(request.current_run_id)
        has_ended = bool(run.machine.state.outcome)
        if has_ended and not request.sent_back_at:  # its deadline has just passed
            raise Refusal("run_terminal", "It has already ended.")
        if has_ended:  # it was sent back, and has no run left to cancel
            Request.objects.filter(pk=request.pk).update(outcome="withdrawn", decided_at=tree.now, sent_back_at=None)
            requests.settled.send(None, run=run.row, by=caller.id)
        else:
            run.machine.cancel(cancelledBy=caller.member.subject_id, **({"reason": reason} if reason else {}))
        action = "request.withdrawn" if has_ended else "run.cancelled"
        audit.record(caller.id, action, f"run:{run.row.id}", reason=reason or None)
