"""Deciding many items at once: what a selection covers, and what came of each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from identity import directory
from identity.callers import Caller
from inbox import items, readable, wording
from inbox.lists import rows
from inbox.lists.query import Query
from openwop_host.approvals.decide import decide
from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal
from openwop_host.runs import eligibility, listing
from openwop_host.runs import rows as stored
from openwop_host.runs.rows import GateRow

LIMIT = 10_000
ACTIONS = {"accept-all": "accept", "reject-all": "reject"}  # by the name of its button
_PICK = re.compile(r"(batch-)?[0-9a-f-]{1,48}")
_COVERED = re.compile(r"([0-9a-f-]{1,48}):([0-9]{1,9})")


class Outcome(NamedTuple):
    id: str
    title: str
    amount: str
    result: str
    tone: str
    recorded: bool


def selected(query: Query, picks: Sequence[str]) -> list[GateRow]:
    """Those of the picks that are in the caller's list now. A batch stands for its gates that the list holds."""
    if not picks or not query.can_decide or not all(map(_PICK.fullmatch, picks)):
        raise Refusal("validation_error", _("Select at least one item first."))
    source = query.votable
    found = source.find(LIMIT + 1, listing.among(list(listing.load(picks))))
    for batch in _batches(picks):
        found += source.find(LIMIT + 1, source.in_batch(batch))
        _check_size(len(set(found)))
    return list(listing.load(list(dict.fromkeys(gate.id for gate in found)), with_content=True))


def _batches(picks: Sequence[str]) -> list[str]:
    return [pick.removeprefix("batch-") for pick in picks if pick.startswith("batch-")]


def _check_size(size: int) -> None:
    if size > LIMIT:
        raise Refusal("validation_error", _("Select at most %(limit)s items at a time.") % {"limit": f"{LIMIT:,}"})


def confirmation(query: Query, picks: Sequence[str], action: str) -> dict[str, Any]:
    gates = selected(query, picks)
    covered = [gate for gate in gates if action in gate.settings.actions]
    left_out = [gate for gate in gates if action not in gate.settings.actions]
    people = directory.members({gate.who.asker for gate in covered})
    whole = {gate.batch for gate in gates} & set(_batches(picks))
    still_listed = {gate.id for gate in gates} | {f"batch-{batch}" for batch in whole}
    return {
        "action": action,
        "covered": " ".join(f"{gate.id}:{gate.version}" for gate in covered),
        "lines": [
            {
                "id": gate.id,
                "title": readable.unmasked(gate.title),
                "asker": people[gate.who.asker].label,
                "amount": rows.money(rows.amount_of(gate)),
                "version": str(gate.version),
                "edited": gate.settings.was_edited,
            }
            for gate in covered
        ],
        "totals": _totals(covered),
        "without_amount": sum(not rows.amount_of(gate) for gate in covered),
        "left_out": [(gate.id, readable.unmasked(gate.title)) for gate in left_out],
        "gone": len(set(picks) - still_listed),
        "queued": sum(batch.total - batch.started for batch in listing.batches(whole).values()),
    }


def _totals(gates: Sequence[GateRow]) -> list[str]:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    with localcontext(prec=60):  # the usual 28 digits would round the longest amounts
        for value, currency in filter(None, map(rows.amount_of, gates)):
            totals[currency] += value
    return [rows.money((total, currency)) for currency, total in sorted(totals.items())]


def decide_all(caller: Caller, covered: str, action: str, comment: str) -> list[Outcome]:
    """Each is a decision of its own, on the version that was confirmed, so one refusal does not stop the rest."""
    words = covered.split()
    _check_size(len(words))
    pairs = [match.groups() for word in dict.fromkeys(words) if (match := _COVERED.fullmatch(word))]
    if action not in ACTIONS.values() or not pairs or len(pairs) < len(set(words)):
        raise Refusal("validation_error", _("The form was incomplete. Select the items again."))
    if len(comment) > limits.TEXT or "\0" in comment:
        problem = _("A comment is plain text of at most %(limit)s characters.") % {"limit": f"{limits.TEXT:,}"}
        raise Refusal("validation_error", problem)
    value = {"action": action} | ({"comment": comment} if comment else {})
    return [_decide(caller, gate_id, value | {"version": int(version)}) for gate_id, version in pairs]


def _decide(caller: Caller, gate_id: str, value: dict[str, Any]) -> Outcome:
    try:
        gate = items.visible_gate(caller, gate_id)
    except Refusal:
        return Outcome(gate_id, gate_id, "", _("It does not exist, or it is no longer yours to see."), "danger", False)
    named = gate.id, readable.unmasked(gate.title), rows.money(rows.amount_of(gate))
    try:
        decide(caller=caller, run_id=gate.run_id, node_id=gate.node_id, value=value, gate_id=gate.id)
    except Refusal as refusal:
        return Outcome(*named, wording.refused(refusal, value["action"]), "danger", False)
    if outcome := eligibility.outcome(stored.get_gate(gate.id) or gate):
        label, tone = wording.OUTCOMES[outcome]
        return Outcome(*named, str(label), tone, True)
    return Outcome(*named, _("Waiting for others"), "info", True)
