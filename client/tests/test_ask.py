"""`openwop-gate ask`, as a script uses it."""

import json
import signal
import subprocess
import sys

import pytest

from .conftest import EXAMPLES, GATE, ended

DEPLOY = """
id: ship
variables: [{name: version, type: string}, {name: replicas, type: number}]
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {approverGroupRefs: [on-call], actions: [accept, refine, edit-accept]}
    inputs: {artifactData: "{version: variables.version, replicas: variables.replicas}"}
"""


@pytest.fixture
def ask(site, spawn, request):
    return lambda *more: spawn(GATE, "ask", "--title", request.node.name, "--group", "finance", *more)


def test_killed_and_run_again_it_reattaches_and_runs_the_command_once(site, spawn, tmp_path):
    (tmp_path / "plan.txt").write_text("+ one server\n" * 400_000)
    script = [
        EXAMPLES / "gate-deploy.sh",
        '-Deploy "1.4" $(now)',
        "on-call",
        "plan.txt",
        "sh",
        "-c",
        "echo ran; exit 3",
    ]
    first = spawn(*script)
    link = first.stderr.readline()
    first.kill()
    second = spawn(*script)
    assert second.stderr.readline() == link
    item = site.approve()
    assert link == f'-Deploy "1.4" $(now): {site.url}/inbox/requests/{item["requestId"]}/\n'
    assert ended(second)[:2] == (3, "ran\n")
    assert spawn(*script).stderr.readline() != link  # it asks again


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_it_withdraws(site, ask, number):
    process = ask("--json")
    process.stderr.readline()
    process.send_signal(number)
    code, printed, _ = ended(process)
    assert (code, json.loads(printed)["request"]["outcome"], site.waiting()) == (128 + number, "withdrawn", [])
    assert ended(ask("--wait", "0"))[0] == 14


def test_a_signal_reaches_the_command(site, ask):
    process = ask("--", sys.executable, "-c", "import time; print(flush=True); time.sleep(60)")
    site.approve()
    process.stdout.readline()
    process.terminate()
    assert ended(process)[0] == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("options", "end", "code", "result"),
    [
        ([], lambda site, inbox: site.approve(), 0, "approved"),
        ([], lambda site, inbox: site.reject("No\n::error::\x1b[2J ##[error]"), 10, "rejected"),
        (["--decide-within", "0.2s"], lambda site, inbox: None, 12, "timed_out"),
        ([], lambda site, inbox: inbox.withdraw(site.item()["requestId"]), 13, "withdrawn"),
        (["--wait", "1"], lambda site, inbox: None, 14, "pending"),
        (["--group", "nobody"], lambda site, inbox: None, 20, "error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_exit_code_tells_the_outcome(site, inbox, ask, options, end, code, result):
    process = ask("--json", *options, "--", "echo", "ran")
    end(site, inbox)
    exit_code, printed, errors = ended(process)
    told, *ran = printed.splitlines()
    assert (exit_code, json.loads(told)["result"], ran) == (code, result, ["ran"] * (code == 0))
    assert not any(text in errors for text in ("\x1b", "\n::", "##["))


def test_a_reference_is_used_once_for_good(site, ask):
    process = ask("--reference", "release-7", "--redeem")
    site.approve()
    assert [ended(process)[0], ended(ask("--reference", "release-7", "--", "echo"))[:2]] == [0, (16, "")]


@pytest.mark.parametrize("option", ["--file", "--data"])
def test_what_has_changed_since_is_not_run_and_uses_nothing_up(site, ask, tmp_path, option):
    (plan := tmp_path / "plan.json").write_text('{"servers": 1}')
    process = ask(option, plan, "--", "cat", plan)
    site.item()
    plan.write_text('{"servers": 100}')
    site.approve()
    code, printed, errors = ended(process)
    assert (code, printed, "has changed since" in errors) == (18, "", True)
    plan.write_text('{"servers": 1}')
    assert ended(ask(option, plan, "--", "cat", plan))[:2] == (0, '{"servers": 1}')


def test_an_edit_stops_a_command_that_does_not_expect_one(site, spawn):
    site.load("ship", DEPLOY)
    words = [GATE, "ask", "--title", "Ship", "--workflow", "ship", "--input", "version=1.40", "--input", "replicas=9"]
    command = ["--", "sh", "-c", 'cat "$APPROVED_DATA"']
    process = spawn(*words, *command)
    site.edit(replicas=3)
    assert ended(process)[:2] == (18, "")
    assert ended(spawn(*words, "--allow-edits", *command))[:2] == (0, '{"version":"1.40","replicas":3}')
    process = spawn(*words)
    site.resolve({"action": "refine", "refineFeedback": {"scope": "whole", "text": "Fewer"}})
    code, _, errors = ended(process)
    assert (code, 'Clerk said: "Fewer"' in errors) == (11, True)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--", "no-such-program"], 20, "nobody was asked"),
        (["--file", "absent.txt"], 20, "absent.txt"),
        (["--data", __file__], 20, "is not JSON"),
        (["--input", "timeoutMs=soon"], 20, "write it as JSON"),
        (["--requested-by", ""], 2, "is empty"),
        (["--"], 2, "a command must follow"),
    ],
)
def test_a_mistake_asks_nobody(site, ask, options, code, message):
    exit_code, _, errors = ended(ask(*options))
    assert (exit_code, message in errors, site.waiting()) == (code, True, [])


def test_help_loads_no_library():
    program = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    program += "from openwop_inbox_client.command import main; main(['--help'])"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "verify" in done.stdout
    assert not {"httpx", "pydantic", "msgspec", "jwt", "mcp"} & set(done.stderr.split())


def test_a_policy_takes_typed_inputs_and_a_file_and_the_rerun_finds_it(site, spawn, tmp_path):
    fields = "{total: {type: money, currency: EUR}, number: {type: text}, scan: {type: file}}"
    site.load("bills", f"{{policy: bills, fields: {fields}, steps: [{{name: Finance, by: 'group:finance'}}]}}")
    (tmp_path / "scan.txt").write_text("the bill")
    words = [GATE, "ask", "--workflow", "bills", "--file-input", "scan=scan.txt", "--input", "number=007"]
    words += ["--input", 'total={"value": "10.50", "currency": "EUR"}']
    assert ended(spawn(*words, "--wait", "0", "--", "echo", "paid"))[0] == 14
    item = site.approve()
    assert (item["artifactData"]["number"], item["attachments"][0]["name"]) == ("007", "scan.txt")
    assert ended(spawn(*words, "--wait", "0", "--", "echo", "paid"))[:2] == (0, "paid\n")


def test_a_request_that_a_policy_sends_back_is_run_only_on_its_correction(site, spawn):
    site.load("notes", "{policy: notes, fields: {note: {type: text}}, steps: [{name: Finance, by: 'group:finance'}]}")
    words, command = [GATE, "ask", "--workflow", "notes", "--input", "note=a"], ["--", "sh", "-c", "cat $APPROVED_DATA"]
    plain, patient = spawn(*words, *command), spawn(*words, "--allow-edits", *command)
    patient.stderr.readline()
    item = site.resolve({"action": "refine", "refineFeedback": {"scope": "whole", "text": "Say more"}})
    assert ended(plain)[0] == 11
    site.call("service", "POST", f"/api/requests/{item['requestId']}/resubmit", json={"inputs": {"note": "b"}})
    patient.kill()
    site.approve()
    assert ended(spawn(*words, *command))[:2] == (18, "")
    assert ended(spawn(*words, "--allow-edits", *command))[:2] == (0, '{"note":"b"}')
