"""Which open items and workflows a change would leave without enough approvers.

The change is really made and then rolled back, so the answer comes from the rules that will judge it afterwards.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.urls import reverse

from identity import directory, grants, sql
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
MOST_PATTERNS = 30  # with more, it is quicker to judge every routing than to search for the affected ones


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


def _weakened(rows: Sequence[Account | Group | Role]) -> Iterator[tuple[str, int]]:
    for row in rows:
        if isinstance(row, Account):
            yield from directory.held_by(row.pk)
        else:
            yield row.ref_kind, row.pk
        if isinstance(row, Group):
            yield from (("role", role.pk) for role in grants.roles_of(row))


def _open_gates(rows: Sequence[Account | Group | Role]) -> dict[Case, list[str]]:
    """The ids of the open gates that could be affected."""
    live, refs = eligibility.live(), set(_weakened(rows[: MOST_PATTERNS + 1]))
    is_few = max(len(rows), len(refs)) <= MOST_PATTERNS
    patterns = [f'%["{kind}",{pk},%' for kind, pk in refs] if is_few else ["%"]
    found = sql.fetch(
        f"""SELECT id, reach, barred, accepts FROM runs_gate g
        WHERE outcome = '' AND ({" OR ".join(["reach LIKE %s"] * len(patterns)) or "FALSE"}) AND {live.text}""",
        [*patterns, *live.params],
    )
    gates = defaultdict(list)
    for gate_id, reach, barred, accepts in found:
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
                    yield node.id, refusal.message.removeprefix(f"{refusal.details.get('field')}: ")


def _faults(workflows: list[Workflow]) -> dict[tuple[str, str], str]:
    """Why a run would be refused, by workflow and node."""
    router = Router()
    return {
        (workflow.id, node_id): cause
        for workflow in workflows
        for node_id, cause in _AnyRun(workflow, {}, "inputs", Origin([]), router, certain=False).faults()
    }
