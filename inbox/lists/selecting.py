"""What the ticked rows of a list stand for, and what they come to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal, localcontext
from typing import NamedTuple

from django.http import QueryDict
from django.utils.translation import gettext as _

from inbox.lists import rows
from inbox.lists.facts import Amount
from inbox.lists.query import Query
from openwop_host.engine.errors import Refusal
from openwop_host.runs import listing
from openwop_host.runs.rows import GateRow

LIMIT = 10_000
_PICK = re.compile(r"(batch-)?[0-9a-f-]{1,48}")


class Selection(NamedTuple):
    gates: list[GateRow]  # without their content
    gone: int  # picks that no longer wait for this person
    queued: int  # items of its batches that have not started


def selected(query: Query, posted: QueryDict) -> Selection:
    """Each `pick` that is in the list now. A batch stands for its gates that the list holds, less each `skip`.

    A field may hold many, with spaces between, since a form can have only so many fields.
    """
    picks, skipped = (" ".join(posted.getlist(name)).split() for name in ("pick", "skip"))
    if not picks or not query.can_decide or not all(map(_PICK.fullmatch, picks)):
        raise Refusal("validation_error", _("Select at least one request first."))
    _check_size(len(picks))
    source, batches = query.votable, {pick.removeprefix("batch-") for pick in picks if pick.startswith("batch-")}
    found = dict.fromkeys(source.find(LIMIT + 1, listing.among(list(listing.load(picks)))))
    for batch in sorted(batches):
        found |= dict.fromkeys(source.find(LIMIT + 1, source.in_batch(batch)))
        _check_size(len(found))
    whole = {gate.batch for gate in found} & batches
    gone = set(picks) - {gate.id for gate in found} - {f"batch-{batch}" for batch in whole}
    left_out = set(skipped)
    gates = list(listing.load([gate.id for gate in found if gate.id not in left_out]))
    return Selection(gates, len(gone), sum(batch.total - batch.started for batch in listing.batches(whole).values()))


def _check_size(size: int) -> None:
    if size > LIMIT:
        raise Refusal("validation_error", _("Select at most %(limit)s requests at a time.") % {"limit": f"{LIMIT:,}"})


def totals(amounts: Iterable[Amount | None]) -> list[str]:
    sums: dict[str, Decimal] = defaultdict(Decimal)
    with localcontext(prec=60):  # the usual 28 digits would round the longest amounts
        for value, currency in filter(None, amounts):
            sums[currency] += value
    return [rows.money((total, currency)) for currency, total in sorted(sums.items())]
