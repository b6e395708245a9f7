"""The same jobs on real Celery workers and beat, over a Redis of the test's own."""

import signal

import pytest

from tests.jobs.processes import CeleryInstallation
from tests.live import eventually


@pytest.fixture
def live(tmp_path):
    with CeleryInstallation(tmp_path) as installation:
        installation.set_up()
        yield installation
        assert "Traceback" not in installation.site.log()


def test_workers_do_the_jobs_and_one_that_is_killed_loses_none(live):
    live.start("redis")
    gate, call = live.ask(1), live.call()
    eventually(lambda: live.broker.llen("inbox.slow"))
    assert (live.status(call), live.receiver.requests) == ("running", [])
    live.start("slow")
    live.wait_for("completed", call)  # woken by the commit: there is no beat yet
    assert live.status(gate) == "waiting-approval"  # the server runs no timer either

    live.receiver.replies += [live.receiver.hang] * 4
    calls = [live.call() for _ in range(4)]
    eventually(lambda: len(live.receiver.requests) == 5)
    live.start("quick", "beat")
    live.wait_for("failed", gate, live.ask(300))  # while every slow thread hangs
    live.kill("slow")
    live.end_leases()
    live.receiver.replies.append((503, {}))
    live.start("slow")
    live.wait_for("completed", *calls)
    keys = [request.headers["Idempotency-Key"] for request in live.receiver.requests]
    assert (len(keys), set(keys[5:])) == (10, set(keys[1:5]))


def test_a_broker_that_is_down_frozen_or_emptied_loses_nothing(live):
    calls = [live.call()]
    eventually(lambda: "Could not reach the broker" in live.site.log())
    live.start("redis")
    live.helpers["redis"].send_signal(signal.SIGSTOP)
    calls.append(live.call())
    live.helpers["redis"].send_signal(signal.SIGCONT)
    eventually(lambda: live.broker.llen("inbox.slow"))
    live.broker.flushall()
    live.start("quick", "slow", "beat")
    live.wait_for("completed", *calls)

    live.kill("redis")
    gate, call = live.ask(100), live.call()
    live.start("redis")
    live.wait_for("failed", gate)
    live.wait_for("completed", call)
    assert len(live.receiver.requests) == 3


def test_the_queues_stop_growing_while_workers_are_down(live):
    live.start("redis")
    flood = """from openwop_host import celery
celery.LONGEST_QUEUE = 5
for _ in range(20): celery._send("http:1"); celery.sweep.apply_async()"""
    live.site.manage("shell", "-v0", "-c", flood)
    assert [live.broker.llen(name) for name in ("inbox.quick", "inbox.slow")] == [5, 5]
