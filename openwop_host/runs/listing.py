"""A person's lists of gates. Each reads an index that belongs to that person, or to a ref that they hold, no further
than one page, so its cost does not grow with the number of gates. A search or another order may read it all."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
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

# Between them these find the gates `h` of `g`'s request, each by one index. The children that a join counts may be
# thousands in one request, so they are left to stand as a batch.
_COUNTED = "(g.batch != '' AND g.request_id = g.root_id)"
_SIBLINGS = (
    f"NOT {_COUNTED} AND h.root_id = g.request_id AND h.request_id || '' = h.root_id",
    f"NOT {_COUNTED} AND NOT (h.request_id = h.root_id) AND h.request_id = g.request_id",
)
_UNIT = f"CASE WHEN {_COUNTED} THEN g.id ELSE g.request_id END"

_ARMS_PER_QUERY = 200  # SQLite takes at most 500 terms in a compound SELECT
_IDS_PER_QUERY = 500


class Found(NamedTuple):
    key: Any
    id: str
    batch: str
    unit: str  # what one row stands for: its request, unless it is one of the children that a join counts


Source = tuple[str, list[Clause]]  # tables that give `x` and `g`, and the conditions on them


@dataclass
class Listing:
    caller: Caller
    view: View = "pending"
    order: str = ""  # one of ORDERS, or the view's own
    through: tuple[str, int] | None = None  # only what comes by this ref
    clauses: list[Clause] = field(default_factory=list)  # on the gate `g` and, in open views, its grant `x`
    holdings: dict[int, eligibility.Held] = field(default_factory=dict)
    also: list[Source] = field(default_factory=list)  # gates that are in the list for another reason
    by_stand_in: bool = False  # of the votes in "decided", only those that someone cast for the caller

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
        if self.view not in OPEN_VIEWS and self.order and limit < SHORTLIST:
            # Telling a request's last gate from its others is dear, so it is first done only for those at the top.
            top = [gate.id for gate in self._find(SHORTLIST, *clauses)]
            found = self._find(limit, Clause(f"g.id IN ({sql.slots(top) or 'NULL'})", top), *self._only_last())
            if len(found) == limit or len(top) < SHORTLIST:
                return found
        return self._find(limit, *clauses, *self._only_last())

    def _find(self, limit: int, *clauses: Clause) -> list[Found]:
        workflows = sorted(self.caller.workflows)
        allowed = [Clause(f"g.root_workflow_id IN ({sql.slots(workflows)})", workflows)] if workflows else []
        direction, found = "DESC" if self._downwards else "", set()
        sources = [*self._sources(), *self.also]
        for start in range(0, len(sources), _ARMS_PER_QUERY):
            arms, params = [], []
            for tables, own in sources[start : start + _ARMS_PER_QUERY]:
                where = [*own, *allowed, *self.clauses, *clauses]
                arms.append(
                    f"""SELECT * FROM (SELECT {self._key} AS place, g.id, {self._batch}, {_UNIT} AS unit FROM {tables}
                    WHERE {" AND ".join(clause.text for clause in where)} ORDER BY 1 {direction} LIMIT %s) arm"""
                )
                params += [*(value for clause in where for value in clause.params), limit]
            statement = f"SELECT * FROM ({' UNION '.join(arms)}) arms ORDER BY 1 {direction} LIMIT %s"
            found.update(sql.fetch(statement, [*params, limit]))
        return [Found(*row) for row in sorted(found, reverse=self._downwards)[:limit]]

    def entries(self, limit: int, *clauses: Clause, start: Any = "", in_batches: bool = True) -> list[Found]:
        """Like `find` from `start`, with each request and each batch standing once, where its first gate does.

        A batch that fills the page takes one more query, which passes over its entries in the index.
        """
        entries: dict[str, Found] = {}
        batches: set[str] = set()
        step, rest = limit, [self.starting_at(start)] if start else []
        while True:
            found = self.find(step, *rest, *clauses)
            met = {gate.batch for gate in found if gate.batch and in_batches}
            earlier = self._before(start, met, [gate.unit for gate in found if gate.batch not in met])
            for gate in found:
                if (name := gate.batch if gate.batch in met else gate.unit) not in earlier:
                    entries.setdefault(name, gate)
            if len(found) < step or len(entries) >= limit:
                return list(entries.values())[:limit]
            batches |= met
            rest = [self.after(found[-1].key)]
            rest += [Clause(f"{self._batch} NOT IN ({sql.slots(batches)})", list(batches))] if batches else []
            if self.order:  # every pass reads the whole list, so make them few
                step = min(step * 32, 20_000)

    def _before(self, start: Any, batches: set[str], units: list[str]) -> set[str]:
        """Those of them that a page before `start` has shown. The closed views hold each request once as it is."""
        if not start:
            return set()
        shown = {batch for batch in batches if self.find(1, self.before(start), self.in_batch(batch))}
        if units and self.view in OPEN_VIEWS:
            same = Clause(f"{_UNIT} IN ({sql.slots(units)})", units)
            shown |= {gate.unit for gate in self.find(EVERYTHING, self.before(start), same)}
        return shown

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

    def _sources(self) -> Iterator[Source]:
        me = self.caller.id
        match self.view:
            case "decided":
                tables = "runs_vote x JOIN runs_gate g ON g.id = x.gate_id"
                yield from ((tables, [Clause(f"x.{column} = %s", [me])]) for column in self._voter_columns())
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

    def _voter_columns(self) -> list[str]:
        return ["on_behalf_of_id"] if self.by_stand_in else ["voter_id", "on_behalf_of_id"]

    def _only_last(self) -> list[Clause]:
        """In the closed views a request stands at the caller's last vote on it, or at its last gate."""
        if self.view == "requested":
            mine = "SELECT 1 FROM runs_requestedgate r WHERE r.person_id = x.person_id AND r.gate_id = h.id"
            return _no_sibling(f"(h.opened_at, h.id) > (g.opened_at, g.id) AND EXISTS ({mine})")
        if self.view != "decided":
            return []
        # Without "+ 0", SQLite looks through all the person's later votes, and not through the gate's few.
        voters = ", ".join(f"v.{column} + 0" for column in self._voter_columns())
        later = f"EXISTS (SELECT 1 FROM runs_vote v WHERE v.gate_id = {{}}.id AND v.id + 0 > x.id AND %s IN ({voters}))"
        return [Clause(f"NOT {later.format('g')}", [self.caller.id]), *_no_sibling(later.format("h"), self.caller.id)]

    def _refs(self, person: int) -> list[tuple[directory.Kind, int]]:
        return [ref for ref in sorted(self.holdings[person]) if self.through in (None, ref)]


