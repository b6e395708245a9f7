"""Moves one run forward until it must wait, recording events and the commands for its driver."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from openwop_host.engine import budget, graph, known, limits, steps
from openwop_host.engine.children import ContinueChildren, Ended, StopChildren
from openwop_host.engine.commands import CloseInterrupt, Command, NewRound, Resolution
from openwop_host.engine.errors import Refusal
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.masking import MASK, Value
from openwop_host.engine.state import ACTIVE, Event, RunState, apply
from openwop_host.engine.step import Step
from openwop_host.engine.values import Json, same
from openwop_host.engine.workflow import Loop, Node, Workflow

_UNNEEDED = {"unneeded": True}


def _too_much_data(limit: int, when: str) -> Refusal:
    message = f"A run may record {limit // 2**20} MiB {when}. Each node that passes a value on records it again."
    return Refusal("validation_error", message, reason="too_much_data")


class _Starting(Step):
    """Only a start is refused for its size. What a node has waited for, such as a vote, is always recorded."""

    @cached_property
    def inputs(self) -> Value:
        given = super().inputs
        self.machine.afford([self.node.config, *given.real.values()])
        return given


class Machine:
    def __init__(
        self,
        workflow: Workflow,
        run_id: str,
        state: RunState,
        *,
        next_sequence: int,
        now: int,
        tenant: str,
        fan_out: FanOut,
    ) -> None:
        self.workflow = workflow
        self.run_id = run_id
        self.state = state
        self.next_sequence = next_sequence
        self.now = now
        self.tenant = tenant
        self.fan_out = fan_out
        self.free_edits = True  # a parent run may have relied on the data
        self.corrections = 0  # how often the request was corrected before this run
        self.children_ask: Callable[[Node], bool] = lambda node: False  # whether a step is still to come below it
        self.events: list[Event] = []
        self.commands: list[Command] = []
        self.work = budget.Allowance()  # of this move, as is the next
        self.recorded = 0

    def emit(
        self,
        type_: str,
        payload: Json,
        node_id: str | None = None,
        private: Json | None = None,
        cause: int | None = None,
    ) -> None:
        if size := budget.size_of([payload, private]):
            private, self.recorded = (private or {}) | {"size": size}, self.recorded + size
        event = Event(self.next_sequence, type_, self.now, payload, node_id, private or {}, cause)
        self.next_sequence += 1
        apply(self.state, event)
        self.events.append(event)

    def afford(self, values: Iterable[Any], copies: int = 0) -> None:
        """Refuses values that are too much to record now, or of which so many `copies` are too much for the run."""
        extra, size = limits.BYTES_PER_CHILD * self.state.workers_named, 0
        for value in values:
            budget.spend(0)
            if not (more := budget.size_of(value)):
                continue
            budget.spend(more // budget.BYTES_PER_STEP)
            size += more
            if self.state.recorded + size * (copies or 1) > limits.RUN_BYTES + extra:
                raise _too_much_data(limits.RUN_BYTES, "in all")
            if self.recorded + size > limits.MOVE_BYTES + extra:
                raise _too_much_data(limits.MOVE_BYTES, "without waiting in between")

    @property
    def weight(self) -> int:
        """How many light runs could have been started in the time of this move."""
        return self.recorded // limits.LIGHT_RUN_BYTES + (limits.WORK - self.work.left) // limits.LIGHT_RUN_WORK

    def wire_id(self, opaque: str) -> str:
        return f"{self.tenant}/{opaque}"

    # What can happen to a run from outside. Each leaves it ended, or waiting for the next of these.

    def start(
        self, inputs: Value, started: Json, configurable: Json | None = None, refusal: Refusal | None = None
    ) -> None:
        """A child whose inputs were refused still starts, and fails at once, so that its parent hears why."""
        workflow = self.workflow
        known.remember(inputs.real.values())
        masked = {
            name: shown
            for name, shown in inputs.shown.items()
            if inputs.has_secret and not same(shown, inputs.real[name])
        }
        masked |= dict.fromkeys(workflow.sensitive & {*workflow.defaults, *inputs.real}, MASK)
        private = {
            "defaults": {name: value for name, value in workflow.defaults.items() if name not in inputs.real},
            "inputs": inputs.real if masked else None,
            "masked": masked,
            "requester": self.state.requester,  # as the driver has looked it up
            "configurable": configurable,
            "deadline": self._deadline(configurable),
        }
        shown = {name: masked.get(name, value) for name, value in inputs.real.items()}
        payload = {"workflowId": workflow.id, "inputs": shown, **started}
        self.emit("run.started", payload, private={key: value for key, value in private.items() if value})
        if refusal:
            self.fail(refusal.record())
        self.advance()

    def resolve(self, node_id: str, resolution: Resolution) -> None:
        node = self.workflow.nodes[node_id]
        self._act(node, lambda step: node.type.resolve(step, resolution))
        self.advance()

    def awaits(self, node_id: str, activation: int) -> bool:
        """False once a cancel, a pause or a retry has overtaken the work that this start of the node asked for."""
        progress = self.state.node(node_id)
        return progress.status == "running" and progress.activation == activation and not progress.retrying

    def deliver(self, node_id: str, activation: int, reply: Any) -> None:
        if self.awaits(node_id, activation):
            node = self.workflow.nodes[node_id]
            self._act(node, lambda step: node.type.receive(step, reply))
            self.advance()

    def tick(self, votes_of: Callable[[str], list[Json]]) -> None:
        """Act on every time that has come, in the order in which they came."""
        while (due := self.state.next_due()) is not None and due <= self.now:
            if due == self.state.deadline and not self.state.paused:
                self._time_out()
                return
            node_id, progress = next(
                (node_id, progress)
                for node_id, progress in self.state.nodes.items()
                if progress.due_at == due and not (self.state.paused and progress.retrying)
            )
            node = self.workflow.nodes[node_id]
            if progress.retrying:
                self._start(node, attempt=progress.attempt + 1)
                self.advance()
            elif progress.waiting_for:
                self.resolve(node_id, Resolution("timeout", votes=votes_of(progress.interrupt_id or "")))
            else:
                self.deliver(node_id, progress.activation, None)

    def hurry(self) -> None:
        """Make at once each attempt that is waiting for its time."""
        self._refuse_if_ended()
        if self.state.paused:
            raise Refusal("run_state_conflict", "This run is paused.", runStatus="paused")
        for node in self.workflow.order:
            if (progress := self.state.node(node.id)).retrying:
                self._start(node, attempt=progress.attempt + 1)
                self.advance()

    def cancel(self, outcome: str = "cancelled", **payload: Any) -> None:
        self._refuse_if_ended()
        self._end("run.cancelled", payload, outcome)

    def pause(self, drain_policy: str, reason: str | None) -> None:
        self._refuse_if_ended()
        if self.state.paused:
            raise Refusal("run_state_conflict", "This run is already paused.", runStatus="paused")
        payload: Json = {"drainPolicy": drain_policy} | ({"reason": reason} if reason else {})
        running = [node for node in self.workflow.order if self.state.node(node.id).status == "running"]
        cut = [node.id for node in running if drain_policy == "immediate" and node.type.can_be_cut]
        if cut:
            payload |= {"interruptedNodeId": cut[0], "interruptedAttempt": self.state.nodes[cut[0]].attempt + 1}
        self.emit("run.paused", payload, private={"cut": cut})

    def resume(self, reason: str | None) -> None:
        self._refuse_if_ended()
        if not self.state.paused:
            raise Refusal("run_state_conflict", "This run is not paused.", runStatus=self.state.status)
        self.emit("run.resumed", {"reason": reason} if reason else {})
        if self.state.deadline and self.state.deadline <= self.now:
            self._time_out()
        for node_id, progress in self.state.nodes.items():
            if progress.status == "running" and self.workflow.nodes[node_id].type.has_children:
                self.commands.append(ContinueChildren(progress.activation))
        self.advance()

    def restore(self, options: Json) -> None:
        """Go on from copied history. Whatever was in flight there, or was being cancelled, starts afresh."""
        cut = [node_id for node_id, node in self.state.nodes.items() if node.status in (*ACTIVE, "cancelled")]
        configurable = options.get("configurable", self.state.configurable)
        labels = {key: options[key] for key in ("tags", "metadata") if key in options}
        private = {"cut": cut, "labels": labels, "configurable": configurable, "deadline": self._deadline(configurable)}
        self.recorded = 0  # the history was paid for once
        self.emit("run.restored-from-snapshot", {"snapshotSeq": self.next_sequence - 1}, private=private)
        self.advance()

    def _deadline(self, configurable: Json | None) -> int | None:
        asked = (configurable or {}).get("run", {}).get("runTimeoutMs")
        timeouts = self.workflow.document["settings"].get("timeout"), asked
        return min((self.now + timeout for timeout in timeouts if timeout), default=None)

    def _refuse_if_ended(self) -> None:
        if outcome := self.state.outcome:
            raise Refusal("run_terminal", f"This run has already ended as {outcome}.", runStatus=outcome)

    # Walking the graph

    def advance(self) -> None:
        with self.work:
            self._advance()

    def _advance(self) -> None:
        while not self.state.outcome and not self.state.paused:
            try:
                self._close_unneeded()
                if failed := graph.unrouted_failure(self.workflow, self.state):
                    self.fail(self.state.nodes[failed].error or {}, failed)
                    return
                moved = self._sweep()
            except Refusal as refusal:  # an edge's condition could not be evaluated
                self.fail(refusal.record())
                return
            if not moved:
                self._complete_if_done()
                return

    def _close_unneeded(self) -> None:
        if not self.workflow.has_bypass or self.workflow.fixture:
            return
        for node in steps.unneeded(self.workflow, self.state):
            if not (node.type.is_step or self.children_ask(node)):
                continue
            if self.state.node(node.id).status == "pending":
                self.emit("node.skipped", {"nodeId": node.id, "reason": "not_needed"}, node.id, _UNNEEDED)
            else:
                self.stop(node.id, "not_needed", _UNNEEDED)

    def _sweep(self) -> bool:
        """Start or skip whatever is ready. Returns whether anything was."""
        if loop := graph.due_loop(self.workflow, self.state):
            self._go_round(loop)
            return True
        return self._visit(self.workflow.order)

    def _visit(self, nodes: list[Node]) -> bool:
        moved = False
        for node in nodes:
            if self.state.node(node.id).status != "pending":
                continue
            verdict = graph.verdict(node, self.state)
            if verdict == "skip":
                self.emit("node.skipped", {"nodeId": node.id, "reason": "trigger-rule-not-met"}, node.id)
            elif verdict == "run":
                progress = self.state.node(node.id)
                self._start(node, attempt=progress.attempt if progress.cut else 0)
                if self.state.outcome or self.state.nodes[node.id].status == "failed":
                    return True
            moved |= verdict != "wait"
        return moved

    def _go_round(self, loop: Loop) -> None:
        limit = self.state.limit("maxLoopIterations", limits.LOOP_ITERATIONS)
        rounds = self.state.nodes[loop.head].visits + 1
        if rounds > limit:
            self.breach("loop-iterations", "loop_limit_exceeded", limit, rounds, loop.head)
        else:
            if not self.workflow.nodes[loop.head].type.leads_loop:  # a supervisor's turns add to each other
                self.commands.append(NewRound(loop.body))
            self._start(self.workflow.nodes[loop.head], rearmed=loop.body)

    def _start(self, node: Node, attempt: int = 0, rearmed: list[str] | None = None) -> None:
        progress, limit = self.state.node(node.id), self.state.limit("recursionLimit", limits.NODE_EXECUTIONS)
        if self.state.executions >= limit and not progress.retrying and not progress.cut:
            self.breach("node-executions", "recursion_limit_exceeded", limit, self.state.executions + 1, node.id)
            return
        if self.state.recorded > limits.RUN_BYTES + limits.BYTES_PER_CHILD * self.state.workers_named:
            self.fail(_too_much_data(limits.RUN_BYTES, "in all").record(), node.id)
            return
        private: Json = {"rearmed": rearmed} if rearmed else {}
        if not node.document.get("disabled") and (wait := node.type.sleeps_for(Step(self, node))) is not None:
            private["dueAt"] = self.now + wait
        payload = {"nodeId": node.id, "typeId": node.document["typeId"], "attempt": attempt}
        self.emit("node.started", payload, node.id, private)
        self._run_node(node)

    def _run_node(self, node: Node) -> None:
        # A disabled node passes, so that it cannot make the run skip a gate behind it.
        self._act(node, Step.complete if node.document.get("disabled") else node.type.start, _Starting)

    def _act(self, node: Node, action: Callable[[Step], None], kind: type[Step] = Step) -> None:
        step = kind(self, node)
        try:
            with self.work:
                action(step)
        except Refusal as refusal:
            step.fail(refusal)

    # Ending

    def _complete_if_done(self) -> None:
        state = self.state
        if any(node.status in ACTIVE for node in state.nodes.values()) and not graph.terminated(self.workflow, state):
            return
        terminals = [node.id for node in self.workflow.nodes.values() if not node.outgoing]
        outputs = {end: state.node(end).result.shown for end in terminals if state.node(end).status == "completed"}
        payload: Json = {"outputs": outputs}
        if not outputs and not any(node.status == "failed" for node in state.nodes.values()):
            payload["skippedTerminals"] = terminals
        self._end("run.completed", payload, "cancelled")  # only a supervisor's `terminate` leaves anything in flight

    def _time_out(self) -> None:
        limit = (self.state.deadline or 0) - self.state.started_at
        self.breach("run-duration", "run_timeout", limit, max(self.now - self.state.started_at, limit + 1))

    def breach(self, kind: str, code: str, limit: int, observed: int, node_id: str | None = None) -> None:
        payload = {"kind": kind, "limit": limit, "observed": observed} | ({"nodeId": node_id} if node_id else {})
        self.emit("cap.breached", payload, node_id)
        self.fail(Refusal(code, f"The run passed its limit of {limit} for {kind}.", reason=kind).record(), node_id)

    def fail(self, error: Json, node_id: str | None = None) -> None:
        payload = {"error": error} | ({"failedNodeId": node_id} if node_id else {})
        self._end("run.failed", payload, "timeout" if error["code"] == "run_timeout" else "not_needed")

    def _end(self, type_: str, payload: Json, outcome: str) -> None:
        for node_id in self.state.nodes:
            self.stop(node_id, outcome)
        self.emit(type_, payload | {"durationMs": max(0, self.now - self.state.started_at)})
        self.commands.append(Ended(payload.get("skippedTerminals")))

    def stop(self, node_id: str, outcome: str, private: Json | None = None) -> None:
        """Cancel a node if it is in flight. `outcome` is what its inbox item will say."""
        progress = self.state.node(node_id)
        if progress.status not in ACTIVE:
            return
        if progress.waiting_for and progress.interrupt_id:
            self.commands.append(CloseInterrupt(progress.interrupt_id, outcome))
        elif self.workflow.nodes[node_id].type.has_children:
            self.commands.append(StopChildren(progress.activation, outcome))
        self.emit("node.cancelled", {"nodeId": node_id, "reason": outcome}, node_id, private)
