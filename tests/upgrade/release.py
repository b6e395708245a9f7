"""The released version, which `make test-upgrade` installs."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
SOURCE = CHECKOUT / ".venv" / "released" / "source"
PYTHON = CHECKOUT / ".venv" / "released" / "env" / "bin" / "python"

# Jobs, timers and leases all read this one clock.
_BEHIND = """
import time
real = time.time_ns
time.time_ns = lambda: real() - {minutes} * 60 * 10**9
from openwop_host.cli import main
main()
"""


def program(*, minutes_ago):
    """Its command, run a while ago. What it leaves pending is then due at the upgrade, and no test has to wait."""
    return [PYTHON, "-I", "-c", _BEHIND.format(minutes=minutes_ago)]
