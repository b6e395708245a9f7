import asyncio
import json
import re
import sqlite3
import threading
from contextlib import closing

import pytest
from django.db import connection, transaction

from identity import sql
from identity.models import RetiredRef
from openwop_host.runs import large_values
from openwop_host.runs.models import Vote
from openwop_host.server import inline
from openwop_host.server.bridge import Bridge
from openwop_host.server.pool import Pool, Task, run_together
from tests.client import path_of

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite shares commits"),
]


@pytest.fixture(autouse=True)
def _give_the_thread_back(transactional_db, monkeypatch):
    """As in a server, the loop takes over the main thread and its connection."""
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "")
    yield
    connection.close()
    connection.takes_small_requests, connection.waits = False, True


def writing(ref, then=tuple):
    @transaction.atomic
    def work():
        RetiredRef.objects.create(ref=ref)
        return then()

    return Task(None, work, True)


def stored():
    return sorted(RetiredRef.objects.values_list("ref", flat=True))


def test_a_task_that_fails_does_not_undo_its_neighbours():
    results = run_together([writing("a"), writing("b", lambda: 1 / 0), writing("c")])
    assert (stored(), type(results[1])) == (["a", "c"], ZeroDivisionError)


@pytest.mark.parametrize("statement", ["ROLLBACK", "INSERT INTO identity_account_groups VALUES (1, 999, 999)"])
def test_nothing_is_kept_or_answered_when_the_transaction_itself_fails(statement):
    assert run_together([writing("a"), writing("b", lambda: sql.execute(statement)), writing("c")]) is None
    assert stored() == []


async def call(bridge, client, method, path, body=None, on_start=None):
    """One request through the server's own bridge. Returns its status and content."""
    incoming, sent = asyncio.Queue(), []
    incoming.put_nowait({"type": "http.request", "body": json.dumps(body).encode() if body else b""})

    async def send(message):
        sent.append(message)
        if on_start and len(sent) == 1:
            await on_start()

    headers = {"host": "localhost", "authorization": f"Bearer {client.secret}", "content-type": "application/json"}
    scope = {"type": "http", "method": method, "path": path, "query_string": b"", "client": ("127.0.0.1", 1)}
    await bridge(scope | {"headers": [(k.encode(), v.encode()) for k, v in headers.items()]}, incoming.get, send)
    return sent[0]["status"], b"".join(message["body"] for message in sent[1:])


def test_a_stream_loses_no_event_when_the_commit_beside_it_fails(api):
    run_id = api.service.ask()
    api.clerk.vote(run_id)
    # As a full disk does, this ends the whole transaction.
    sql.execute(
        "CREATE TRIGGER no_room BEFORE INSERT ON runs_gate WHEN NEW.title = 'Too much' "
        "BEGIN SELECT RAISE(ROLLBACK, 'full'); END"
    )

    async def scene():
        bridge, go_on, creates = Bridge(), threading.Event(), []
        bridge._quick = bridge._api  # as when requests overlap

        async def queue_two_creates_behind_the_first_pull():
            busy = threading.Event()
            bridge._api.run(lambda: busy.set() or go_on.wait(5))
            busy.wait(5)
            for title in ("Fine", "Too much"):
                body = {"workflowId": "approval", "inputs": {"title": title, "approverGroupRefs": ["finance"]}}
                creates.append(asyncio.create_task(call(bridge, api.service, "POST", "/runs", body)))
            asyncio.get_running_loop().call_soon(go_on.set)  # by when all three are waiting

        try:
            path = f"{path_of(run_id)}/events"
            _, frames = await call(bridge, api.service, "GET", path, on_start=queue_two_creates_behind_the_first_pull)
            return frames, [status for status, _ in await asyncio.gather(*creates)]
        finally:
            bridge.watcher.stop()

    try:
        frames, statuses = asyncio.run(scene())
    finally:
        sql.execute("DROP TRIGGER no_room")
    assert statuses == [201, 500]
    assert [int(number) for number in re.findall(rb"^id: (\d+)", frames, re.MULTILINE)] == [0, 2, 3, 4, 5, 7, 8]


