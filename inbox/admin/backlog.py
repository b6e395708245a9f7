"""Which items are overdue or stuck."""

from django.db.models import Q

from identity.directory import Bound
from identity.models import Account
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility
from openwop_host.runs.models import Gate, is_open
from openwop_host.runs.rerouting import ROUTED_KINDS
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow

DAY_MS = 86_400_000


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
    gates = Gate.objects.open().filter(kind__in=ROUTED_KINDS).values_list("pk", "reach", "barred", "accepts")
    stuck = eligibility.stuck_among((row[1:] for row in gates), _BulkRouter())
    return [row[0] for row in gates if row[1:] in stuck]


def stuck_cause(gate: GateRow, router: Router) -> str | None:
    waits_for_people = gate.kind in ROUTED_KINDS and not eligibility.outcome(gate)
    return eligibility.stuck_cause(gate, router) if waits_for_people else None
