"""Measures a real server. docs/performance.md has the method and the current figures."""

import argparse
import asyncio
import shlex
from collections.abc import Sequence
from contextlib import ExitStack

from bench import fan_out, host, inbox, large, policy, round_trips, sizes, start_up, streams

DATABASES = ("sqlite", "postgresql")
PARTS = ("round-trips", "streams", "fan-out", "large", "sizes", "stored", "inbox", "policy", "start-up")


def _print_memory(server: host.Host, when: str) -> None:
    if megabytes := server.peak_megabytes():
        print(f"Peak memory {when}: {megabytes:.0f} MB")


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND", help="starts a server to compare with, given a port")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to measure")
    parser.add_argument("--database", nargs="+", choices=DATABASES, default=DATABASES)
    args = parser.parse_args()
    with ExitStack() as servers:
        baseline = servers.enter_context(host.listening(shlex.split(args.baseline))) if args.baseline else None
        if "start-up" in args.only:
            start_up.report()
        for database in args.database if set(args.only) != {"start-up"} else ():
            print(f"On {database}:")
            await measure(database, args.only, baseline)


async def measure(database: str, parts: Sequence[str], baseline: host.Host | None) -> None:
    with ExitStack() as servers:
        ours = servers.enter_context(host.ours(database))
        unit = None
        if "round-trips" in parts:
            unit = await round_trips.report(ours, baseline)
            _print_memory(ours, "under that load")
            with host.twin(ours) as second:
                await round_trips.report_two_servers(ours, second)
        elif baseline:
            unit = (await round_trips.measure(baseline, 1, 600)).median_ms
        if unit:
            print(f"One unit is {unit:.2f} ms")
        if "streams" in parts:
            await streams.report(ours, unit)
            _print_memory(ours, "with the streams")
        if "fan-out" in parts:
            with host.ours(database) as fresh:  # it approves everything that waits, so nothing else may
                await fan_out.report(fresh, unit)
                _print_memory(fresh, "with batches of 10,000")
        if "large" in parts:
            await large.report(database, unit)
        if "sizes" in parts:
            await sizes.report(database)
        if "stored" in parts:
            with host.ours(database) as empty, host.ours(database) as full:
                await inbox.fill(full)
                print("With 100,000 open and 100,000 finished runs stored, against an empty store:")
                await round_trips.report(full, empty, rounds=5)
        if "inbox" in parts:
            await inbox.report(servers.enter_context(host.ours(database)) if len(parts) > 1 else ours, unit)
        if "policy" in parts:
            with host.ours(database) as company:
                await policy.report(company)


asyncio.run(main())
