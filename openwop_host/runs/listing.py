"""A person's lists of gates. Each reads an index that belongs to that person, or to a ref that they hold, no further
than one page, so its cost does not grow with the number of gates. A search or another order may read it all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from identity import directory, sql
from identity.callers import Caller
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, searching
from openwop_host.runs.eligibility import Clause
from openwop_host.runs.gates import PERMISSION
from openwop_host.runs.rows import GATES, LIGHT_GATES, GateRow

View = Literal["pending", "voted", "watched", "decided", "requested"]
OPEN_VIEWS = ("pending", "voted", "watched")
# Each order's key, and whether it runs downwards. A key is unique, so it serves as a cursor.
ORDERS = {"newest": ("g.id", True), "oldest": ("g.id", False), "amount": ("g.amount_key || '00' || g.id", True)}
_USUAL_ORDERS = {"decided": ("x.id", True), "requested": ("x.gate_id", True)}
EVERYTHING = 2**31
# The open gates with the largest amounts, whoever they are for. An index gives them without a sort.
_LARGEST = """SELECT sort_key FROM runs_gate WHERE outcome = '' AND amount_key > ''
    ORDER BY amount_key DESC, id DESC LIMIT %s"""
SHORTLIST = 500

_ARMS_PER_QUERY = 200  # SQLite takes at most 500 terms in a compound SELECT
_IDS_PER_QUERY = 500


class Found(NamedTuple):
    key: Any
    id: str
    batch: str


@dataclass
class Listing:
    caller: Caller
    view: View = "pending"
    order: str = ""  # one of ORDERS, or the view's own
    through: tuple[str, int] | None = None  # only what comes by this ref
    clauses: list[Clause] = field(default_factory=list)  # on the gate `g` and, in open views, its grant `x`
    holdings: dict[int, eligibility.Held] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.holdings = self.holdings or eligibility.holdings(self.caller.id)
        self._key, self._downwards = ORDERS.get(self.order) or _USUAL_ORDERS.get(self.view, ("x.sort_key", False))
        self._batch = "g.batch" if self.view == "decided" else "x.batch"

    def find(self, limit: int, *clauses: Clause) -> list[Found]:
        """A long list will often fill its page from the largest of all gates, and then the rest need not be sorted."""
        if self.view in OPEN_VIEWS and self.order == "amount" and limit < SHORTLIST:
            found = self._find(limit, Clause(f"x.sort_key IN ({_LARGEST})", [SHORTLIST]), *clauses)
            if len(found) == limit:
                return found
        return self._find(limit, *clauses)

    def _find(self, limit: int, *clauses: Clause) -> list[Found]:
        workflows = sorted(self.caller.workflows)
        allowed = [Clause(f"g.root_workflow_id IN ({sql.slots(workflows)})", workflows)] if workflows else []
        direction, found = "DESC" if self._downwards else "", set()
        sources = list(self._sources())
        for start in range(0, len(sources), _ARMS_PER_QUERY):
            arms, params = [], []
            for tables, own in sources[start : start + _ARMS_PER_QUERY]:
                where = [*own, *clauses, *allowed, *self.clauses]
                arms.append(
                    f"""SELECT * FROM (SELECT {self._key} AS place, g.id, {self._batch} FROM {tables}
                    WHERE {" AND ".join(clause.text for clause in where)} ORDER BY 1 {direction} LIMIT %s) arm"""
                )
                params += [*(value for clause in where for value in clause.params), limit]
            statement = f"SELECT * FROM ({' UNION '.join(arms)}) arms ORDER BY 1 {direction} LIMIT %s"
            found.update(sql.fetch(statement, [*params, limit]))
        return [Found(*row) for row in sorted(found, reverse=self._downwards)[:limit]]

    def entries(self, limit: int, *clauses: Clause) -> list[Found]:
        """Like `find`, with each batch standing once, where its first gate does.

        A batch that fills the page takes one more query, which passes over its entries in the index.
        """
        entries: dict[str, Found] = {}
        step, rest = limit, list[Clause]()
        while True:
            found = self.find(step, *rest, *clauses)
            for gate in found:
                entries.setdefault(gate.batch or gate.id, gate)
            if len(found) < step or len(entries) >= limit:
                return list(entries.values())[:limit]
            seen = [gate.batch for gate in entries.values() if gate.batch]
            rest = [self.after(found[-1].key), Clause(f"{self._batch} NOT IN ({sql.slots(seen)})", seen)]
            if self.order:  # every pass reads the whole list, so make them few
                step *= 32

    def after(self, key: Any) -> Clause:
        return self._compare("<" if self._downwards else ">", key)

    def starting_at(self, key: Any) -> Clause:
        return self._compare("<=" if self._downwards else ">=", key)

    def before(self, key: Any) -> Clause:
        return self._compare(">" if self._downwards else "<", key)

    def _compare(self, operator: str, key: Any) -> Clause:
        return Clause(f"{self._key} {operator} %s", [int(key) if self._key == "x.id" else key])

    def key_of(self, gate: GateRow) -> str:
        """Where a gate stands, or stood, in one of the open views."""
        if self.order not in ORDERS:
            return gate.sort_key
        return sql.fetch(f"SELECT {self._key} FROM runs_gate g WHERE id = %s", [gate.id])[0][0]

    def in_batch(self, batch: str) -> Clause:
        return Clause(f"{self._batch} = %s", [batch])

    def _sources(self) -> Iterator[tuple[str, list[Clause]]]:
        me = self.caller.id
        match self.view:
            case "decided":
                # Without "+ 0", SQLite looks through all the person's later votes, and not through the gate's few.
                later = "SELECT 1 FROM runs_vote v WHERE v.gate_id = x.gate_id AND v.voter_id = %s AND v.id + 0 > x.id"
                mine = Clause(f"x.voter_id = %s AND NOT EXISTS ({later})", [me, me])
                yield "runs_vote x JOIN runs_gate g ON g.id = x.gate_id", [mine]
            case "requested":
                yield "runs_requestedgate x JOIN runs_gate g ON g.id = x.gate_id", [Clause("x.person_id = %s", [me])]
            case "voted":
                yield _granted("user", me, "await_gate")
            case "watched":
                yield from (_granted(*ref, "watch_gate") for ref in self._refs(me))
            case "pending":
                for person in self.holdings:
                    has_vote = eligibility.has_vote(me, person)
                    yield from (_granted(*ref, "decide_gate", has_vote) for ref in self._refs(person))

    def _refs(self, person: int) -> list[tuple[directory.Kind, int]]:
        return [ref for ref in sorted(self.holdings[person]) if self.through in (None, ref)]


def _granted(kind: str, key: int, permission: str, *clauses: Clause) -> tuple[str, list[Clause]]:
    held = Clause(f"x.{kind}_id = %s AND x.permission_id = {PERMISSION}", [key, permission])
    return f"runs_{kind}grant x JOIN runs_gate g ON g.id = x.content_object_id", [held, eligibility.live(), *clauses]


def matching(text: str) -> Iterator[Clause]:
    """Each word must be in the gate's text, in its batch's title, or in the name or address of whoever asked."""
    accounts = sql.fetch(
        f"""SELECT {directory.MEMBER_COLUMNS} FROM identity_account a
        WHERE a.email IS NULL OR (SELECT min(gate_id) FROM runs_requestedgate r WHERE r.person_id = a.id) IS NOT NULL"""
    )  # services, and people who have ever asked; `min` keeps PostgreSQL from scanning the table for each person
    names = {row[0]: searching.fold(" ".join(filter(None, row[2:]))) for row in accounts}
    for word in searching.fold(text).split():
        pattern = "%" + word.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
        askers = ", ".join(str(key) for key, name in names.items() if word in name) or "0"
        batches = "SELECT id FROM runs_batch WHERE search LIKE %s ESCAPE '!'"
        yield Clause(
            f"(g.search LIKE %s ESCAPE '!' OR g.asker IN ({askers}) OR g.batch IN ({batches}))", [pattern, pattern]
        )


def at_least(amount: str) -> Clause:
    return Clause("g.amount_key >= %s", [searching.amount_key(amount)])


def due_within(ms: int) -> Clause:
    return Clause("x.sort_key < %s", [f"{now_ms() + ms:014d}"])


def among(gates: Sequence[GateRow]) -> Clause:
    return Clause(f"x.sort_key IN ({sql.slots(gates) or 'NULL'})", [gate.sort_key for gate in gates])


def ended_as(outcomes: Sequence[str]) -> Clause:
    return Clause(f"g.outcome IN ({sql.slots(outcomes)})", outcomes)


def load(ids: Sequence[str], *, with_content: bool = False) -> Iterator[GateRow]:
    """In the order given. Without its content a gate is cheap to read, however large it is."""
    for start in range(0, len(ids), _IDS_PER_QUERY):
        chunk = ids[start : start + _IDS_PER_QUERY]
        found = sql.fetch(f"{GATES.select if with_content else LIGHT_GATES} WHERE id IN ({sql.slots(chunk)})", chunk)
        gates = {row[0]: GateRow(*row) for row in found}
        yield from (gates[gate_id] for gate_id in chunk if gate_id in gates)


class Progress(NamedTuple):
    title: str
    total: int
    started: int
    ended: int
    closed: bool


def batches(ids: Iterable[str]) -> dict[str, Progress]:
    if not (wanted := list(ids)):
        return {}
    found = sql.fetch(
        f"""SELECT b.id, b.title, sum(d.total), sum(d.started), sum(d.completed + d.bad),
        count(*) FILTER (WHERE NOT d.closed) = 0 FROM runs_batch b JOIN runs_dispatch d ON d.run_id = b.id
        WHERE b.id IN ({sql.slots(wanted)}) GROUP BY b.id, b.title""",
        wanted,
    )
    return {row[0]: Progress(*row[1:]) for row in found}


@dataclass
class Page:
    gates: list[GateRow]
    holdings: dict[int, eligibility.Held]
    next: str | None  # the sort key to go on from

    def through(self, gate: GateRow) -> eligibility.Standing:
        standing = eligibility.through(self.holdings, gate)
        assert standing, "it was listed"
        return standing


def pending_for(caller: Caller, *, after: str = "", limit: int = 50) -> Page:
    """What the caller can decide now, soonest deadline first."""
    listing = Listing(caller)
    found = listing.find(limit + 1, listing.after(after))
    loaded = load([gate.id for gate in found[:limit]], with_content=True)
    # No lock is held, so a reassignment or the absent person's own vote may have come in between.
    gates = [gate for gate in loaded if eligibility.through(listing.holdings, gate)]
    return Page(gates, listing.holdings, found[limit - 1].key if len(found) > limit else None)
