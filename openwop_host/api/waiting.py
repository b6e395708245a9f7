"""Long polls that hold no thread and no database connection.

A view with nothing new to say answers anyway, and marks that answer with `hold`. The server keeps it back until
the run changes, and then calls the view again, which also checks the caller's key again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.http import HttpResponseBase

from identity import sql
from openwop_host.runs import tree
from openwop_host.runs.rows import HEAD

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.25  # how often to look for changes that other processes made
_IDS_PER_QUERY = 500


class Mark(NamedTuple):
    """How far a run has come. It differs whenever there is something new to hear."""

    sequence: int
    revision: int | None  # of the questions and decisions in its tree


@dataclass(eq=False)
class Hold:
    run_id: str
    mark: Mark
    seconds: float


def marks(run_ids: Collection[str]) -> dict[str, Mark]:
    revision = "(SELECT max(revision) FROM runs_gate WHERE root_id = runs_run.root_id)"
    found = sql.fetch(f"SELECT id, {HEAD}, {revision} FROM runs_run WHERE id IN ({sql.slots(run_ids)})", list(run_ids))
    return {run_id: Mark(*mark) for run_id, *mark in found}


def hold(response: HttpResponseBase, run_id: str, mark: Mark, seconds: float) -> None:
    """`mark` must have been read before whatever the response was built from."""
    response.hold = Hold(run_id, mark, seconds)  # type: ignore[attr-defined]


class Watcher:
    """One for each process. It wakes held requests when their runs change."""

    def __init__(self, on_thread: Callable[..., Awaitable[Any]]) -> None:
        self._on_thread = on_thread
        self._loop = asyncio.get_running_loop()
        self._held: dict[str, dict[Hold, asyncio.Future[bool]]] = {}
        self._suspects: set[str] = set()
        self._look_now = asyncio.Event()
        self._stopped = False
        self._task = asyncio.create_task(self._watch())
        tree.listeners.append(self._committed)

    def stop(self) -> None:
        """Lets every held request go with the answer that it has."""
        self._stopped = True
        self._task.cancel()
        tree.listeners.remove(self._committed)
        for waiters in self._held.values():
            for changed in waiters.values():
                if not changed.done():
                    changed.set_result(False)

    async def changed(self, held: Hold) -> bool:
        """Waits for the run to change. False if the server is stopping."""
        if self._stopped:
            return False
        waiters = self._held.setdefault(held.run_id, {})
        waiters[held] = self._loop.create_future()
        self._suspect({held.run_id})  # it may have changed since the view looked
        try:
            return await waiters[held]
        finally:
            del waiters[held]
            if not waiters:
                del self._held[held.run_id]

    def _committed(self, run_ids: set[str]) -> None:
        if watched := {run_id for run_id in run_ids if run_id in self._held}:
            self._loop.call_soon_threadsafe(self._suspect, watched)

    def _suspect(self, run_ids: set[str]) -> None:
        self._suspects |= run_ids
        self._look_now.set()

    def _suspect_all(self) -> None:
        if self._held:
            self._suspect(set(self._held))
        self._loop.call_later(LOOK_SECONDS, self._suspect_all)

    async def _watch(self) -> None:
        self._suspect_all()
        while await self._look_now.wait():
            self._look_now.clear()
            run_ids, self._suspects = list(self._suspects), set()
            try:
                for start in range(0, len(run_ids), _IDS_PER_QUERY):
                    await self._look_at(run_ids[start : start + _IDS_PER_QUERY])
            except Exception:
                logger.exception("Could not look for changes to waiting runs")

    async def _look_at(self, run_ids: list[str]) -> None:
        for run_id, mark in (await self._on_thread(lambda: marks(run_ids))).items():
            for held, changed in self._held.get(run_id, {}).items():
                if held.mark != mark and not changed.done():
                    changed.set_result(True)
