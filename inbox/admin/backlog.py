"""Which items are open, overdue or stuck."""

from django.db import connection
from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL

from identity import sql
from identity.directory import Bound
from identity.models import Account
from openwop_host.engine.values import dumps
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility
from openwop_host.runs.models import Gate
from openwop_host.runs.rerouting import ROUTED_KINDS
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GATES, GateRow

DAY_MS = 86_400_000


def row_of(gate: Gate) -> GateRow:
    return GateRow(*GATES.values(gate))


def is_open() -> Q:
    live = eligibility.live()
    return Q(outcome="") & Q(RawSQL(live.text.replace("g.", "runs_gate."), live.params, BooleanField()))


def is_overdue() -> Q:
    """A passed deadline shows here only until its timer has closed the item."""
    return Q(outcome="", deadline__lte=now_ms()) | is_open() & Q(opened_at__lt=now_ms() - 7 * DAY_MS)


class _BulkRouter(Router):
    """Reads who is active once, in place of one query for each person whom some gate names."""

    def __init__(self) -> None:
        super().__init__()
        self._active = set(Account.objects.filter(is_active=True).values_list("pk", flat=True))

    def voters(self, refs: list[Bound], excluded: set[int], wanted: int) -> int:
        named = {ref.id for ref in refs if ref.kind == "user" and ref.id in self._active} - excluded
        if len(named) >= wanted:
            return wanted
        shared = [ref for ref in refs if ref.kind != "user"]
        return len(named) + super().voters(shared, excluded | named, wanted - len(named))


def stuck_ids() -> list[str]:
    """This reads the gates themselves, since one whose refs name nothing has no grant to be found by."""
    live, router = eligibility.live(), _BulkRouter()
    found = sql.fetch(
        f"""SELECT id, reach, barred, accepts FROM runs_gate g
        WHERE outcome = '' AND kind IN ({sql.slots(ROUTED_KINDS)}) AND {live.text}""",
        [*ROUTED_KINDS, *live.params],
    )
    stuck = eligibility.stuck_among((row[1:] for row in found), router)
    return [row[0] for row in found if row[1:] in stuck]


def only_stuck(gates: QuerySet[Gate]) -> QuerySet[Gate]:
    # One parameter, since there may be more ids than a statement has room for.
    on_sqlite = connection.vendor == "sqlite"
    ids = "SELECT value FROM json_each(%s)" if on_sqlite else "SELECT json_array_elements_text(%s::json)"
    return gates.filter(pk__in=RawSQL(ids, [dumps(stuck_ids())]))


def stuck_cause(gate: GateRow, router: Router) -> str | None:
    waits_for_people = gate.kind in ROUTED_KINDS and not eligibility.outcome(gate)
    return eligibility.stuck_cause(gate, router) if waits_for_people else None
