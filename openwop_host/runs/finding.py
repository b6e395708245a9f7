"""Finds the runs and requests that meet a filter without reading every run, and with no index for a vote to write."""

from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.lookups import Exact

from openwop_host.runs.models import HAS_RARE_STATUS, USUAL_STATUSES, Run

FEW = 1_000
MANY_RUNS = 10_000  # fewer are soon read, by their owner's index


def has_many_runs(owner: int) -> bool:
    return Run.objects.filter(owner=owner).values("pk")[MANY_RUNS:].exists()


def with_status(status: str | None, owner: int | None = None) -> Q:
    if status is None or status in USUAL_STATUSES:
        return Q(**{name: value for name, value in {"status": status, "owner": owner}.items() if value})
    # The sum hides the owner's index from the planner, since the one of rare statuses has far less to read.
    return Q(HAS_RARE_STATUS, Exact(F("owner") + 0, owner) if owner else Q(), status=status)


def newest(rows: QuerySet[Any], most: int) -> list[str]:
    """Their ids. All of a narrow index or table is soon read if no order is asked for, so that is tried first."""
    ids = rows.values_list("pk", flat=True)
    found = list(ids.order_by()[:FEW])
    return sorted(found, reverse=True)[:most] if len(found) < FEW else list(ids.order_by("-pk")[:most])