def _granted(kind: str, key: int, permission: str, *clauses: Clause) -> Source:
    held = Clause(f"x.{kind}_id = %s AND x.permission_id = {PERMISSION}", [key, permission])
    return f"runs_{kind}grant x JOIN runs_gate g ON g.id = x.content_object_id", [held, eligibility.live(), *clauses]


def _no_sibling(condition: str, *params: Any) -> list[Clause]:
    """No other gate `h` of the request meets the condition."""
    others = (f"SELECT 1 FROM runs_gate h WHERE {way} AND h.id != g.id AND {condition}" for way in _SIBLINGS)
    return [Clause(f"NOT EXISTS ({other})", params) for other in others]


def _askers() -> dict[int, str]:
    """The name and address of each service, and of each person who has ever asked, as they are searched."""
    accounts = sql.fetch(
        f"""SELECT {directory.MEMBER_COLUMNS} FROM identity_account a
        WHERE a.email IS NULL OR (SELECT min(gate_id) FROM runs_requestedgate r WHERE r.person_id = a.id) IS NOT NULL"""
    )  # `min` keeps PostgreSQL from scanning the table for each person
    return {row[0]: searching.fold(" ".join(filter(None, row[2:]))) for row in accounts}


def _asked_by(names: dict[int, str], words: list[str]) -> str:
    found = (str(key) for key, name in names.items() if all(word in name for word in words))
    return f"g.asker IN ({', '.join(found) or '0'})"


def matching(text: str) -> Iterator[Clause]:
    """Each word must be in the gate's text, in its batch's title, or in the name or address of whoever asked."""
    names = _askers()
    for word in searching.fold(text).split():
        pattern = "%" + word.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
        batches = "SELECT id FROM runs_batch WHERE search LIKE %s ESCAPE '!'"
        yield Clause(
            f"(g.search LIKE %s ESCAPE '!' OR {_asked_by(names, [word])} OR g.batch IN ({batches}))", [pattern, pattern]
        )


def asked_by(text: str) -> Clause:
    return Clause(_asked_by(_askers(), searching.fold(text).split()), [])


