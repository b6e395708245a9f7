"""A real server, run from the server's own environment, and the people who use it."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from openwop_inbox_client import Inbox

CHECKOUT = Path(__file__).parents[2]
EXAMPLES = CHECKOUT / "examples"
GATE = str(Path(sys.executable).with_name("openwop-gate"))
_SET_UP = """
from identity import actions
from identity.aliases.actions import set_aliases
from identity.models import Account, Group
from tests.cast import set_up_site
set_up_site()
people = {person.name: person for person in Account.objects.all()}
for key in ("on-call", "support-leads"):
    group = actions.create_keyed(Group, actor=None, key=key)
    for name in ("Clerk", "Analyst", "Treasurer"):
        actions.add_member(actor=None, group=group, account=people[name])
set_aliases(actor=None, person=people["Treasurer"], aliases=["github:treasurer", "gitlab:treasurer"])
"""

# Before any framework is imported.
os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Site:
    def __init__(self, folder):
        self.port, self.log = free_port(), folder / "server.log"
        self.url, self.http = f"http://127.0.0.1:{self.port}", httpx.Client(timeout=60)
        self.env = os.environ | {"INBOX_DATA_DIR": str(folder / "data"), "INBOX_BASE_URL": self.url}
        self.program = [CHECKOUT / ".venv/bin/python", "-m", "tests.live_manage"]
        lines = subprocess.check_output([*self.program, "shell", "-v0", "-c", _SET_UP], env=self.env, cwd=CHECKOUT)
        self.keys = dict(line.split() for line in lines.decode().splitlines())

    def start(self):
        with self.log.open("a") as log:
            command = [*self.program, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.env, cwd=CHECKOUT, stdout=log, stderr=log)
        eventually(lambda: listens(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, job, method, path, **options):
        headers = {"Authorization": f"Bearer {self.keys[job]}", "Connection": "close"} | options.pop("headers", {})
        reply = self.http.request(method, self.url + path, headers=headers, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def load(self, workflow_id, definition):
        headers = {"Content-Type": "application/yaml"}
        self.call("operator", "PUT", f"/api/workflows/{workflow_id}", content=definition, headers=headers)

    def waiting(self, job="clerk"):
        return self.call(job, "GET", "/api/approvals")["results"]

    def item(self, job="clerk"):
        """The one item in their inbox, once it is there."""
        [item] = eventually(lambda: self.waiting(job))
        return self.call(job, "GET", f"/api/approvals/{item['id']}")

    def resolve(self, value, job="clerk"):
        item = self.item(job)
        path = f"/runs/{item['runId'].replace('/', '~2F')}/interrupts/{item['nodeId']}"
        self.call(job, "POST", path, json={"resumeValue": value | {"version": item["version"]}})
        return item

    def approve(self, job="clerk"):
        return self.resolve({"action": "accept"}, job)

    def reject(self, words, job="clerk"):
        return self.resolve({"action": "reject", "feedback": words}, job)

    def edit(self, job="clerk", **changes):
        return self.resolve(
            {"action": "edit-accept", "editedArtifactData": self.item(job)["artifactData"] | changes}, job
        )

    def ask(self, question):
        """Returns the answer."""
        self.resolve({"action": "ask", "question": question})
        return eventually(lambda: [last for last in self.item()["messages"][-1:] if last["kind"] == "answer"])[0][
            "text"
        ]


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.start()
    yield site
    site.kill()
    assert "Traceback" not in site.log.read_text()


@pytest.fixture
def site(_server, monkeypatch):
    """With every inbox empty, and the service's key in the environment."""
    monkeypatch.setenv("INBOX_URL", _server.url)
    monkeypatch.setenv("INBOX_KEY", _server.keys["service"])
    yield _server
    for request in _server.call("operator", "GET", "/api/requests?outcome=pending")["results"]:
        _server.call("operator", "POST", f"/runs/{request['runId'].replace('/', '~2F')}/cancel")


@pytest.fixture
def inbox(site):
    return Inbox()


@pytest.fixture
def meanwhile():
    """Starts a call on another thread, and returns its future."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, **{"cwd": tmp_path} | pipes | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def ended(process):
    """Its exit code, output and errors."""
    output, errors = process.communicate(timeout=120)
    assert "Traceback" not in errors, errors
    return process.returncode, output, errors


@pytest.fixture
def anyio_backend():
    return "asyncio"
