"""Which open items and workflows a change would leave without enough approvers.

The change is really made and then rolled back, so the answer comes from the rules that will judge it afterwards.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from guardian.shortcuts import get_objects_for_group, get_objects_for_user

from identity.admin.hooks import Casualty, Loss, Stranded
from identity.models import Account, Group, Role
from inbox import readable
from openwop_host.engine.errors import Refusal
from openwop_host.engine.inputs import variables_read
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.workflow import Node, Workflow
from openwop_host.runs import catalogue, eligibility, models
from openwop_host.runs.eligibility import Case
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin

SHOWN = 25
DECIDE = "runs.decide_gate"
MOST_ROWS = 30  # with more, it is quicker to judge every routing than to search for the affected ones


def stranded_by(loss: Loss) -> Stranded | None:
    """What is stuck already does not count."""
    gates, workflows = _open_gates(loss.rows), _workflows()
    with transaction.atomic():
        loss.make()
        stuck, faults = eligibility.stuck_among(gates, Router()), _faults(workflows)
        transaction.set_rollback(True)
    for case in eligibility.stuck_among(stuck, Router()):
        del stuck[case]
    faulty_before = _faults(workflows) if faults else {}
    broken = [Casualty(key[0], "", cause) for key, cause in faults.items() if key not in faulty_before]
    causes = {gate_id: cause for case, cause in stuck.items() for gate_id in gates[case]}
    if not causes and not broken:
        return None
    first = models.Gate.objects.filter(pk__in=sorted(causes)[:SHOWN]).order_by("pk").values_list("pk", "title")
    items = [Casualty(readable.unmasked(title), reverse("inbox:item", args=[pk]), causes[pk]) for pk, title in first]
    return Stranded(len(causes), items, broken)


def _addressed_to(row: Account | Group | Role) -> QuerySet[models.Gate]:
    if isinstance(row, Account):
        return get_objects_for_user(row, DECIDE, with_superuser=False, accept_global_perms=False)
    if isinstance(row, Group):
        return get_objects_for_group(row, DECIDE, accept_global_perms=False)
    grants = models.RoleGrant.objects.filter(role=row)  # guardian knows no roles, only their holders
    return models.Gate.objects.filter(pk__in=grants.values("content_object"))


def _open_gates(rows: Sequence[Account | Group | Role]) -> dict[Case, list[str]]:
    """The ids of the open gates that could be affected."""
    affected = models.Gate.objects.open()
    if len(rows) <= MOST_ROWS:
        affected &= reduce(or_, map(_addressed_to, rows), affected.none())
    gates = defaultdict(list)
    for gate_id, reach, barred, accepts in affected.values_list("pk", "reach", "barred", "accepts"):
        gates[reach, barred, accepts].append(gate_id)
    return gates


def _workflows() -> list[Workflow]:
    digests = models.Workflow.objects.filter(current__fixture=False).order_by("id").values_list("current", flat=True)
    return [catalogue.compiled(digest) for digest in digests]


class _AnyRun(Precheck):
    """Looks ahead with what a definition and its defaults settle, and nothing that a caller must supply."""

    def foreseeable(self, node: Node, name: str) -> bool:
        port = node.ports.get(name)
        needs = variables_read(self.workflow, port) if port else set()
        return needs <= self.workflow.defaults.keys() and super().foreseeable(node, name)

    def faults(self) -> Iterator[tuple[str, str]]:
        for node in self.workflow.order:
            if isinstance(node.type, Routed):
                try:
                    self.check_gate(node, node.type)
                except Refusal as refusal:
                    yield node.id, refusal.problem


def _faults(workflows: list[Workflow]) -> dict[tuple[str, str], str]:
    """Why a run would be refused, by workflow and node."""
    router = Router()
    return {
        (workflow.id, node_id): cause
        for workflow in workflows
        for node_id, cause in _AnyRun(workflow, {}, "inputs", Origin([]), router, certain=False).faults()
    }
