"""What a list says of the request that each of its gates belongs to."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.values import Json
from openwop_host.runs import listing
from openwop_host.runs.rows import GateRow

Amount = tuple[Decimal, str]


class Facts(NamedTuple):
    title: str
    outcome: str  # the request's
    created_at: int
    decided_at: int | None
    broke: bool
    sent_back: bool
    amount: Amount | None  # only while it is true
    edited: bool
    gate: GateRow  # the last round of the listed step
    others: Sequence[GateRow] = ()  # the request's other gates


def amount_of(gate: GateRow) -> Amount | None:
    return as_amount(gate.settings.amount)


def as_amount(amount: Json | None) -> Amount | None:
    return (Decimal(amount["value"]), amount["currency"]) if amount else None


def true_amount(steps: Iterable[GateSettings], edited: bool) -> Amount | None:
    """The first that still holds. After an edit, only one that stands in the data does."""
    return next(filter(None, (as_amount(each.amount) for each in steps if each.amount_field or not edited)), None)


def of(gates: Sequence[GateRow], view: listing.View) -> dict[str, Facts]:
    """By each gate's id. An open gate knows of every edit so far, so the open views need not read its siblings."""
    headings = listing.headings({gate.request_id for gate in gates})
    siblings = {} if view in listing.OPEN_VIEWS else listing.siblings(gates)
    found = {}
    for gate in gates:
        heading, others = headings[gate.request_id], siblings.get(gate.id, [])
        standing = [each for each in (gate, *others) if not each.lapsed]
        latest = next((each for each in standing if each.node_id == gate.node_id), gate)
        edited = any(each.settings.was_edited for each in (latest, *standing))
        # A requester may read every step, so one that names no amount takes that of the step before.
        shown = [latest, *(reversed(standing) if view == "requested" else ())]
        amount = true_amount((each.settings for each in shown), edited)
        title = gate.title if listing.unit_of(gate) == gate.id else heading.title
        found[gate.id] = Facts(title, *heading[1:], amount, edited, latest, others)
    return found
