"""Runs due jobs on threads of the serving process."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import close_old_connections, connection

from openwop_host.jobs import clock, outbox, sharing
from openwop_host.jobs.database import drop_if_stale
from openwop_host.stack import with_room

logger = logging.getLogger(__name__)

SWEEP_MS = 1_000  # for jobs that another process wrote, and leases that ran out
SLOW_THREADS = 16  # for mail and long work. Outbound requests have threads of their own.


class Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self.keys: set[str] = set()
        self.threads = ThreadPoolExecutor(size, "slow-job")  # started only as they are needed


class Runner:
    """One thread does the quick jobs and hands those that wait on the network to pools."""

    def __init__(self) -> None:
        self._wake = threading.Event()
        self._stopping = False
        self._sleeping_until: float = 0
        self._slow, self._outbound = Pool(SLOW_THREADS), Pool(settings.INBOX_OUTBOUND_REQUESTS)
        self._thread = threading.Thread(target=with_room, args=[self._loop], name="jobs")

    def start(self) -> None:
        outbox.listeners.append(self._notice)
        self._thread.start()

    def stop(self) -> None:
        """Lets the jobs in hand finish."""
        outbox.listeners.remove(self._notice)
        self._stopping = True
        self._wake.set()
        self._thread.join()
        for pool in (self._slow, self._outbound):
            pool.threads.shutdown()

    def _notice(self, key: str, due_at: int) -> None:
        if due_at < self._sleeping_until:
            self._wake.set()

    def _loop(self) -> None:
        while not self._stopping:
            self._wake.clear()
            next_sweep = self._sleeping_until = outbox.now_ms() + SWEEP_MS
            try:
                drop_if_stale(connection)
                clock.mend()
                self._sleeping_until = min([next_sweep, *self._hand_out_slow(next_sweep), *self._run_quick(next_sweep)])
            except Exception:
                logger.exception("Could not look for due jobs")
                close_old_connections()
            self._wake.wait(min(max(0, self._sleeping_until - outbox.now_ms()), SWEEP_MS) / 1000)  # clocks go back
        connection.close()

    def _run_quick(self, until: int) -> list[int]:
        """Returns times at which to look again, as does `_hand_out_slow`."""
        jobs = outbox.upcoming(slow=False, until=until, limit=20)
        for key, due_at in jobs:
            if due_at <= outbox.now_ms() and not self._stopping:
                outbox.run(key)
        return [due_at for _, due_at in jobs]

    def _hand_out_slow(self, until: int) -> list[int]:
        now = outbox.now_ms()
        jobs = outbox.upcoming(slow=True, until=until, limit=2 * SLOW_THREADS, outbound=False)
        self._fill(self._slow, [key for key, due_at in jobs if due_at <= now])
        keys, later = sharing.next_up(now)
        self._fill(self._outbound, keys)
        return later + [due_at for _, due_at in jobs if due_at > now]

    def _fill(self, pool: Pool, keys: list[str]) -> None:
        for key in keys:
            if key not in pool.keys and len(pool.keys) < pool.size:
                pool.keys.add(key)
                pool.threads.submit(self._run_slow, pool, key)

    def _run_slow(self, pool: Pool, key: str) -> None:
        try:
            ran = outbox.run(key)
        except Exception:
            logger.exception("Could not run the job %s", key)
            return  # the next sweep is soon enough to try a broken database again
        finally:
            connection.close()  # these threads are mostly idle, and there are many
            pool.keys.discard(key)
        if ran:
            self._wake.set()  # only now would the loop find the place free
