"""Which requests and workflows a change would leave without enough approvers.

The change is really made and then rolled back, so the answer comes from the rules that will judge it afterwards.
"""

from collections.abc import Iterator

from django.db import transaction
from django.urls import reverse

from identity import grants
from identity.admin.hooks import Affected, Impact, Loss
from identity.models import Group, Role
from inbox import readable
from inbox.upkeep import later_steps
from inbox.upkeep.open_steps import Holder
from inbox.upkeep.stuck import steps as stuck_steps
from openwop_host.engine.errors import Refusal
from openwop_host.engine.inputs import variables_read
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.workflow import Node, Workflow
from openwop_host.runs import catalogue, eligibility, models
from openwop_host.runs.precheck import Precheck
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin

SHOWN = 25
MOST_ROWS = 30  # with more, it is quicker to look at every workflow than to search for the affected ones


def impact_of(loss: Loss) -> Impact | None:
    """What is stuck already does not count."""
    held = [each for row in loss.rows for each in with_what_they_bring(row)] if len(loss.rows) <= MOST_ROWS else None
    workflows, ahead = _workflows(), later_steps.look_ahead(held)
    stuck_already = list(stuck_steps().values_list("pk", flat=True))
    with transaction.atomic():
        loss.make()  # which may hand some steps on, to someone who cannot decide them either
        stuck, faults = eligibility.stuck_among(ahead.cases, Router()), _faults(workflows)
        rescued = [gate_id for gate_id, cases in ahead.fallbacks.items() if not all(case in stuck for case in cases)]
        stranded = stuck_steps().exclude(pk__in=models.listed([*stuck_already, *rescued]))
        count, router = stranded.count(), Router()
        first = models.Gate.objects.with_ids(stranded.order_by("pk").values_list("pk", flat=True)[: count and SHOWN])
        causes = {gate.id: eligibility.stuck_cause(gate, router) or "" for gate in first.rows()}
        transaction.set_rollback(True)
    stuck_before = eligibility.stuck_among(stuck, Router())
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
    return Impact(count, listed[0], len(later), listed[1], ahead.unchecked, broken)


def _first(model: type[models.Gate | models.Request], causes: dict[str, str], page: str) -> list[Affected]:
    first = model.objects.filter(pk__in=sorted(causes)[:SHOWN]).order_by("pk").values_list("pk", "title")
    return [Affected(readable.unmasked(title), reverse(page, args=[pk]), causes[pk]) for pk, title in first]


def with_what_they_bring(row: Holder) -> list[Holder]:
    """With a person's groups, and the roles of either."""
    if isinstance(row, Role):
        return [row]
    groups = [row] if isinstance(row, Group) else list(Group.objects.filter(user=row.pk))
    roles = [*grants.roles_of(row), *Role.objects.filter(group_grants__group__in=[group.pk for group in groups])]
    return list(dict.fromkeys([row, *groups, *roles]))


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
