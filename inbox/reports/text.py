"""Narrows a search of gates by the register's words, which are far less to read than the gates are."""

from collections.abc import Sequence
from contextlib import suppress

from django.db import DatabaseError

from identity import sql
from inbox.reports import index
from openwop_host.runs import listing
from openwop_host.runs.eligibility import Clause

MOST_CHANGES = 2_000
MOST_MATCHES = 10_000  # a commoner word fills a page sooner than its requests can be listed


def unindexed() -> set[str] | None:
    """The requests that have changed since the register's job saw them, or None if it is far behind.

    Ask this before reading what the job keeps, or a request that it takes in meanwhile would be in neither.
    """
    changed = sql.fetch("SELECT request_id FROM reports_change LIMIT %s", [MOST_CHANGES + 1])
    if len(changed) > MOST_CHANGES // 10:
        with suppress(DatabaseError):  # a full disk must not stop a read
            index.hurry()
    return {key for (key,) in changed} if len(changed) <= MOST_CHANGES else None


def requests_with(words: Sequence[str]) -> set[str] | None:
    """All the indexed requests that have a gate with these words, and perhaps others. None if they are very many."""
    worded, in_gate = (
        listing.joined("AND", [listing.containing(column, word) for word in words[:20]])
        for column in ("text", "g.search")
    )
    found = sql.fetch(
        f"""SELECT entry_id FROM reports_words WHERE {worded.text} UNION ALL SELECT s.request_id FROM lists_summary s
        WHERE s.is_unworded AND EXISTS (SELECT 1 FROM runs_gate g WHERE g.id = s.gate_id AND {in_gate.text})
        LIMIT %s""",
        [*worded.params, *in_gate.params, MOST_MATCHES + 1],
    )
    return {key for (key,) in found} if len(found) <= MOST_MATCHES else None


def gates_with(phrase: str) -> dict[str, str] | None:
    """Each gate whose text has this folded phrase, with its run. None if they are very many."""
    has_it, changed = listing.containing("g.search", phrase), unindexed()
    if changed is not None and (indexed := requests_with(phrase.split())) is not None:
        query = listing.of_requests(changed | indexed, "g.id, g.run_id", "", has_it)
    else:
        query = Clause(f"SELECT g.id, g.run_id FROM runs_gate g WHERE {has_it.text}", has_it.params)
    found = sql.fetch(f"{query.text} LIMIT %s", [*query.params, MOST_MATCHES + 1])
    return dict(found) if len(found) <= MOST_MATCHES else None
