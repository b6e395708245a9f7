"""Batches of children that end at once, and of children that wait at gates."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any

from bench.client import Client, run_path
from bench.host import Host

SIZES = {100: 9, 1_000: 3, 10_000: 1}  # and how often each is measured


def in_units(ms: float, unit: float | None) -> str:
    return f"{ms:8.1f} ms" + (f" = {ms / unit:6.1f} units" if unit else "")


async def _until_ended(client: Client, run: str) -> None:
    """Asks for events past the end of any log, so the answer is the status alone, once there is an end."""
    while not (poll := await client.call(f"{run}/events/poll?afterSequence=999999"))["isTerminal"]:
        pass
    if poll["status"] != "completed":
        raise RuntimeError(f"The batch is {poll['status']}.")


async def _no_ops(client: Client, size: int) -> float:
    began = time.perf_counter()
    items = [{"number": number} for number in range(size)]
    await _until_ended(client, await client.create("approval-batch", workflowId="bench-noop", items=items))
    return (time.perf_counter() - began) * 1000


def _lines(size: int) -> list[dict[str, object]]:
    return [
        {
            "title": f"Line {number}",
            "amount": {"value": f"{number}.50", "currency": "EUR"},
            "artifactData": {"line": number, "account": f"60{number % 97}"},
            "approverGroupRefs": ["group:bench"],
        }
        for number in range(size)
    ]


async def _accept(client: Client, count: int) -> None:
    while count:
        for item in (await client.call(f"/api/approvals?limit={min(count, 100)}", approver=True))["results"]:
            await client.accept(run_path(item["runId"]))
            count -= 1


async def _gates(client: Client, size: int) -> float:
    """From the create, through one accept for each child, to the batch's end."""
    began = time.perf_counter()
    run = await client.create("approval-batch", items=_lines(size))
    await _accept(client, size)
    await _until_ended(client, run)
    return (time.perf_counter() - began) * 1000


@asynccontextmanager
async def bystander(host: Host) -> AsyncIterator[list[float]]:
    """Times another client's creates and votes meanwhile."""
    client, waits, done = await Client.connect(host), [], asyncio.Event()

    async def timed(request: Awaitable[Any]) -> Any:
        began = time.perf_counter()
        answer = await request
        waits.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(0.02)
        return answer

    async def work() -> None:
        while not done.is_set():
            await timed(client.accept(await timed(client.create())))

    task = asyncio.create_task(work())
    yield waits
    done.set()
    await task
    client.transport.close()


def waited(waits: list[float], unit: float | None) -> str:
    return f"median {statistics.median(waits):4.0f} ms, worst {in_units(max(waits), unit)}"


async def report(host: Host, unit: float | None) -> None:
    client = await Client.connect(host)
    for name, measure in (("no-op children", _no_ops), ("children at gates", _gates)):
        before = None
        for size, times in SIZES.items():
            ms = statistics.median([await measure(client, size) for _ in range(times)])
            print(
                f"{size:6} {name:18} {in_units(ms, unit)}" + (f"   {ms / before:.1f} times the last" if before else "")
            )
            before = ms
    await report_waits(host, unit)


async def report_waits(host: Host, unit: float | None) -> None:
    client, body = await Client.connect(host), {"workflowId": "approval-batch", "inputs": {"items": _lines(10_000)}}
    print("Another client's create or vote, while 10,000:")
    async with bystander(host) as waits:
        await _no_ops(client, 10_000)
    print(f"  no-ops run and join    {waited(waits, unit)}")
    async with bystander(host) as waits:
        run = run_path((await client.call("/runs", body))["runId"])
        await asyncio.sleep(1)
        await client.call(f"{run}/cancel", {})
        await asyncio.sleep(1)
    print(f"  gates open and close   {waited(waits, unit)}")
    run = run_path((await client.call("/runs", body))["runId"])
    await _accept(client, 9_999)
    [last] = (await client.call("/api/approvals", approver=True))["results"]
    async with bystander(host) as waits:
        await client.accept(run_path(last["runId"]))
        await _until_ended(client, run)
    print(f"  approved ones join     {waited(waits, unit)}")
