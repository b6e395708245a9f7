"""A live site with the workflows that the job tests use, and Redis and Celery beside it."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import redis
from openwop_client import CreateRunRequest, OpenwopClient

from tests.live import MANAGE, Site, eventually, free_port
from tests.receiver import Receiver


class Installation(ExitStack):
    """`receiver` is where the workflow `calls` posts to."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.helpers = folder, {}

    def set_up(self, **settings):
        self.receiver = self.enter_context(Receiver())
        self.site = self.enter_context(Site(self.folder, INBOX_EGRESS_ALLOW=self.receiver.host, **settings))
        self.callback(self.kill, everything=True)
        self.client = OpenwopClient(self.site.url, self.site.staff()["service"])
        config = {"url": self.receiver.url, "method": "POST", "timeoutMs": 120_000}
        node = {"id": "call", "typeId": "core.openwop.http.fetch", "config": config}
        self.site.start()
        self.site.load("calls", json.dumps({"id": "calls", "nodes": [node]}))

    def call(self):
        return self.client.runs_create(CreateRunRequest("calls", {})).runId

    def ask(self, timeout_ms):
        inputs = {"title": "Pay", "approverGroupRefs": ["finance"], "timeoutMs": timeout_ms}
        return self.client.runs_create(CreateRunRequest("approval", inputs)).runId

    def status(self, run_id):
        return self.client.runs_get(run_id).status

    def wait_for(self, status, *run_ids):
        for run_id in run_ids:
            eventually(lambda run_id=run_id: self.status(run_id) == status, 60)

    def end_leases(self):
        """As if two minutes had passed."""
        self.site.sql("UPDATE jobs_job SET due_at = 1 WHERE kind = 'http'")

    def spawn(self, name, command, env=None):
        with (self.folder / f"{name}.log").open("a") as log:
            self.helpers[name] = subprocess.Popen(command, env=env, cwd=MANAGE.parent, stdout=log, stderr=log)

    def kill(self, *names, everything=False):
        for name in list(self.helpers) if everything else names:
            process = self.helpers.pop(name)
            process.kill()
            process.wait()


class CeleryInstallation(Installation):
    COMMANDS = {
        "quick": "worker --pool threads --concurrency 2 --queues inbox.quick",
        "slow": "worker --pool threads --concurrency 4 --queues inbox.slow",
        "beat": "beat",
    }

    def set_up(self):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        self.port = free_port()
        self.broker = self.enter_context(redis.Redis("127.0.0.1", self.port))
        super().set_up(CELERY_BROKER_URL=f"redis://127.0.0.1:{self.port}/0")

    def start(self, *names):
        for name in names:
            if name == "redis":
                options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
                self.spawn(name, ["redis-server", *options])
                eventually(self._broker_is_up)
            else:
                celery = [sys.executable, "-m", "celery", "-A", "openwop_host.celery", *self.COMMANDS[name].split()]
                self.spawn(name, celery, self.site.env | {"DJANGO_SETTINGS_MODULE": "openwop_host.settings"})

    def _broker_is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
