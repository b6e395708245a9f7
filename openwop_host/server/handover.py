"""A small request can be about a large run. That shows once it is under way, and it then leaves the API's thread."""

from collections.abc import Callable
from typing import TypeVar

from openwop_host.engine import known
from openwop_host.runs import large_values, rows

Answer = TypeVar("Answer")
_ONE_TRANSACTION = ("/cancel", ":pause", ":resume")


def can_start_again(method: str, path: str) -> bool:
    """Those that have committed nothing by the time that they read a large value."""
    return method in ("GET", "HEAD") or "/interrupts/" in path or path.endswith(_ONE_TRANSACTION)


def unless_heavy(respond: Callable[[], Answer]) -> Answer | str:
    """Or the id of the run that is too heavy."""
    try:
        with large_values.only_light():
            return respond()
    except large_values.Heavy as heavy:
        return heavy.run_id


def read_first(run_id: str, respond: Callable[[], Answer]) -> Answer:
    """So that the run's large values are not parsed under its lock."""
    with known.memory:
        if run := rows.get_run(run_id):
            run.load_state()
        return respond()
