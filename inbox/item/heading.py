"""The top of a request's page: what it is, how it stands, and its steps."""

from decimal import Decimal
from typing import Any

from django.utils.timesince import timeuntil
from django.utils.translation import gettext as _

from inbox import readable, wording
from inbox.item import policy
from inbox.item.reading import Reading
from inbox.lists.snoozing import HOUR
from inbox.upkeep import calls
from openwop_host.engine import tally
from openwop_host.engine.state import load_outline
from openwop_host.engine.values import Json, moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.receipts.models import Use
from openwop_host.runs import catalogue, large_values, listing, rows
from openwop_host.runs.models import Request
from openwop_host.runs.story import Step

_BY_VOTES = ("granted", "rejected", "changes_requested")


def of(reading: Reading) -> dict[str, Any]:
    request, gate = reading.story.request, reading.gate
    stands_alone = gate and listing.unit_of(gate) == gate.id
    title = gate.title if gate and stands_alone else request.title
    amount = gate.settings.amount if gate and (reading.is_open or stands_alone) else None
    if not (amount or stands_alone or reading.is_behind):
        amount = reading.story.amount
    owner, deadline = reading.people[request.owner_id], gate.deadline if gate and reading.is_open else None
    return {
        "title": readable.unmasked(title),
        "step_title": readable.unmasked(gate.title) if gate and gate.title != title else "",
        "amount": f"{Decimal(amount['value']):,f}" if amount else "",
        "currency": amount["currency"] if amount else "",
        "edited": bool(gate and gate.settings.was_edited) or (not stands_alone and reading.story.was_edited),
        "asker": reading.asker.label,
        "sender": "" if reading.asker == owner else owner.label,
        "created_at": moment(request.created_at),
        "status": _status(request),
        "fault": _fault(request),
        "round": _round(reading),
        "due": moment(deadline) if deadline else None,
        "expected": moment(gate.settings.due_at) if gate and reading.is_open and gate.settings.due_at else None,
        "due_in": timeuntil(moment(deadline), depth=1) if deadline else "",
        "due_soon": bool(deadline and deadline - now_ms() < 24 * HOUR),
    }


def _round(reading: Reading) -> str:
    if not (reading.step and reading.gate):
        return ""
    at_step = 1 + [gate.id for gate in reading.step.rounds].index(reading.gate.id)
    number = max(at_step, reading.round_of(reading.gate))
    loopback = reading.gate.settings.loopback  # counts the times that it was sent back
    if loopback and number == loopback["round"] + 1 > 1:
        return _("Round %(round)s of %(last)s") % {"round": number, "last": loopback["maxIterations"] + 1}
    return _("Round %(round)s") % {"round": number} if number > 1 or reading.step.rounds[1:] else ""


def _status(request: Request) -> tuple[Any, str]:
    if request.outcome == "approved" and Use.objects.filter(pk=request.pk, kind=Use.Kind.REVOKED).exists():
        return _("Approved, then revoked"), "danger"
    return wording.REQUEST_OUTCOMES["changes_requested" if request.sent_back_at else request.outcome]


def _fault(request: Request) -> str:
    """Only the name of what failed, since an error can quote an address or a reply. An admin's retry may mend it."""
    status = calls.executions([request])[request.pk]["status"] if request.outcome == "approved" else ""
    if status == "cancelled":
        return _("It was stopped before it was fully carried out.")
    if "failed" not in (status, request.outcome):
        return ""
    run = rows.get_run(request.current_run_id)
    assert run
    workflow, nodes = catalogue.compiled(run.definition_id), load_outline(large_values.whole_bytes(run.state)).nodes
    failed = (node for node in workflow.order if node.id in nodes and nodes[node.id].status == "failed")
    name = readable.unmasked(next((node.name for node in failed if not node.type.is_step), ""))
    if status:
        return _("Carrying it out failed at “%s”.") % name if name else _("Carrying it out failed.")
    return _("It failed at “%s” before it was decided.") % name if name else _("It failed before it was decided.")


def steps(reading: Reading) -> list[dict[str, Any]]:
    return [_step(reading, step) for step in reading.steps if not _is_skipped(step)]


def following(reading: Reading) -> list[str]:
    """The other steps that are open or still to come, unless they are the children of a join."""
    left = (step for step in reading.steps if step.state in ("pending", "not_started") and step is not reading.step)
    return [] if reading.gate and reading.gate.batch else [step_name(reading, step) for step in left]


def skipped(reading: Reading) -> list[str]:
    return [step_name(reading, step) for step in reading.steps if _is_skipped(step)]


def _is_skipped(step: Step) -> bool:
    return step.state == "skipped" and not step.rounds


def step_name(reading: Reading, step: Step) -> str:
    """A node that was given no name goes by its id, which is not for approvers' eyes if there is anything better."""
    if step.name != step.node_id:
        return readable.unmasked(step.name)
    title = step.rounds[-1].title if step.rounds and step.readable else step.node_id
    if title not in (step.node_id, reading.story.request.title):
        return readable.unmasked(title)
    return readable.label(step.node_id.replace("-", "_")) if reading.story.steps[1:] else _("Approval")


def _step(reading: Reading, step: Step) -> dict[str, Any]:
    gate = step.gate
    label, tone = wording.STEP_STATES.get(step.state) or wording.OUTCOMES[step.state]
    votes = [vote for vote in reading.votes[gate.id] if tally.stands(vote, gate.version)] if gate else []
    state, progress = str(label), ""
    if gate and step.state == "pending":
        names = list(dict.fromkeys(map(reading.name, gate.who.eligible)))
        state = _("Waiting for %(names)s") % {"names": wording.some_of(names, 3)} if names else state
        if gate.who.needed > 1:
            counted = _("%(accepts)s of %(needed)s approved") if gate.accepts else _("Needs %(needed)s approvals")
            progress = counted % {"accepts": gate.accepts, "needed": gate.who.needed}
        if rejects := sum(vote["action"] == "reject" for vote in votes):
            counts = {"rejects": rejects, "needed": gate.who.needed // 2 + 1}
            progress += " · " + _("%(rejects)s of the %(needed)s rejections that would end it") % counts
    elif step.state == "not_started" and step.planned and step.readable:
        state = _("Will go to %(names)s") % {
            "names": wording.some_of([party.name for party in step.planned.parties], 3)
        }
    elif votes and len({wording.VOTES[vote["action"]][1] for vote in votes}) == 1 and step.state in _BY_VOTES:
        state = _("%(outcome)s by %(names)s") % {
            "outcome": state,
            "names": wording.some_of([*map(voter_name, votes)], 6),
        }
        votes = []
    return {
        "step": step,
        "name": step_name(reading, step),
        "state": state,
        "capacity": "" if gate and reading.reassignments(gate) else policy.capacity(reading.story, step),
        "tone": tone,
        "progress": progress,
        "voters": [(voter_name(vote), wording.VOTES[vote["action"]]) for vote in votes],
        "is_shown": step is reading.step,
        "gate_id": step.rounds[-1].id if step.readable and step.rounds else "",
    }


def voter_name(vote: Json) -> str:
    if "onBehalfOf" not in vote:
        return vote["voter"]["name"]
    return _("%(deputy)s (for %(absent)s)") % {"deputy": vote["voter"]["name"], "absent": vote["onBehalfOf"]["name"]}
