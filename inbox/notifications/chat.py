"""Tells a group's chat of the requests that are addressed to it, and of their outcomes."""

import time
from collections import defaultdict

from django.db import transaction
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from identity import audit
from identity.models import Account, Group
from inbox.lists.rows import amount_of, money
from inbox.notifications import chat_services, request_mail
from inbox.notifications.chat_services import ChatError, plain
from inbox.notifications.models import ChatAddress, ChatTopic
from inbox.notifications.sections import address, name_of, one_line
from inbox.notifications.topics import TopicCache
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs import story
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.rows import GateRow, Reach, load_reach

REMEMBER_SECONDS = 10
LEASE_MS = 60_000
LONGEST_GATHER_MS = 120_000

_in_use, _known_until = False, 0.0


def is_in_use() -> bool:
    """Asked whenever a gate opens, so the answer is remembered for a little while."""
    global _in_use, _known_until
    if (now := time.monotonic()) >= _known_until:
        _in_use, _known_until = ChatAddress.objects.exists(), now + REMEMBER_SECONDS
    return _in_use


def forget() -> None:
    global _known_until
    _known_until = 0


@transaction.atomic
def set_address(*, actor: Account | None, group: Group, address: str) -> ChatAddress:
    values = {"address": address, "service": chat_services.service_of(address), "error": ""}
    row = ChatAddress.objects.update_or_create(group=group, defaults=values)[0]
    audit.record(actor.pk if actor else None, "chat.set", group.ref, service=row.service)
    transaction.on_commit(forget)
    return row


@transaction.atomic
def remove_address(*, actor: Account | None, row: ChatAddress) -> None:
    audit.record(actor.pk if actor else None, "chat.removed", row.group.ref, service=row.service)
    row.delete()
    transaction.on_commit(forget)


def _groups(gates: list[GateRow]) -> set[int]:
    return {group_id for gate in gates for group_id in _groups_in(gate.who)}


def _groups_in(who: Reach) -> set[int]:
    return {ref.id for ref in (*who.eligible, *who.audience) if ref.kind == "group"}


def tell(topic: str, gates: list[GateRow]) -> None:
    for group_id, url in ChatAddress.objects.filter(group__in=_groups(gates)).values_list("group", "address"):
        to = outbox.To(gates[0].who.requesters[0], url)
        _post_once(group_id, topic, {"gateId": gates[0].id}, to, root_id=gates[0].root_id)


def tell_outcome(request: Request, *, has_ended: bool) -> None:
    """To the channels that heard of it. The items of a batch wait for its end."""
    run_id = request.current_run_id
    heard = ChatTopic.objects.filter(root_id=run_id).values("group_id")
    for group_id, url in ChatAddress.objects.filter(group__in=heard).values_list("group", "address"):
        to, gates = outbox.To(request.owner_id, url), _gates_of(group_id, run_id)
        if request.pk in gates and (request.decided_at or request.sent_back_at):
            _post_once(
                group_id,
                f"{run_id}/{request.sent_back_at or request.outcome}",
                {"requestId": request.pk, "runId": run_id},
                to,
            )
        if has_ended and gates.keys() - {request.pk}:
            _post_once(group_id, f"{run_id}/items", {"requestId": request.pk, "runId": run_id, "items": True}, to)


def _post_once(group_id: int, topic: str, payload: Json, to: outbox.To, root_id: str = "") -> None:
    facts = {"created_at": outbox.now_ms(), "root_id": root_id}
    told, is_new = ChatTopic.objects.get_or_create(group_id=group_id, topic=topic, defaults=facts)
    if is_new:
        outbox.schedule("chat", str(told.pk), payload | {"topicId": told.pk}, lease_ms=LEASE_MS, to=to)


def _gates_of(group_id: int, root_id: str) -> dict[str, list[str]]:
    """The ids of the approvals in a run's tree that name a group, by request."""
    found, stored = defaultdict(list), Gate.objects.filter(root_id=root_id, kind="approval")
    for gate_id, request_id, reach in stored.values_list("pk", "request", "reach"):
        if group_id in _groups_in(load_reach(reach)):
            found[request_id].append(gate_id)
    return found


