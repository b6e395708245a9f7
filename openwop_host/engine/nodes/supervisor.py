"""`core.orchestrator.supervisor`: each turn it records one decision, which `core.dispatch` carries out."""

from collections.abc import Iterator
from typing import Any

from openwop_host.engine import limits
from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Fault, Refusal, invalid
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.masking import MASK, Value, pack, plain, unpack
from openwop_host.engine.nodes.http import CallsHttp
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.ports import read_port
from openwop_host.engine.schemas import (
    ANY,
    BOOLEAN,
    DURATION,
    ID,
    NAME,
    OBJECT,
    TEXT,
    Schema,
    array,
    closed,
    tagged,
)
from openwop_host.engine.state import RunState
from openwop_host.engine.step import Step
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import Node, Workflow

DEFAULT_THRESHOLD = 0.7
_CONFIDENCE = {"type": "number", "minimum": 0, "maximum": 1}
_WORDS = TEXT | {"minLength": 1}
_DECISIONS = {
    "next-worker": closed(
        "nextWorkerIds",
        kind=ANY,
        nextWorkerIds=array(ID, 1, limits.CHILDREN),
        nextWorkerInputs=array(OBJECT, 0, limits.CHILDREN),
        confidence=_CONFIDENCE,
    ),
    "ask-user": closed("prompt", kind=ANY, prompt=_WORDS),
    "terminate": closed(
        kind=ANY,
        reason=_WORDS,
        confidence=_CONFIDENCE,
        successCriteria=array(closed("key", "met", key=NAME, met=BOOLEAN)),
    ),
}
_DECISION = tagged("kind", _DECISIONS)
_AGENTS_DECISION = Schema(_DECISION)
_DONE = {"kind": "terminate", "reason": "goal-reached"}


class Supervisor(CallsHttp, Routed):
    """It takes a fixed list of `workers`, or one worker for each of its `items`, or asks the agent at its `url`."""

    settings = {
        **Routed.settings,
        **CallsHttp.settings,
        "workers": array(ID, 1, limits.CHILDREN),
        "items": {"type": "array", "maxItems": limits.CHILDREN},
        "workflowId": ID,
        "itemInput": NAME,
        "context": ANY,
        "askTimeoutMs": DURATION,
    }
    fixture_settings = {
        "mockDispatchPlan": array(_DECISION),
        "mockDecisions": array(_DECISION),
        "mockConfidence": _CONFIDENCE,
        "mockPendingDecision": _DECISION,
    }
    required = ()
    config_only = (*Routed.config_only, "workers", "itemInput")
    leads_loop = True
    always_asks = False

    def faults(self, workflow: Workflow, node: Node) -> Iterator[Fault]:
        yield from super().faults(workflow, node)
        given, field = {*node.config, *node.ports}, f"{node.field}.config"
        shape = given & {"workers", "items", "workflowId", "url"}
        if shape not in ({"workers"}, {"items", "workflowId"}, {"url", "workers"}) and (shape or not workflow.fixture):
            yield Fault(
                field, "needs workers, or items with a workflowId, or a url with the workers that it may choose"
            )
        if "url" not in given:
            idle = given - {"workers", "items", "workflowId", "itemInput", *self.fixture_settings}
            yield from (Fault(f"{field}.{name}", "goes only with url") for name in sorted(idle))
        if "itemInput" in given and "items" not in given:
            yield Fault(f"{field}.itemInput", "goes only with items")
        if not any(workflow.nodes[edge.target].document["typeId"] == "core.dispatch" for edge in node.outgoing):
            yield Fault(node.field, "needs an edge to a core.dispatch")

    def require(self, node: Node, fan_out: FanOut) -> None:
        if "items" in node.config or "items" in node.ports:
            fan_out.require_per_item_input(node.field)

    def named_workers(self, node: Node) -> list[str]:
        config = node.config
        return [config["workflowId"]] if "workflowId" in config else list(dict.fromkeys(config.get("workers", [])))

    def caller_chooses(self, workflow: Workflow, node: Node, state: RunState) -> bool:
        """Whether the children's workflow was named by something other than the definition."""
        port = node.ports.get("workflowId")
        if not port or port.kind == "static":
            return False
        return port.kind != "variable" or read_port(port, state).real != workflow.defaults.get(port.source)

    def start(self, step: Step) -> None:
        settings = step.settings.real
        if "url" in settings:
            self.call(step, "POST", _briefing(step))
        elif not settings.keys() & {"workers", "items"}:
            self._consider(step, plain(_scripted(settings, step.progress.turns)))
        elif step.progress.turns:
            self._consider(step, plain(_DONE))
        else:
            self._consider(step, _first_decision(step.settings))

    def answered(self, step: Step, reply: Value) -> None:
        decision = reply.real["body"]
        faults = _AGENTS_DECISION.faults(decision, "decision")
        if not faults and not set(decision.get("nextWorkerIds", ())) <= set(step.node.config["workers"]):
            faults = [Fault("decision.nextWorkerIds", "names a workflow that is not among the supervisor's workers")]
        if faults:
            # What an agent that was told secrets says may repeat them, even in a key.
            fault = Fault("decision", "is not valid") if reply.has_secret else faults[0]
            raise invalid(fault.field, fault.problem, reason="bad_decision")
        self._consider(step, Value(decision, _masked(decision)) if reply.has_secret else plain(decision))

    def _consider(self, step: Step, decision: Value) -> None:
        settings = step.settings
        threshold = (step.state.configurable or {}).get("run", {}).get("escalationThreshold", DEFAULT_THRESHOLD)
        if not step.machine.workflow.fixture:  # a caller may ask for more review, never for less
            threshold = max(threshold, DEFAULT_THRESHOLD)
        scripted = settings.real.get("mockConfidence", 1) if not step.progress.turns else 1
        confidence = decision.real.get("confidence", scripted)
        if confidence >= threshold:
            self._record(step, decision)
            return
        agent_id = _agent_id(step.machine.workflow)
        step.suspend(
            "low-confidence",
            {"agentId": agent_id, "threshold": threshold, "observed": confidence, "decision": decision.shown},
            routing=self.routing(step.node, settings),
            timeout_ms=settings.real.get("askTimeoutMs", 0),
            kept={"decision": pack(decision)},
            settings=GateSettings(
                f"{step.node.name} is unsure of its next step",
                actions=["accept", "reject"],
                artifact_data=decision.shown,
            ),
        )

    def resolve(self, step: Step, resolution: Resolution) -> None:
        held, granted = unpack(step.progress.kept["decision"]), resolution.outcome == "granted"
        action = (resolution.resume_value or {"action": "timeout"})["action"]
        step.end_wait(resolution, resumes=granted, action=action, decision="granted" if granted else "rejected")
        if not granted:
            message = "The agent's decision was not approved."
            raise Refusal("approval_rejected", message, reason=resolution.outcome, votes=resolution.votes)
        self._record(step, held)

    def _record(self, step: Step, decision: Value) -> None:
        agent_id, turn = _agent_id(step.machine.workflow), step.progress.turns + 1
        payload = {"agentId": agent_id, "decision": decision.shown, "iteration": turn}
        private = {"decision": decision.real} if decision.has_secret else None
        step.machine.emit("orchestrator.decided", payload, step.node.id, private)
        step.complete(plain({"kind": decision.real["kind"]}))


