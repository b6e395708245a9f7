"""The nodes that start child runs: `core.dispatch` and `core.subWorkflow`."""

from collections import Counter
from collections.abc import Iterable

from openwop_host.engine import known, limits
from openwop_host.engine.children import Harvest, Joined, Plan, StartChildren, Worker, read_mapping
from openwop_host.engine.commands import Resolution
from openwop_host.engine.dataflow import Read, of_port
from openwop_host.engine.errors import Fault, Refusal, invalid
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.joins import FAILURE_MODES, JOIN_MODES, JoinPolicy
from openwop_host.engine.masking import Value, collect, gather, pack, plain, unpack
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.nodes.interrupts import take_answer
from openwop_host.engine.nodes.supervisor import Supervisor
from openwop_host.engine.schemas import BOOLEAN, ID, NAME, closed, integer, mapping, one_of, suggest
from openwop_host.engine.state import Decision
from openwop_host.engine.step import Step
from openwop_host.engine.values import Json, loads
from openwop_host.engine.workflow import REQUESTED_BY, Node, Workflow

_MAPPING = mapping(NAME)
_COUNT = integer(1, 2**31 - 1)


class Parent(NodeType):
    has_children = True
    can_be_cut = False
    can_be_disabled = False  # its children may hold gates

    def worker(self, node: Node, workflow_id: str) -> Worker:
        """A worker's own mapping replaces the default one."""
        config = node.config
        return Worker(
            config.get("perWorkerInputMappings", {}).get(workflow_id, config.get("inputMapping", {})),
            config.get("perWorkerOutputMappings", {}).get(workflow_id, config.get("outputMapping", {})),
        )

    def named_workers(self, workflow: Workflow, node: Node) -> list[str]:
        """The workflows that the definition itself names as this node's children."""
        raise NotImplementedError

    def _mappings(self, node: Node, direction: str) -> list[dict[str, str]]:
        own = node.config.get(f"perWorker{direction.title()}Mappings", {})
        return [node.config.get(f"{direction}Mapping", {}), *own.values()]

    def writes(self, node: Node) -> Iterable[str]:
        return [name for harvested in self._mappings(node, "output") for name in harvested]

    def hands_on(self, node: Node) -> Iterable[str]:
        return {name for fed in self._mappings(node, "input") for name in fed.values()}

    def join_policy(self, node: Node) -> JoinPolicy:
        return _policy(node)

    def starts_requests(self, workflow: Workflow, node: Node) -> bool:
        """Whether each child is a request of its own, and not a part of this run's."""
        return False

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        known = {*workflow.variables, *workflow.written, REQUESTED_BY}
        for name in sorted(set(self.hands_on(node)) - known):
            yield Fault(f"{node.field}.config.inputMapping", f"there is no variable {name}{suggest(name, known)}")

    def _start_children(self, step: Step, plan: Plan, children: list[tuple[str, Value]]) -> None:
        plan.starts_requests = self.starts_requests(step.machine.workflow, step.node)
        for workflow_id in dict.fromkeys(workflow_id for workflow_id, _ in children):
            worker = plan.workers[workflow_id] = self.worker(step.node, workflow_id)
            worker.inputs = pack(gather(read_mapping(step.state, worker.input_mapping)))
        step.machine.commands.append(StartChildren(step.node.id, step.progress.activation, plan, children))

    def receive(self, step: Step, reply: Refusal | Harvest | Joined) -> None:
        if isinstance(reply, Refusal):
            raise reply
        for name, value in (reply if isinstance(reply, Harvest) else reply.harvest).variables.items():
            step.write(name, value)
        if isinstance(reply, Joined):
            self._join(step, reply)

    def _join(self, step: Step, joined: Joined) -> None:
        raise NotImplementedError


def _failure(joined: Joined) -> Refusal:
    """The protocol has no code for a failed join, so it takes that of the child that settled it."""
    last = next(child.shown for child in joined.children if child.shown["childRunId"] == joined.merge_order[-1])
    error = last.get("error", {"code": "run_terminal", "message": "It was cancelled."})
    message = f"The child run for item {last['index']} did not complete. {error['message']}"
    known.remember([children := collect(joined.children).shown])
    return Refusal(error["code"], message, reason="child_failed", children=children)


