"""Commits are announced across processes. A watcher with no view to call again can only be woken by that."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from openwop_host.server import relay
from openwop_host.server.waiting import Hold, Watcher


def test_a_held_inbox_hears_of_another_process_also_after_a_restart(on_postgres, monkeypatch):
    office, cluster = on_postgres, on_postgres.cluster
    monkeypatch.setattr(
        relay,
        "_connection_params",
        lambda name: {"conninfo": cluster.url, "autocommit": True, "application_name": "test"},
    )
    monkeypatch.setattr("openwop_host.server.waiting.connection", type("Postgres", (), {"vendor": "postgresql"}))

    def ask_database(query):
        with psycopg.connect(cluster.url) as database:
            return database.execute(query).fetchall()

    [(finance,)] = ask_database("SELECT id FROM auth_group WHERE name = 'finance'")

    async def hears(watcher):
        async with asyncio.timeout(20):
            while not ask_database(
                "SELECT FROM pg_stat_activity WHERE application_name = 'test' AND query ^@ 'LISTEN' AND state = 'idle'"
            ):
                await asyncio.sleep(0.03)
            held = Hold([f"group:{finance}"], 60, since=time.monotonic())
            assert office.ask().status_code == 201
            return await watcher.changed(held)

    async def listen():
        watcher = Watcher(asyncio.to_thread)
        assert await hears(watcher)
        cluster.process.crash()
        assert await hears(watcher)
        watcher.stop()

    with ThreadPoolExecutor(1) as thread:  # a browser test may have left a loop running on this one
        thread.submit(asyncio.run, listen()).result()
