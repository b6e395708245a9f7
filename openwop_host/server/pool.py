"""Threads that keep their database connections and do the event loop's blocking work."""

import asyncio
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from django.db import DatabaseError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from openwop_host.jobs.database import drop_if_stale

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
        for _ in range(threads):
            threading.Thread(target=self._serve, name=name, daemon=True).start()

    def run(self, work: Callable[[], Any], *, writes: bool = False) -> asyncio.Future[Any]:
        future = self._loop.create_future()
        self._queue.put(Task(future, work, writes))
        return future

    def _serve(self) -> None:
        database = connections["default"]
        while True:
            self._do(self._take(), database)  # a call of its own, so that an idle thread keeps no request in memory

    def _do(self, tasks: list[Task], database: BaseDatabaseWrapper) -> None:
        drop_if_stale(database)
        tasks.sort(key=lambda task: not task.writes)
        writes = [task for task in tasks if task.writes]
        results = (run_together(writes) if len(writes) > 1 else None) or []
        results += map(_attempt, tasks[len(results) :])
        self._loop.call_soon_threadsafe(_answer, tasks, results)
        if database.errors_occurred:  # so that the next request reconnects
            database.close_if_unusable_or_obsolete()

    def _take(self) -> list[Task]:
        tasks = [self._queue.get()]
        try:
            while len(tasks) < self._batch_size:
                tasks.append(self._queue.get_nowait())
        except Empty:
            pass
        return tasks


def run_together(tasks: list[Task]) -> list[Any] | None:
    """None if the transaction failed. Nothing was kept then, so each task can be run again on its own."""
    database, results = connections["default"], []
    try:
        with transaction.atomic():
            for task in tasks:
                results.append(_attempt(task))
                # After some errors, a full disk among them, SQLite ends the whole transaction by itself.
                if database.needs_rollback or not database.connection.in_transaction:
                    raise DatabaseError
    except DatabaseError:
        return None
    return results


def _attempt(task: Task) -> Any:
    try:
        return task.work()
    except Exception as error:
        return error


def _answer(tasks: list[Task], results: list[Any]) -> None:
    for task, result in zip(tasks, results, strict=True):
        if task.future.cancelled():
            continue
        if isinstance(result, Exception):
            task.future.set_exception(result)
        else:
            task.future.set_result(result)
