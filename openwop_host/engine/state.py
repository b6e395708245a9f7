"""A run's state is the fold of its events. `apply` is the only code that changes it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from openwop_host.engine import known, repeats, values
from openwop_host.engine.masking import Value, plain
from openwop_host.engine.repeats import Place
from openwop_host.engine.values import Json

TERMINAL = ("completed", "failed", "cancelled")
ACTIVE = ("running", "suspended")
# In order of precedence, for a run that waits for several things at once.
_WAITING_STATUS = {
    "approval": "waiting-approval",
    "low-confidence": "waiting-approval",
    "clarification": "waiting-input",
    "external-event": "waiting-external",
    "custom": "waiting-external",
}


_NOTHING = msgspec.Raw(b"{}")


class Event(msgspec.Struct):
    sequence: int
    type: str
    at: int  # milliseconds since 1970, like every time in the engine
    payload: Json  # exactly what clients get, so already masked
    node_id: str | None = None
    private: Json = {}  # what the fold needs and clients never see
    cause: int | None = None  # the sequence of the event that caused this one


class Decision(msgspec.Struct):
    sequence: int
    worker_count: int
    packed: msgspec.Raw  # parsed only when it is carried out, since it may list thousands of items


class NodeState(msgspec.Struct, omit_defaults=True):
    status: str = "pending"
    visits: int = 0
    attempt: int = 0
    activation: int = 0  # the sequence of its node.started; a reply to an earlier start is stale
    started_at: int = 0
    due_at: int | None = None
    retrying: bool = False
    cut: bool = False  # stopped by a pause or a fork, so its next start continues the same visit
    unneeded: bool = False  # closed or skipped because the run had gone on without it
    interrupt_id: str | None = None
    waiting_for: str | None = None
    kept: Json = {}  # what the node needs when its interrupt is resolved
    outputs: Json = {}
    masked: Json | None = None
    error: Json | None = None
    history: list[list[Json]] = []  # earlier rounds of a loopback that returns here, packed
    turns: int = 0  # a supervisor's decisions so far
    decision: Decision | None = None  # its latest

    @property
    def result(self) -> Value:
        return plain(self.outputs) if self.masked is None else Value(self.outputs, self.masked)


class RunState(msgspec.Struct, omit_defaults=True):
    started: Json = {}  # the payload of run.started, but for its inputs
    inputs: msgspec.Raw = _NOTHING  # as shown; only snapshots need them, so they stay unparsed
    started_at: int = 0
    configurable: Json | None = None
    deadline: int | None = None
    variables: Json = {}
    masked: Json = {}  # the shown form of the variables that hold a secret
    requester: Json | None = None  # only if an expression reads it
    nodes: dict[str, NodeState] = {}
    executions: int = 0
    agent_id: str | None = None
    workers_named: int = 0
    recorded: int = 0  # the size of its large events: see `budget`
    repeats: list[tuple[Place, Place]] = []  # only as stored
    paused: bool = False
    outcome: str | None = None
    ended_at: int | None = None
    error: Json | None = None

    @property
    def status(self) -> str:
        if self.outcome or self.paused:
            return self.outcome or "paused"
        waiting = waiting_at(self.nodes)
        return _WAITING_STATUS[waiting[0]] if waiting else "running"

    def node(self, node_id: str) -> NodeState:
        return self.nodes.get(node_id) or NodeState()

    def all_variables(self) -> Value:
        """A copy, since an expression may hand it on as a value, and values never change."""
        real = dict(self.variables)
        return Value(real, real | self.masked) if self.masked else plain(real)

    def limit(self, name: str, ceiling: float) -> Any:
        """A limit from the run's `configurable`, which can only lower ours."""
        return min((self.configurable or {}).get("run", {}).get(name, ceiling), ceiling)

    def next_due(self) -> int | None:
        if self.outcome:
            return None
        # A pause holds the run's own deadline and its retries back; a gate's deadline goes on.
        times = [node.due_at for node in self.nodes.values() if not (self.paused and node.retrying)]
        return min(filter(None, times if self.paused else [*times, self.deadline]), default=None)


class _NodeOutline(msgspec.Struct):
    status: str = "pending"
    waiting_for: str | None = None


class Outline(msgspec.Struct):
    """The parts of a stored `RunState` that a snapshot shows, read without parsing what may be large."""

    started: Json
    started_at: int
    inputs: msgspec.Raw = _NOTHING
    configurable: Json | None = None
    variables: dict[str, msgspec.Raw] = {}
    masked: dict[str, msgspec.Raw] = {}
    nodes: dict[str, _NodeOutline] = {}
    agent_id: str | None = None
    ended_at: int | None = None
    error: Json | None = None


def waiting_at(nodes: Mapping[str, NodeState | _NodeOutline]) -> tuple[str, str] | None:
    """The kind and node of the open interrupt that gives a run its status."""
    found = [(node.waiting_for, node_id) for node_id, node in nodes.items() if node.waiting_for]
    return min(found, key=lambda pair: list(_WAITING_STATUS).index(pair[0]), default=None)