def test_a_batch_of_many_short_items_is_checked_away_from_the_thread_that_takes_votes(api):
    items = [{"title": "Pay", "approverGroupRefs": ["finance"]}] * 400 + [{}]

    async def scene():
        bridge, go_on = Bridge(), threading.Event()
        bridge._quick, busy = bridge._api, bridge._api.run(lambda: go_on.wait(20))
        try:
            body = {"workflowId": "approval-batch", "inputs": {"items": items}}
            status, content = await call(bridge, api.service, "POST", "/runs", body)
            return status, json.loads(content)["details"]["field"], busy.done()
        finally:
            go_on.set()
            await busy
            bridge.watcher.stop()

    assert asyncio.run(scene()) == (400, "inputs.items[400].title", False)


def test_requests_about_a_heavy_run_leave_the_apis_thread_and_count_once(api, monkeypatch):
    data, threads, real = {"text": "x" * 2 * large_values.LIGHT}, [], large_values._Stored.__init__
    run_id, light = api.service.ask(artifactData=data), api.service.ask()

    def note_thread(self, short):
        threads.append(threading.current_thread().name)
        real(self, short)

    async def scenario():
        bridge, accept = Bridge(), {"resumeValue": {"action": "accept"}}
        votes = [call(bridge, api.clerk, "POST", f"{path_of(run)}/interrupts/gate", accept) for run in (run_id, light)]
        return [*await asyncio.gather(*votes), await call(bridge, api.service, "GET", path_of(run_id))]

    monkeypatch.setattr(large_values._Stored, "__init__", note_thread)
    answers = asyncio.run(scenario())
    assert [(status, json.loads(content)["status"]) for status, content in answers] == [(200, "completed")] * 3
    assert json.loads(answers[2][1])["variables"]["result"]["artifactData"] == data
    assert (set(threads), Vote.objects.count()) == ({"page"}, 2)


def thread_name():
    return threading.current_thread().name


def test_the_loop_does_lone_requests_until_they_overlap_or_turn_out_slow(monkeypatch):
    monkeypatch.setattr(inline, "REST_SECONDS", 60)
    monkeypatch.setattr(inline, "MOST_OVERRUN_SECONDS", 60)

    async def scene():
        quick = inline.Inline(thread := Pool("api", 1, share_commits=True))
        names = [await quick.run(thread_name), await quick.run(thread_name, writes=True)]
        names += [*await asyncio.gather(quick.run(thread_name), quick.run(thread_name)), await quick.run(thread_name)]
        monkeypatch.setattr(inline, "BRIEF_SECONDS", -100)
        quick = inline.Inline(thread)
        return [*names, await quick.run(thread_name), await quick.run(thread_name)]

    loop = thread_name()
    assert asyncio.run(scene()) == [loop, loop, "api", "api", "api", loop, "api"]


@pytest.mark.parametrize("writes", [True, False])
@pytest.mark.parametrize("writer", ["thread", "process"])
def test_the_loop_goes_on_while_a_request_waits_for_another_writer(writer, writes):
    holding, go_on = threading.Event(), threading.Event()

    def hold():
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
            if writer == "process":  # as far as the locks can tell
                other.execute("BEGIN IMMEDIATE")
            with transaction.atomic() if writer == "thread" else other:
                holding.set()
                return go_on.wait(20)

    async def scene():
        quick, held = inline.Inline(Pool("api", 1, share_commits=True)), Pool("page", 1).run(hold)
        holding.wait(20)
        waiting = quick.run(writing("a", thread_name).work, writes=writes)
        await asyncio.sleep(0.01)
        is_waiting = not waiting.done()
        go_on.set()
        return is_waiting, await held, await waiting

    assert (asyncio.run(scene()), stored()) == ((True, True, "api"), ["a"])
