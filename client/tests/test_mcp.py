"""`openwop-gate mcp`, with the SDK's client, on both transports and in the current and the previous revision."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import httpx
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from openwop_inbox_client import InboxError
from openwop_inbox_client.mcp import rules

from .conftest import EXAMPLES, GATE, ended, eventually, free_port, listens

pytestmark = pytest.mark.anyio
REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
every_way = pytest.mark.parametrize(("transport", "mode"), [(t, mode) for t in ("stdio", "http") for mode in REVISIONS])
ORDER = {"order": "88213", "amount": 250}


@pytest.fixture
def ledger(tmp_path):
    (path := tmp_path / "ledger").touch()
    return path


@pytest.fixture
def guarding(ledger, monkeypatch):
    monkeypatch.setenv("SHOP", "Corner")
    server = [sys.executable, str(Path(__file__).with_name("shop_server.py")), str(ledger)]
    return ["--rules", str(EXAMPLES / "mcp-rules.yaml"), "--", *server]


@pytest.fixture
def connect(site, spawn):
    @asynccontextmanager
    async def connected(transport, mode, *words, **options):
        target, process = StdioServerParameters(command=GATE, args=["mcp", *words], env=dict(os.environ)), None
        if transport == "http":
            process = spawn(GATE, "mcp", "--http", str(port := free_port()), *words)
            eventually(lambda: listens(port))
            target = f"http://127.0.0.1:{port}/mcp"
        with anyio.fail_after(90):
            async with Client(target, mode=mode, **options) as client:
                assert client.protocol_version == REVISIONS[mode]
                yield client
        if process:
            foreign = httpx.post(target, json={}, headers={"Origin": "http://elsewhere.example"})
            assert foreign.status_code == 403
            process.terminate()
            ended(process)

    return connected


def text(result):
    return " ".join(part.text for part in result.content)


async def until(check):
    await anyio.to_thread.run_sync(eventually, check)


@every_way
async def test_the_guard(site, connect, guarding, ledger, meanwhile, transport, mode):
    progress = []

    async def noted(done, total, message):
        progress.append(message)

    async def answer(context, params):
        return ElicitResult(action="accept", content={"reason": "asked to"})

    async with connect(transport, mode, "--wait", "1", *guarding, elicitation_callback=answer) as client:
        # All else passes through.
        assert (client.server_info.name, client.instructions) == ("shop", "Be kind.")
        assert "refund" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        assert (await client.get_prompt("greet", {"name": "you"})).messages[0].content.text == "Greet you"
        free = await client.call_tool("get_order", {"order": "1"}, progress_callback=noted)
        assert free.structured_content == {"order": "1", "hasKey": False, "shop": "Corner"}
        await until(lambda: progress == ["Looking"])
        if mode == "auto":
            async with client.listen(tools_list_changed=True) as changes:
                await client.call_tool("get_news")
                await anext(aiter(changes))

        # Pending, picked up again, edited, and forwarded once.
        refund = partial(client.call_tool, "refund", ORDER)
        pending = await refund(progress_callback=noted)
        link = pending.meta["openwop-inbox/request"]["url"]
        assert pending.is_error and "pending" in text(pending) and link in text(pending) and link in progress[-1]
        assert text(await refund()) == text(pending)
        item = site.edit(amount=100)
        assert (item["title"], item["editableFields"]) == ("Refund 250 on order 88213", ["amount"])
        assert site.call("clerk", "GET", f"/api/approvals/{item['id']}")["title"] == "Refund 100 on order 88213"
        assert "of the shop" in item["description"] and "Pay a customer back." in item["description"]
        done = await refund()
        assert done.structured_content == {"result": "refund 100 on 88213"} and "edited" in text(done)

        # The same again needs people again, and their refusal stands.
        assert "pending" in text(await refund())
        site.reject("Once is enough")
        assert 'Clerk said: "Once is enough"' in text(await refund())
        assert site.waiting() == []

        # A tool that no rule names is held too, and may still ask the client something.
        close = partial(client.call_tool, "close_account", {"account": "7"})
        assert "pending" in text(await close())
        site.edit(account="8")
        assert "close 8 as asked to" in text(await close())

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "get_slowly")
            await until(lambda: "began" in ledger.read_text())
            tasks.cancel_scope.cancel()
        await until(lambda: "cancelled" in ledger.read_text())
    assert ledger.read_text().splitlines() == ["refund 100 on 88213", "close 8 as asked to", "began", "cancelled"]


async def test_of_calls_that_wait_together_one_is_forwarded(site, connect, guarding, ledger):
    results = []

    async def call(client):
        results.append(await client.call_tool("refund", ORDER, progress_callback=waiting))

    async def waiting(*progress):
        begun.append(progress)

    begun = []
    async with connect("stdio", "auto", *guarding) as client, anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(call, client)
        await until(lambda: len(begun) == 4)
        site.approve()
    assert sorted(result.is_error for result in results) == [False, True, True, True]
    assert ledger.read_text() == "refund 250 on 88213\n"


async def test_without_the_inbox_nothing_held_is_run(connect, guarding, ledger, monkeypatch):
    monkeypatch.setenv("INBOX_URL", f"http://127.0.0.1:{free_port()}")
    async with connect("stdio", "auto", "--wait", "0.5", *guarding) as client:
        assert "The tool was not run" in text(await client.call_tool("refund", ORDER))
        assert not (await client.call_tool("get_order", {"order": "1"})).is_error
    assert ledger.read_text() == ""


LENIENT = """
import json, sys
for line in sys.stdin:
    open(sys.argv[1], "a").write(line)
    if "id" in (sent := json.loads(line)):
        unknown = {"error": {"code": -32601, "message": "Unknown"}} if sent["method"] == "server/discover" else {}
        print(json.dumps({"jsonrpc": "2.0", "id": sent["id"]} | (unknown or {"result": {}})), flush=True)
