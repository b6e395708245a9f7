"""Which open steps are overdue or stuck, and why. Each reader judges afresh, so no answer is stale."""

from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import directory, grants
from identity.directory import Bound
from identity.models import Account, Group, Role
from inbox.upkeep import open_steps
from inbox.upkeep.models import OpenStep
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, gates
from openwop_host.runs.models import is_live, listed
from openwop_host.runs.rerouting import ROUTED_KINDS
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow, Reach

DAY_MS = 86_400_000
NAMED = 3  # people in one reason


def is_overdue() -> Q:
    """Of an `OpenStep`. A passed deadline shows here only until its timer has closed the step."""
    return Q(deadline__lte=now_ms()) | Q(opened_at__lt=now_ms() - 7 * DAY_MS) & is_live()


class _BulkRouter(Router):
    """Reads who is deactivated once, in place of one query for each person whom some gate names."""

    def __init__(self) -> None:
        super().__init__()
        self._gone = set(Account.objects.filter(is_active=False).values_list("pk", flat=True))

    def some_voters(self, refs: list[Bound], excluded: set[int], wanted: int) -> set[int]:
        named = {ref.id for ref in refs if ref.kind == "user" and ref.id not in self._gone} - excluded
        shared = [ref for ref in refs if ref.kind != "user"] if len(named) < wanted else []
        return named | super().some_voters(shared, excluded, wanted)


def steps() -> QuerySet[OpenStep]:
    """The stuck ones."""
    every, router, hopeless, doubtful = open_steps.current(), _BulkRouter(), [], dict[str, Reach]()
    for key, who, barred in open_steps.demands():
        # Most demands are settled whoever it is that is barred, so their steps need not be read.
        if (voters := router.voters(who, set(), who.needed + barred)) < who.needed:
            hopeless.append(key)
        elif who.needed > 0 and voters < who.needed + barred:
            doubtful[key] = who
    cases = every.filter(demand__in=listed(doubtful)).values_list("demand", "barred").distinct()
    short = {
        (key, barred)
        for key, barred in cases
        if router.voters(doubtful[key], gates.ids_in(barred), doubtful[key].needed) < doubtful[key].needed
    }
    tests = [Q(demand__in=listed(hopeless))] if hopeless else []
    if short:
        near = every.filter(demand__in=listed({key for key, _ in short}), barred__in=listed({b for _, b in short}))
        tests.append(Q(pk__in=listed(row[0] for row in near.values_list("pk", "demand", "barred") if row[1:] in short)))
    return every.filter(Q(*tests, _connector=Q.OR), is_live()) if tests else every.none()


class Reasons:
    """Says why steps are stuck, with names. Use one for one page."""

    def __init__(self) -> None:
        self._router = Router()
        self._known: dict[eligibility.Case, str] = {}

    def of(self, gate: GateRow) -> str:
        if gate.kind not in ROUTED_KINDS or eligibility.outcome(gate):
            return ""
        if (case := (gate.reach, gate.barred, gate.accepts)) not in self._known:
            shortfall = eligibility.stuck_cause(gate, self._router)
            self._known[case] = " ".join([*_reasons(gate), shortfall]) if shortfall else ""
        return self._known[case]


def _reasons(gate: GateRow) -> list[str]:
    who, reasons = gate.who, []
    named = Account.objects.filter(pk__in=[ref.id for ref in who.eligible if ref.kind == "user"])
    gone = {account.pk: account for account in named.filter(is_active=False)}
    for ref in (ref for ref in who.eligible if ref.kind != "user"):
        model: Any = Group if ref.kind == "group" else Role
        if not (row := model.objects.filter(pk=ref.id).first()):
            reasons.append(_("%s was deleted.") % ref.ref)
            continue
        if not directory.some_holders(ref, 1):
            reasons.append(_("Nobody active is left in %s.") % row)
        gone |= {each.pk: each for each in grants.direct_holders(row).filter(is_active=False)[: NAMED + 1]}
    if gone:
        reasons.insert(0, ngettext("%s was deactivated.", "%s were deactivated.", len(gone)) % _names(gone.values()))
    barred = gates.ids_in(gate.barred)
    for member in list(directory.members(directory.holders(who.eligible, among=barred) if barred else []).values())[
        :10
    ]:
        if member.id in who.approved_elsewhere:
            reasons.append(_("%s approved another step.") % member.label)
        elif member.id in who.kept_for:
            reasons.append(_("%s is needed for another step.") % member.label)
        elif member.id in who.excluded:
            reasons.append(_("%s is a requester, and cannot approve.") % member.label)
    return reasons


def _names(accounts: Any) -> str:
    *first, last = sorted(map(str, accounts))
    if len(first) >= NAMED:
        first, last = first[:NAMED], _("others")
    return _("%(first)s and %(last)s") % {"first": ", ".join(first), "last": last} if first else last
