"""The jobs that work out whom to tell. Each can run twice without telling anyone twice."""

from collections import defaultdict

from django.conf import settings
from django.db import transaction

from identity.models import Account
from inbox.notifications import chat, queue, request_mail
from inbox.notifications.models import Notice
from inbox.notifications.topics import TopicCache, act_by, due_at, requesters
from openwop_host.approvals.models import Message
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json, loads
from openwop_host.jobs import outbox
from openwop_host.runs import outcomes, rows
from openwop_host.runs.models import Event, Gate, Request, Vote
from openwop_host.runs.rows import GateRow, RunRow

DAY_MS = 86_400_000
MINUTE_MS = 60_000
SHORTEST_WARNING_MS = 5 * MINUTE_MS


def _open_by_topic(cache: TopicCache, gate_ids: list[str]) -> dict[str, list[GateRow]]:
    topics = defaultdict(list)
    for gate in Gate.objects.open().with_ids(gate_ids).order_by("pk").rows():
        topics[cache.topic(gate)].append(gate)
    return topics


@transaction.atomic
def tell_opened(payload: Json) -> None:
    cache = TopicCache()
    for topic, gates in _open_by_topic(cache, payload["gateIds"]).items():
        chat.tell(topic, gates)
        if settings.INBOX_MAIL_IS_ON:
            first = gates[0]
            voters = set().union(*map(cache.voters, gates)) - _has_just_sent(first) - {payload.get("by")}
            queue.tell(voters, Notice.Kind.ASKED, topic, first.id, useless_after=act_by(gates))
            audience = set().union(*map(cache.audience, gates)) - {first.who.requesters[0]}
            queue.tell(audience, Notice.Kind.INFORMED, topic, first.id)
            _plan_warnings(gates)
            for gate in (gate for gate in gates if gate.version > 1 or gate.settings.corrections):
                request = Request.objects.get(pk=gate.request_id)
                _tell_lapsed(request, request_mail.approvals(request), gate)
    queue.keep_sweeping()


def _has_just_sent(gate: GateRow) -> set[int]:
    """Someone who sent a form is looking at whatever it opened at once."""
    if (owner := gate.who.requesters[0]) in gate.who.excluded:
        return set()
    [started] = rows.events_after(gate.root_id, -1, 1)
    return {owner} if started.at == gate.opened_at and started.payload.get("transport") == "ui" else set()


def _plan_warnings(gates: list[GateRow]) -> None:
    """A day before the deadline, or with a quarter of the time left if that is less."""
    by_time = defaultdict(list)
    for gate in gates:
        if (due := due_at(gate)) and (ahead := min(DAY_MS, (due - gate.opened_at) // 4)) >= SHORTEST_WARNING_MS:
            by_time[due - ahead].append(gate.id)
    for at, gate_ids in by_time.items():
        outbox.schedule("tell-deadline", f"{gate_ids[0]}:{len(gate_ids)}", {"gateIds": gate_ids}, due_at=at)


@transaction.atomic
def tell_deadline(payload: Json) -> None:
    cache = TopicCache()
    for topic, gates in _open_by_topic(cache, payload["gateIds"]).items():
        deadline, voters = min(map(due_at, gates)), set().union(*map(cache.voters, gates))
        # A batch's deadlines can lie days apart, so it warns once for each day that has some.
        day = f"{deadline // DAY_MS}{'/late' if payload.get('late') else ''}"
        queue.tell(voters, Notice.Kind.DEADLINE, f"{topic}/{day}", gates[0].id, useless_after=act_by(gates))


@transaction.atomic
def tell_sent_back(payload: Json) -> None:
    if gate := rows.get_gate(payload["gateId"]):
        queue.tell(requesters(gate) - {rows.who_voted(gate.id)[-1][0]}, Notice.Kind.SENT_BACK, gate.id, gate.id)


@transaction.atomic
def tell_edited(payload: Json) -> None:
    """Those whose approval an edit has voided, and those who approved an earlier step."""
    gate = rows.get_gate(payload["gateId"])
    assert gate
    approvals = request_mail.approvals(request := Request.objects.get(pk=gate.request_id))
    _tell_lapsed(request, approvals, gate)
    earlier = {person for each in approvals if each.stands and each.gate_id != gate.id for person in each.people}
    queue.tell(earlier - {payload["editor"]}, Notice.Kind.EDITED, f"{gate.id}/{payload['version']}", request.pk)


def _tell_lapsed(request: Request, approvals: list[request_mail.Approval], cause: GateRow) -> None:
    """Once for each vote. Whoever has voted last made the change, or has seen it."""
    lapsed = [each for each in approvals if not each.stands]
    last = Vote.objects.filter(gate__in=Gate.objects.of_requests([request])).order_by("-id")
    knows = set(last.values_list("voter", flat=True)[:1]) if lapsed else set()
    for each in lapsed:
        queue.tell(
            each.people - knows, Notice.Kind.LAPSED, str(each.vote_id), request.pk, useless_after=act_by([cause])
        )


@transaction.atomic
def tell_outcome(payload: Json) -> None:
    """When a request is settled, and again when its run ends, which may bring a fault or the end of a batch."""
    run = rows.get_run(payload["runId"], with_state=False)
    assert run
    request = Request.objects.get(pk=rows.load_origin(run.origin).corrects or run.id)
    if request.current_run_id != run.id:
        return
    has_ended = run.status in TERMINAL
    chat.tell_outcome(request, has_ended=has_ended)
    if not settings.INBOX_MAIL_IS_ON:
        return
    withdrew = {payload.get("by"), _canceller(run)}
    if request.outcome not in (outcomes.PENDING, outcomes.SENT_BACK, "no_decision"):
        gates = Gate.objects.of_requests([request]).filter(root_id=run.id)
        people = {request.owner_id, *gates.values_list("asker", flat=True), request.asker_id} - withdrew
        if request.outcome == outcomes.APPROVED and has_ended and run.status != "completed":
            queue.tell(people, Notice.Kind.OUTCOME, f"{run.id}/fault", request.pk)
        if request.outcome in (outcomes.APPROVED, "rejected"):  # a gate may let them decide it themselves
            people -= set(Vote.objects.filter(gate__in=gates).order_by("-id").values_list("voter", flat=True)[:1])
        queue.tell(people, Notice.Kind.OUTCOME, run.id, request.pk)
    if has_ended and (askers := set(request_mail.items_of(request).values_list("asker", flat=True))):
        queue.tell({request.owner_id, *askers} - withdrew, Notice.Kind.ITEMS, run.id, request.pk)


def _canceller(run: RunRow) -> int | None:
    cancels = Event.objects.filter(run=run.id, type="run.cancelled") if run.status == "cancelled" else ()
    subjects = [loads(event.payload).get("cancelledBy") for event in cancels]
    return Account.objects.filter(subject_id__in=subjects).values_list("pk", flat=True).first()


@transaction.atomic
def tell_message(payload: Json) -> None:
    message = Message.objects.get(pk=payload["messageId"])
    gate = rows.get_gate(message.gate_id)
    assert gate, "a message protects its gate"
    if message.kind == "question":
        people = requesters(gate)
    else:
        questions = Message.objects.filter(gate_id=gate.id, kind="question", pk__lt=message.pk)
        people = set(questions.values_list("author_id", flat=True))
    key = str(message.pk)
    queue.tell(people - {message.author_id}, Notice.Kind.MESSAGE, key, key, useless_after=act_by([gate]))
