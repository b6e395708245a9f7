"""A person's lists of gates. Each reads an index that belongs to that person, or to a ref that they hold, no further
than one page, so its cost does not grow with the number of gates. A search or another order may read it all."""

import re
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
_LATER = "(SELECT max(h.amount_key) FROM runs_gate h WHERE {} AND h.node_id = g.node_id AND NOT h.lapsed)"
_LAST_ROUND = f"coalesce({', '.join(map(_LATER.format, _SIBLINGS))}, g.amount_key)"
AMOUNT_NOW = f"CASE WHEN g.lapsed THEN {_LAST_ROUND} ELSE g.amount_key END"
REQUEST_OUTCOME = "(SELECT q.outcome FROM runs_request q WHERE q.run_id = g.request_id)"

_ITS_GATE = "JOIN runs_gate g ON g.id = x.gate_id"
_ARMS_PER_QUERY = 200  # SQLite takes at most 500 terms in a compound SELECT
_IDS_PER_QUERY = 500


class Found(NamedTuple):
    key: Any
    id: str
    batch: str
    unit: str  # what one row stands for: its request, unless it is one of the children that a join counts


class Source(NamedTuple):
    entries: str  # a table or a subquery, called `x`
    join: str  # which adds each entry's gate `g`
    clauses: list[Clause]
    key: str = ""  # the column of `x` by which an index finds an entry among those that meet the first clause


@dataclass
class Listing:
    caller: Caller
    view: View = "pending"
    order: str = ""  # one of ORDERS, or the view's own
    through: tuple[str, int] | None = None  # only what comes by this ref
    clauses: list[Clause] = field(default_factory=list)  # on the gate `g` and, in open views, its grant `x`
    words: Sequence["Word"] = ()
    holdings: dict[int, eligibility.Held] = field(default_factory=dict)
    also: list[Source] = field(default_factory=list)  # gates that are in the list for another reason
    by_stand_in: bool = False  # of the votes in "decided", only those that someone cast for the caller

    def __post_init__(self) -> None:
        self.holdings = self.holdings or eligibility.holdings(self.caller.id)
        self._key, self._downwards = ORDERS.get(self.order) or _USUAL_ORDERS.get(self.view, ("x.sort_key", False))
        if self.view == "requested" and self._key == "g.id":  # the same, in the order of the list's own index
            self._key = "x.gate_id"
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
        return self._read(limit, self._sources_with(*clauses))

    def _sources_with(self, *clauses: Clause) -> list[Source]:
        allowed = [of_workflows(sorted(self.caller.workflows))] if self.caller.workflows else []
        shared = [*allowed, *self.clauses, *(word.clause for word in self.words), *clauses]
        return [Source(x, join, [*own, *shared], key) for x, join, own, key in (*self._sources(), *self.also)]

    def _read(self, limit: int, sources: list[Source]) -> list[Found]:
        direction, found = "DESC" if self._downwards else "", set()
        for start in range(0, len(sources), _ARMS_PER_QUERY):
            arms, params = [], []
            for source in sources[start : start + _ARMS_PER_QUERY]:
                where = joined("AND", source.clauses)
                arms.append(
                    f"""SELECT * FROM (SELECT {self._key} AS place, g.id, {self._batch}, {_UNIT} AS unit
                    FROM {source.entries} x {source.join} WHERE {where.text} ORDER BY 1 {direction} LIMIT %s) arm"""
                )
                params += [*where.params, limit]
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
                for column in self._voter_columns():
                    yield Source("runs_vote", _ITS_GATE, [Clause(f"x.{column} = %s", [me])], "x.id")
            case "requested":
                yield Source("runs_requestedgate", _ITS_GATE, [Clause("x.person_id = %s", [me])], "x.gate_id")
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
    join = "JOIN runs_gate g ON g.id = x.content_object_id"
    return Source(f"runs_{kind}grant", join, [held, eligibility.live(), *clauses], "x.sort_key")


def joined(operator: str, clauses: Sequence[Clause]) -> Clause:
    text = f" {operator} ".join(each.text for each in clauses)
    return Clause(f"({text})", [value for each in clauses for value in each.params])


