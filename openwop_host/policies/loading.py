"""What storing a workflow or a policy checks, and warns of, beyond its own document."""

from collections.abc import Iterator
from itertools import islice

from openwop_host.engine.errors import Fault
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.policy.document import refs_in
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import dig
from openwop_host.engine.workflow import EVERYONE, Workflow
from openwop_host.policies import tables, uniqueness
from openwop_host.policies.models import Table
from openwop_host.policies.organisation import Directory
from openwop_host.runs.routing import SETTINGS

_ROWS_SHOWN = 10


def adopt(workflow: Workflow, before: Workflow | None) -> list[Fault]:
    """Inside the transaction that stores it, which any fault undoes."""
    if not (policy := workflow.policy):
        return []
    if policy.unique != (before.policy.unique if before and before.policy else []):
        uniqueness.take_fingerprints_again(policy)
    return list(tables.missing_columns(policy))


def warnings(workflow: Workflow) -> list[Fault]:
    """Refs and tables that name nothing. They are no faults, since people and tables may be loaded later."""
    organisation = Directory()
    refs = [(f"startableBy[{n}]", ref) for n, ref in enumerate(workflow.startable_by) if ref.lower() != EVERYONE]
    refs += [(f"owners[{index}]", ref) for index, ref in enumerate(workflow.owners)]
    refs += refs_in(workflow.policy) if workflow.policy else ()
    found = [Fault(at, f"{ref} names no one person, group or role") for at, ref in refs if not organisation.find(ref)]
    if workflow.fixture:
        return []
    return [*found, *(_of_tables(workflow.policy) if workflow.policy else _of_gates(workflow, organisation))]


def _of_gates(workflow: Workflow, organisation: Directory) -> Iterator[Fault]:
    for node in (node for node in workflow.nodes.values() if isinstance(node.type, Routed)):
        for setting, (kind, _) in SETTINGS.items():
            name, _, inner = setting.partition(".")
            place, given = f"{node.field}.{'inputs' if name in node.ports else 'config'}.{setting}", node.fixed(name)
            if (port := node.ports.get(name)) and port.kind == "variable" and port.source not in workflow.sensitive:
                given = workflow.defaults.get(port.source)
            listed = dig(given, inner)
            for index, ref in enumerate(listed) if isinstance(listed, list) else ():
                if isinstance(ref, str) and not organisation.router.bind(kind, ref):
                    yield Fault(f"{place}[{index}]", f"{ref} names no {'person' if kind == 'user' else kind}")


def _of_tables(policy: Policy) -> Iterator[Fault]:
    stored = Table.objects.in_bulk(policy.tables)
    for name, field in ((name, field) for name, field in policy.all_fields.items() if field.table):
        place = f"fields.{name.replace('.', '.fields.')}.table"
        if field.table not in stored:
            yield Fault(place, f"there is no table {field.table} yet, so nobody can fill in {field.label}")
        elif routed_by := policy.tables[field.table]:
            rows = list(enumerate(tables.rows_of(field.table), 2))
            for fault in islice(tables.ref_faults(stored[field.table].columns, rows, routed_by), _ROWS_SHOWN):
                yield Fault(place, f"in {field.table}, {fault}")
