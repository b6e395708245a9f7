"""Spares a long list that is searched, filtered or sorted from reading all its gates.

The summaries only choose which entries to look at, along with those of every request that has changed since they were
written. The list's own conditions have the last word, so it holds what it would hold without them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from identity import sql
from inbox.lists import summaries
from inbox.reports import text
from openwop_host.runs import searching
from openwop_host.runs.eligibility import Clause
from openwop_host.runs.listing import Found, Listing, Source, Word, joined

LONG = 6_000  # entries; fewer are sooner read than sifted
AHEAD = 3  # times as many entries as are wanted are read before any summary
MOST_CHANGED = 6_000
FEW = 1_000  # summaries that are each looked at, whatever the order


class Sieve:
    """What a list's words and filters leave of everyone's gates. `key` is the summary's column for its entries."""

    def __init__(self, key: str, words: Sequence[Word], filters: list[Clause]) -> None:
        self.key, self._words, self._filters = key, words, summaries.conditions(filters)

    @cached_property
    def changed(self) -> list[Any] | None:
        """The keys whose summaries may be wrong or missing, unless they are too many to look at."""
        if not (requests := text.unindexed()):
            return None if requests is None else []
        now = summaries.of_requests(requests, self.key)
        return _keys(f"SELECT * FROM ({now.text}) s WHERE {self.key} IS NOT NULL", now.params, MOST_CHANGED)

    @cached_property
    def by_text(self) -> list[Clause]:
        """Each try may read all the register's words, so the first that narrows the list will do."""
        together = [word for word in self._words if not word.elsewhere]
        for words in filter(None, [together, *([word] for word in self._words if word.elsewhere)]):
            if (requests := text.requests_with([word.text for word in words])) is not None:
                either = words[0].or_elsewhere(_among("s.request_id", requests))
                return [Clause(summaries.reworded(either.text), either.params)]
        return []

    @property
    def narrows(self) -> bool:
        return bool(self._filters or self.by_text)

    @cached_property
    def few(self) -> list[Any] | None:
        """The keys that are left, if they are few."""
        if not self.narrows:
            return None
        where = joined("AND", [*self.by_text, _unindexed(*self._filters, Clause(f"s.{self.key} IS NOT NULL", []))])
        return _keys(f"SELECT s.{self.key} FROM lists_summary s WHERE {where.text}", where.params, FEW)


@dataclass
class SiftedListing(Listing):
    sieves: dict[str, Sieve] = field(default_factory=dict)  # shared with its copies, which have the same filters

    def find(self, limit: int, *clauses: Clause) -> list[Found]:
        sources = self._sources_with(*clauses, *self._only_last())
        # What is common is sooner found among the list's first entries.
        if (edge := self._edge(sources, limit * AHEAD)) and len(
            found := super().find(limit, self.before(edge), *clauses)
        ) == limit:
            return found
        lengths = [_length(source) for source in sources]
        if sum(lengths) >= LONG:
            sifted = [self._sifted(source, length, limit) for source, length in zip(sources, lengths, strict=True)]
            if sifted != sources:
                return self._read(limit, sifted)
        return super().find(limit, *clauses)

    def _edge(self, sources: list[Source], count: int) -> Any:
        """A key that no source has more than `count` entries before, if they are long and in the list's order."""
        order, edges = f"ORDER BY 1{' DESC' * self._downwards} LIMIT 1 OFFSET %s", []
        for entries in (_entries(source) for source in sources if source.key == self._key and count < LONG):
            edges += [key for (key,) in sql.fetch(f"{entries.text} {order}", [*entries.params, count])]
        return (max if self._downwards else min)(edges, default=None)

    def _sifted(self, source: Source, length: int, limit: int) -> Source:
        if length < FEW:
            return source
        key = summaries.reworded(source.key).removeprefix("s.")
        sieve = self.sieves.setdefault(key, Sieve(key, self.words, self.clauses))
        if sieve.changed is None:
            return source
        if sieve.few is not None:
            chosen = _among(source.key, [*sieve.changed, *sieve.few])
        elif limit < LONG <= length and (sieve.narrows or source.key != self._key):
            changed = [Clause(*searching.listed(sieve.changed))] if sieve.changed else []
            keys = joined("UNION ALL", [self._first(source, sieve, limit), *changed])
            chosen = Clause(f"{source.key} IN {keys.text}", keys.params)
        else:
            return source
        return source._replace(clauses=[*source.clauses, chosen])

    def _first(self, source: Source, sieve: Sieve, limit: int) -> Clause:
        """A query that goes through the summaries in the list's order, until enough of them are of its entries."""
        key, order = f"s.{sieve.key}", summaries.reworded(self._key).split(" || '00' || ")
        tests = [Clause(f"{key} IS NOT NULL", []), *summaries.conditions(source.clauses), *sieve.by_text]
        tests += [] if self.view == "decided" else [Clause("s.is_first", [])]
        if sieve.changed:
            tests.append(Clause(f"NOT {(changed := _among(key, sieve.changed)).text}", changed.params))
        bounds = [test for test in tests if test.text.startswith(order[0]) and order[0] in ("s.gate_id", key)]
        where = joined("AND", [*bounds, _unindexed(*(test for test in tests if test not in bounds))])
        # As a value, so that neither database makes a join of it, and both leave it until last.
        listed = joined("AND", [Clause(f"{source.key} = {key}", []), *source.clauses])
        is_listed = f"(SELECT 1 FROM {source.entries} x {source.join} WHERE {listed.text} LIMIT 1) IS NOT NULL"
        return Clause(
            f"""SELECT * FROM (SELECT {key} FROM lists_summary s WHERE {where.text} AND {is_listed}
            ORDER BY {", ".join(column + " DESC" * self._downwards for column in order)} LIMIT %s) first""",
            [*where.params, *listed.params, limit],
        )


def _entries(source: Source) -> Clause:
    """A query for the keys of those whose gates a plain list might read. It reads only an index."""
    narrowing = [clause for clause in source.clauses if not re.search(r"\bg\.|NOT EXISTS", clause.text)]
    where = joined("AND", narrowing)
    return Clause(f"SELECT {source.key} FROM {source.entries} x WHERE {where.text}", where.params)


def _length(source: Source) -> int:
    """Up to `LONG`."""
    if not source.key:
        return 0
    entries = _entries(source)
    return sql.fetch(f"SELECT count(*) FROM ({entries.text} LIMIT %s) entries", [*entries.params, LONG])[0][0]


def _keys(query: str, params: Sequence[Any], too_many: int) -> list[Any] | None:
    found = sql.fetch(f"{query} LIMIT %s", [*params, too_many])
    return [key for (key,) in found] if len(found) < too_many else None


def _among(column: str, values: Any) -> Clause:
    if not values:
        return Clause(f"{column} IN (NULL)", [])
    each, params = searching.listed(values)
    return Clause(f"{column} IN ({each})", params)


def _unindexed(*clauses: Clause) -> Clause:
    """All of these, as one condition that no planner will choose an index for."""
    text, params = joined("AND", clauses)
    return Clause(f"CASE WHEN {text} THEN TRUE ELSE FALSE END", params)
