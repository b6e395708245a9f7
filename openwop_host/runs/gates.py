"""Opens and closes gate rows, and keeps their grants in step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from identity import directory, sql
from identity.directory import Bound
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.values import dumps
from openwop_host.runs.rows import GATES, GateRow, Origin, Reach, RunRow

PERMISSION = "(SELECT id FROM auth_permission WHERE codename = %s)"
NEXT_REVISION = "(SELECT max(revision) + 1 FROM runs_gate tree WHERE tree.root_id = runs_gate.root_id)"
_NO_DEADLINE = 10**14 - 1


def new_gate(run: RunRow, origin: Origin, command: OpenInterrupt, reach: Reach, now: int) -> GateRow:
    version, deadline = 1, min(filter(None, [command.deadline, origin.deadline]), default=None)
    if command.visit > 1:  # a new round is new content, so a vote meant for the last round cannot land on it
        earlier = "SELECT max(version) FROM runs_gate WHERE root_id = %s AND run_id = %s AND node_id = %s"
        version += sql.fetch(earlier, [run.root_id, run.id, command.node_id])[0][0] or 0
    return GateRow(
        id=command.id,
        run_id=run.id,
        root_id=run.root_id,
        root_workflow_id=run.root_workflow_id,
        lineage=run.lineage,
        node_id=command.node_id,
        kind=command.request["kind"],
        title=command.title,
        opened_at=now,
        deadline=deadline,
        sort_key=f"{deadline or _NO_DEADLINE:014d}{command.id}",
        reach=dumps(reach),
        barred=id_list(reach.excluded),
        version=version,
        extras=dumps(command.extras),
        request=dumps(command.request),
    )


def id_list(ids: Iterable[int]) -> str:
    """Ids in a form that SQL can search with LIKE on either database."""
    return "," + "".join(f"{account_id}," for account_id in sorted(ids))


def _grants(gate: GateRow) -> Iterator[tuple[Bound, str]]:
    yield from ((ref, "decide_gate") for ref in gate.who.eligible)
    yield from ((ref, "watch_gate") for ref in dict.fromkeys([*gate.who.audience, *gate.who.override]))


def insert(gates: list[GateRow]) -> None:
    sql.execute_many(GATES.insert, [GATES.values(gate) for gate in gates])
    _grant(gates)


def _grant(gates: list[GateRow]) -> None:
    rows = defaultdict(list)
    for gate in gates:
        for ref, permission in _grants(gate):
            rows[ref.kind].append((ref.id, permission, gate.sort_key, gate.id))
    for kind, grants in rows.items():
        columns = f"{kind}_id, permission_id, sort_key, content_object_id"
        sql.execute_many(f"INSERT INTO runs_{kind}grant ({columns}) VALUES (%s, {PERMISSION}, %s, %s)", grants)


def close(gates: list[GateRow]) -> None:
    """Store the outcome that each of these has been given."""
    sql.execute_many(
        f"""UPDATE runs_gate SET outcome = %s, closed_at = %s, eligible_then = %s, version = %s, accepts = %s,
        edited = %s, revision = {NEXT_REVISION} WHERE id = %s""",
        [(g.outcome, g.closed_at, g.eligible_then, g.version, g.accepts, g.edited, g.id) for g in gates],
    )
    _revoke(gates)


def _revoke(gates: list[GateRow]) -> None:
    rows = defaultdict(list)
    for gate in gates:
        for ref, permission in _grants(gate):
            rows[ref.kind].append((ref.id, permission, gate.sort_key))
    for kind, grants in rows.items():
        condition = f"{kind}_id = %s AND permission_id = {PERMISSION} AND sort_key = %s"
        sql.execute_many(f"DELETE FROM runs_{kind}grant WHERE {condition}", grants)


def save_progress(gate: GateRow) -> None:
    """Store what a vote changed in a gate that stays open."""
    sql.execute(
        "UPDATE runs_gate SET barred = %s, version = %s, accepts = %s, edited = %s WHERE id = %s",
        [gate.barred, gate.version, gate.accepts, gate.edited, gate.id],
    )


def still_exists(ref: Bound) -> bool:
    return ref.kind == "user" or directory.bind(ref.kind, ref.ref) is not None


def regrant(gate: GateRow, eligible: list[Bound]) -> None:
    _revoke([gate])
    who = gate.who
    who.eligible, who.audience, who.override = (
        [*filter(still_exists, refs)] for refs in (eligible, who.audience, who.override)
    )
    gate.reach = dumps(who)
    sql.execute("UPDATE runs_gate SET reach = %s WHERE id = %s", [gate.reach, gate.id])
    _grant([gate])
