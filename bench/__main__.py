"""Measures a real server on SQLite. docs/performance.md has the method and the current figures."""

import argparse
import asyncio
import shlex
from contextlib import ExitStack

from bench import fan_out, host, round_trips


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND", help="starts a server to compare with, given a port")
    args = parser.parse_args()
    with ExitStack() as servers:
        baseline = servers.enter_context(host.listening(shlex.split(args.baseline))) if args.baseline else None
        ours = servers.enter_context(host.ours())
        unit = await round_trips.report(ours, baseline)
        await fan_out.report(ours, unit)
        if megabytes := ours.peak_megabytes():
            print(f"Peak memory: {megabytes:.0f} MB")


asyncio.run(main())