def item_inputs(settings: Json) -> list[Json]:
    """Each child's own inputs: the item itself, or the item under the name in `itemInput`."""
    if "itemInput" in settings:
        return [{settings["itemInput"]: item} for item in settings["items"]]
    for index, item in enumerate(settings["items"]):
        if not isinstance(item, dict):
            raise invalid(f"items[{index}]", "must be of type object")
    return settings["items"]


def _first_decision(settings: Value) -> Value:
    real, shown = settings
    if "workers" in real:
        return plain({"kind": "next-worker", "nextWorkerIds": real["workers"]})
    if not real["items"]:
        return plain({"kind": "terminate", "reason": "no-items"})
    workers = [real["workflowId"]] * len(real["items"])
    decision = {"kind": "next-worker", "nextWorkerIds": workers, "nextWorkerInputs": item_inputs(real)}
    if not settings.has_secret:
        return plain(decision)
    try:
        seen = item_inputs(shown) if isinstance(shown["items"], list) else None
    except Refusal:  # a whole item is masked
        seen = None
    return Value(decision, decision | {"nextWorkerInputs": seen} if seen else _masked(decision))


def _masked(decision: Json) -> Json:
    hidden: Json = {name: MASK for name in ("prompt", "reason") if name in decision}
    if "nextWorkerInputs" in decision:
        hidden["nextWorkerInputs"] = [dict.fromkeys(item, MASK) for item in decision["nextWorkerInputs"]]
    return {name: value for name, value in decision.items() if name != "successCriteria"} | hidden


def _briefing(step: Step) -> Json:
    """What an outside agent is told. Its `context` is the author's choice, so it gets that unmasked."""
    machine = step.machine
    last = [machine.state.node(edge.target).result.shown for edge in step.node.outgoing]
    return {
        "runId": machine.wire_id(machine.run_id),
        "workflowId": machine.workflow.id,
        "iteration": step.progress.turns + 1,
        "workers": step.node.config["workers"],
        "context": step.settings.real.get("context"),
        "previous": next(filter(None, last), None),
    }


def _scripted(config: Json, turns: int) -> Any:
    """How upstream's test workflows decide."""
    default = config.get("mockPendingDecision", {"kind": "next-worker", "nextWorkerIds": ["conformance-noop"]})
    plan: Any = config.get("mockDispatchPlan", config.get("mockDecisions", [default]))
    return plan[turns] if turns < len(plan) else _DONE


def _agent_id(workflow: Workflow) -> str:
    """The protocol wants one for the whole run, so it is the first supervisor's."""
    first = next(node for node in workflow.nodes.values() if isinstance(node.type, Supervisor))
    return first.document.get("agent", {}).get("agentId", "openwop-inbox.supervisor")