def deliver(payload: Json) -> None:
    told, cache, now = ChatTopic.objects.filter(pk=payload["topicId"]).first(), TopicCache(), outbox.now_ms()
    if not told or not (row := ChatAddress.objects.filter(group=told.group_id).select_related("group").first()):
        return
    if "requestId" in payload:
        if text := _outcome(told.group_id, payload):
            _post_or_retry(row, text)
    elif told.created_at > now - LONGEST_GATHER_MS and cache.is_opening(payload["gateId"]):
        with transaction.atomic():
            outbox.schedule("chat", str(told.pk), payload, due_at=now + 1_000, lease_ms=LEASE_MS)
    elif gates := [gate for gate in cache.open_with(payload["gateId"]) if told.group_id in _groups([gate])]:
        _post_or_retry(row, _announcement(row.group, gates))
    else:
        with transaction.atomic():
            told.delete()  # so that a later item of the same batch is still announced


def _post_or_retry(row: ChatAddress, text: str) -> None:
    try:
        post(row, text)
    except ChatError as error:
        raise outbox.TryAgain(str(error)) from None


def _line(lead: str, title: str, amount: str, askers: set[int], url: str) -> str:
    what = ", ".join(filter(None, [Truncator(one_line(title)).chars(200), amount]))
    who = name_of(*askers) if len(askers) == 1 else _("%(count)d people") % {"count": len(askers)}
    return plain(_("%(lead)s: %(what)s, from %(who)s") % {"lead": lead, "what": what, "who": who}) + f"\n{url}"


def _outcome(group_id: int, payload: Json) -> str:
    request, gates = Request.objects.get(pk=payload["requestId"]), _gates_of(group_id, payload["runId"])
    is_corrected = request.outcome == "pending" and not request.sent_back_at and "items" not in payload
    if is_corrected or request.current_run_id != payload["runId"]:  # the correction is announced instead
        return ""
    url = address("requests:show", request.pk)
    if "items" in payload:
        found = request_mail.items_of(request).values_list("pk", "outcome", "asker")
        items = [item for item in found if item[0] in gates]
        lead = request_mail.tally([outcome for _key, outcome, _asker in items])
        return _line(lead, request.title, "", {asker for *_rest, asker in items}, url) if items else ""
    told = story.whole(request)
    theirs = {step.content_key for step in told.steps if any(gate.id in gates[request.pk] for gate in step.rounds)}
    for step in told.steps:  # a channel learns no amount from steps that its group cannot read
        step.readable = step.content_key in theirs
    return _line(request_mail.label(told), request.title, request_mail.amount(told), {request.asker_id}, url)


def _announcement(group: Group, gates: list[GateRow]) -> str:
    asked = [gate for gate in gates if any((ref.kind, ref.id) == ("group", group.pk) for ref in gate.who.eligible)]
    lead = _("Waiting for %(group)s") if asked else _("For the information of %(group)s")
    gates = asked or gates
    lead, askers = lead % {"group": one_line(group.label)}, {gate.who.asker for gate in gates}
    if len(gates) > 1:
        return _line(lead, _("%(count)d requests") % {"count": len(gates)}, "", askers, address("inbox:list"))
    return _line(lead, gates[0].title, money(amount_of(gates[0])), askers, address("inbox:item", gates[0].id))


def post(row: ChatAddress, text: str) -> None:
    """Keeps the result for admins to see."""
    problem = ""
    try:
        chat_services.post(row.address, text)
    except ChatError as error:
        problem = str(error)
        raise
    finally:
        if problem != row.error:
            with transaction.atomic():
                ChatAddress.objects.filter(pk=row.pk).update(error=problem)


def send_test(row: ChatAddress) -> None:
    text = _("This is a test. Requests for %(group)s will be announced here.") % {"group": one_line(row.group.label)}
    post(row, f"{plain(text)}\n{address('inbox:list')}")
