"""Which requests and workflows a change would leave without enough approvers.

The change is really made and then rolled back, so the answer comes from the rules that will judge it afterwards.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from django.contrib.auth.models import Permission
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from identity import grants
from identity.admin.hooks import Affected, Impact, Loss
from identity.models import Account, Group, Role
from inbox import readable
from inbox.upkeep import later_steps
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
MOST_ROWS = 30  # with more, it is quicker to judge every routing than to search for the affected ones

Holder = Account | Group | Role


def impact_of(loss: Loss) -> Impact | None:
    """What is stuck already does not count."""
    affected = models.Gate.objects.open()
    if few := len(loss.rows) <= MOST_ROWS:
        affected = affected.filter(reduce(or_, map(addressed_to, loss.rows), Q(pk__in=[])))
    held = [each for row in loss.rows for kind in _with_what_they_bring(row) for each in kind] if few else None
    steps, workflows, ahead = _by_case(affected), _workflows(), later_steps.look_ahead(held)
    with transaction.atomic():
        loss.make()
        stuck, faults = eligibility.stuck_among([*steps, *ahead.cases], Router()), _faults(workflows)
        # The change may have handed some of them on.
        ids = [gate_id for case in stuck for gate_id in steps.get(case, ())]
        unmoved = _by_case(models.Gate.objects.with_ids(ids))
        causes_now = eligibility.stuck_among(unmoved, Router())
        causes = {gate_id: cause for case, cause in causes_now.items() for gate_id in unmoved[case]}
        transaction.set_rollback(True)
    for gate_id, fallbacks in ahead.fallbacks.items():
        if not all(case in stuck for case in fallbacks):
            causes.pop(gate_id, None)
    stuck_before = eligibility.stuck_among(stuck, Router())
    for case in stuck_before:
        for gate_id in steps.get(case, ()):
            causes.pop(gate_id, None)
    faulty_before = _faults(workflows) if faults else {}
    broken = [
        Affected(name, reverse("admin:runs_workflow_change", args=[name]), cause)
        for (name, node_id), cause in faults.items()
        if (name, node_id) not in faulty_before
    ]
    later = {
        step.request_id: f"{step.name}: {stuck[step.choices[0]]}"
        for step in ahead.steps
        if all(case in stuck for case in step.choices) and not all(case in stuck_before for case in step.choices)
    }
    if not (causes or later or broken or ahead.unchecked):
        return None
    listed = _first(models.Gate, causes, "inbox:item"), _first(models.Request, later, "admin:runs_run_change")
    return Impact(len(causes), listed[0], len(later), listed[1], ahead.unchecked, broken)


def _first(model: type[models.Gate | models.Request], causes: dict[str, str], page: str) -> list[Affected]:
    first = model.objects.filter(pk__in=sorted(causes)[:SHOWN]).order_by("pk").values_list("pk", "title")
    return [Affected(readable.unmasked(title), reverse(page, args=[pk]), causes[pk]) for pk, title in first]


def _with_what_they_bring(row: Holder) -> list[Sequence[Holder]]:
    """Accounts, groups and roles."""
    if isinstance(row, Role):
        return [[], [], [row]]
    groups = [row] if isinstance(row, Group) else list(Group.objects.filter(user=row.pk))
    roles = [*grants.roles_of(row), *Role.objects.filter(group_grants__group__in=[group.pk for group in groups])]
    return [[row] if isinstance(row, Account) else [], groups, roles]


def grants_to(row: Holder, *, by_name: bool = False) -> Iterator[QuerySet[Any]]:
    """What puts open steps in their inbox, also through a group or a role unless `by_name`. They need not be active."""
    tables = {"user": models.UserGrant, "group": models.GroupGrant, "role": models.RoleGrant}
    deciding = Permission.objects.filter(codename="decide_gate").values_list("pk", flat=True).get()
    for (column, table), held in zip(tables.items(), _with_what_they_bring(row), strict=True):
        if ids := [each.pk for each in held if each == row or not by_name]:
            yield table._default_manager.filter(permission=deciding, **{f"{column}__in": ids})


def addressed_to(row: Holder, *, by_name: bool = False, most: int | None = None) -> Q:
    """`most` limits how many steps are read from each kind of grant."""
    asked = (Q(pk__in=each.values("content_object")[:most]) for each in grants_to(row, by_name=by_name))
    return reduce(or_, asked, Q(pk__in=[]))


def _by_case(steps: QuerySet[models.Gate]) -> dict[Case, list[str]]:
    found = defaultdict(list)
    for gate_id, reach, barred, accepts in steps.values_list("pk", "reach", "barred", "accepts"):
        found[reach, barred, accepts].append(gate_id)
    return found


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