class SubWorkflow(Parent):
    settings = {
        "workflowId": ID,
        "waitForCompletion": one_of(True),
        "onChildFailure": one_of("fail-parent", "absorb"),
        "inputMapping": _MAPPING,
        "outputMapping": _MAPPING,
        "propagateCancellation": BOOLEAN,
    }
    required = ("workflowId",)
    config_only = tuple(settings)

    def named_workers(self, workflow: Workflow, node: Node) -> list[str]:
        return [node.config["workflowId"]]

    def start(self, step: Step) -> None:
        config = step.node.config
        policy = JoinPolicy(on_child_failure="absorb" if config.get("onChildFailure") == "absorb" else "fail-fast")
        plan = Plan({}, policy, 1, outlives_parent=not config.get("propagateCancellation", True))
        self._start_children(step, plan, [(config["workflowId"], plain({}))])

    def _join(self, step: Step, joined: Joined) -> None:
        if joined.outcome == "failed":
            raise _failure(joined)
        step.complete(joined.children[0])


class Dispatch(Parent):
    settings = {
        "fanOutPolicy": one_of("sequential", "reject", "parallel"),
        "joinPolicy": closed(mode=one_of(*JOIN_MODES), quorum=_COUNT, onChildFailure=one_of(*FAILURE_MODES)),
        "maxConcurrency": _COUNT,
        "iterationCap": _COUNT,
        "askUserRouting": one_of("auto", "clarification"),
        "workerDispatchModel": one_of("child-run"),
        "inputMapping": _MAPPING,
        "outputMapping": _MAPPING,
        "perWorkerInputMappings": mapping(_MAPPING),
        "perWorkerOutputMappings": mapping(_MAPPING),
    }
    config_only = tuple(settings)

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        yield from super().faults(workflow, node)
        field, join = f"{node.field}.config", node.config.get("joinPolicy", {})
        if len(_supervisors(workflow, node)) != 1:
            yield Fault(node.field, "needs an edge from exactly one core.orchestrator.supervisor")
        for name in ("joinPolicy", "maxConcurrency"):
            if name in node.config and not _is_parallel(node):
                yield Fault(f"{field}.{name}", "goes only with fanOutPolicy: parallel")
        if ("quorum" in join) != (join.get("mode") == "quorum"):
            yield Fault(f"{field}.joinPolicy.quorum", "is required with the mode quorum, and goes with no other")

    def require(self, node: Node, fan_out: FanOut) -> None:
        if _is_parallel(node):
            fan_out.require_parallel(_policy(node), f"{node.field}.config")

    def supervisor(self, workflow: Workflow, node: Node) -> tuple[Node, Supervisor]:
        [found] = _supervisors(workflow, node)
        assert isinstance(found.type, Supervisor)
        return found, found.type

    def named_workers(self, workflow: Workflow, node: Node) -> list[str]:
        found, supervisor = self.supervisor(workflow, node)
        return supervisor.named_workers(found)

    def handed_down(self, workflow: Workflow, node: Node) -> list[Read]:
        return super().handed_down(workflow, node) + of_port(
            workflow, self.supervisor(workflow, node)[0].ports.get("items")
        )

    def _is_open_ended(self, workflow: Workflow, node: Node) -> bool:
        found, _ = self.supervisor(workflow, node)
        return not {"items", "url"}.isdisjoint([*found.config, *found.ports])

    def starts_requests(self, workflow: Workflow, node: Node) -> bool:
        return self._is_open_ended(workflow, node) and not _policy(node).counts

    def shares_request_between_children(self, workflow: Workflow, node: Node) -> bool:
        if self._is_open_ended(workflow, node):
            return _policy(node).counts
        return len(self.supervisor(workflow, node)[0].config.get("workers", ())) > 1

    def start(self, step: Step) -> None:
        found, supervisor = self.supervisor(step.machine.workflow, step.node)
        recorded = step.state.node(found.id).decision
        if not recorded:
            raise invalid("decision", "the supervisor has not made one", reason="no_pending_decision")
        decision = _decided(step, recorded)
        if decision.real["kind"] == "terminate":
            # The last turn's results stay, for the steps that follow.
            earlier = step.progress.result if step.progress.outputs else plain({"children": []})
            step.complete(earlier.map(lambda outputs: outputs | {"terminated": True}))
        elif decision.real["kind"] == "ask-user":
            settings = Step(step.machine, found).settings
            step.suspend(
                "clarification",
                {"questions": [{"id": "answer", "question": decision.shown["prompt"]}]},
                routing=supervisor.routing(found, settings),
                timeout_ms=settings.real.get("askTimeoutMs", 0),
                settings=GateSettings(decision.shown["prompt"][:500]),
            )
        else:
            plan = Plan({}, _policy(step.node), 1, recorded.sequence)
            plan.chosen_by_caller = supervisor.caller_chooses(step.machine.workflow, found, step.state)
            self._dispatch(step, plan, decision)

    def _dispatch(self, step: Step, plan: Plan, decision: Value) -> None:
        machine, config, workers = step.machine, step.node.config, decision.real["nextWorkerIds"]
        items = _items(decision, machine.fan_out)
        self.require(step.node, machine.fan_out)
        if config.get("fanOutPolicy") == "reject" and len(workers) > 1:
            raise invalid(
                "nextWorkerIds", "names several workers, which this node rejects", reason="fan_out_unsupported"
            )
        if plan.policy.quorum > len(workers):
            raise invalid("joinPolicy.quorum", f"is more than the {len(workers)} worker(s)", reason="quorum_too_large")
        if step.state.workers_named > config.get("iterationCap", step.state.workers_named):
            named, node_id = step.state.workers_named, step.node.id
            machine.breach("loop-iterations", "loop_limit_exceeded", config["iterationCap"], named, node_id)
            return
        if _is_parallel(step.node):
            plan.sequential = False
            plan.window = min(config.get("maxConcurrency", limits.CHILDREN), machine.fan_out.max_fan_out)
            if len(workers) > 1:
                sizes = {"childCount": len(workers), "maxConcurrency": plan.window}
                payload = {"fanOutPolicy": "parallel", **sizes, "joinMode": plan.policy.mode}
                machine.emit("dispatch.fanned-out", payload, step.node.id, cause=plan.cause)
        self._start_children(step, plan, list(zip(workers, items, strict=True)))

    def _join(self, step: Step, joined: Joined) -> None:
        found, _ = self.supervisor(step.machine.workflow, step.node)
        recorded = step.state.node(found.id).decision
        assert recorded
        worker_count = recorded.worker_count
        if _is_parallel(step.node) and worker_count > 1:
            ended = Counter(child.real["childStatus"] for child in joined.children)
            counts = {f"{status}Count": ended[status] for status in ("completed", "failed", "cancelled")}
            payload = {"joinOutcome": joined.outcome, **counts, "mergeOrder": joined.merge_order}
            step.machine.emit("dispatch.joined", payload, step.node.id, cause=recorded.sequence)
        if joined.outcome == "failed":
            raise _failure(joined)
        outputs = {"joinOutcome": plain(joined.outcome), "children": collect(joined.children)}
        if not _is_parallel(step.node) or worker_count == 1:
            outputs |= {name: joined.children[-1].pick(name) for name in ("childRunId", "childStatus")}
        step.complete(gather(outputs))

    def resolve(self, step: Step, resolution: Resolution) -> None:
        take_answer(step, resolution)
        step.complete(plain({"answer": resolution.resume_value["answers"][0]["answer"]}))


