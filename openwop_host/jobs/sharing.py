"""Shares the places for outbound requests, so that no caller and no receiver that hangs can take them all.

Each such job stands in a line with the others of its kind, owner and host. The more places an owner or a host holds,
the more must be free before it gets another, so some are always left for whoever comes next.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator

from django.conf import settings
from django.db import connection

from identity import sql

_LOCK = 0x6F776962  # any number that nothing else in this database locks
# Hops along the index from one line to the next, so that a long line costs no more than a short one.
_HEADS = """WITH RECURSIVE lines (name) AS (
        SELECT min(line) FROM jobs_job WHERE line IS NOT NULL
        UNION ALL SELECT (SELECT min(line) FROM jobs_job WHERE line > name) FROM lines WHERE name IS NOT NULL
    ) SELECT name, (SELECT min(due_at) FROM jobs_job WHERE line = name) FROM lines WHERE name IS NOT NULL"""


def line_of(kind: str, owner_id: int, url: str) -> str:
    """Holds only a digest of the host, since any part of a URL can be a secret."""
    host = re.split("[/?#]", url.split("//", 1)[-1], maxsplit=1)[0].lower()
    return f"{kind} {owner_id} {hashlib.sha256(host.encode()).hexdigest()[:16]}"


class Places:
    """Who holds how many, in the whole installation. A place is free again when its job's lease ends."""

    def __init__(self, now: int) -> None:
        self._free: int = settings.INBOX_OUTBOUND_REQUESTS
        self._by_owner, self._by_host = Counter[str](), Counter[str]()
        self._served: set[tuple[str, ...]] = set()
        for line, due_at in sql.fetch("SELECT line, due_at FROM jobs_job WHERE sending"):
            if due_at > now:
                self.take(line)

    def take(self, line: str) -> None:
        kind, owner, host = line.split()
        self._free -= 1
        self._by_owner[owner] += 1
        self._by_host[host] += 1
        self._served |= {(kind, owner), (kind, owner, host)}

    def has_room(self, line: str) -> bool:
        """The first of its sort goes past a share: hanging webhooks must not stop their owner's payment."""
        kind, owner, host = line.split()
        return (
            self._free > 0
            and (self._by_owner[owner] < self._free or (kind, owner) not in self._served)
            and (2 * self._by_host[host] < self._free or (kind, owner, host) not in self._served)
        )

    def held(self, line: str) -> tuple[int, int]:
        _, owner, host = line.split()
        return self._by_owner[owner], self._by_host[host]


def admits(line: str, now: int) -> bool:
    """Call in the transaction that claims the job."""
    if connection.vendor == "postgresql":  # or workers that look together would all see the same room
        sql.fetch(f"SELECT pg_advisory_xact_lock({_LOCK})")
    return Places(now).has_room(line)


def next_up(now: int) -> tuple[list[str], list[int]]:
    """The keys of the jobs that may start, in turns between the owners, and the times at which other lines come due."""
    heads = {line: due_at for line, due_at in sql.fetch(_HEADS) if due_at is not None}
    waiting = {line: _due_in(line, now) for line, due_at in heads.items() if due_at <= now}
    keys, places = [], Places(now) if waiting else None
    while places and waiting:
        had_a_turn = set()
        for line in sorted(waiting, key=lambda line: (places.held(line), heads[line])):
            if (owner := line.split()[1]) in had_a_turn:
                continue
            if places.has_room(line) and (key := next(waiting[line], None)):
                places.take(line)
                keys.append(key)
                had_a_turn.add(owner)
            else:
                del waiting[line]
    return keys, [due_at for due_at in heads.values() if due_at > now]


def _due_in(line: str, now: int) -> Iterator[str]:
    due = "SELECT key FROM jobs_job WHERE line = %s AND due_at <= %s ORDER BY due_at LIMIT %s"
    for (key,) in sql.fetch(due, [line, now, settings.INBOX_OUTBOUND_REQUESTS]):
        yield key
