"""How a delivery is written for each major of the protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from openwop_host.engine.values import Json
from openwop_host.runs.log import LoggedEvent
from openwop_host.runs.wire import wire_id


@dataclass(frozen=True)
class Dialect:
    """The defaults are major 2, in which the log is stored."""

    stored_type: Callable[[str], str] = str  # from a type that a subscriber names
    shown_type: Callable[[str], str] = str
    shown_id: Callable[[str], str] = wire_id
    body: Callable[[LoggedEvent], Json] = lambda entry: {"runId": wire_id(entry.run_id), "event": entry.document()}
    # Given the five OpenWOP-* headers, returns those to send beside them.
    extra_headers: Callable[[dict[str, str]], dict[str, str]] = lambda headers: {}


BY_MAJOR: dict[int, Dialect]  # see `wiring`
