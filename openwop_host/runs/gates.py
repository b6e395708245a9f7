"""Opens and closes gate rows, and keeps their grants in step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from identity import directory, sql
from identity.directory import Bound
from openwop_host.engine import limits
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.values import dumps
from openwop_host.runs import searching
from openwop_host.runs.large_values import parse
from openwop_host.runs.rows import GATES, GateRow, Origin, Reach, RunRow, get_gate, request_clauses

PERMISSION = "(SELECT id FROM auth_permission WHERE codename = %s)"
NEXT_REVISION = "(SELECT max(revision) + 1 FROM runs_gate tree WHERE tree.root_id = runs_gate.root_id)"
_HOLDERS = {"user": "identity_account", "group": "auth_group", "role": "identity_role"}
_NO_DEADLINE = 10**14 - 1
_COLUMNS = [*GATES.names, "asker", "amount_key", "search"]
_INSERT = f"INSERT INTO runs_gate ({', '.join(_COLUMNS)}) VALUES ({sql.slots(_COLUMNS)})"
_INSERT_REQUEST = """INSERT INTO runs_requestedgate (person_id, gate_id, batch)
    SELECT id, %s, %s FROM identity_account WHERE id = %s AND email IS NOT NULL"""


def new_gate(run: RunRow, origin: Origin, command: OpenInterrupt, reach: Reach, now: int) -> GateRow:
    version, deadline = 1, min(filter(None, [command.deadline, origin.deadline]), default=None)
    if command.visit > 1:  # a new round is new content, so a vote meant for the last round cannot land on it
        earlier = "SELECT max(version) FROM runs_gate WHERE root_id = %s AND run_id = %s AND node_id = %s"
        version += sql.fetch(earlier, [run.root_id, run.id, command.node_id])[0][0] or 0
    if origin.corrects and not run.lineage:
        [first], [later] = (request_clauses(origin.corrects, root_id) for root_id in (origin.corrects, run.root_id))
        for where, params in (first, later):
            earlier = f"SELECT max(version) FROM runs_gate g WHERE {where} AND lineage = '' AND node_id = %s"
            version = max(version, 1 + (sql.fetch(earlier, [*params, command.node_id])[0][0] or 0))
    if origin.corrects == origin.request:
        command.settings.corrections = origin.corrections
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
        sort_key=f"{min(deadline or _NO_DEADLINE, command.settings.due_at or _NO_DEADLINE):014d}{command.id}",
        reach=dumps(reach),
        barred=id_list(reach.excluded),
        version=version,
        extras=dumps(command.settings),
        request_id=origin.request or run.root_id,
        interrupt="{}",  # made from its payload as it is written
        batch=run.root_id if origin.allowance < limits.DESCENDANTS else "",  # siblings share the allowance out
    )


def id_list(ids: Iterable[int]) -> str:
    """Ids in a form that SQL can search with LIKE on either database."""
    return "," + "".join(f"{account_id}," for account_id in sorted(ids))


def ids_in(listed: str) -> set[int]:
    """The reverse of `id_list`."""
    return {int(account_id) for account_id in listed.split(",") if account_id}


def _grants(gate: GateRow) -> Iterator[tuple[Bound, str]]:
    yield from ((ref, "decide_gate") for ref in gate.who.eligible)
    yield from ((ref, "watch_gate") for ref in dict.fromkeys([*gate.who.audience, *gate.who.override]))
    voted = ids_in(gate.barred) - gate.who.excluded
    yield from ((Bound("user", person, ""), "await_gate") for person in voted)


def insert(gates: list[GateRow]) -> None:
    sql.execute_many(_INSERT, [(*GATES.values(gate), *_for_lists(gate)) for gate in gates])
    sql.execute_many(_INSERT_REQUEST, [(g.id, g.batch, account) for g in gates for account in set(g.who.requesters)])
    _grant(gates)
    for batch in {gate.batch for gate in gates} - {""}:
        _name_batch(batch)


def _for_lists(gate: GateRow) -> tuple[int, str, str]:
    return gate.who.asker, _amount_key(gate), searching.text_of(gate)


def _amount_key(gate: GateRow) -> str:
    return searching.amount_key(amount["value"]) if (amount := gate.settings.amount) else ""


def _name_batch(root_id: str) -> None:
    if sql.fetch("SELECT 1 FROM runs_batch WHERE id = %s", [root_id]):
        return
    [(started,)] = sql.fetch("SELECT payload FROM runs_event WHERE run_id = %s AND sequence = 0", [root_id])
    given = parse(started).get("inputs", {}).get("title")  # the payload holds the shown form
    title = given.replace("\0", " ") if isinstance(given, str) else ""
    sql.execute(
        "INSERT INTO runs_batch (id, title, search) VALUES (%s, %s, %s)", [root_id, title, searching.fold(title)]
    )


def _grant(gates: list[GateRow]) -> None:
    rows = defaultdict(list)
    for gate in gates:
        for ref, permission in _grants(gate):
            rows[ref.kind].append((permission, gate.sort_key, gate.batch, gate.id, ref.id))
    for kind, grants in rows.items():
        columns = f"{kind}_id, permission_id, sort_key, batch, content_object_id"
        # From the holder's own table, since a group or role that a gate names may have been deleted.
        values = f"SELECT id, {PERMISSION}, %s, %s, %s FROM {_HOLDERS[kind]} WHERE id = %s"
        sql.execute_many(f"INSERT INTO runs_{kind}grant ({columns}) {values}", grants)


def close(gates: list[GateRow]) -> None:
    """Store the outcome that each of these has been given."""
    _index_edits(gates)
    sql.execute_many(
        f"""UPDATE runs_gate SET outcome = %s, closed_at = %s, eligible_then = %s, version = %s, accepts = %s,
        edited = %s, revision = {NEXT_REVISION} WHERE id = %s""",
        [(g.outcome, g.closed_at, g.eligible_then, g.version, g.accepts, g.edited, g.id) for g in gates],
    )
    _revoke(gates)


def _index_edits(gates: list[GateRow]) -> None:
    save_settings([gate for gate in gates if gate.edited])


def save_settings(gates: list[GateRow]) -> None:
    """With what lists sort and search by. The gates must have their content."""
    rows = [(gate.extras, _amount_key(gate), searching.text_of(gate), gate.id) for gate in gates]
    sql.execute_many("UPDATE runs_gate SET extras = %s, amount_key = %s, search = %s WHERE id = %s", rows)


def bar(gate: GateRow, approved_elsewhere: dict[int, str], kept_for: dict[int, str]) -> None:
    """None of these people has a standing vote at this gate."""
    voted = ids_in(gate.barred) - gate.who.excluded
    gate.who.approved_elsewhere, gate.who.kept_for = approved_elsewhere, kept_for
    gate.reach, gate.barred = dumps(gate.who), id_list(gate.who.excluded | voted)
    sql.execute("UPDATE runs_gate SET reach = %s, barred = %s WHERE id = %s", [gate.reach, gate.barred, gate.id])


def lapse(run: RunRow, node_ids: list[str]) -> None:
    """Mark the gates at these nodes, and in the runs that they started, as belonging to an earlier round."""
    nodes, tree = f"run_id = %s AND node_id IN ({sql.slots(node_ids)})", "root_id = %s AND NOT lapsed"
    sql.execute(f"UPDATE runs_gate SET lapsed = TRUE WHERE {tree} AND {nodes}", [run.root_id, run.id, *node_ids])
    for (dispatch_id,) in sql.fetch(f"SELECT id FROM runs_dispatch WHERE {nodes}", [run.id, *node_ids]):
        below = [run.root_id, f"{run.lineage}{dispatch_id}/%"]
        sql.execute(f"UPDATE runs_gate SET lapsed = TRUE WHERE {tree} AND lineage LIKE %s", below)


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
    before = get_gate(gate.id)
    assert before
    _revoke([before])
    _grant([gate])
    _index_edits([gate])
    sql.execute(
        "UPDATE runs_gate SET barred = %s, version = %s, accepts = %s, edited = %s WHERE id = %s",
        [gate.barred, gate.version, gate.accepts, gate.edited, gate.id],
    )


def mark_changed(gate: GateRow) -> None:
    sql.execute(f"UPDATE runs_gate SET revision = {NEXT_REVISION} WHERE id = %s", [gate.id])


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
