"""Long polls that hold no thread and no database connection.

A view with nothing new to say answers anyway, and marks that answer with a `Hold`. The server keeps it back until
there may be news, and then calls the view again, which also checks the caller's credential again.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import OperationalError, connection
from django.http import HttpResponseBase

from identity import sql
from openwop_host.runs import tree
from openwop_host.runs.rows import HEAD

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.25  # how often to look for changes that other processes made to runs, unannounced
_IDS_PER_QUERY = 500
_REMEMBERED_TOPICS = 4_096


class Mark(NamedTuple):
    """How far a run has come. It differs whenever there is something new to hear."""

    sequence: int
    revision: int | None  # of the questions and decisions in its tree


@dataclass(eq=False)
class Hold:
    topics: Collection[str]  # as `Tree.touch` names them
    seconds: float
    mark: Mark | None = None  # for the one run that is its topic
    since: float = 0  # otherwise, the `time.monotonic()` from before the view read anything
    look_again: float = 60  # seconds after which the view is called again in any case


def marks(run_ids: Collection[str]) -> dict[str, Mark]:
    revision = "(SELECT max(revision) FROM runs_gate WHERE root_id = runs_run.root_id)"
    found = sql.fetch(f"SELECT id, {HEAD}, {revision} FROM runs_run WHERE id IN ({sql.slots(run_ids)})", list(run_ids))
    return {run_id: Mark(*mark) for run_id, *mark in found}


def hold(response: HttpResponseBase, run_id: str, mark: Mark, seconds: float, look_again: float = 60) -> None:
    """Until a run moves on from `mark`, which must have been read before whatever the response was built from."""
    response.hold = Hold([run_id], seconds, mark, look_again=look_again)  # type: ignore[attr-defined]


def hold_for_gates(response: HttpResponseBase, refs: Collection[tuple[str, int]], since: float, seconds: float) -> None:
    """Until a gate changes that concerns one of these refs, given as kind and row id.

    The view is also called every few seconds, for what no commit of a run announces: a change of membership, say.
    """
    response.hold = Hold([f"{kind}:{key}" for kind, key in refs], seconds, None, since, 5)  # type: ignore[attr-defined]


class Watcher:
    """One for each process. It wakes held requests when there may be news for them."""

    def __init__(self, on_thread: Callable[..., Awaitable[Any]]) -> None:
        self._on_thread = on_thread
        self._loop = asyncio.get_running_loop()
        self._held: dict[str, dict[Hold, asyncio.Future[bool]]] = {}
        self._last_touched: OrderedDict[str, float] = OrderedDict()
        self._suspects: set[str] = set()
        self._look_now = asyncio.Event()
        self._stopped = False
        self._tasks = [asyncio.create_task(self._watch())]
        if connection.vendor == "postgresql":
            from openwop_host.server.relay import relay  # only here, since psycopg is optional

            self._tasks.append(asyncio.create_task(relay(self.announce)))
        tree.listeners.append(self.announce)

    def stop(self) -> None:
        """Lets every held request go with the answer that it has."""
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        tree.listeners.remove(self.announce)
        for waiters in self._held.values():
            for changed in waiters.values():
                _wake(changed, False)

    async def changed(self, held: Hold) -> bool:
        """Waits for news. False if the server is stopping."""
        if self._stopped:
            return False
        changed = self._loop.create_future()
        for topic in held.topics:
            self._held.setdefault(topic, {})[held] = changed
        # There may have been news since the view looked.
        if held.mark:
            self._suspect(set(held.topics))
        elif any(self._last_touched.get(topic, 0) >= held.since for topic in held.topics):
            _wake(changed, True)
        try:
            return await changed
        finally:
            for topic in held.topics:
                del self._held[topic][held]
                if not self._held[topic]:
                    del self._held[topic]

    def announce(self, topics: set[str]) -> None:
        """Called on any thread, after a commit."""
        now = time.monotonic()
        for topic in topics:
            if _is_ref(topic):
                self._last_touched.pop(topic, None)
                self._last_touched[topic] = now
        while len(self._last_touched) > _REMEMBERED_TOPICS:
            self._last_touched.popitem(last=False)
        if watched := {topic for topic in topics if topic in self._held}:
            self._loop.call_soon_threadsafe(self._suspect, watched)

    def _suspect(self, topics: set[str]) -> None:
        for topic in topics:
            if _is_ref(topic):
                for changed in self._held.get(topic, {}).values():
                    _wake(changed, True)
            else:
                self._suspects.add(topic)
                self._look_now.set()

    def _suspect_all_runs(self) -> None:
        self._suspect({topic for topic in self._held if not _is_ref(topic)})
        self._loop.call_later(LOOK_SECONDS, self._suspect_all_runs)

    async def _watch(self) -> None:
        self._suspect_all_runs()
        while await self._look_now.wait():
            self._look_now.clear()
            run_ids, self._suspects = list(self._suspects), set()
            try:
                for start in range(0, len(run_ids), _IDS_PER_QUERY):
                    await self._look_at(run_ids[start : start + _IDS_PER_QUERY])
            except OperationalError as error:  # four times a second, so without the traceback
                logger.warning("Could not look for changes to waiting runs: %s", type(error).__name__)
            except Exception:
                logger.exception("Could not look for changes to waiting runs")

    async def _look_at(self, run_ids: list[str]) -> None:
        for run_id, mark in (await self._on_thread(lambda: marks(run_ids))).items():
            for held, changed in self._held.get(run_id, {}).items():
                if held.mark != mark:
                    _wake(changed, True)


def _is_ref(topic: str) -> bool:
    return ":" in topic


def _wake(changed: asyncio.Future[bool], with_news: bool) -> None:
    if not changed.done():
        changed.set_result(with_news)
