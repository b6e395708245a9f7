"""The jobs of a real `serve` process."""

import pytest

from tests.jobs.processes import Installation
from tests.live import eventually

ONE_HOST = 22  # of the 64 places


@pytest.fixture
def live(tmp_path):
    with Installation(tmp_path) as installation:
        installation.set_up()
        yield installation
        assert "Traceback" not in installation.site.log()


def test_a_deadline_and_a_send_survive_a_kill(live):
    live.receiver.replies.append(live.receiver.hang)
    call = live.call()
    eventually(lambda: live.receiver.requests)
    gate = live.ask(1_500)
    live.site.kill()
    live.end_leases()
    live.site.start()
    live.wait_for("failed", gate)
    assert live.client.runs_get(gate).error.details["reason"] == "timeout"
    live.wait_for("completed", call)
    [effect] = live.client.runs_effects(call).effects
    assert [request.headers["Idempotency-Key"] for request in live.receiver.requests] == [effect.providerKey] * 2


def test_hanging_receivers_do_not_hold_up_timers(live):
    count = ONE_HOST + 2
    live.receiver.replies += [live.receiver.hang] * count
    calls = [live.call() for _ in range(count)]
    eventually(lambda: len(live.receiver.requests) == ONE_HOST)
    live.wait_for("failed", live.ask(100))
    assert {live.status(call) for call in calls} == {"running"}
    live.receiver.released.set()
    live.wait_for("completed", *calls)
    assert len(live.receiver.requests) == count


def test_celery_is_not_loaded_without_a_broker(site):
    check = "import sys, openwop_host.ops.serving as s, openwop_host.urls; s._runner(); print('celery' in sys.modules)"
    assert site.manage("shell", "-v0", "-c", check) == "False"
