"""An amount that stands beside the data cannot follow an edit, so the request's open steps lose theirs."""

from identity import sql
from openwop_host.runs import gates, rows, separation
from openwop_host.runs.tree import Tree

_EDITED = "SELECT root_id, run_id, lineage FROM runs_gate g WHERE edited != ''"


def review(tree: Tree) -> None:
    """Once a transaction's gates are written."""
    for run in {run.request_id: run for run in tree.runs.values()}.values():
        if not (separation.has_other_steps(run) or run.machine.workflow.has_rounds):
            continue
        edited = [
            found
            for where, params in rows.request_clauses(run.request_id, run.row.root_id, run.origin.copied)
            for root_id, *found in sql.fetch(f"{_EDITED} AND {where}", params)
            if root_id == run.row.root_id or not run.origin.corrects  # a correction states its amount afresh
        ]
        for gate in tree.open_steps(run) if edited else ():
            # The items that a join counts have data of their own.
            siblings = all(run_id != gate.run_id and lineage == gate.lineage for run_id, lineage in edited)
            if not gate.settings.was_edited and not (gate.who.optional and siblings):
                gate.change_settings(was_edited=True)
                gates.save_settings([gate])
                tree.touch(gate)
