"""A round trip: create a run, accept its gate as a member of the group, and read it as completed."""

import asyncio
import statistics
import time
from itertools import cycle
from typing import NamedTuple

from bench.client import Client
from bench.host import Host


class Timing(NamedTuple):
    per_second: float
    median_ms: float


async def measure(host: Host, clients: int, trips: int, *others: Host) -> Timing:
    """The clients are shared out among the servers."""
    servers = cycle([host, *others])
    tickets, seconds = iter(range(trips)), []

    async def work() -> None:
        client = await Client.connect(next(servers))
        for _ in tickets:
            began = time.perf_counter()
            run = await client.create()
            await client.accept(run)
            if (status := (await client.call(run))["status"]) != "completed":
                raise RuntimeError(f"An accepted run is {status}.")
            seconds.append(time.perf_counter() - began)
        client.transport.close()

    began = time.perf_counter()
    await asyncio.gather(*(work() for _ in range(clients)))
    return Timing(trips / (time.perf_counter() - began), statistics.median(seconds) * 1000)


async def report(host: Host, baseline: Host | None, rounds: int = 7, trips: int = 400) -> float | None:
    """Returns the unit: the baseline's median round trip with one client, in milliseconds."""
    unit = None
    for warming in filter(None, [host, baseline]):
        await measure(warming, 4, 100)
    for clients in (1, 16):
        ours, theirs = [], []
        for _ in range(rounds):  # in turns, so that a busy moment falls on both
            ours.append(await measure(host, clients, trips))
            theirs += [await measure(baseline, clients, trips)] if baseline else []
        line = f"Round trips, {clients:2} client(s): {statistics.median(t.per_second for t in ours):6.0f}/s"
        if theirs:
            ratios = sorted(mine.per_second / other.per_second for mine, other in zip(ours, theirs, strict=True))
            line += f"   {statistics.median(ratios):.2f} times the baseline's"
            line += f" {statistics.median(t.per_second for t in theirs):.0f}/s ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            unit = unit or statistics.median(t.median_ms for t in theirs)
        print(line)
    return unit


async def report_two_servers(first: Host, second: Host, rounds: int = 5, trips: int = 400) -> None:
    await measure(second, 4, 100)
    ratios = [
        (await measure(first, 16, trips, second)).per_second / (await measure(first, 16, trips)).per_second
        for _ in range(rounds)
    ]
    print(
        f"Two servers, 16 clients: {statistics.median(ratios):.2f} times one ({min(ratios):.2f} to {max(ratios):.2f})"
    )
