"""Who could have decided a gate when it was decided. The gates of a large group share one list, until it changes."""

import hashlib
from collections.abc import Collection

from identity import directory, sql
from openwop_host.engine.values import dumps, loads
from openwop_host.runs.gates import id_list, ids_in
from openwop_host.runs.models import EligibleSet
from openwop_host.runs.rows import GateRow

MOST_IN_PLACE = 40


def keep(gate: GateRow, voters: Collection[int]) -> None:
    """Sets `eligible_then` to the ids, or to the digest of a shared list and the ids that are left out of that."""
    if len(voters) <= MOST_IN_PLACE:
        gate.eligible_then = dumps(sorted(voters))
        return
    # Or else each member who asks their own group for something would make a new list.
    left_out = directory.holders(gate.who.eligible, gate.who.excluded) if gate.who.excluded else {}
    listed = dumps(sorted([*voters, *left_out]))
    digest = hashlib.sha256(listed.encode()).hexdigest()
    if not sql.fetch("SELECT 1 FROM runs_eligibleset WHERE digest = %s", [digest]):
        sql.execute(
            "INSERT INTO runs_eligibleset (digest, people) VALUES (%s, %s) ON CONFLICT DO NOTHING", [digest, listed]
        )
    gate.eligible_then = digest + id_list(left_out)


def of(gate: GateRow) -> list[int]:
    kept = gate.eligible_then or "[]"
    if kept.startswith("["):
        return loads(kept)
    digest, _, rest = kept.partition(",")
    left_out = ids_in(rest)
    return [person for person in loads(EligibleSet.objects.get(pk=digest).people) if person not in left_out]
