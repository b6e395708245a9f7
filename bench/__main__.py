"""Measures a real server on SQLite. docs/performance.md has the method and the current figures."""

import argparse
import asyncio
import shlex
from contextlib import ExitStack

from bench import fan_out, host, inbox, round_trips

PARTS = ("round-trips", "fan-out", "inbox")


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
        elif baseline:
            unit = (await round_trips.measure(baseline, 1, 600)).median_ms
        if unit:
            print(f"One unit is {unit:.2f} ms")
        if "fan-out" in args.only:
            await fan_out.report(ours, unit)
        if "inbox" in args.only:
            await inbox.report(servers.enter_context(host.ours()) if len(args.only) > 1 else ours, unit)
        if megabytes := ours.peak_megabytes():
            print(f"Peak memory: {megabytes:.0f} MB")


asyncio.run(main())