def _decided(step: Step, recorded: Decision) -> Value:
    """Its items need not be parsed again if it was made in this move."""
    for event in reversed(step.machine.events):
        if event.sequence == recorded.sequence:
            return Value(event.private.get("decision", event.payload["decision"]), event.payload["decision"])
    return unpack(loads(recorded.packed))


def _supervisors(workflow: Workflow, node: Node) -> list[Node]:
    sources = dict.fromkeys(workflow.nodes[edge.source] for edge in node.incoming)
    return [source for source in sources if isinstance(source.type, Supervisor)]


def _is_parallel(node: Node) -> bool:
    return node.config.get("fanOutPolicy") == "parallel"


def _policy(node: Node) -> JoinPolicy:
    if not _is_parallel(node):
        return JoinPolicy(on_child_failure="fail-fast")  # a rejected step must stop those after it
    join: Json = node.config.get("joinPolicy", {})
    return JoinPolicy(join.get("mode", "wait-all"), join.get("onChildFailure", "collect"), join.get("quorum", 1))


def _items(decision: Value, fan_out: FanOut) -> list[Value]:
    count, real = len(decision.real["nextWorkerIds"]), decision.real.get("nextWorkerInputs")
    if not real:
        return [plain({})] * count
    fan_out.require_per_item_input("nextWorkerInputs")
    if len(real) != count:
        raise invalid("nextWorkerInputs", f"has {len(real)} item(s) for {count} worker(s)", reason="length_mismatch")
    return list(map(Value, real, decision.shown["nextWorkerInputs"]))
