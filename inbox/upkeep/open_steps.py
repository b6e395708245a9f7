"""A narrow copy of the open steps, so that no admin page has to read them all.

The register's job keeps it. A reader first copies what that job has not reached yet, so no answer is stale.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Trim

from identity import sql
from identity.directory import Bound
from identity.models import Account, Group, Role
from inbox.reports import index
from inbox.reports.models import Change
from inbox.upkeep.models import Demand, OpenStep
from openwop_host.engine.values import dumps
from openwop_host.runs import gates
from openwop_host.runs.models import Gate, is_live, listed
from openwop_host.runs.rerouting import ROUTED_KINDS
from openwop_host.runs.rows import Reach, load_reach

Holder = Account | Group | Role
Row = tuple[Any, ...]  # the values of `_COLUMNS`

CHUNK = 500  # requests
MANY = 20_000  # steps
_LOCK = 0x6F776973  # any number that nothing else in this database locks
_COLUMNS = ("gate_id", "request_id", "opened_at", "deadline", "lineage", "barred", "demand_id")


def current() -> QuerySet[OpenStep]:
    """With those whose deadline has passed, or whose batch has ended, until a job closes them. See `is_live`."""
    unread = OpenStep.objects.filter(demand="")  # as a migration leaves them
    waiting = sorted(Change.objects.values_list("request_id", flat=True).union(unread.values_list("request_id")))
    for start in range(0, len(waiting), CHUNK):
        some = waiting[start : start + CHUNK]
        if behind := {row[1] for row in _stored(some) ^ _wanted(some).keys()}:  # without a lock, as it seldom is
            copy(request_ids=behind)
    if len(waiting) > CHUNK:
        index.hurry()
    return OpenStep.objects.all()


@transaction.atomic
def copy(*, request_ids: Collection[str], **kwargs: Any) -> None:
    if connection.vendor == "postgresql":  # or an earlier reading could be written over a later one
        sql.fetch(f"SELECT pg_advisory_xact_lock({_LOCK})")
    stored, wanted = _stored(request_ids), _wanted(request_ids)
    old, new = stored - wanted.keys(), sorted(wanted.keys() - stored, key=lambda row: row[0])
    sql.execute_many("DELETE FROM upkeep_openstep WHERE gate_id = %s", [row[:1] for row in old])
    Demand.objects.bulk_create({row[-1]: wanted[row] for row in new}.values(), ignore_conflicts=True)
    sql.execute_many(f"INSERT INTO upkeep_openstep ({', '.join(_COLUMNS)}) VALUES ({sql.slots(_COLUMNS)})", new)
    if old:
        used = Exists(OpenStep.objects.filter(demand=OuterRef("pk")))
        Demand.objects.filter(~used, pk__in=listed({row[-1] for row in old})).delete()


def _stored(request_ids: Collection[str]) -> set[Row]:
    return set(OpenStep.objects.filter(request_id__in=listed(request_ids)).values_list(*_COLUMNS))


def _wanted(request_ids: Collection[str]) -> dict[Row, Demand]:
    found, is_root = {}, Q(request=F("root_id"))
    for where in (is_root & Q(root_id__in=request_ids), ~is_root & Q(request__in=request_ids)):  # each has an index
        steps = Gate.objects.filter(where, outcome="")
        for row in steps.values_list("pk", *_COLUMNS[1:5], "kind", "reach", "barred", "accepts"):
            barred, demand = _reduced(*row[5:])
            found[(*row[:5], barred, demand.pk)] = demand
    return found


@lru_cache(maxsize=256)
def _reduced(kind: str, reach: str, barred: str, accepts: int) -> tuple[str, Demand]:
    """Leaves out all that cannot make a step stuck, so that many steps have the same demand."""
    who, kept_out = load_reach(reach), gates.ids_in(barred)
    refs = sorted(Bound(ref.kind, ref.id, "") for ref in who.eligible)
    if all(ref.kind == "user" for ref in refs):
        kept_out &= {ref.id for ref in refs}
    missing = who.needed - accepts if kind in ROUTED_KINDS else 0
    text = dumps(Reach([], eligible=refs, needed=missing, people_only=who.people_only))
    key = hashlib.sha256(f"{len(kept_out)}{text}".encode()).hexdigest()[:20]
    return gates.id_list(kept_out), Demand(key, text, len(kept_out))


def demands() -> Iterator[tuple[str, Reach, int]]:
    """The id, reach and `barred` of each. Call `current` first."""
    rows = Demand.objects.values_list("pk", "reach", "barred")
    return ((key, load_reach(reach), barred) for key, reach, barred in rows)


def asking(rows: Iterable[Holder]) -> QuerySet[OpenStep]:
    """The open steps that name one of these, who need not be active."""
    steps, names = current(), {("user" if isinstance(row, Account) else row.ref_kind, row.pk) for row in rows}
    keys = listed(key for key, who, _ in demands() if any(ref[:2] in names for ref in who.eligible))
    if steps.filter(demand__in=keys).values("demand")[MANY:].exists():
        # The newest are then sooner found in their own order, so this hides the index from the planner.
        return steps.alias(asked=Trim("demand")).filter(is_live(), asked__in=keys)
    return steps.filter(is_live(), demand__in=keys)
