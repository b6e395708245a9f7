"""Sorts requests into shapes and panels, which are what the register filters and counts by."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import msgspec
from django.db.models import Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan
from django.utils.translation import gettext_lazy as _

from inbox.reports import exceptions
from inbox.reports.models import Entry, Round, Shape
from openwop_host.engine.values import dumps, encode

OTHER = "other"
# The bands of a report's bar. Each has its label, and the outcomes of requests and of steps that it holds.
BANDS = {
    "approved": (_("Approved"), ("approved", "granted", "overridden")),
    "rejected": (_("Rejected"), ("rejected",)),
    "changes_requested": (_("Changes requested"), ("changes_requested",)),
    "timed_out": (_("Deadline passed"), ("timed_out", "timeout")),
    OTHER: (_("Withdrawn or ended otherwise"), ()),
    "pending": (_("Open"), ("pending", "")),
}
_BAND_OF = {outcome: band for band, (_label, outcomes) in BANDS.items() for outcome in outcomes}
IN_A_NAMED_BAND = list(_BAND_OF)
_DECIDED = ("approved", "rejected", "changes_requested")  # by people, so their time counts


class Asked(msgspec.Struct):
    ref: str


class Stage(msgspec.Struct):
    """A round, as all the requests of one shape have it."""

    step: str
    asked: list[Asked]  # the groups and roles
    outcome: str
    is_timed: bool  # people decided it, and it has a place among an entry's `waits`


load_stages = msgspec.json.Decoder(list[Stage]).decode


def with_a_stage(member: str, value: str) -> GreaterThan:
    """With this `step` or `ref`. JSON escapes every quote inside a text, so nothing else can look like it."""
    return GreaterThan(StrIndex("stages", Value(f'"{member}":{dumps(value)}')), 0)


def band_of(outcome: str) -> str:
    return _BAND_OF.get(outcome, OTHER)


def key_of(value: object) -> int:
    """A digest as an id spares the job from looking anything up."""
    return int.from_bytes(blake2b(encode(value), digest_size=8).digest(), signed=True)


def shape_of(entry: Entry, has_steps: bool, rounds: Iterable[Round]) -> tuple[Shape, str | None]:
    """Also the entry's `waits`."""
    stages, waits = [], []
    for each in sorted(rounds, key=lambda each: (each.name, each.outcome)):
        took = (
            [] if each.closed_at is None or band_of(each.outcome) not in _DECIDED else [each.closed_at - each.opened_at]
        )
        shared = {ref for _since, refs in each.asked for ref in refs if not ref.startswith("user:")}
        stages.append(Stage(each.name, list(map(Asked, sorted(shared))), each.outcome, bool(took)))
        waits += took
    by_people = band_of(entry.outcome) in _DECIDED and not entry.exceptions & exceptions.BITS["automatic"]
    is_timed = by_people and entry.decided_at is not None
    values: Any = entry.workflow_id, entry.outcome, entry.currency, entry.exceptions, has_steps, is_timed, dumps(stages)
    return Shape(key_of(values), *values), ",".join(map(str, waits)) or None
