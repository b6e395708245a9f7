"""What a policy's nodes ask of their driver, since only it can look at people, tables and other requests."""

from dataclasses import dataclass

from openwop_host.engine.policy.routing import Planned
from openwop_host.engine.values import Json


@dataclass
class RouteRequest:
    """Answered with a `Route`, or a `Refusal`."""

    activation: int
    values: Json
    recorded: Json | None  # the lookups of the round before
    editor: tuple[str, str] | None = None  # the step at which the values were edited, and whose vote that was


@dataclass
class CheckChange:
    """Refuse an edit or a correction that could not be routed, while whoever made it is there to hear."""

    values: Json
    place: str
    actor: str  # a subject id


@dataclass
class AskStep:
    """Answered with an `Opening`."""

    node_id: str
    activation: int


@dataclass
class Opening:
    planned: Planned  # with the choice that holds now
    due_at: int | None
    carried: tuple[str, str] | None = None  # why a vote counts here too, and the gate at which it was the last


@dataclass
class CarryVote:
    node_id: str
    why: str  # edit or same_person
    gate_id: str


PolicyCommand = RouteRequest | CheckChange | AskStep | CarryVote
