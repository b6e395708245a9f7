"""A definition once it has been checked, in the shape that the engine walks."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from openwop_host.engine.expressions import Expression
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.masking import MASK
from openwop_host.engine.values import Json

if TYPE_CHECKING:
    from openwop_host.engine.nodes.base import NodeType

FAILURE_RULES = ("any_failed", "all_complete")
# Every workflow takes this input, so that a client can always say on whose behalf it asks.
REQUESTED_BY = "requestedBy"


@dataclass(eq=False)
class Edge:
    id: str
    field: str  # where it stands in the definition
    source: str
    target: str
    rule: str
    condition: Json | None = None
    expression: Expression | None = None
    output: str | None = None
    loopback: Json | None = None


@dataclass
class Port:
    """Where one input of a node comes from. `kind` is a port type of the protocol, or "edges"."""

    kind: str
    source: Any  # the literal, variable name, Expression, (node id, output key), or list of edges
    optional: bool = False
    variables: set[str] = dataclasses.field(default_factory=set)  # what it reads
    nodes: set[str] = dataclasses.field(default_factory=set)


@dataclass(eq=False)
class Loop:
    """An undeclared cycle. It goes round again, or lets the run leave it, once its whole body has settled."""

    head: str
    body: list[str]
    back_edges: list[Edge]


@dataclass(eq=False)
class Node:
    id: str
    field: str
    type: "NodeType"
    document: Json
    ports: dict[str, Port]
    incoming: list[Edge] = dataclasses.field(default_factory=list)  # forward edges only
    outgoing: list[Edge] = dataclasses.field(default_factory=list)
    ancestors: set[str] = dataclasses.field(default_factory=set)
    waits_for: list[Loop] = dataclasses.field(default_factory=list)  # the loops that its incoming edges leave
    failure_routes: list[Edge] = dataclasses.field(default_factory=list)
    always_reached: bool = True  # unless something before it fails
    loopback: Edge | None = None
    region: list[str] = dataclasses.field(default_factory=list)  # what its loopback runs again
    history_port: str | None = None

    @property
    def config(self) -> Json:
        return self.document["config"]

    @property
    def name(self) -> str:
        return self.document["name"]


@dataclass(eq=False)
class Workflow:
    document: Json
    fixture: bool
    nodes: dict[str, Node]  # in the definition's order
    edges: list[Edge]
    order: list[Node] = dataclasses.field(default_factory=list)  # each node after all that it waits for
    loops: list[Loop] = dataclasses.field(default_factory=list)  # inner ones first

    def __post_init__(self) -> None:
        self.id: str = self.document["id"]
        self.variables: dict[str, Json] = {variable["name"]: variable for variable in self.document["variables"]}
        self.defaults = {name: spec["defaultValue"] for name, spec in self.variables.items() if "defaultValue" in spec}
        self.sensitive = {name for name, spec in self.variables.items() if spec.get("sensitive")}
        self.written = {name for node in self.nodes.values() for name in node.type.writes(node)}
        self.startable: bool = self.document["metadata"].get("customProperties", {}).get("startable") is True

    def shown_document(self) -> Json:
        """The definition without the defaults of its sensitive variables."""
        variables = [
            spec | {"defaultValue": MASK} if name in self.sensitive and name in self.defaults else spec
            for name, spec in self.variables.items()
        ]
        return self.document | {"variables": variables}

    def require(self, fan_out: FanOut) -> None:
        # In reverse, so that a dispatch's missing `agents.fanOut` is named before its supervisor's lesser need.
        for node in reversed(self.order):
            node.type.require(node, fan_out)
