"""What every kind of node declares."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from openwop_host.engine.commands import Resolution, Routing
from openwop_host.engine.dataflow import Read
from openwop_host.engine.errors import Fault, invalid, refuse_faults
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.masking import Value
from openwop_host.engine.schemas import Schema, closed, suggest
from openwop_host.engine.state import RunState
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import Node, Workflow

if TYPE_CHECKING:
    from openwop_host.engine.step import Step


class Passed(NamedTuple):
    """How an output follows from an input."""

    port: str
    part: str = ""
    unchanged: bool = True


class NodeType:
    # Each setting's schema. A setting comes from the node's config or from an input port of the same name.
    settings: ClassVar[Json] = {}
    required: ClassVar[tuple[str, ...]] = ()
    config_only: ClassVar[tuple[str, ...]] = ()
    fixture_settings: ClassVar[Json] = {}
    routing_settings: ClassVar[tuple[str, ...]] = ()  # those that bear on who may decide
    outputs: ClassVar[tuple[str, ...]] = ()  # where they are fixed, so that a misspelt one is refused at load
    takes_any_input: ClassVar[bool] = False
    fixtures_only: ClassVar[bool] = False
    policies_only: ClassVar[bool] = False
    leads_loop: ClassVar[bool] = False
    pure: ClassVar[bool] = False  # its outcome follows from its inputs alone, so a replay runs it again
    is_step: ClassVar[bool] = False  # of a request
    has_children: ClassVar[bool] = False
    can_be_cut: ClassVar[bool] = True  # by an immediate pause
    can_be_disabled: ClassVar[bool] = True

    # At load

    def setting_faults(self, node: Node, fixture: bool) -> Iterator[Fault]:
        known = self.settings | (self.fixture_settings if fixture else {})
        yield from Schema(closed(**known)).faults(node.config, f"{node.field}.config")
        for name, port in node.ports.items():
            field = f"{node.field}.inputs.{name}"
            if name in node.config:
                yield Fault(field, "is also in config; give it in one place")
            elif name in self.config_only:
                yield Fault(field, "can only be set in config")
            elif name in self.settings:
                yield from self._schemas[name].faults(port.source, field) if port.kind == "static" else ()
            elif not self.takes_any_input and not (name == "input" and port.kind == "edges"):
                yield Fault(field, f"is not an input of {node.document['typeId']}{suggest(name, self.settings)}")
        for name in self.required:
            if name not in node.config and name not in node.ports:
                yield Fault(f"{node.field}.config.{name}", "is required")
        if node.document.get("disabled") and not self.can_be_disabled:
            yield Fault(f"{node.field}.disabled", "is not allowed on this type of node")

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        """What else is wrong, once the settings have the right shape and the graph is known."""
        return ()

    def unsupported(self, node: Node) -> Iterable[Fault]:
        """What the protocol lets a definition ask for, and we do not do."""
        return ()

    def require(self, node: Node, fan_out: FanOut) -> None:
        """Refuse a node that needs more than this installation admits."""

    def writes(self, node: Node) -> Iterable[str]:
        """The variables that the node may set."""
        return ()

    def passes_on(self, node: Node) -> dict[str, Passed]:
        """By output. Empty for a node whose outputs come from outside."""
        return {}

    def hands_on(self, node: Node) -> Iterable[str]:
        """The variables that its child runs are given."""
        return ()

    def handed_down(self, workflow: Workflow, node: Node) -> list[Read]:
        """All that its child runs are given."""
        return [Read(("variables", name)) for name in self.hands_on(node)]

    def shares_request_between_children(self, workflow: Workflow, node: Node) -> bool:
        return False

    def may_refine(self, node: Node) -> bool:
        return False

    # In a run

    @cached_property
    def _schemas(self) -> dict[str, Schema]:
        return {name: Schema(schema) for name, schema in self.settings.items()}

    def settings_from(self, node: Node, inputs: Value, *, partial: bool = False) -> Value:
        # An expression gives null for what is missing, which for a typed setting means "not given".
        names = [
            name
            for name, value in inputs.real.items()
            if name in self.settings and (value is not None or not self.settings[name])
        ]
        refuse_faults([fault for name in names for fault in self._schemas[name].faults(inputs.real[name], name)])
        for name in () if partial else self.required:
            if name not in node.config and name not in names:
                raise invalid(name, "is required")
        return inputs.map(lambda given: node.config | {name: given[name] for name in names})

    def applies(self, node: Node, state: RunState) -> bool:
        """False skips a node that its edges would start."""
        return True

    def foreseen_routing(self, node: Node, state: RunState) -> Routing | None:
        """Whom a step will ask, if the run has settled that other than by the node's settings."""
        return None

    def sleeps_for(self, step: "Step") -> int | None:
        """Milliseconds after which the node, about to start, gets `receive`."""
        return None

    def start(self, step: "Step") -> None:
        """Complete the node, suspend it, or ask for work. Raising a `Refusal` fails it."""
        raise NotImplementedError

    def resolve(self, step: "Step", resolution: Resolution) -> None:
        raise NotImplementedError

    def receive(self, step: "Step", reply: Any) -> None:
        raise NotImplementedError
