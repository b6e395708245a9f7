"""How long the two commands take to print their help."""

import os
import statistics
import subprocess
import sys
import time

from bench.host import HERE, MANAGE

_GATE = [sys.executable, "-c", "from openwop_inbox_client.command import main; main()"]


def _seconds(command: list[str]) -> float:
    env, began = os.environ | {"PYTHONPATH": str(HERE.parent / "client")}, time.perf_counter()
    subprocess.run([*command, "--help"], env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def report(rounds: int = 7) -> None:
    pairs = [(_seconds(_GATE), _seconds(MANAGE)) for _ in range(rounds)]  # in turns, so a busy moment falls on both
    gate, inbox = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"openwop-gate --help: {gate:.0f} ms, {gate / inbox:.2f} of openwop-inbox --help's {inbox:.0f} ms")
