"""What a node can see of its run, and do to it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from openwop_host.engine import known
from openwop_host.engine.commands import CloseInterrupt, OpenInterrupt, Resolution, Routing
from openwop_host.engine.errors import Refusal
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.masking import MASK, Value, plain
from openwop_host.engine.ports import read_inputs
from openwop_host.engine.state import NodeState
from openwop_host.engine.values import ABSENT, Json
from openwop_host.engine.workflow import Node

if TYPE_CHECKING:
    from openwop_host.engine.machine import Machine

_NO_OUTPUTS = plain({})


class Step:
    def __init__(self, machine: "Machine", node: Node) -> None:
        self.machine = machine
        self.state = machine.state
        self.node = node

    @property
    def progress(self) -> NodeState:
        return self.state.node(self.node.id)

    @cached_property
    def inputs(self) -> Value:
        return read_inputs(self.node, self.state)

    @cached_property
    def settings(self) -> Value:
        """The node's config, with its inputs laid over it."""
        return self.node.type.settings_from(self.node, self.inputs)

    def emit(self, type_: str, private: Json | None = None, **payload: Any) -> None:
        self.machine.emit(type_, {"nodeId": self.node.id, **payload}, self.node.id, private)

    def write(self, name: str, value: Value) -> None:
        if name in self.machine.workflow.sensitive:
            value = Value(value.real, MASK)
        known.remember([value.real])
        payload = {"name": name, "next": value.shown}
        if name in self.state.variables:
            payload["previous"] = self.state.masked.get(name, self.state.variables[name])
        self.emit("variable.changed", {"next": value.real} if value.has_secret else None, **payload)

    def complete(self, outputs: Value = _NO_OUTPUTS, private: Json | None = None, **payload: Any) -> None:
        real, shown = outputs
        known.remember(real.values())
        hidden = self.node.document.get("outputSensitivity", {})
        if not isinstance(shown, dict):
            shown = dict.fromkeys(real, MASK)
        elif any(hidden.get(port) for port in real):
            shown = {port: MASK if hidden.get(port) else value for port, value in shown.items()}
        private = (private or {}) | ({} if shown is real else {"outputs": real})
        duration = max(0, self.machine.now - self.progress.started_at)
        self.emit("node.completed", private, outputs=shown, durationMs=duration, **payload)

    def fail(self, refusal: Refusal) -> None:
        self.emit("node.failed", error=refusal.record() | {"retryable": False}, attempts=self.progress.attempt + 1)

    def retry_or_fail(self, refusal: Refusal, *, attempts: int, first_ms: int = 500, longest_ms: int = 8_000) -> None:
        made = self.progress.attempt + 1
        if made >= attempts:
            self.fail(refusal)
        else:
            delay = min(first_ms * 2 ** (made - 1), longest_ms)
            self.emit("node.retried", attempt=made, delayMs=delay, lastError=refusal.record())

    def suspend(
        self,
        kind: str,
        data: Json,
        *,
        routing: Routing | None = None,
        timeout_ms: int = 0,
        resume_schema: Json | None = None,
        kept: Json | None = None,
        settings: GateSettings | None = None,
    ) -> None:
        machine, node_id, visit = self.machine, self.node.id, self.progress.visits
        interrupt_id, key = f"{machine.run_id}-{machine.next_sequence}", f"{machine.run_id}:{node_id}:{visit}"
        request: Json = {"kind": kind, "key": key, "data": data}
        private: Json = {"kept": kept} if kept else {}
        if resume_schema is not None:
            request["resumeSchema"] = resume_schema
        if timeout_ms:
            request["timeoutMs"], private["dueAt"] = timeout_ms, machine.now + timeout_ms
        machine.emit("interrupt.requested", request, node_id)
        self.emit("node.suspended", private, interruptId=machine.wire_id(interrupt_id), kind=kind, key=key, reason=kind)
        deadline = min(filter(None, [private.get("dueAt"), self.state.deadline]), default=None)
        settings = settings or GateSettings()
        settings.confirm_identity |= self.node.config.get("confirmIdentity") is True
        title = data.get("title") or settings.title or self.node.name
        command = OpenInterrupt(interrupt_id, node_id, visit, title, request, deadline, routing, settings)
        machine.commands.append(command)

    def end_wait(self, resolution: Resolution, *, resumes: bool, **recorded: Any) -> None:
        """Record how the node's interrupt ended. The caller then completes or fails the node."""
        machine, interrupt_id = self.machine, self.progress.interrupt_id or ""
        answer = {"interruptId": machine.wire_id(interrupt_id)}
        if resolution.resume_value is not ABSENT:
            answer["resumeValue"] = resolution.resume_value
        if resolution.resolved_by:
            recorded["resolvedBy"] = resolution.resolved_by
        if resolution.outcome == "timeout":
            recorded["reason"] = "timeout"
        self.emit("interrupt.resolved", None, kind=self.progress.waiting_for, **answer, **recorded)
        if resumes:
            self.emit("node.resumed", None, **answer)
        machine.commands.append(CloseInterrupt(interrupt_id, resolution.outcome))
