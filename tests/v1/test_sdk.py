"""The official SDK for major 1 against a real server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import MANAGE, Site, eventually

SDK = MANAGE.parent / ".venv" / "sdk1"
SET_UP = """
from identity import actions
from tests.api.test_other_interrupts import PAID
from tests.client import load
load(PAID)
watcher = actions.create_service(actor=None, service_name="watcher")
scopes = ["audit:read", "artifacts:read", "webhooks:manage", "runs:create", "runs:read"]
print(actions.issue_key(actor=None, owner=watcher, scopes=scopes)[1])
"""

pytestmark = pytest.mark.skipif(not SDK.is_dir(), reason="openwop-client 1.8.0 is absent: run `make .venv/.sdk1`")


@pytest.fixture(scope="module")
def as_sdk_user(tmp_path_factory, receiver):
    with Site(tmp_path_factory.mktemp("v1"), INBOX_SERVE_V1="true", INBOX_EGRESS_ALLOW=receiver.host) as site:
        keys = site.staff() | {"watcher": site.manage("shell", "-v0", "-c", SET_UP)}
        site.start()

        def run(name, *args):
            script = Path(__file__).with_name("sdk_user.py")
            command = [sys.executable, "-S", script, name, site.url, json.dumps(keys), *args]
            done = subprocess.run(command, env={"PYTHONPATH": str(SDK)}, capture_output=True, text=True, timeout=60)
            assert done.returncode == 0, done.stderr + site.log()
            return done.stdout.strip()

        yield run


@pytest.mark.parametrize(
    "name",
    [
        "discovers",
        "gets_an_approval",
        "repeats_a_request",
        "avoids_a_duplicate",
        "reads_an_artifact",
        "steers",
        "forks",
        "answers_by_token",
        "verifies_the_audit_log",
        "finds_other_families_absent",
    ],
)
def test_a_user_of_the_sdk(as_sdk_user, name):
    as_sdk_user(name)


def test_a_subscriber_gets_deliveries_in_major_1(as_sdk_user, receiver):
    webhook_id, secret, run_id = as_sdk_user("subscribes", receiver.url).split()
    [delivery] = eventually(lambda: receiver.requests)
    body = delivery.json()
    assert body["runId"] == body["event"]["runId"] == run_id
    assert body["event"]["payload"]["engineVersion"] == "1"
    headers = {name: value for name, value in delivery.headers.items() if name.lower().startswith("x-openwop-")}
    assert (len(headers), delivery.headers["X-openwop-Webhook-Id"]) == (5, webhook_id)
    as_sdk_user("unsubscribes", webhook_id, secret, json.dumps(headers), delivery.body.decode())
