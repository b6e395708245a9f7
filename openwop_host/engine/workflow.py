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
    from openwop_host.engine.policy.model import Policy

FAILURE_RULES = ("any_failed", "all_complete")
# Every workflow takes this input, so that a client can always say on whose behalf it asks.
REQUESTED_BY = "requestedBy"
# And this one, the caller's own name for the request, unless it has a variable of that name.
REFERENCE = "reference"
# How long a receipt lasts: an input of the built-in workflow, and a setting of any other.
VALID_FOR, PLAIN_APPROVAL = "validForMs", "approval"
# What an expression can read of `requester`.
REQUESTER_FACTS = ("subject", "email", "name", "manager", "groups", "roles")
EVERYONE = "everyone"  # in `startableBy`
ENDED = ""  # in `Node.requires`, in place of an output: how the node ended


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
    chooses_gates: bool = False  # its condition bears on whether a gate is asked


@dataclass
class Port:
    """Where one input of a node comes from. `kind` is a port type of the protocol, or "edges"."""

    kind: str
    source: Any  # the literal, variable name, Expression, (node id, output key), or list of edges
    optional: bool = False
    variables: set[str] = dataclasses.field(default_factory=set)  # what it reads
    nodes: set[str] = dataclasses.field(default_factory=set)
    reads_requester: bool = False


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
    requires: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)  # of nodes' outputs, if it is to run
    chooses_gates: bool = False  # its outputs bear on whether a gate is asked, or who is asked there
    loopback: Edge | None = None
    region: list[str] = dataclasses.field(default_factory=list)  # what its loopback runs again
    history_port: str | None = None

    @property
    def config(self) -> Json:
        return self.document["config"]

    def fixed(self, setting: str) -> Any:
        """A setting that the definition itself gives, or None."""
        port = self.ports.get(setting)
        return port.source if port and port.kind == "static" else self.config.get(setting)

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
    policy: "Policy | None" = None  # which it carries out

    def __post_init__(self) -> None:
        self.id: str = self.document["id"]
        self.variables: dict[str, Json] = {variable["name"]: variable for variable in self.document["variables"]}
        self.defaults = {name: spec["defaultValue"] for name, spec in self.variables.items() if "defaultValue" in spec}
        self.sensitive = {name for name, spec in self.variables.items() if spec.get("sensitive")}
        self.written = {name for node in self.nodes.values() for name in node.type.writes(node)}
        self.steps = [node for node in self.nodes.values() if node.type.is_step]
        self.has_children = any(node.type.has_children for node in self.nodes.values())
        self.reads_requester = any(port.reads_requester for node in self.nodes.values() for port in node.ports.values())
        self.has_rounds = any(edge.loopback for edge in self.edges)
        self.has_bypass = any(edge.rule in ("any_success", *FAILURE_RULES) for edge in self.edges)
        own_settings = self.document["metadata"].get("customProperties", {})
        self.startable: bool = own_settings.get("startable") is True
        self.startable_by: list[str] = own_settings.get("startableBy", [])
        self.owners: list[str] = own_settings.get("owners", [])  # refs of those who answer for it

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
