"""What an auditor samples first."""

from collections import Counter
from collections.abc import Iterator

from django.utils.translation import gettext_lazy as _

from inbox.reports.history import History
from openwop_host.engine import tally
from openwop_host.engine.values import quantity
from openwop_host.runs.story import Story

# Entries store these by their place, so a new one goes last.
KINDS = {
    "override": _("Override"),
    "reassigned": _("Reassigned"),
    "fallback": _("Went to a fallback"),
    "automatic": _("Approved automatically"),
    "repeat": _("One person at several steps"),
    "amount": _("Amount edited"),
    "cover": _("Vote by a stand-in"),
    "newcomer": _("Voter gained the group or role meanwhile"),
}
BITS = {kind: 1 << place for place, kind in enumerate(KINDS)}


def labels_of(bits: int) -> list[str]:
    return [str(label) for kind, label in KINDS.items() if bits & BITS[kind]]


def bits_of(told: Story, history: History) -> int:
    return sum(BITS[kind] for kind in set(_found_in(told, history)))


def _found_in(told: Story, history: History) -> Iterator[str]:
    steps_approved: Counter[int] = Counter()
    for gate in (gate for step in told.steps for gate in step.rounds):
        votes, settings = history.votes[gate.id], gate.settings
        before, after = (
            (a and (quantity(a["value"]), a["currency"])) for a in (settings.first_amount, settings.amount)
        )
        signs = {
            "override": any(vote.record.get("override") for vote in votes),
            "reassigned": any(entry.action == "gate.reassigned" for entry in history.reroutings[gate.id]),
            "fallback": settings.fallback,
            "automatic": settings.rule,
            "amount": gate.edited and before != after,
            "cover": any(vote.covered for vote in votes),
            "newcomer": any(history.gained_since(vote, told.request.created_at) for vote in votes),
        }
        yield from (kind for kind, is_so in signs.items() if is_so)
        accepts = [v for v in votes if v.record["action"] in tally.ACCEPTS and v.counts_in(gate.version, gate.lapsed)]
        steps_approved.update({person for vote in accepts for person in vote.people})
    if any(count > 1 for count in steps_approved.values()):
        yield "repeat"
