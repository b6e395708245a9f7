"""Tells a group's chat of the requests that are addressed to it."""

import time

from django.db import transaction
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from identity import audit
from identity.models import Account, Group
from inbox.lists.rows import amount_of, money
from inbox.notifications import chat_services
from inbox.notifications.chat_services import ChatError, plain
from inbox.notifications.email_content import address, one_line
from inbox.notifications.models import ChatAddress, ChatTopic
from inbox.notifications.topics import TopicCache
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs.rows import GateRow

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
    return {ref.id for gate in gates for ref in (*gate.who.eligible, *gate.who.audience) if ref.kind == "group"}


def tell(topic: str, gates: list[GateRow]) -> None:
    now = outbox.now_ms()
    for group_id, url in ChatAddress.objects.filter(group__in=_groups(gates)).values_list("group", "address"):
        told, is_new = ChatTopic.objects.get_or_create(group_id=group_id, topic=topic, defaults={"created_at": now})
        if is_new:
            payload, to = {"topicId": told.pk, "gateId": gates[0].id}, outbox.To(gates[0].who.requesters[0], url)
            outbox.schedule("chat", str(told.pk), payload, lease_ms=LEASE_MS, to=to)


def deliver(payload: Json) -> None:
    told, cache, now = ChatTopic.objects.filter(pk=payload["topicId"]).first(), TopicCache(), outbox.now_ms()
    if not told or not (row := ChatAddress.objects.filter(group=told.group_id).select_related("group").first()):
        return
    if told.created_at > now - LONGEST_GATHER_MS and cache.is_opening(payload["gateId"]):
        with transaction.atomic():
            outbox.schedule("chat", str(told.pk), payload, due_at=now + 1_000, lease_ms=LEASE_MS)
    elif gates := [gate for gate in cache.open_with(payload["gateId"]) if told.group_id in _groups([gate])]:
        try:
            post(row, _announcement(row.group, gates))
        except ChatError as error:
            raise outbox.TryAgain(str(error)) from None
    else:
        with transaction.atomic():
            told.delete()  # so that a later item of the same batch is still announced


def _announcement(group: Group, gates: list[GateRow]) -> str:
    asked = [gate for gate in gates if any((ref.kind, ref.id) == ("group", group.pk) for ref in gate.who.eligible)]
    lead = _("Waiting for %(group)s") if asked else _("For the information of %(group)s")
    gates = asked or gates
    if len(gates) > 1:
        what, url = _("%(count)d requests") % {"count": len(gates)}, address("inbox:list")
    else:
        what = ", ".join(filter(None, [Truncator(one_line(gates[0].title)).chars(200), money(amount_of(gates[0]))]))
        url = address("inbox:item", gates[0].id)
    return plain(f"{lead % {'group': one_line(group.label)}}: {what}") + f"\n{url}"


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