load_outline = msgspec.json.Decoder(Outline, float_hook=values.number).decode
_decode_state = msgspec.json.Decoder(RunState, float_hook=values.number).decode


def load_state(stored: str | bytes, decode: Callable[[Any], RunState] = _decode_state) -> RunState:
    state = decode(stored)
    return repeats.put_back(state) if state.repeats else state


def dump_state(state: RunState, dumps: Callable[[Any], str] = values.dumps) -> str:
    """An ended run is stored without what only its nodes would read. The log keeps that, and it can be large."""
    if state.outcome:
        nodes = {
            name: NodeState(node.status, unneeded=node.unneeded, interrupt_id=node.interrupt_id)
            for name, node in state.nodes.items()
        }
        state = msgspec.structs.replace(state, nodes=nodes)
    elif state.recorded > repeats.LARGE_BYTES:
        state = repeats.left_out(state)
    return dumps(state)


def fold(events: Iterable[Event]) -> RunState:
    state = RunState()
    for event in events:
        apply(state, event)
    return state


def apply(state: RunState, event: Event) -> None:
    payload, private = event.payload, event.private
    state.recorded += private.get("size", 0)
    match event.type:
        case "run.started":
            state.started = {key: value for key, value in payload.items() if key != "inputs"}
            state.started_at, state.inputs = event.at, msgspec.Raw(known.encode(payload["inputs"]))
            state.configurable, state.deadline = private.get("configurable"), private.get("deadline")
            state.variables = private.get("defaults", {}) | private.get("inputs", payload["inputs"])
            state.masked, state.requester = dict(private.get("masked", {})), private.get("requester")
        case "run.completed" | "run.failed" | "run.cancelled":
            state.outcome, state.ended_at = event.type.removeprefix("run."), event.at
            state.error = payload.get("error")
        case "run.paused":
            state.paused = True
            _cut(state, private["cut"])
        case "run.restored-from-snapshot":
            state.paused, state.started = False, state.started | private["labels"]
            state.configurable, state.deadline = private["configurable"], private["deadline"]
            _cut(state, private["cut"])
        case "run.resumed":
            state.paused = False
        case "variable.changed":
            state.variables[payload["name"]] = private.get("next", payload["next"])
            state.masked.pop(payload["name"], None)
            if "next" in private:
                state.masked[payload["name"]] = payload["next"]
        case _ if event.node_id:
            _apply_to_node(state, state.nodes.setdefault(event.node_id, NodeState()), event)


def _apply_to_node(state: RunState, node: NodeState, event: Event) -> None:
    payload, private = event.payload, event.private
    match event.type:
        case "node.started":
            _rearm(state, private.get("rearmed", ()))
            if not node.retrying and not node.cut and "afresh" not in private:
                node.visits += 1
                state.executions += 1
            _settle(node, "running")
            node.attempt, node.activation, node.started_at = payload["attempt"], event.sequence, event.at
            node.due_at, node.error, node.decision = private.get("dueAt"), None, None
        case "orchestrator.decided":
            packed = [private["decision"], payload["decision"]] if "decision" in private else [payload["decision"]]
            workers = len(payload["decision"].get("nextWorkerIds", ()))
            node.turns, node.decision = (
                node.turns + 1,
                Decision(event.sequence, workers, msgspec.Raw(known.encode(packed))),
            )
            state.agent_id, state.workers_named = payload["agentId"], state.workers_named + workers
        case "node.retried":
            node.retrying, node.due_at = True, event.at + payload["delayMs"]
        case "node.suspended":
            node.status, node.waiting_for = "suspended", payload["kind"]
            node.interrupt_id = payload["interruptId"].rpartition("/")[2]
            node.due_at, node.kept = private.get("dueAt"), private.get("kept", {})
        case "node.resumed":
            _settle(node, "running")
        case "node.completed":
            _settle(node, "completed")
            node.outputs = (private if "outputs" in private else payload)["outputs"]
            node.masked = payload["outputs"] if "outputs" in private else None
            if loopback := payload.get("loopback") or private.get("loopback"):  # a policy's has no edge to name
                target = state.nodes.setdefault(loopback["targetNodeId"], NodeState())
                target.history = [*target.history, private["round"]]
                _rearm(state, loopback["rearmed"])
        case "node.failed":
            _settle(node, "failed")
            node.error = payload["error"]
        case "node.skipped" | "node.cancelled":
            _settle(node, event.type.removeprefix("node."))
            node.unneeded = "unneeded" in private


def _settle(node: NodeState, status: str) -> None:
    node.status, node.due_at, node.waiting_for, node.kept = status, None, None, {}
    node.retrying = node.cut = node.unneeded = False


def _cut(state: RunState, node_ids: Iterable[str]) -> None:
    for node_id in node_ids:
        _settle(state.nodes[node_id], "pending")
        state.nodes[node_id].cut = True


def _rearm(state: RunState, node_ids: Iterable[str]) -> None:
    for node_id in node_ids:
        if node_id in state.nodes:
            _settle(state.nodes[node_id], "pending")
