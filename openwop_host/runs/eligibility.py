"""Who may decide a gate and who may see it. The list, the buttons and the decision all ask here."""

from collections.abc import Collection
from dataclasses import dataclass

from identity import directory, sql
from identity.callers import Caller
from identity.directory import Bound
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.gates import PERMISSION
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GATES, GateRow, abandonment

_ARMS_PER_QUERY = 400  # SQLite takes at most 500 terms in a compound SELECT
# A gate that has closed has no grants. One that is past its deadline, or abandoned, keeps them until a job runs.
_LIVE = """(g.deadline IS NULL OR g.deadline > %s) AND (g.lineage = '' OR NOT EXISTS (
    SELECT 1 FROM runs_dispatch d WHERE d.abandoned > '' AND replace(g.lineage, d.id || '/', '') != g.lineage))"""


def voters(gate: GateRow) -> dict[int, Bound]:
    """Everyone who is eligible now, each with the ref that makes them so. Some may have voted already."""
    holders = directory.holders(gate.who.eligible)
    for requester in gate.who.excluded:
        holders.pop(requester, None)
    return holders


def overriders(gate: GateRow) -> dict[int, Bound]:
    return {key: ref for key, ref in directory.holders(gate.who.override).items() if key not in gate.who.excluded}


def is_barred(account_id: int, gate: GateRow) -> bool:
    """True of a requester, and of someone whose vote stands."""
    return f",{account_id}," in gate.barred


def outcome(gate: GateRow) -> str:
    """How a gate ended, counting what is certain but not yet written to its row. Empty while it is open."""
    if gate.outcome:
        return gate.outcome
    return "timeout" if gate.deadline and gate.deadline <= now_ms() else abandonment(gate.lineage)


def may_see(caller: Caller, gate: GateRow) -> bool:
    if not caller.may_use(gate.root_workflow_id):
        return False
    who = gate.who
    if caller.id in who.requesters or "runs:admin" in caller.scopes:
        return True
    held = directory.held_by(caller.id)
    return (
        any((ref.kind, ref.id) in held for ref in (*who.eligible, *who.audience, *who.override))
        or bool(sql.fetch("SELECT 1 FROM runs_vote WHERE gate_id = %s AND voter_id = %s", [gate.id, caller.id]))
        or directory.holds_role(caller.id, "admin", "auditor")
    )


def stuck_cause(gate: GateRow, router: Router) -> str | None:
    """Why an open gate cannot be granted as things stand."""
    who, missing = gate.who, gate.who.needed - gate.accepts
    barred = {int(account_id) for account_id in gate.barred.split(",") if account_id}
    left = router.voters(who.eligible, barred, missing)
    if left >= missing:
        return None
    unknown = f" These refs name nothing: {', '.join(who.unknown)}." if who.unknown else ""
    return f"It needs {missing} more approval(s), and {left} could still vote.{unknown}"


@dataclass
class Page:
    gates: list[GateRow]
    held: set[tuple[directory.Kind, int]]
    next: str | None  # the sort key to go on from

    def through(self, gate: GateRow) -> Bound:
        return next(ref for ref in gate.who.eligible if (ref.kind, ref.id) in self.held)


def pending_for(caller: Caller, *, after: str = "", limit: int = 50) -> Page:
    """What the caller can decide now, soonest deadline first."""
    held = directory.held_by(caller.id)
    found = _granted(caller, held, after, limit + 1)
    ids = [gate_id for _, gate_id in found[:limit]]
    listed = sql.fetch(f"{GATES.select} WHERE id IN ({sql.slots(ids) or 'NULL'}) ORDER BY sort_key", ids)
    return Page([GateRow(*row) for row in listed], held, found[limit - 1][0] if len(found) > limit else None)


def count_pending(caller: Caller, *, cap: int = 100) -> int:
    return len(_granted(caller, directory.held_by(caller.id), "", cap))


def _granted(caller: Caller, held: Collection[tuple[str, int]], after: str, limit: int) -> list[tuple[str, str]]:
    """Sort keys and gate ids. Each ref that the caller holds is an arm that reads its own index no further than
    `limit`, so the cost does not grow with the number of open gates."""
    workflows = sorted(caller.workflows)
    allowed = f"AND g.root_workflow_id IN ({sql.slots(workflows)})" if workflows else ""
    shared = ["decide_gate", after, f"%,{caller.id},%", now_ms(), *workflows, limit]
    refs, found = sorted(held), set()
    for start in range(0, len(refs), _ARMS_PER_QUERY):
        chunk = refs[start : start + _ARMS_PER_QUERY]
        arms = (
            f"""SELECT * FROM (SELECT x.sort_key, g.id FROM runs_{kind}grant x
            JOIN runs_gate g ON g.id = x.content_object_id
            WHERE x.{kind}_id = %s AND x.permission_id = {PERMISSION} AND x.sort_key > %s
            AND g.barred NOT LIKE %s AND {_LIVE} {allowed} ORDER BY x.sort_key LIMIT %s) arm"""
            for kind, _ in chunk
        )
        params = [value for _, ref_id in chunk for value in (ref_id, *shared)]
        found.update(sql.fetch(f"SELECT * FROM ({' UNION '.join(arms)}) arms ORDER BY 1 LIMIT %s", [*params, limit]))
    return sorted(found)[:limit]
