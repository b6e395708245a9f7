"""Finds entries that were altered, removed or reordered."""

import base64
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from identity.audit import chain, keys, proofs, sealing
from identity.audit.models import Checkpoint, Link

Anomaly = dict[str, Any]
END = 2**62
MOST_ANOMALIES = 1_000
_CHUNK = 500


def verify(first: int = 0, last: int = END) -> dict[str, Any]:
    """The protocol's answer for these sequences, ends included, and for the rest of their checkpoints."""
    sealing.seal_all()
    anomalies = list(islice(_anomalies(max(first, 1), last), MOST_ANOMALIES))
    listed = Checkpoint.objects.filter(at_sequence__range=(first, last)).order_by("at_sequence")
    return {
        "fromSeq": first,
        "toSeq": last,
        "chainValid": not anomalies,
        "checkpointsValid": not any("checkpoint" in anomaly for anomaly in anomalies),
        "checkpoints": [
            {
                "checkpoint": row.name,
                "atSequence": row.at_sequence,
                "merkleRoot": row.merkle_root,
                "signature": row.signature,
            }
            for row in listed.defer("gaps").iterator()
        ],
        "anomalies": anomalies,
    }


def _anomaly(sequence: int, kind: str, detail: str, **members: Any) -> Anomaly:
    return {"atSeq": sequence, "kind": kind, "detail": detail, **members}


def _anomalies(first: int, last: int) -> Iterator[Anomaly]:
    public_key, anchor = keys.private_key().public_key(), chain.anchor()
    # The head is read first: what another process seals from here on is not looked at.
    head = Link.objects.order_by("sequence").last()
    before = Checkpoint.objects.filter(at_sequence__lt=first).order_by("at_sequence").last()
    done = before.at_sequence if before else 0
    prev_hash = Link.objects.filter(sequence=done).values_list("hash", flat=True).first() or ""
    for checkpoint in (
        Checkpoint.objects.filter(at_sequence__gte=first).order_by("at_sequence").defer("gaps").iterator()
    ):
        hashes: list[str] = []
        yield from _check_links(done, checkpoint.at_sequence, prev_hash, hashes, public_key)
        done, prev_hash, named = checkpoint.at_sequence, hashes[-1] if hashes else "", {"checkpoint": checkpoint.name}
        if chain.merkle_root(hashes) != checkpoint.merkle_root:
            yield _anomaly(done, "merkle-mismatch", "The entries are not those that were signed.", **named)
        try:
            public_key.verify(base64.b64decode(checkpoint.signature), bytes.fromhex(checkpoint.merkle_root))
        except (InvalidSignature, ValueError):
            yield _anomaly(done, "signature-invalid", "This server's key did not sign it.", **named)
        if done >= last:
            break
    if head and done < min(head.sequence, last):
        yield _anomaly(done + 1, "missing-entry", "The checkpoint that signed the entries from here on is gone.")
    # A log that was cut short and then signed anew is caught even by a range that ends before the anchor.
    if anchor and not Checkpoint.objects.filter(pk=anchor[0], merkle_root=anchor[1]).exists():
        yield _anomaly(anchor[0], "missing-entry", "The log once reached here, and has been cut short or replaced.")


def _check_links(
    after: int, until: int, prev_hash: str, hashes: list[str], public_key: Ed25519PublicKey
) -> Iterator[Anomaly]:
    """Fills `hashes` with those of the links that are there."""
    while links := list(Link.objects.filter(sequence__gt=after, sequence__lte=until).order_by("sequence")[:_CHUNK]):
        entries = proofs.of([link.entry_id for link in links])
        for link in links:
            sequence, entry = link.sequence, entries.get(link.entry_id)
            if sequence > after + 1:
                yield _anomaly(after + 1, "missing-entry", f"Entries {after + 1} to {sequence - 1} are gone.")
            elif link.prev_hash != prev_hash:
                wanted = {"expectedPrevHash": prev_hash or None, "actualPrevHash": link.prev_hash or None}
                yield _anomaly(sequence, "chain-break", "It does not follow the entry before it.", **wanted)
            if entry is None:
                yield _anomaly(sequence, "missing-entry", "The entry is gone.")
            elif not proofs.holds(entry, public_key) or (
                "body" not in entry and entry["entry"]["target"] != link.target
            ):
                yield _anomaly(sequence, "hash-mismatch", "The entry has been altered or moved.")
            after, prev_hash = sequence, link.hash
            hashes.append(link.hash)
        if after == until:
            return
    yield _anomaly(after + 1, "missing-entry", f"Entries {after + 1} to {until} are gone.")
