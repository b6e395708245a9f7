"""What the engine asks its driver to do, and the answers that it takes back."""

from dataclasses import dataclass, field
from typing import Any

from openwop_host.engine.calls import Request
from openwop_host.engine.children import ContinueChildren, Ended, StartChildren, StopChildren
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.policy.commands import PolicyCommand
from openwop_host.engine.values import ABSENT, Json


@dataclass
class Routing:
    """Who is asked. The refs are opaque here, each list under the name of the setting that gave it."""

    refs: dict[str, list[str]]
    needed: int = 1
    allow_self_approval: bool = False
    allow_repeat_approver: bool = False
    sensitive: set[str] = field(default_factory=set)  # the settings whose refs no message may repeat
    people_only: bool = False


@dataclass
class OpenInterrupt:
    id: str
    node_id: str
    visit: int
    title: str
    request: Json  # the payload of interrupt.requested
    deadline: int | None
    routing: Routing | None  # None when a program answers
    settings: GateSettings  # those for which the closed payload has no room


@dataclass
class CloseInterrupt:
    id: str
    outcome: str


@dataclass
class NewRound:
    """What was approved at these nodes, or in their child runs, no longer counts."""

    node_ids: list[str]


@dataclass
class CallHttp:
    node_id: str
    activation: int
    visit: int
    attempt: int  # from 1
    request: Request


Command = (
    OpenInterrupt
    | CloseInterrupt
    | NewRound
    | CallHttp
    | StartChildren
    | ContinueChildren
    | StopChildren
    | Ended
    | PolicyCommand
)


@dataclass
class Resolution:
    """How an interrupt ended."""

    outcome: str  # granted, overridden, rejected, changes_requested, timeout or answered
    resume_value: Any = ABSENT
    resolved_by: Json | None = None
    votes: list[Json] = field(default_factory=list)
    edited: Any = ABSENT  # the final data, if anyone edited it
