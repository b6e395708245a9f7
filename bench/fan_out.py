"""Batches of children that end at once, and of children that wait at gates."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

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


async def _gates(client: Client, size: int) -> float:
    """From the create, through one accept for each child, to the batch's end."""
    began, left = time.perf_counter(), size
    run = await client.create("approval-batch", items=_lines(size))
    while left:
        for item in (await client.call("/api/approvals?limit=100", approver=True))["results"]:
            await client.accept(run_path(item["runId"]))
            left -= 1
    await _until_ended(client, run)
    return (time.perf_counter() - began) * 1000


@asynccontextmanager
async def _bystander(host: Host) -> AsyncIterator[list[float]]:
    """Times another client's requests meanwhile."""
    client, waits = await Client.connect(host), []

    async def work() -> None:
        while True:
            began = time.perf_counter()
            await client.create("bench-noop")
            waits.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.02)

    task = asyncio.create_task(work())
    yield waits
    task.cancel()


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
    async with _bystander(host) as waits:
        await _no_ops(client, 10_000)
        run = await client.create("approval-batch", items=_lines(10_000))
        await asyncio.sleep(1)
        await client.call(f"{run}/cancel", {})
        await asyncio.sleep(1)
    waits.sort()
    print(
        f"Another client's create while 10,000 start, join and are cancelled: median {waits[len(waits) // 2]:.0f} ms,",
        end=" ",
    )
    print(f"worst {waits[-1]:.0f} ms")