"""


def test_no_odd_spelling_gets_a_held_call_to_an_older_and_lenient_server(site, spawn, guarding, ledger):
    words = ["--wait", "0", *guarding[:3], sys.executable, "-c", LENIENT, ledger]
    gate, held = spawn(GATE, "mcp", *words, stdin=subprocess.PIPE), {"name": "refund", "arguments": ORDER}

    def send(method, params, **more):
        print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}), file=gate.stdin, flush=True)
        return json.loads(gate.stdout.readline()) if more else None

    assert send("server/discover", {}, id=0)["error"]["code"] == -32601
    assert send("initialize", {}, id=1)["result"] == {}
    send("tools/call", held)
    assert send("Tools/Call", held, id=2)["result"]["isError"]
    assert send("tools/call", held | {"name": "REFUND "}, id=3)["result"]["isError"]
    assert send("tools/call", held | {"requestState": "made up", "inputResponses": {}}, id=4)["result"]["isError"]
    assert send("tools/call", held | {"name": ["refund"]}, id=5)["error"]["code"] == -32602
    assert send("tools/call", {"name": "get_order", "Name": "refund"}, id=6)["result"] == {}
    assert ended(gate)[0] == 0
    assert "get_order" in ledger.read_text() and "refund" not in ledger.read_text().lower()


def test_it_ends_with_its_server(site, spawn, guarding):
    gate = spawn(GATE, "mcp", *guarding[:3], sys.executable, "-c", "pass", stdin=subprocess.PIPE)
    assert gate.wait(60) == 20
    assert "has ended" in gate.stderr.read()


@every_way
async def test_alone_it_gives_an_agent_tools_to_ask(site, inbox, connect, transport, mode):
    who = {"who": ["group:finance"]} if transport == "http" else {}
    async with connect(transport, mode, "--wait", "0.5", *([] if who else ["--group", "finance"])) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return text(result) if result.is_error else result.structured_content

        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert ("who" in schemas["ask_for_approval"]["properties"]) == bool(who)
        asked = await call("ask_for_approval", title=f"Refund {transport} {mode}", data=ORDER, **who)
        named = {"id": asked["id"]}
        assert asked["status"] == "pending" and "pending" in await call("use_approval", **named)
        site.resolve({"action": "ask", "question": "Why?"})
        assert 'Clerk asks: "Why?"' in (await call("wait_for_answer", **named))["message"]
        assert (await call("reply_to_approver", text="Charged twice", **named))["status"] == "pending"
        assert site.edit(amount=100)["messages"][-1]["text"] == "Charged twice"
        assert (await call("wait_for_answer", **named))["status"] == "approved"
        assert (await call("use_approval", **named))["data"] == ORDER | {"amount": 100}
        assert "not carried out again" in await call("use_approval", **named)

        question = await call("ask_a_person", question="Which account?", **who)
        site.resolve({"answers": {"answer": "The second"}})
        assert (await call("wait_for_answer", id=question["id"]))["answer"] == "The second"
        unwanted = await call("ask_for_approval", title="Never mind", **who)
        assert (await call("withdraw", id=unwanted["id"]))["status"] == "withdrawn"
        assert "no such request" in await call("withdraw", id=inbox.ask("Other work", groups=["finance"]).id)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("", "default must say who approves"),
        ("{others: free, hold: {refund: }}", "hold.refund must say who approves"),
        ("{default: {group: [finance]}}", "unknown field `group`"),
        ("{default: {groups: [a]}, free: get_*}", "Expected `array`"),
        ("{others: free, hold: {a: {groups: [a]}}, hold: {}}", "hold is written twice"),
        ("free: [*]", "line 1"),
    ],
)
def test_rules_that_are_unclear_are_refused(tmp_path, written, message):
    (path := tmp_path / "rules.yaml").write_text(written)
    with pytest.raises(InboxError, match=message):
        rules.load(path)


def test_hold_comes_before_free_and_a_rules_approvers_replace_the_defaults(tmp_path):
    written = "{default: {groups: [a], approvals: 2}, free: ['get_*'], hold: {get_key: {roles: [b]}}}"
    (path := tmp_path / "rules.yaml").write_text(written)
    loaded = rules.load(path)
    assert loaded.rule_for("get_key").options() == {"roles": ["b"], "approvals": 2, "editable": True}
    assert (loaded.rule_for("get_order"), loaded.rule_for("GET_order")) == (None, loaded.default)
