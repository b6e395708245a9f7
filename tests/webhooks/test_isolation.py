"""Hanging receivers, on a real server and on real Celery workers."""

import pytest
from openwop_client import OpenwopClient, RegisterWebhookRequest

from openwop_host.webhooks import policy
from tests.jobs.processes import CeleryInstallation, Installation
from tests.live import eventually

HANGING = 10
ISSUE_KEY = """from identity import actions, models
owner = models.Account.objects.get(service_name="billing")
print(actions.issue_key(actor=None, owner=owner, scopes=["webhooks:manage"])[1])"""


class Sized(CeleryInstallation):
    COMMANDS = CeleryInstallation.COMMANDS | {"slow": "worker --pool threads --concurrency 80 --queues inbox.slow"}


@pytest.mark.parametrize("kind", [Installation, Sized])
def test_hanging_receivers_hold_up_nothing_else(tmp_path, kind):
    with kind(tmp_path) as live:
        live.set_up()
        if kind is Sized:
            live.start("redis", "quick", "slow", "beat")
        receiver = live.receiver
        client = OpenwopClient(live.site.url, live.site.manage("shell", "-v0", "-c", ISSUE_KEY))

        def subscribe(path, event):
            return client.webhooks_register(RegisterWebhookRequest(receiver.url + path, [event])).subscriptionId

        hooks = [subscribe("/hangs", "interrupt.requested") for _ in range(HANGING)]
        subscribe("/answers", "run.completed")
        receiver.replies += [receiver.hang] * HANGING * policy.LANES
        for _ in range(24):  # enough to fill every lane
            live.ask(600_000)
        eventually(lambda: len(receiver.requests) >= HANGING * policy.LANES, 60)
        live.wait_for("completed", live.call())
        eventually(lambda: "/answers" in [request.path for request in receiver.requests])
        assert [request.path for request in receiver.requests[HANGING * policy.LANES :]] == ["/", "/answers"]
        for hook in hooks:
            client.webhooks_unregister(hook)
        assert "Traceback" not in live.site.log()
