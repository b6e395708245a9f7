"""Who may decide a gate and who may see it. The list, the buttons and the decision all ask here."""

from dataclasses import dataclass
from typing import NamedTuple

from identity import directory, sql
from identity.callers import Caller
from identity.directory import Bound
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.gates import PERMISSION
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GATES, GateRow, abandonment, who_voted

Held = set[tuple[directory.Kind, int]]

_ARMS_PER_QUERY = 400  # SQLite takes at most 500 terms in a compound SELECT
# A gate that has closed has no grants. One that is past its deadline, or abandoned, keeps them until a job runs.
_LIVE = """(g.deadline IS NULL OR g.deadline > %s) AND (g.lineage = '' OR NOT EXISTS (
    SELECT 1 FROM runs_dispatch d WHERE d.abandoned > '' AND replace(g.lineage, d.id || '/', '') != g.lineage))"""


class Standing(NamedTuple):
    """The ref through which someone may vote, and whom they stand in for if it is not their own."""

    kind: directory.Kind
    id: int
    ref: str
    covering: int | None = None


def voters(gate: GateRow) -> dict[int, Standing]:
    """Everyone who is eligible now, in person or by cover. Some may have voted already."""
    found = _holders(gate, gate.who.eligible)
    # Only those eligible in person are looked up, so cover does not chain.
    for deputy, absent in directory.covers(absent=found):
        vote_is_left = not is_barred(absent, gate) or is_barred(deputy, gate)
        if deputy not in found and deputy not in gate.who.excluded and vote_is_left:
            found[deputy] = found[absent]._replace(covering=absent)
    return found


def overriders(gate: GateRow) -> dict[int, Standing]:
    return _holders(gate, gate.who.override)


def _holders(gate: GateRow, refs: list[Bound]) -> dict[int, Standing]:
    excluded = gate.who.excluded
    return {key: Standing(*ref) for key, ref in directory.holders(refs).items() if key not in excluded}


def holdings(account_id: int) -> dict[int, Held]:
    """What a person holds, and then what is held by each person whom they cover."""
    covered = [absent for _, absent in directory.covers(deputy=account_id)]
    return {person: directory.held_by(person) for person in (account_id, *covered)}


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
        or any(caller.id in pair for pair in who_voted(gate.id))
        or directory.holds_role(caller.id, "admin", "auditor")
        or (not gate.outcome and caller.id in voters(gate))  # cover opens what is waiting, not the past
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
    holdings: dict[int, Held]
    next: str | None  # the sort key to go on from

    def through(self, gate: GateRow) -> Standing:
        return next(
            Standing(*ref, covering=person if position else None)
            for position, (person, held) in enumerate(self.holdings.items())
            for ref in gate.who.eligible
            if (ref.kind, ref.id) in held and not (position and is_barred(person, gate))
        )


def pending_for(caller: Caller, *, after: str = "", limit: int = 50) -> Page:
    """What the caller can decide now, soonest deadline first."""
    held = holdings(caller.id)
    found = _granted(caller, held, after, limit + 1)
    ids = [gate_id for _, gate_id in found[:limit]]
    listed = sql.fetch(f"{GATES.select} WHERE id IN ({sql.slots(ids) or 'NULL'}) ORDER BY sort_key", ids)
    return Page([GateRow(*row) for row in listed], held, found[limit - 1][0] if len(found) > limit else None)


def count_pending(caller: Caller, *, cap: int = 100) -> int:
    return len(_granted(caller, holdings(caller.id), "", cap))


def _granted(caller: Caller, held: dict[int, Held], after: str, limit: int) -> list[tuple[str, str]]:
    """Sort keys and gate ids. Each ref that the caller holds is an arm that reads its own index no further than
    `limit`, so the cost does not grow with the number of open gates."""
    workflows = sorted(caller.workflows)
    allowed = f"AND g.root_workflow_id IN ({sql.slots(workflows)})" if workflows else ""
    shared = ["decide_gate", after, f"%,{caller.id},%", now_ms(), *workflows]
    refs, found = sorted((kind, key, person) for person in held for kind, key in held[person]), set()
    for start in range(0, len(refs), _ARMS_PER_QUERY):
        chunk = refs[start : start + _ARMS_PER_QUERY]
        arms = (
            f"""SELECT * FROM (SELECT x.sort_key, g.id FROM runs_{kind}grant x
            JOIN runs_gate g ON g.id = x.content_object_id
            WHERE x.{kind}_id = %s AND x.permission_id = {PERMISSION} AND x.sort_key > %s
            AND g.barred NOT LIKE %s AND {_LIVE} {allowed} AND g.barred NOT LIKE %s ORDER BY x.sort_key LIMIT %s) arm"""
            for kind, _, _ in chunk
        )
        params = [value for _, key, person in chunk for value in (key, *shared, f"%,{person},%", limit)]
        found.update(sql.fetch(f"SELECT * FROM ({' UNION '.join(arms)}) arms ORDER BY 1 LIMIT %s", [*params, limit]))
    return sorted(found)[:limit]
