"""Takes content or names out of entries, in a way that the log's verification accepts and shows."""

import base64
from collections.abc import Callable, Collection

from django.dispatch import Signal

from identity.audit import chain, keys, proofs
from identity.audit.models import Link, Redaction, SigningKey
from identity.models import AuditEntry

# From an entry to its new target and details.
Rewrite = Callable[[AuditEntry], tuple[str, str]]

# Sent inside the transaction, with the `entry_ids` of some that have changed.
redacted = Signal()


def redact(entry_ids: Collection[int], rewrite: Rewrite, *, cause: int) -> int:
    """Call in the transaction that writes `cause`, which says why and on whose order. Returns how many changed.

    An entry that had been tampered with is rewritten too, but not vouched for, so that verification still reports it.
    """
    key, changed = keys.private_key(), 0
    SigningKey.objects.select_for_update().get()  # keeps the sealer out
    wanted = list(entry_ids)
    for ids in (wanted[start : start + 400] for start in range(0, len(wanted), 400)):
        before, links = proofs.of(ids), Link.objects.in_bulk(ids, field_name="entry_id")
        rewritten = []
        for entry in AuditEntry.objects.filter(id__in=ids):
            if (new := rewrite(entry)) == (entry.target, entry.details):
                continue
            rewritten.append(entry.id)
            link, proof = links.get(entry.id), before[entry.id]
            was_whole = link and proofs.holds(proof, key.public_key()) and (link.salt or link.target == entry.target)
            AuditEntry.objects.filter(id=entry.id).update(target=new[0], details=new[1])
            if not link:
                continue
            # A plain entry is all body, so only its hash can stay.
            original = chain.canonical(proof["entry"]).decode() if link.salt and proof["entry"] else ""
            # Without the old salt, nobody can try guesses at what went against its digest.
            target, salt = link.target if original else new[0], chain.new_salt()
            row = AuditEntry.objects.values_list(*chain.ENTRY_COLUMNS).get(id=entry.id)
            said = chain.statement(link.sequence, link.prev_hash, row, target, salt, replaces=link.hash, cause=cause)
            signature = base64.b64encode(key.sign(chain.canonical(said))).decode() if was_whole else ""
            Link.objects.filter(pk=link.pk).update(target=target, salt=salt)
            values = {"original": original, "cause_id": cause, "signature": signature}
            Redaction.objects.update_or_create(entry_id=entry.id, defaults=values)
        if rewritten:
            redacted.send(None, entry_ids=rewritten)
        changed += len(rewritten)
    return changed
