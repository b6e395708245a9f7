"""Who may decide a gate and who may see it. The list, the buttons and the decision all ask here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from identity import directory, sql
from identity.callers import Caller
from identity.directory import Bound
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.gates import ids_in
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GateRow, Reach, abandonments, load_reach

Held = set[tuple[directory.Kind, int]]
Case = tuple[str, str, int]  # a gate's reach, barred and accepts: gates that agree in these are stuck alike


class Clause(NamedTuple):
    """A condition in SQL on a gate, which it calls `g`."""

    text: str
    params: Sequence[Any]


class Standing(NamedTuple):
    """The ref through which someone may vote, and whom they stand in for if it is not their own."""

    kind: directory.Kind
    id: int
    ref: str
    covering: int | None = None


def _standing(gate: GateRow, person: int, refs: dict[int, Bound], covered: Iterable[int]) -> Standing | None:
    """The one rule of cover. `refs` are of those who are asked in person, so cover does not chain."""
    excluded = gate.who.excluded
    if person in excluded:
        return None
    if person in refs:
        return Standing(*refs[person])
    for absent in covered:
        vote_is_left = not is_barred(absent, gate) or is_barred(person, gate)
        if absent in refs and absent not in excluded and vote_is_left:
            return Standing(*refs[absent], covering=absent)
    return None


def voters(gate: GateRow, among: Collection[int] = ()) -> dict[int, Standing]:
    """Everyone who is eligible now, in person or by cover. Some may have voted already."""
    refs, covers = directory.holders_and_covers(gate.who.eligible, among)
    covered = defaultdict(list)
    for deputy, absent in covers:
        covered[deputy].append(absent)
    standings = ((person, _standing(gate, person, refs, covered.get(person, ()))) for person in [*refs, *covered])
    return {person: standing for person, standing in standings if standing}


def still_to_vote(gate: GateRow) -> dict[int, Standing]:
    return {person: standing for person, standing in voters(gate).items() if not is_barred(person, gate)}


def voters_near(account_id: int, gate: GateRow) -> dict[int, Standing]:
    """`voters`, true of one person. Only they and those whom they cover are looked at, however large a group is."""
    return voters(gate, among=_with_covered(account_id))


def is_voter(account_id: int, gate: GateRow) -> bool:
    return account_id in voters_near(account_id, gate)


def _with_covered(account_id: int) -> list[int]:
    return [account_id, *(absent for _, absent in directory.covers(deputy=account_id))]


def overriders(gate: GateRow, among: Collection[int] = ()) -> dict[int, Standing]:
    refs = directory.holders(gate.who.override, among)
    return {person: standing for person in refs if (standing := _standing(gate, person, refs, ()))}


def holdings(account_id: int) -> dict[int, Held]:
    """What a person holds, and then what is held by each person whom they cover."""
    return {person: directory.held_by(person) for person in _with_covered(account_id)}


def through(held: dict[int, Held], gate: GateRow) -> Standing | None:
    """`voters` for one person, given their `holdings`, with no further query."""
    person, *covered = held
    refs = {each: ref for each in held for ref in reversed(gate.who.eligible) if (ref.kind, ref.id) in held[each]}
    return _standing(gate, person, refs, covered)


def has_vote(*people: int) -> Clause:
    """Not `is_barred`, for each of them: a deputy needs both their own vote and the absent person's."""
    patterns = [f"%,{person},%" for person in set(people)]
    return Clause(" AND ".join(["g.barred NOT LIKE %s"] * len(patterns)), patterns)


def is_barred(account_id: int, gate: GateRow) -> bool:
    """True of a requester, and of someone whose vote stands."""
    return f",{account_id}," in gate.barred


def outcome(gate: GateRow) -> str:
    """How a gate ended, counting what is certain but not yet written to its row. Empty while it is open."""
    return gate.outcome or outcomes([gate])[gate.id]


def outcomes(gates: Sequence[GateRow]) -> dict[str, str]:
    """The `outcome` of each, by id, in one query at most."""
    now, abandoned = now_ms(), abandonments({gate.lineage for gate in gates if not gate.outcome})
    return {
        gate.id: gate.outcome or ("timeout" if gate.deadline and gate.deadline <= now else abandoned[gate.lineage])
        for gate in gates
    }


def live(deadline: str = "g.deadline", lineage: str = "g.lineage") -> Clause:
    """`outcomes` in SQL: none is certain yet. An overdue or abandoned gate keeps its grants until a job runs."""
    abandoned = f"""SELECT 1 FROM runs_dispatch d
        WHERE d.abandoned > '' AND replace({lineage}, d.id || '/', '') != {lineage}"""
    return Clause(
        f"({deadline} IS NULL OR {deadline} > %s) AND ({lineage} = '' OR NOT EXISTS ({abandoned}))", [now_ms()]
    )


def may_see(caller: Caller, gate: GateRow) -> bool:
    return bool(visible(caller, [gate]))


def visible(caller: Caller, gates: Sequence[GateRow]) -> set[str]:
    """The ids of those that the caller may see. A join can count thousands of gates, so few queries go by the gate."""
    left = {gate.id: gate for gate in gates if caller.may_use(gate.root_workflow_id)}
    allowed = set(left)
    left = {key: gate for key, gate in left.items() if caller.id not in gate.who.requesters}
    if not left or "runs:admin" in caller.scopes:
        return allowed
    held = directory.held_by(caller.id)
    for gate in list(left.values()):
        if any((ref.kind, ref.id) in held for ref in (*gate.who.eligible, *gate.who.audience, *gate.who.override)):
            del left[gate.id]
    hidden = left.keys() - _voted_on(caller.id, list(left))
    if not hidden or directory.holds_role(caller.id, "admin", "auditor"):
        return allowed
    if directory.covers(deputy=caller.id):  # cover opens what is waiting, not the past
        hidden = {key for key in hidden if left[key].outcome or not is_voter(caller.id, left[key])}
    return allowed - hidden


def _voted_on(person: int, gate_ids: list[str]) -> set[str]:
    """In person, or through a deputy."""
    voted = "SELECT gate_id FROM runs_vote WHERE %s IN (voter_id + 0, on_behalf_of_id + 0) AND gate_id IN ({})"
    chunks = (gate_ids[start : start + 500] for start in range(0, len(gate_ids), 500))
    return {row[0] for chunk in chunks for row in sql.fetch(voted.format(sql.slots(chunk)), [person, *chunk])}


def stuck_cause(gate: GateRow, router: Router) -> str | None:
    """Why an open gate cannot be granted as things stand."""
    return _shortfall(gate.who, gate.barred, gate.accepts, router)


def stuck_among(cases: Iterable[Case], router: Router) -> dict[Case, str]:
    """`stuck_cause` for many gates, judging each case once."""
    causes = {case: _shortfall(load_reach(case[0]), case[1], case[2], router) for case in set(cases)}
    return {case: cause for case, cause in causes.items() if cause}


def _shortfall(who: Reach, barred: str, accepts: int, router: Router) -> str | None:
    missing = who.needed - accepts
    left = router.voters(who, ids_in(barred), missing)
    if left >= missing:
        return None
    services = " Voters must confirm who they are, so services do not count." if who.people_only else ""
    unknown = f" These refs name nothing: {', '.join(who.unknown)}." if who.unknown else ""
    return f"It needs {missing} more to approve, and {left} could still vote.{services}{unknown}"
