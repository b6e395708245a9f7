"""What open streams cost everyone else, and how soon one hears of a decision."""

import asyncio
import resource
import statistics
import time
from pathlib import Path

from bench import round_trips
from bench.client import Client
from bench.fan_out import in_units
from bench.host import Host

STREAMS = 2_000


async def _open(host: Host, run: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection("127.0.0.1", host.port)
    writer.write(f"GET {run}/events HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {host.client_key}\r\n\r\n".encode())
    await reader.readuntil(b"event: node.suspended")
    return reader, writer


def _threads(host: Host) -> int:
    return len(list(Path(f"/proc/{host.pid}").glob("task/*")))


async def report(host: Host, unit: float | None) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2 * STREAMS), hard))
    client, delays = await Client.connect(host), []
    runs, threads = [await client.create() for _ in range(STREAMS)], _threads(host)
    without = [(await round_trips.measure(host, 16, 2_000)).per_second]
    streams = [await _open(host, run) for run in runs]
    # Long enough to take in the heartbeats, which come every ten seconds.
    with_them, more_threads = (await round_trips.measure(host, 16, 8_000)).per_second, _threads(host) - threads
    for run, (reader, _) in zip(runs[:21], streams, strict=False):
        began = time.perf_counter()
        await asyncio.gather(client.accept(run), reader.readuntil(b"event: run.completed"))
        delays.append((time.perf_counter() - began) * 1000)
    for _, writer in streams:
        writer.close()
    without.append((await round_trips.measure(host, 16, 2_000)).per_second)
    share = with_them / statistics.mean(without)
    print(f"With {STREAMS:,} open streams: {share:.0%} of the round trips, {more_threads} more threads")
    print(f"A decision reaches its stream in {in_units(statistics.median(delays), unit)}")
