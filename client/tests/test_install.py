"""Installing outside the checkout, and the pipelines that do. These fetch the dependencies from the package index."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from .conftest import CHECKOUT, EXAMPLES, ended

ACTION = CHECKOUT / "client/action"
GITHUB = {"GITHUB_SERVER_URL": "https://github.example", "GITHUB_REPOSITORY": "shop/shop", "GITHUB_JOB": "deploy"}


def new_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.fixture
def repository(tmp_path):
    """A git repository with the client as it is now, committed or not."""
    shutil.copytree(CHECKOUT / "client", (folder := tmp_path / "repository") / "client")
    shutil.copy(CHECKOUT / ".gitignore", folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "The client"]):
        subprocess.run([*git, *words], check=True)
    return folder


def test_the_wheel_needs_no_django(site, spawn, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT / "client"], check=True)
    programs = new_environment(tmp_path / "env")
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", *tmp_path.glob("*.whl")], check=True)
    installed = {path.name.lower() for path in tmp_path.glob("env/lib/*/site-packages/*")}
    assert "openwop_inbox_client" in installed and not installed & {"django", "mcp", "tests"}
    assert list(tmp_path.glob("env/lib/*/site-packages/openwop_inbox_client/py.typed"))
    process = spawn(programs / "openwop-gate", "ask", "--title", "From the wheel", "--group", "finance", "--", "echo")
    site.approve()
    assert ended(process)[:2] == (0, "\n")
    assert "openwop-inbox-client[mcp]" in ended(spawn(programs / "openwop-gate", "mcp"))[2]
    assert ended(spawn(programs / "python", "-c", "from openwop_inbox_client import *; gated"))[0] == 0


def test_the_gitlab_job_installs_from_a_git_url_and_deploys(site, spawn, repository, tmp_path):
    job = yaml.safe_load((EXAMPLES / "gitlab-deploy.yml").read_text())["deploy"]
    for name, script in (("make-plan", "echo one server"), ("deploy", 'cat "$1"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"INBOX_REPOSITORY": repository.as_uri(), "CI_COMMIT_SHORT_SHA": "1a2b3c", "CI_PIPELINE_URL": "p/1"}
    variables |= {"GITLAB_USER_LOGIN": "Treasurer", "PATH": f"{new_environment(tmp_path / 'env')}:/usr/bin:/bin"}
    env = os.environ | variables | {"PIP_NO_COMPILE": "0"}
    subprocess.run(["sh", "-ec", "\n".join(job["before_script"])], env=env, cwd=tmp_path, check=True)
    process = spawn("sh", "-ec", "\n".join(job["script"]), env=env)
    site.approve("clerk")
    assert site.waiting("treasurer") == []
    site.approve("analyst")
    assert ended(process)[:2] == (0, "one server\n")


def test_the_action_runs_as_a_runner_would_run_it(site, spawn, tmp_path):
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    install, ask = action["runs"]["steps"]
    runner = {name: value for name, value in os.environ.items() if not name.startswith("INBOX_")} | GITHUB
    runner |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(ACTION), "GITHUB_OUTPUT": str(tmp_path / "out")}
    subprocess.run(["bash", "-ec", install["run"]], env=runner | {"PIP_NO_COMPILE": "0"}, check=True)
    (tmp_path / "the plan.txt").write_text("one server")
    title = '--Deploy "it" $(touch planted)'

    def start(run_id):
        inputs = {name: spec.get("default", "") for name, spec in action["inputs"].items()}
        inputs |= {"url": site.url, "key": site.keys["service"], "title": title, "groups": "on-call\n"}
        inputs |= {
            "files": "the plan.txt",
            "requested-by": inputs["requested-by"].replace("${{ github.actor }}", "treasurer"),
        }
        known = {f"inputs.{name}": value for name, value in inputs.items()} | {"toJSON(inputs)": json.dumps(inputs)}
        env = {name: known[re.fullmatch(r"\${{ (.*) }}", written)[1]] for name, written in ask["env"].items()}
        return spawn("bash", "-ec", ask["run"], env=runner | env | {"GITHUB_RUN_ID": run_id})

    def outputs(process):
        code = ended(process)[0]
        return code, dict(line.split("=", 1) for line in (tmp_path / "out").read_text().splitlines())

    process = start("1")
    item = site.item()
    assert (item["title"], site.waiting("treasurer")) == (title, [])
    assert "https://github.example/shop/shop/actions/runs/1" in item["description"]
    site.approve()
    code, told = outputs(process)
    assert (code, told.keys(), told["result"], told["receipt"][:3]) == (0, action["outputs"].keys(), "approved", "eyJ")

    cancelled = start("1")  # a second attempt, which needs people again
    cancelled.stderr.readline()
    cancelled.terminate()
    assert (outputs(cancelled)[1]["result"], site.waiting()) == ("interrupted", [])

    process = start("2")
    site.reject("No")
    code, told = outputs(process)
    assert (code, told["result"], told["receipt"], (tmp_path / "planted").exists()) == (10, "rejected", "", False)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="there is no actionlint on PATH")
def test_actionlint_passes_the_action_and_its_example(repository):
    (workflows := repository / ".github/workflows").mkdir(parents=True)
    example = (EXAMPLES / "github-deploy.yml").read_text()
    for written, fault in ((example, ""), (example.replace("groups:", "group:"), 'input "group" is not defined')):
        (workflows / "deploy.yml").write_text(written)
        done = subprocess.run(["actionlint"], cwd=repository, capture_output=True, text=True)
        assert (done.returncode, fault in done.stdout) == (bool(fault), True), done.stdout