def of_workflows(ids: Sequence[str]) -> Clause:
    return Clause(f"g.root_workflow_id IN ({sql.slots(ids) or 'NULL'})", ids)


def amount_within(least: str | None, most: str | None) -> list[Clause]:
    """By the amount that is true now: that of the step's last round, and none if an edit of the request dropped it."""
    later = "SELECT max(h.amount_key) FROM runs_gate h WHERE {} AND h.node_id = g.node_id AND NOT h.lapsed"
    last_round = f"coalesce({', '.join(f'({later.format(way)})' for way in _SIBLINGS)}, g.amount_key)"
    bounds = [searching.amount_key(least) if least else "0", searching.amount_key(most) if most else "9"]
    return [
        Clause(f"CASE WHEN g.lapsed THEN {last_round} ELSE g.amount_key END BETWEEN %s AND %s", bounds),
        *_no_sibling("h.edited != '' AND NOT h.lapsed AND g.extras NOT LIKE %s", '%"amountField"%'),
    ]


def opened_within(since: int, until: int) -> Clause:
    return Clause("g.opened_at >= %s AND g.opened_at < %s", [since, until])


def closed_within(since: int, until: int) -> Clause:
    """A gate that is still open counts from when it opened."""
    return Clause("coalesce(g.closed_at, g.opened_at) BETWEEN %s AND %s", [since, until - 1])


def due_within(ms: int) -> Clause:
    return Clause("x.sort_key < %s", [f"{now_ms() + ms:014d}"])


def among(gates: Sequence[GateRow]) -> Clause:
    return Clause(f"x.sort_key IN ({sql.slots(gates) or 'NULL'})", [gate.sort_key for gate in gates])


def ended_as(outcomes: Sequence[str]) -> Clause:
    outcome = "SELECT q.outcome FROM runs_request q WHERE q.run_id = g.request_id"
    return Clause(f"({outcome}) IN ({sql.slots(outcomes)})", outcomes)


def unit_of(gate: GateRow) -> str:
    """See `Found`."""
    return gate.id if gate.batch and gate.request_id == gate.root_id else gate.request_id


class Heading(NamedTuple):
    title: str
    outcome: str
    created_at: int
    decided_at: int | None
    broke: bool  # it was approved, and carrying it out failed
    sent_back: bool  # it waits for its requester to correct it


def headings(request_ids: Collection[str]) -> dict[str, Heading]:
    status = "SELECT status FROM runs_run r WHERE r.id = coalesce(nullif(q.corrected_by, ''), q.run_id)"
    statement = f"""SELECT run_id, title, outcome, created_at, decided_at,
        CASE WHEN outcome = 'approved' THEN ({status}) = 'failed' ELSE FALSE END, sent_back_at IS NOT NULL
        FROM runs_request q WHERE run_id IN ({sql.slots(request_ids)})"""
    return {row[0]: Heading(*row[1:]) for row in sql.fetch(statement, list(request_ids))} if request_ids else {}


def siblings(gates: Sequence[GateRow]) -> defaultdict[str, list[GateRow]]:
    """By each gate's id, the other gates of its request, oldest first and without their content."""
    ids, found = [gate.id for gate in gates], defaultdict(list)
    pairs = " UNION ALL ".join(
        f"""SELECT g.id, h.id, h.opened_at FROM runs_gate g JOIN runs_gate h ON {way} AND h.id != g.id
        WHERE g.id IN ({sql.slots(ids)})"""
        for way in _SIBLINGS
    )
    linked = sql.fetch(f"{pairs} ORDER BY 3, 2", ids * len(_SIBLINGS)) if ids else []
    others = {gate.id: gate for gate in load([row[1] for row in linked])}
    for gate_id, other, _ in linked:
        found[gate_id].append(others[other])
    return found


class LastWord(NamedTuple):
    kind: str
    author: int
    at: int


def last_words(gate_ids: Sequence[str]) -> dict[str, LastWord]:
    """The last question or answer at each of these gates that has one."""
    statement = f"""SELECT gate_id, kind, author_id, at FROM approvals_message WHERE id IN
        (SELECT max(id) FROM approvals_message WHERE gate_id IN ({sql.slots(gate_ids)}) GROUP BY gate_id)"""
    return {row[0]: LastWord(*row[1:]) for row in sql.fetch(statement, gate_ids)} if gate_ids else {}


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
