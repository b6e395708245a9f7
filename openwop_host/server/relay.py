"""Carries the topics of each commit to the other processes on PostgreSQL, by LISTEN and NOTIFY.

It only saves waiting: whatever is lost here, a held request still finds by looking.
"""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg

from openwop_host.jobs.database import hung_up
from openwop_host.postgresql import direct
from openwop_host.runs import tree

logger = logging.getLogger(__name__)

CHANNEL = "inbox_changes"
GATHER_SECONDS = 0.04  # after each notification, so that a busy process sends few
RETRY_SECONDS = 1
_TOPICS_PER_NOTIFICATION = 200  # a topic has at most 32 bytes, and a notification 8,000


def _connection_params(name: str) -> dict[str, Any]:
    return direct.params() | {"application_name": name, "autocommit": True}


class Sender:
    """Notifies from a thread and a connection of its own. In a request's transaction, NOTIFY would queue commits."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        self._topics: set[str] = set()
        self._news = threading.Condition()
        self._thread: threading.Thread | None = None
        self._stopped = False

    def start(self) -> None:
        tree.listeners.append(self._notice)

    def stop(self) -> None:
        tree.listeners.remove(self._notice)
        with self._news:
            self._stopped = True
            self._news.notify()

    def _notice(self, topics: set[str]) -> None:
        with self._news:
            self._topics |= topics
            self._news.notify()
            if not self._thread:  # not before now, because a thread would not survive a worker's fork
                self._thread = threading.Thread(target=self._keep_sending, name="relay", daemon=True)
                self._thread.start()

    def _keep_sending(self) -> None:
        while not self._stopped:
            try:
                with psycopg.connect(**_connection_params("inbox notify")) as database:
                    while self._wait() and not hung_up(database):
                        self._send(database, self._take())
                        time.sleep(GATHER_SECONDS)
            except psycopg.Error as error:
                logger.warning("Could not tell other processes of changes: %s", type(error).__name__)
                with self._news:
                    self._topics.clear()  # they would pile up for as long as this lasts
                time.sleep(RETRY_SECONDS)  # what is committed meanwhile goes out after this

    def _wait(self) -> bool:
        with self._news:
            self._news.wait_for(lambda: self._topics or self._stopped)
            return bool(self._topics)

    def _take(self) -> list[str]:
        with self._news:
            topics, self._topics = self._topics, set()
        return list(topics)

    def _send(self, database: psycopg.Connection[Any], topics: list[str]) -> None:
        for start in range(0, len(topics), _TOPICS_PER_NOTIFICATION):
            payload = " ".join([self.name, *topics[start : start + _TOPICS_PER_NOTIFICATION]])
            # Nobody would hear it after a crash, so it need not wait for the disk.
            database.execute(
                "SELECT set_config('synchronous_commit', 'off', true), pg_notify(%s, %s)", [CHANNEL, payload]
            )


async def relay(announce: Callable[[set[str]], None]) -> None:
    """Sends this process's topics and announces those of the others, until it is cancelled."""
    sender = Sender()
    sender.start()
    try:
        while True:
            try:
                params = _connection_params("inbox listen")
                if await asyncio.to_thread(direct.shares_sessions, params):
                    logger.warning(
                        "Behind a pooler in transaction mode, news from other processes takes up to 5 seconds. "
                        "Set DIRECT_DATABASE_URL to have it at once."
                    )
                    await asyncio.Future()  # the sender goes on
                async with await psycopg.AsyncConnection.connect(**params) as database:
                    await database.execute(f"LISTEN {CHANNEL}")
                    async for notification in database.notifies():
                        origin, _, topics = notification.payload.partition(" ")
                        if origin != sender.name:
                            announce(set(topics.split()))
            except psycopg.Error as error:
                logger.warning("Could not listen for changes by other processes: %s", type(error).__name__)
                await asyncio.sleep(RETRY_SECONDS)
    finally:
        sender.stop()
