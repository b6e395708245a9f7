"""Threads that keep their database connections and do the event loop's blocking work."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from django.db import DatabaseError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from openwop_host.jobs.database import drop_if_stale
from openwop_host.stack import with_room

SHARED_COMMIT = 16  # the most tasks that share one commit


class Task(NamedTuple):
    future: asyncio.Future[Any]
    work: Callable[[], Any]
    writes: bool


class Pool:
    """With `share_commits`, which is for SQLite, writes that are waiting together commit together.

    Each still succeeds or fails alone, inside its own savepoint, and none is answered before the commit. Syncing
    the disk is the largest cost of a small change, and SQLite cannot overlap two syncs.

    A failed commit runs its writes again, so they may change nothing but the database. A read comes after the commit
    and runs once: it may move a stream's cursor, and must not see rows that are then rolled back.
    """

    def __init__(self, name: str, threads: int, *, share_commits: bool = False) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[Task] = SimpleQueue()
        self._batch_size = SHARED_COMMIT if share_commits else 1
        self._asleep: list[threading.Lock] = []  # the last to work is woken first, since its caches are warm
        for _ in range(threads):
            threading.Thread(target=with_room, args=[self._serve], name=name, daemon=True).start()

    def run(self, work: Callable[[], Any], *, writes: bool = False) -> asyncio.Future[Any]:
        self.take_over([task := Task(self._loop.create_future(), work, writes)])
        return task.future

    def take_over(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._queue.put(task)
            self._wake_one()

    def _wake_one(self) -> None:
        with suppress(IndexError):
            self._asleep.pop().release()

    def _serve(self) -> None:
        database: Any = connections["default"]
        database.takes_small_requests, alarm = self._batch_size > 1, threading.Lock()
        while alarm.acquire():
            while self._do(self._take(), database):  # a call of its own, so that an idle thread keeps no request
                pass
            self._asleep.append(alarm)
            if not self._queue.empty():  # it came just now, and may have found nobody to wake
                self._wake_one()

    def _do(self, tasks: list[Task], database: BaseDatabaseWrapper) -> bool:
        if not tasks:
            return False
        drop_if_stale(database)
        tasks.sort(key=lambda task: not task.writes)
        writes = [task for task in tasks if task.writes]
        results = (run_together(writes) if len(writes) > 1 else None) or []
        results += map(attempt, tasks[len(results) :])
        self._loop.call_soon_threadsafe(answer, tasks, results)
        if database.errors_occurred:  # so that the next request reconnects
            database.close_if_unusable_or_obsolete()
        return True

    def _take(self) -> list[Task]:
        tasks: list[Task] = []
        with suppress(Empty):
            while len(tasks) < self._batch_size:
                tasks.append(self._queue.get_nowait())
        return tasks


def run_together(tasks: list[Task]) -> list[Any] | None:
    """None if the transaction failed. Nothing was kept then, so each task can be run again on its own."""
    database, results = connections["default"], []
    try:
        with transaction.atomic():
            for task in tasks:
                results.append(attempt(task))
                # After some errors, a full disk among them, SQLite ends the whole transaction by itself.
                if database.needs_rollback or not database.connection.in_transaction:
                    raise DatabaseError
    except DatabaseError:
        return None
    return results


def attempt(task: Task) -> Any:
    try:
        return task.work()
    except Exception as error:
        return error


def answer(tasks: list[Task], results: list[Any]) -> None:
    for task, result in zip(tasks, results, strict=True):
        if task.future.cancelled():
            continue
        if isinstance(result, Exception):
            task.future.set_exception(result)
        else:
            task.future.set_result(result)
