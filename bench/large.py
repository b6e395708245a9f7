"""Requests at the limits of 8 MiB and a million values: what others wait, and the server's memory and store."""

import json
from collections.abc import Callable
from uuid import uuid4

from bench import host, sizes
from bench.client import Client, run_path
from bench.fan_out import bystander, waited
from bench.inbox import Browser

_ROW = '{{"id":{0},"name":"Supplier {0}","note":"Paper and toner","total":{0}.50,"ok":true}}'
SHAPES: dict[str, Callable[[], str]] = {  # each is the JSON of a list
    "a table of 88,000 rows": lambda: f"[{','.join(map(_ROW.format, range(88_000)))}]",
    "one text, with an emoji": lambda: f'["1 \N{GRINNING FACE}{" word" * 1_600_000}"]',
    "495,000 small objects": lambda: "[" + ",".join(f'{{"a":"{n:07d}"}}' for n in range(495_000)) + "]",
    "990,000 numbers like 1.50": lambda: f"[{','.join(f'{1000 + n % 9000}.50' for n in range(990_000))}]",
}
_INPUTS = {"title": "Large", "approverGroupRefs": ["group:bench"], "actions": ["accept", "edit-accept", "reject"]}


def _holding(body: object, rows: str) -> bytes:
    """Made beforehand, since this process also times the other client."""
    return json.dumps(body).replace('"DATA"', f'{{"rows":{rows}}}').encode()


async def _send(client: Client, key: str, path: str, body: bytes | None = None) -> bytes:
    status, content = await client.send(path, body, f"Authorization: Bearer {key}", f"Idempotency-Key: {uuid4()}")
    if status >= 300:
        raise RuntimeError(f"{path} answered {status}: {content[:500]!r}")
    return content


async def _measure(server: host.Host, rows: str, unit: float | None) -> None:
    create = _holding({"workflowId": "approval", "inputs": _INPUTS | {"artifactData": "DATA"}}, rows)
    edit = {"resumeValue": {"action": "edit-accept", "editedArtifactData": "DATA"}}
    edited = _holding(edit, rows.replace("1", "2", 1))
    client = await Client.connect(server)
    browser, mine, theirs = Browser(client, "approver1@example.com"), server.client_key, server.approver_key

    def show(name: str, waits: list[float]) -> None:
        print(f"  {name:18} others wait: {waited(waits, unit)}   peak {server.peak_megabytes() or 0:.0f} MB")

    async with bystander(server) as waits:
        run = run_path(json.loads(await _send(client, mine, "/runs", create))["runId"])
    show("Create", waits)
    request_id = run.rpartition("~2F")[2]
    async with bystander(server) as waits:
        await browser.get(f"requests/{request_id}/")
    show("Its page", waits)
    async with bystander(server) as waits:
        await client.accept(run)
    show("Accept", waits)
    async with bystander(server) as waits:
        for path in (run, f"{run}/events/poll", f"/api/requests/{request_id}"):
            await _send(client, mine, path)
    show("Run, log, receipt", waits)
    run = run_path(json.loads(await _send(client, mine, "/runs", create))["runId"])
    async with bystander(server) as waits:
        await _send(client, theirs, f"{run}/interrupts/gate", edited)
    show("Edit and accept", waits)
    before = sizes.total(server)
    client = await Client.connect(server)  # the server closes connections that are idle for long
    await client.accept(run_path(json.loads(await _send(client, mine, "/runs", create))["runId"]))
    print(f"  Stored, once accepted: {(sizes.total(server) - before) / len(create):.1f} times its size")


async def report(database: str, unit: float | None) -> None:
    for name, rows in SHAPES.items():
        print(f"A request of 8 MB, {name}:")
        with host.ours(database) as server:
            await _measure(server, rows(), unit)