def _no_sibling(condition: str, *params: Any) -> list[Clause]:
    """No other gate `h` of the request meets the condition."""
    others = (f"SELECT 1 FROM runs_gate h WHERE {way} AND h.id != g.id AND {condition}" for way in _SIBLINGS)
    return [Clause(f"NOT EXISTS ({other})", params) for other in others]


def _askers(words: list[str]) -> dict[int, str]:
    """Of the services and the people who have ever asked, the name and address of any that may have one of these."""
    named = searching.may_hold("a.name || ' ' || a.email", words, "OR")
    asked = "(SELECT min(gate_id) FROM runs_requestedgate r WHERE r.person_id = a.id)"  # `min` makes it one look
    where = f"a.email IS NULL OR ({named} AND {asked} IS NOT NULL)"
    accounts = sql.fetch(f"SELECT {directory.MEMBER_COLUMNS} FROM identity_account a WHERE {where}", words)
    return {row[0]: searching.fold(" ".join(filter(None, row[2:]))) for row in accounts}


def _asked_by(names: dict[int, str], words: list[str]) -> str:
    """Their ids, for a list in SQL."""
    return ", ".join(str(key) for key, name in names.items() if all(word in name for word in words))


class Word(NamedTuple):
    """It must be in the gate's text, in its batch's title, or in the name or address of whoever asked."""

    text: str
    elsewhere: Clause | None  # the gates that need not have it in their text, if there are any

    def or_elsewhere(self, in_text: Clause) -> Clause:
        return joined("OR", [in_text, self.elsewhere]) if self.elsewhere else in_text

    @property
    def clause(self) -> Clause:
        return self.or_elsewhere(containing("g.search", self.text))


def words_in(text: str) -> list[Word]:
    typed = searching.fold(text).split()
    names, words = _askers(typed), []
    for word in typed:
        titled = containing("search", word)
        batches = Clause(f"SELECT id FROM runs_batch WHERE {titled.text}", titled.params)
        ways = [Clause(f"g.asker IN ({askers})", [])] if (askers := _asked_by(names, [word])) else []
        if sql.fetch(f"{batches.text} LIMIT 1", batches.params):
            ways.append(Clause(f"g.batch IN ({batches.text})", batches.params))
        words.append(Word(word, joined("OR", ways) if ways else None))
    return words


def containing(column: str, word: str) -> Clause:
    return Clause(f"{column} LIKE %s ESCAPE '!'", ["%" + re.sub("[!%_]", r"!\g<0>", word) + "%"])


def asked_by(text: str) -> Clause:
    words = searching.fold(text).split()
    return Clause(f"g.asker IN ({_asked_by(_askers(words), words) or '0'})", [])


def of_requests(request_ids: Collection[str], columns: str, join: str = "", *clauses: Clause) -> Clause:
    """A query on the gates `g` of these requests. Each of its halves is answered by one index."""
    ids, params = searching.listed(request_ids)
    select = f"SELECT {columns} FROM ({ids}) r CROSS JOIN runs_gate g {join}"
    ways = (
        "g.root_id = r.value AND g.request_id || '' = g.root_id",
        "NOT (g.request_id = g.root_id) AND g.request_id = r.value",
    )
    wheres = [joined("AND", [Clause(way, []), *clauses]) for way in ways]
    text = " UNION ALL ".join(f"{select} WHERE {where.text}" for where in wheres)
    return Clause(text, [value for where in wheres for value in (*params, *where.params)])


def of_workflows(ids: Sequence[str]) -> Clause:
    return Clause(f"g.root_workflow_id IN ({sql.slots(ids) or 'NULL'})", ids)


def amount_within(least: str | None, most: str | None) -> list[Clause]:
    """By the amount that is true now: that of the step's last round, and none if an edit of the request dropped it."""
    bounds = [searching.amount_key(least) if least else "0", searching.amount_key(most) if most else "9"]
    return [
        Clause(f"{AMOUNT_NOW} BETWEEN %s AND %s", bounds),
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
    return Clause(f"{REQUEST_OUTCOME} IN ({sql.slots(outcomes)})", outcomes)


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
