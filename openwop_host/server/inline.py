"""On SQLite, handing a small request to a thread and back takes a tenth of its time, so the event loop does a lone one.

The loop never waits for the write lock. The thread takes over a request that would, and for a while all requests once
they overlap, or turn out slow, as on a slow disk.
"""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from django.db import connections

from openwop_host.server.pool import Pool, Task, answer, attempt, run_together
from openwop_host.sqlite.base import DatabaseWrapper, WouldWait

BRIEF_SECONDS = 0.003  # allowed for each request
MOST_OVERRUN_SECONDS = 0.03  # past that, added up. Some is usual, since a commit now and then makes a checkpoint.
REST_SECONDS = 0.5


class Inline:
    """For work that can start again if it has committed nothing."""

    def __init__(self, thread: Pool) -> None:
        os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # or Django refuses every query on the loop's thread
        self._loop, self._thread = asyncio.get_running_loop(), thread
        self._database = cast(DatabaseWrapper, connections["default"])
        self._database.close()
        self._database.takes_small_requests, self._database.waits = True, False
        self._waiting: list[Task] = []
        self._overrun = self._rests_until = 0.0

    def run(self, work: Callable[[], Any], *, writes: bool = False) -> asyncio.Future[Any]:
        if time.monotonic() < self._rests_until:
            return self._thread.run(work, writes=writes)
        if not self._waiting:
            self._loop.call_soon(self._take_turn)  # by when any that arrived with it are waiting too
        self._waiting.append(task := Task(self._loop.create_future(), work, writes))
        return task.future

    def _take_turn(self) -> None:
        tasks, self._waiting, began = self._waiting, [], time.monotonic()
        if len(tasks) == 1 and (results := self._do(tasks[0])):
            answer(tasks, results)
        else:
            self._thread.take_over(tasks)
        self._overrun = max(0, self._overrun + (now := time.monotonic()) - began - BRIEF_SECONDS)
        if len(tasks) > 1 or self._overrun > MOST_OVERRUN_SECONDS:
            self._overrun, self._rests_until = 0, now + REST_SECONDS

    def _do(self, task: Task) -> list[Any] | None:
        """A write is made one transaction, so that it cannot be left half done."""
        results = None
        with suppress(WouldWait):
            results = run_together([task]) if task.writes else [attempt(task)]
        if self._database.errors_occurred:
            self._database.close_if_unusable_or_obsolete()
        return results
