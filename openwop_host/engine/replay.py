"""Runs a workflow again from its log. Pure nodes run; whatever came from outside is taken from the record."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from openwop_host.engine.errors import Refusal
from openwop_host.engine.machine import Machine
from openwop_host.engine.state import ACTIVE, Event
from openwop_host.engine.values import Json, same
from openwop_host.engine.workflow import Node

# After one of these the original run looked for more to do, and so does its replay.
_MOVES_ON = ("run.started", "run.resumed", "run.restored-from-snapshot", "node.completed", "node.failed")
_NOT_SWEPT = {"rearmed", "unneeded"}


class Replay(Machine):
    """It never starts a node that reaches outside, so it has no such command to give."""

    def run(self, source_id: str, record: Iterable[Event], from_sequence: int) -> None:
        self._source_id, self._record, self._diverged = source_id, deque(record), False
        self._restarted_at: int | None = None
        self._in_history = from_sequence > 1
        while self._record and not self.state.outcome:
            copied = self._copy()
            if copied.sequence + 1 == from_sequence and copied.type == "node.started":
                self._start_afresh(copied)
            elif copied.sequence + 1 >= from_sequence and copied.type in _MOVES_ON:
                self._go_on()
        if not self.state.outcome:
            waiting = next((node_id for node_id, node in self.state.nodes.items() if node.status in ACTIVE), None)
            self._diverged = True  # there is nothing left to differ from
            self.fail(Refusal("replay_source_missing", "The source run has not got this far.").record(), waiting)
        self.commands.clear()

    def _start_afresh(self, started: Event) -> None:
        """A pure node that had only started where the history ends. One that has written a variable goes on."""
        node = self.workflow.nodes[started.node_id or ""]
        if node.type.pure:
            self._restarted_at = self.next_sequence
            super().emit(started.type, started.payload, node.id, {"afresh": True})
            self._run_node(node)
            self._go_on()

    def _go_on(self) -> None:
        """The history may end part of the way through a sweep, which the original finished before anything else."""
        if self._in_history and self._record and not self.state.paused:
            following, order = self._record[0], self.workflow.order
            swept = following.type in ("node.started", "node.skipped") and not following.private.keys() & _NOT_SWEPT
            if swept and self.state.node(following.node_id or "").status == "pending":
                try:
                    with self.work:
                        self._visit(order[[node.id for node in order].index(following.node_id or "") :])
                except Refusal as refusal:
                    self.fail(refusal.record())
        self._in_history = False
        self.advance()

    def _copy(self) -> Event:
        event = self._record.popleft()
        self.now, cause = event.at, event.cause
        if cause is not None and self._restarted_at is not None and cause >= self._restarted_at:
            cause += 1
        super().emit(event.type, event.payload, event.node_id, event.private, cause)
        self.recorded = 0  # the source may have waited here
        return event

    def _close_unneeded(self) -> None:
        while self._record and "unneeded" in self._record[0].private:  # that can depend on child runs
            self._copy()

    def _run_node(self, node: Node) -> None:
        if node.type.pure:
            super()._run_node(node)
            return
        # What the node did on starting, up to where the original went on to something else.
        while self._record and self._record[0].node_id == node.id and self._record[0].type != "node.started":
            if self.state.nodes[node.id].status != "running" or self._record[0].type == "node.cancelled":
                return
            self._copy()

    def emit(
        self,
        type_: str,
        payload: Json,
        node_id: str | None = None,
        private: Json | None = None,
        cause: int | None = None,
    ) -> None:
        original = self._record[0] if self._record else None
        kind = _difference(original, type_, node_id, payload)
        if kind and not self._diverged:
            self._diverged = True
            where: dict[str, Any] = {"sourceRunId": self.wire_id(self._source_id), "atSequence": self.next_sequence}
            super().emit("replay.diverged", where | {"divergenceKind": kind})
        if kind in (None, "output"):
            self._record.popleft()
        super().emit(type_, payload, node_id, private, cause)


def _difference(original: Event | None, type_: str, node_id: str | None, payload: Json) -> str | None:
    if original is None:
        return "extra"
    if (original.type, original.node_id) != (type_, node_id):
        return "type-mismatch"
    return None if same(original.payload, payload) else "output"
