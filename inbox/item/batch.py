"""What a batch's own page says of its items."""

from collections import Counter, defaultdict
from typing import Any

import msgspec
from django.db.models import F
from django.urls import reverse
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox import wording
from inbox.lists import facts, selecting
from inbox.reports import access
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.runs import listing
from openwop_host.runs.models import Gate, Request

_settings = msgspec.json.Decoder(GateSettings).decode


def of(caller: Caller, request: Request) -> dict[str, Any] | None:
    if not (outcomes := dict(request.items.values_list("pk", "outcome"))):
        return None
    counts, amounts = Counter(outcomes.values()), _amounts(request)
    parts = [(label, counts[outcome]) for outcome, (label, _tone) in wording.REQUEST_OUTCOMES.items()]
    progress = listing.batches([request.current_run_id]).get(request.current_run_id)
    queued = progress.total - progress.started if progress else 0
    return {
        "items_url": _items_url(caller, request),
        "count": len(outcomes) + queued,
        "parts": [part for part in [*parts, (_("Not started"), queued)] if part[1]],
        "totals": selecting.totals(amounts.values()),
        "approved": selecting.totals(amount for key, amount in amounts.items() if outcomes.get(key) == "approved"),
        "uncounted": len(outcomes) + queued - len(amounts),
    }


def _items_url(caller: Caller, request: Request) -> str:
    """Someone who reads it and did not ask for it has none of its items under My requests."""
    if caller.id in (request.owner_id, request.asker_id) or access.workflows_open_to(caller.id) == []:
        return reverse("inbox:list", query={"view": "mine", "batch": request.root_id})
    return reverse("reports:register", query={"batch": request.pk})


def _amounts(request: Request) -> dict[str, facts.Amount]:
    """Of each item that has one. There may be 10,000, so no more of their gates is read than it takes."""
    gates = Gate.objects.filter(request__in=request.items.values("pk"), lapsed=False).exclude(request=F("root_id"))
    steps = defaultdict(list)
    for key, extras in gates.order_by("-opened_at", "-pk").values_list("request", "extras"):
        steps[key].append(_settings(extras))
    amounts = ((key, facts.true_amount(each, any(step.was_edited for step in each))) for key, each in steps.items())
    return {key: amount for key, amount in amounts if amount}
