"""Measures a real server on SQLite. docs/performance.md has the method and the current figures."""

import argparse
import asyncio
import shlex
from contextlib import ExitStack

from bench import fan_out, host, inbox, round_trips, streams

PARTS = ("round-trips", "streams", "fan-out", "stored", "inbox")


def _print_memory(server: host.Host, when: str) -> None:
    if megabytes := server.peak_megabytes():
        print(f"Peak memory {when}: {megabytes:.0f} MB")


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND", help="starts a server to compare with, given a port")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to measure")
    args = parser.parse_args()
    with ExitStack() as servers:
        baseline = servers.enter_context(host.listening(shlex.split(args.baseline))) if args.baseline else None
        ours = servers.enter_context(host.ours())
        unit = None
        if "round-trips" in args.only:
            unit = await round_trips.report(ours, baseline)
            _print_memory(ours, "under that load")
        elif baseline:
            unit = (await round_trips.measure(baseline, 1, 600)).median_ms
        if unit:
            print(f"One unit is {unit:.2f} ms")
        if "streams" in args.only:
            await streams.report(ours, unit)
            _print_memory(ours, "with the streams")
        if "fan-out" in args.only:
            with host.ours() as fresh:  # it approves everything that waits, so nothing else may
                await fan_out.report(fresh, unit)
                _print_memory(fresh, "with batches of 10,000")
        if "stored" in args.only:
            with host.ours() as empty, host.ours() as full:
                await inbox.fill(full)
                print("With 100,000 open and 100,000 finished runs stored, against an empty store:")
                await round_trips.report(full, empty, rounds=5)
        if "inbox" in args.only:
            await inbox.report(servers.enter_context(host.ours()) if len(args.only) > 1 else ours, unit)


asyncio.run(main())
