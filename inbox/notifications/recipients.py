"""The jobs that work out whom to tell. Each can run twice without telling anyone twice."""

from collections import defaultdict

from django.conf import settings
from django.db import transaction

from inbox.notifications import chat, queue, reminders
from inbox.notifications.models import Notice
from inbox.notifications.topics import TopicCache, requesters
from openwop_host.approvals.models import Message
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import rows
from openwop_host.runs.models import Gate
from openwop_host.runs.rows import GateRow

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
            queue.tell(set().union(*map(cache.voters, gates)), Notice.Kind.ASKED, topic, gates[0].id)
            queue.tell(set().union(*map(cache.audience, gates)), Notice.Kind.INFORMED, topic, gates[0].id)
            _plan_warnings(gates)
    reminders.keep_sweeping()


def _plan_warnings(gates: list[GateRow]) -> None:
    """A day before the deadline, or with a quarter of the time left if that is less."""
    by_time = defaultdict(list)
    for gate in gates:
        if gate.deadline and (ahead := min(DAY_MS, (gate.deadline - gate.opened_at) // 4)) >= SHORTEST_WARNING_MS:
            by_time[gate.deadline - ahead].append(gate.id)
    for due_at, gate_ids in by_time.items():
        outbox.schedule("tell-deadline", f"{gate_ids[0]}:{len(gate_ids)}", {"gateIds": gate_ids}, due_at=due_at)


@transaction.atomic
def tell_deadline(payload: Json) -> None:
    cache = TopicCache()
    for topic, gates in _open_by_topic(cache, payload["gateIds"]).items():
        deadline, voters = min(gate.deadline or 0 for gate in gates), set().union(*map(cache.voters, gates))
        # A batch's deadlines can lie days apart, so it warns once for each day that has some.
        queue.tell(voters, Notice.Kind.DEADLINE, f"{topic}/{deadline // DAY_MS}", gates[0].id, useless_after=deadline)


@transaction.atomic
def tell_sent_back(payload: Json) -> None:
    if gate := rows.get_gate(payload["gateId"]):
        queue.tell(requesters(gate), Notice.Kind.SENT_BACK, gate.id, gate.id)


def tell_outcome(payload: Json) -> None:
    reaches = Gate.objects.filter(root_id=payload["runId"], kind="approval").values_list("reach", flat=True).distinct()
    people = {person for who in map(rows.load_reach, reaches) for person in (who.requesters[0], who.requested_by)}
    with transaction.atomic():
        queue.tell([*filter(None, people)], Notice.Kind.OUTCOME, payload["runId"], payload["runId"])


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
    queue.tell(people - {message.author_id}, Notice.Kind.MESSAGE, str(message.pk), str(message.pk))
