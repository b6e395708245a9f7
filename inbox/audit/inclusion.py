"""Proofs that single entries are in the signed log, which show nothing of the entries around them."""

import base64
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature

from identity.audit import chain, keys, proofs, sealing
from identity.audit.models import Checkpoint, Link
from identity.models import AuditEntry
from openwop_host.engine.values import Json

_AT_ONCE = 500


class Signed(NamedTuple):
    sequence: int
    entry: AuditEntry
    proof: Json  # as docs/audit.md describes a line of a pack's entries.jsonl
    holds: bool


class _Tree(NamedTuple):
    checkpoint: Json
    places: dict[int, int]  # of each sequence among the leaves
    levels: list[list[str]]  # from the leaves up
    holds: bool


class Prover:
    """For one page or one pack, since it remembers the checkpoints that it has read."""

    def __init__(self) -> None:
        self._key = keys.private_key().public_key()
        self._tree = lru_cache(maxsize=64)(self._read_tree)
        anchor = chain.anchor()
        self._is_cut = bool(anchor and not Checkpoint.objects.filter(pk=anchor[0], merkle_root=anchor[1]).exists())

    def about(self, targets: Collection[str]) -> tuple[list[Signed], bool]:
        """Their entries in order, and whether all of them are there and as they were signed."""
        sealing.seal_all()
        wanted, links, found = list(targets), dict[int, int](), []
        for start in range(0, len(wanted), _AT_ONCE):
            links.update(
                Link.objects.filter(target__in=wanted[start : start + _AT_ONCE]).values_list("entry_id", "sequence")
            )
        ids = sorted(links, key=links.__getitem__)
        for chunk in (ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)):
            entries, made = AuditEntry.objects.select_related("actor").in_bulk(chunk), proofs.of(chunk)
            found += [self._signed(links[key], entries[key], made[key]) for key in chunk if key in made]
        return found, not self._is_cut and len(found) == len(links) and all(each.holds for each in found)

    def _signed(self, sequence: int, entry: AuditEntry, proof: Json) -> Signed:
        later = Checkpoint.objects.filter(at_sequence__gte=sequence).order_by("at_sequence")
        if not (end := later.values_list("at_sequence", flat=True).first()):
            return Signed(sequence, entry, proof, False)
        tree, path = self._tree(end), []
        place = tree.places[sequence]
        for level in tree.levels[:-1]:
            if place ^ 1 < len(level):  # an unpaired node moves up unchanged
                path.append({"left" if place % 2 else "right": level[place ^ 1]})
            place //= 2
        holds = tree.holds and proofs.holds(proof, self._key)
        return Signed(sequence, entry, proof | {"path": path, "checkpoint": tree.checkpoint}, holds)

    def _read_tree(self, end: int) -> _Tree:
        last_two = Checkpoint.objects.filter(at_sequence__lte=end).defer("gaps").order_by("-at_sequence")[:2]
        checkpoint, *earlier = last_two
        links = Link.objects.filter(sequence__gt=earlier[0].at_sequence if earlier else 0, sequence__lte=end)
        leaves = dict(links.order_by("sequence").values_list("sequence", "hash"))
        levels, holds = [list(leaves.values())], False
        while len(level := levels[-1]) > 1:
            levels.append([chain.merkle_root(level[start : start + 2]) for start in range(0, len(level), 2)])
        with suppress(InvalidSignature, ValueError):
            self._key.verify(base64.b64decode(checkpoint.signature), bytes.fromhex(checkpoint.merkle_root))
            holds = level == [checkpoint.merkle_root]
        told = {"atSequence": end, "merkleRoot": checkpoint.merkle_root, "signature": checkpoint.signature}
        return _Tree(told, {sequence: place for place, sequence in enumerate(leaves)}, levels, holds)
