"""Which open steps are overdue or stuck, and why.

A step gets stuck when its own run moves, or when people lose what they hold. The first is noted as it happens, and the
second makes the next reader look at every open step. Each reader judges the suspects afresh, so no answer is stale.
"""

from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import directory, grants
from identity.directory import Bound
from identity.models import Account, Group, Role
from inbox.upkeep.models import Survey, Suspect
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, gates
from openwop_host.runs.models import Gate, is_open
from openwop_host.runs.rerouting import ROUTED_KINDS
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow
from openwop_host.runs.tree import Tree

DAY_MS = 86_400_000
NAMED = 3  # people in one reason


def is_overdue() -> Q:
    """A passed deadline shows here only until its timer has closed the step."""
    return Q(outcome="", deadline__lte=now_ms()) | is_open() & Q(opened_at__lt=now_ms() - 7 * DAY_MS)


def note_suspects(tree: Tree) -> None:
    """Once a transaction's gates are written. A new run that stands alone was refused if its steps were stuck."""
    if len(tree.runs) == 1 and not any(run.stored or run.machine.workflow.fixture for run in tree.runs.values()):
        return
    waiting = (gate for gate in tree.gates_seen if not gate.outcome and gate.kind in ROUTED_KINDS)
    if found := [Suspect(gate.id) for gate in waiting if eligibility.stuck_cause(gate, tree.router)]:
        Suspect.objects.bulk_create(found, ignore_conflicts=True)


def plan_survey(**kwargs: Any) -> None:
    if not Survey.objects.update(changes=F("changes") + 1):
        Survey.objects.get_or_create(pk=1)


class _BulkRouter(Router):
    """Reads who is deactivated once, in place of one query for each person whom some gate names."""

    def __init__(self) -> None:
        super().__init__()
        self._gone = set(Account.objects.filter(is_active=False).values_list("pk", flat=True))

    def voters(self, refs: list[Bound], excluded: set[int], wanted: int) -> int:
        named = {ref.id for ref in refs if ref.kind == "user"} - self._gone - excluded
        if len(named) >= wanted:
            return wanted
        shared = [ref for ref in refs if ref.kind != "user"]
        return len(named) + super().voters(shared, excluded | named, wanted - len(named))


def _stuck_among(steps: QuerySet[Gate]) -> list[str]:
    found = steps.filter(is_open(), kind__in=ROUTED_KINDS).values_list("pk", "reach", "barred", "accepts")
    stuck = eligibility.stuck_among((row[1:] for row in found), _BulkRouter()) if found else {}
    return [row[0] for row in found if row[1:] in stuck]


def stuck_ids() -> list[str]:
    survey = Survey.objects.get_or_create(pk=1)[0]
    if survey.covered >= survey.changes:
        return _stuck_among(Gate.objects.filter(pk__in=Suspect.objects.values("pk")))
    found = _stuck_among(Gate.objects.all())
    Suspect.objects.bulk_create(map(Suspect, found), batch_size=500, ignore_conflicts=True)
    Suspect.objects.filter(pk__in=Gate.objects.filter(pk__in=Suspect.objects.all()).exclude(outcome="")).delete()
    Survey.objects.filter(covered__lt=survey.changes).update(covered=survey.changes)
    return found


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
