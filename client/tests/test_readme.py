"""The README's examples, read from the page and run in its order on an empty store."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest

from .conftest import CHECKOUT, Site, ended, eventually, free_port

BLOCKS = re.findall(r"(?ms)^```\w+\n(.*?)^```", (CHECKOUT / "README.md").read_text())
PEOPLE = ("director", "lead", "engineer", "accountant")


def block(words):
    [found] = [text for text in BLOCKS if words in text]
    return found


class Reader(Site):
    """Has done what the README says, as far as making the service's key."""

    def __init__(self, folder):
        self.folder, self.port, self.log = folder, free_port(), folder / "server.log"
        self.url, self.http = f"http://127.0.0.1:{self.port}", httpx.Client(timeout=60)
        self.program = [CHECKOUT / ".venv/bin/openwop-inbox"]
        path = f"{os.environ['PATH']}{os.pathsep}{self.program[0].parent}"
        self.env = os.environ | {"INBOX_DATA_DIR": str(folder / "data"), "PATH": path}
        self.shell(block("import_people"))
        (folder / "purchase.yaml").write_text(block("policy: purchase"))
        loading = block("load_workflows").replace("http://127.0.0.1:8000", self.url)
        self.env["INBOX_URL"], key = self.shell(f"{loading}echo $INBOX_URL $INBOX_KEY").split()[-2:]
        self.env["INBOX_KEY"] = key
        self.keys = {job: self.shell(f"openwop-inbox create_key {job}@example.com").strip() for job in PEOPLE}
        self.keys["service"] = key

    def shell(self, script):
        return subprocess.check_output(["bash", "-ec", script], env=self.env, cwd=self.folder, text=True)

    def asked(self):
        return [job for job in PEOPLE if self.waiting(job)]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("readme"))
    reader.start()
    yield reader
    reader.kill()


def test_the_laptop_goes_to_the_team_lead_and_then_to_the_director(reader):
    request = json.loads(reader.shell(block("a laptop")))
    assert request["title"] == "Buy a laptop"
    for job in ("lead", "director"):
        assert reader.asked() == [job]
        reader.approve(job)
    assert reader.call("service", "GET", f"/api/requests/{request['id']}?wait=60")["outcome"] == "approved"


def test_the_command_runs_after_two_approvals_and_not_after_a_rejection(reader, spawn):
    command = spawn("bash", "-c", block("openwop-gate ask"), env=reader.env)
    reader.approve("lead")
    assert command.poll() is None
    reader.approve("director")
    assert ended(command)[:2] == (0, "Deploying\n")

    command = spawn("bash", "-c", block("openwop-gate ask"), env=reader.env)
    reader.reject("Not today", "lead")
    assert ended(command)[:2] == (10, "")


def test_the_tool_runs_with_what_the_manager_approved(reader, spawn, tmp_path):
    (tmp_path / "agent.py").write_text(block("@gated"))
    agent = spawn(sys.executable, "agent.py", env=reader.env)
    assert eventually(reader.asked) == ["lead"]
    reader.edit("lead", total={"value": "300.00", "currency": "EUR"})
    assert ended(agent)[:2] == (0, "Ordered a monitor for 300.00 EUR\n")
