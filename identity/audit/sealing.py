"""Chains and signs the entries written since the last checkpoint. Doing it afterwards lets writers run side by side."""

import base64
import time
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from identity import sql
from identity.audit import chain, keys
from identity.audit.addresses import Addresses
from identity.audit.models import Checkpoint, Link, SigningKey
from identity.models import AuditEntry

ENTRIES_PER_CHECKPOINT = 500
# On PostgreSQL a slow transaction can commit a low id after higher ones. An id missing for this long was rolled back.
GAP_SECONDS = 86_400
MOST_GAPS = 200
_INSERT_LINK = """INSERT INTO proof_link (sequence, entry_id, target, salt, prev_hash, hash)
    VALUES (%s, %s, %s, %s, %s, %s)"""
_PERSON = "user:"


def unsealed(last: Checkpoint | None) -> QuerySet[AuditEntry]:
    wanted = Q(id__gt=last.last_entry_id if last else 0)
    for first, end, _ in last.gaps if last else ():
        wanted |= Q(id__range=(first, end))
    return AuditEntry.objects.filter(wanted).order_by("id")


def seal() -> int:
    """Make one checkpoint, if there is anything to cover. Returns how many entries it covers."""
    key = keys.private_key()
    with transaction.atomic():
        SigningKey.objects.select_for_update().get()  # one sealer at a time
        last = Checkpoint.objects.order_by("at_sequence").last()
        entries = list(unsealed(last).values_list(*chain.ENTRY_COLUMNS)[:ENTRIES_PER_CHECKPOINT])
        if not entries:
            return 0
        head = Link.objects.order_by("sequence").last()
        sequence = max(head.sequence if head else 0, last.at_sequence if last else 0)
        prev_hash = head.hash if head else ""
        # Links without a checkpoint mean that one was removed. They stay as they are, for `verifying` to report.
        linked = set(
            Link.objects.filter(entry_id__in=[entry[0] for entry in entries]).values_list("entry_id", flat=True)
        )
        links, people = [], _people_by_id(entries, last)
        for entry in (entry for entry in entries if entry[0] not in linked):
            sequence += 1
            target, salt = people.get(entry[0], entry[4]), chain.new_salt()
            digest = chain.digest(chain.document(sequence, prev_hash, entry, target, salt))
            links.append((sequence, entry[0], target, salt, prev_hash, digest))
            prev_hash = digest
        if not links:
            return 0
        sql.execute_many(_INSERT_LINK, links)  # through the ORM, sealing takes twice as long
        root = chain.merkle_root([link[-1] for link in links])
        last_entry_id, gaps = _passed_over(last, [entry[0] for entry in entries])
        signature = base64.b64encode(key.sign(bytes.fromhex(root))).decode()
        Checkpoint.objects.create(
            at_sequence=sequence, merkle_root=root, signature=signature, last_entry_id=last_entry_id, gaps=gaps
        )
    # An anchor that the database no longer holds is evidence, so it is never moved on.
    anchor = chain.anchor()
    if not anchor or (anchor[0] < sequence and Checkpoint.objects.filter(pk=anchor[0], merkle_root=anchor[1]).exists()):
        chain.set_anchor(sequence, root)
    return len(links)


def seal_all() -> None:
    while seal() == ENTRIES_PER_CHECKPOINT:
        pass


def _people_by_id(entries: list[Any], last: Checkpoint | None) -> dict[int, str]:
    """The target to sign for each entry that is about a person."""
    named = [entry for entry in entries if entry[4].startswith(_PERSON) and "@" in entry[4]]
    uses = [(entry[4].removeprefix(_PERSON), entry[0]) for entry in named]
    owners = Addresses(unsealed(last)).owners(uses) if uses else {}
    return {use[1]: _PERSON + owners.get(use, "") for use in uses}


def _passed_over(last: Checkpoint | None, ids: list[int]) -> tuple[int, list[list[int]]]:
    now, reached = int(time.time()), last.last_entry_id if last else 0
    spans = [gap for gap in (last.gaps if last else []) if gap[2] > now - GAP_SECONDS]
    if ids[-1] > reached:
        spans.append([reached + 1, ids[-1], now])
    gaps = []
    for first, end, noticed in spans:
        for found in [*(entry_id for entry_id in ids if first <= entry_id <= end), end + 1]:
            if found > first:
                gaps.append([first, found - 1, noticed])
            first = found + 1
    return max(reached, ids[-1]), gaps[-MOST_GAPS:]
