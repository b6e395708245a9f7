"""The outbox: jobs are rows, so a crash or a lost broker loses none. Each runs at least once."""

import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from django.db import transaction

from identity import sql
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.jobs import sharing

logger = logging.getLogger(__name__)

LONGEST_BACKOFF_MS = 300_000
Work = Callable[[Json], int | None]  # may return a time at which to run again
_INSERT = """INSERT INTO jobs_job (key, kind, payload, due_at, lease_ms, line, claim, attempts, error)
    VALUES (%s, %s, %s, %s, %s, %s, '', 0, '')
    ON CONFLICT (key) DO UPDATE SET line = coalesce(excluded.line, jobs_job.line),"""


class To(NamedTuple):
    """For whom a job sends a request, and where. Such jobs take turns: see `sharing`."""

    owner_id: int
    url: str


class TryAgain(Exception):
    """An expected failure, such as a receiver that is down. The message is shown to admins."""


@dataclass(frozen=True)
class Handler:
    work: Work
    slow: bool = False  # waits on the network, so it must not hold up timers
    max_attempts: int | None = None


HANDLERS: dict[str, Handler] = {}  # see `wiring`
# Told of each job's key and due time once it is committed. They only save waiting for the next sweep.
listeners: list[Callable[[str, int], None]] = []


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def schedule(
    kind: str, name: str, payload: Json, *, due_at: int | None = None, lease_ms: int = 10_000, to: To | None = None
) -> None:
    """Replaces the job of the same kind and name. If a runner holds that one, this one still runs afterwards."""
    key, due_at = f"{kind}:{name}", due_at or now_ms()
    sql.execute(
        f"""{_INSERT} payload = excluded.payload, due_at = excluded.due_at, lease_ms = excluded.lease_ms,
        claim = '', attempts = 0, error = '', sending = false""",
        [key, kind, dumps(payload), due_at, lease_ms, to and sharing.line_of(kind, *to)],
    )
    _announce(key, due_at)


def wake(
    kind: str, name: str, payload: Json, *, due_at: int | None = None, lease_ms: int = 10_000, to: To | None = None
) -> None:
    """Like `schedule`, but it never puts a job off, nor starts it beside itself: one that is running goes again."""
    key, due_at = f"{kind}:{name}", due_at or now_ms()
    sql.execute(
        f"""{_INSERT} attempts = 0, due_at = CASE
        WHEN jobs_job.claim = '' AND excluded.due_at < jobs_job.due_at THEN excluded.due_at ELSE jobs_job.due_at END""",
        [key, kind, dumps(payload), due_at, lease_ms, to and sharing.line_of(kind, *to)],
    )
    _announce(key, due_at)


def _announce(key: str, due_at: int) -> None:
    for listener in listeners:
        transaction.on_commit(partial(listener, key, due_at))


def drop(kind: str, name: str) -> None:
    sql.execute("DELETE FROM jobs_job WHERE key = %s", [f"{kind}:{name}"])


def is_slow(key: str) -> bool:
    return HANDLERS[key.partition(":")[0]].slow


def upcoming(*, slow: bool, limit: int, until: int = 2**62, outbound: bool = True) -> list[tuple[str, int]]:
    """The keys and due times of the next jobs. `until` keeps it from reading every distant timer to find none."""
    kinds = [kind for kind, handler in HANDLERS.items() if handler.slow == slow]
    return sql.fetch(
        f"""SELECT key, due_at FROM jobs_job WHERE due_at <= %s AND kind IN ({sql.slots(kinds) or "NULL"})
        {"" if outbound else "AND line IS NULL"} ORDER BY due_at LIMIT %s""",
        [until, *kinds, limit],
    )


def _must_wait(key: str, now: int) -> bool:
    if key.partition(":")[0] not in HANDLERS or not is_slow(key):
        return False
    found = sql.fetch("SELECT line FROM jobs_job WHERE key = %s AND due_at <= %s AND line IS NOT NULL", [key, now])
    return bool(found) and not sharing.admits(found[0][0], now)


def run(key: str) -> bool:
    """Do a job, if it is due. False if it is not, if its line has no room, or if another runner claimed it."""
    with transaction.atomic():
        claim, now = secrets.token_hex(16), now_ms()  # waiting for SQLite's lock must not use up the lease
        if _must_wait(key, now):
            return False
        claimed = sql.fetch(
            """UPDATE jobs_job SET claim = %s, due_at = lease_ms + CAST(%s AS bigint), attempts = attempts + 1,
            sending = line IS NOT NULL WHERE key = %s AND due_at <= %s RETURNING kind, payload, attempts""",
            [claim, now, key, now],
        )
    if not claimed:
        return False
    kind, payload, attempts = claimed[0]
    try:
        again_at = HANDLERS[kind].work(loads(payload))
    except Exception as error:
        expected = isinstance(error, TryAgain)
        logger.warning("Job %s failed on attempt %s: %s", key, attempts, error, exc_info=not expected)
        given_up = attempts >= (HANDLERS[kind].max_attempts or attempts + 1)
        due_at = None if given_up else now_ms() + min(1000 * 2 ** min(attempts - 1, 20), LONGEST_BACKOFF_MS)
        with transaction.atomic():
            failed = "UPDATE jobs_job SET due_at = %s, error = %s, sending = false WHERE key = %s AND claim = %s"
            sql.execute(failed, [due_at, str(error) if expected else repr(error), key, claim])
    else:
        _finish(key, claim, again_at if isinstance(again_at, int) else None)
    return True


@transaction.atomic
def _finish(key: str, claim: str, again_at: int | None) -> None:
    """A job whose attempts are back at 0 was woken while it ran."""
    mine = "WHERE key = %s AND claim = %s"
    if again_at is None and sql.execute(f"DELETE FROM jobs_job {mine} AND attempts > 0", [key, claim]):
        return
    for (due_at,) in sql.fetch(
        f"""UPDATE jobs_job SET due_at = CAST(CASE WHEN attempts = 0 THEN %s ELSE %s END AS bigint),
        claim = '', attempts = 0, error = '', sending = false {mine} RETURNING due_at""",
        [now_ms(), again_at or now_ms(), key, claim],
    ):
        _announce(key, due_at)
