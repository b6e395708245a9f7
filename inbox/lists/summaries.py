"""Keeps `Summary`, in the register's job, and puts a list's conditions to it.

Gates are wide, so reading them all takes several times as long as reading their summaries.
"""

import re
from collections.abc import Collection

from identity import sql
from openwop_host.runs import listing, searching
from openwop_host.runs.eligibility import Clause

# Each column, as an expression on a gate `g` and its vote `v`.
_COPIED = {
    "is_first": "v.id IS NULL OR v.id = (SELECT min(id + 0) FROM runs_vote WHERE gate_id = g.id)",
    "is_unworded": """g.kind != 'approval' AND replace(g.extras, '"isCorrection":true', '') != g.extras""",
    "vote_id": "v.id",
    "voter_id": "v.voter_id",
    "on_behalf_of_id": "v.on_behalf_of_id",
    "asker": "g.asker",
    "opened_at": "g.opened_at",
    "closed_at": "g.closed_at",
    "outcome": listing.REQUEST_OUTCOME,
    "workflow_id": "g.root_workflow_id",
    "amount_key": "g.amount_key",
    "later_amount_key": f"nullif({listing.AMOUNT_NOW}, g.amount_key)",
    "batch": "g.batch",
    "request_id": "g.request_id",
    "gate_id": "g.id",
    "sort_key": "CASE WHEN g.outcome = '' THEN g.sort_key END",
}
# What a list's conditions may name, on a gate `g` or an entry `x`, and the same on a summary `s`.
_NAMED = {
    listing.REQUEST_OUTCOME: "s.outcome",
    listing.AMOUNT_NOW: "coalesce(s.later_amount_key, s.amount_key)",
    "g.root_workflow_id": "s.workflow_id",
    "g.id": "s.gate_id",
    "x.id": "s.vote_id",
    **{f"g.{name}": f"s.{name}" for name in ("asker", "opened_at", "closed_at", "amount_key", "batch")},
    **{f"x.{name}": f"s.{name}" for name in ("voter_id", "on_behalf_of_id", "gate_id", "sort_key", "batch")},
}
_NAME = re.compile("|".join(rf"{re.escape(name)}(?!\w)" for name in _NAMED))


def of_requests(request_ids: Collection[str], *columns: str) -> Clause:
    """A query for what these columns of their summaries would now hold."""
    select = ", ".join(f"{_COPIED[name]} AS {name}" for name in columns)
    return listing.of_requests(request_ids, select, "LEFT JOIN runs_vote v ON v.gate_id = g.id")


def refresh(request_ids: Collection[str]) -> None:
    ids, params = searching.listed(request_ids)
    sql.execute(f"DELETE FROM lists_summary WHERE request_id IN ({ids})", params)
    now = of_requests(request_ids, *_COPIED)
    sql.execute(f"INSERT INTO lists_summary ({', '.join(_COPIED)}) {now.text}", now.params)


def reworded(text: str) -> str:
    return _NAME.sub(lambda name: _NAMED[name[0]], text)


def conditions(clauses: list[Clause]) -> list[Clause]:
    """Those that a summary can answer by itself, as they are put to it."""
    put = (Clause(reworded(text), params) for text, params in clauses)
    return [clause for clause in put if not re.search(r"\b[gx]\.|SELECT", clause.text)]
