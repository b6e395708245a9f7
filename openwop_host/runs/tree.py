"""The driver: one call, one transaction. It locks a run tree, lets the engine move, and writes all that follows."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import proxy

from django.conf import settings
from django.db import connection, transaction

from identity import authority, sql
from openwop_host.engine import known
from openwop_host.engine.commands import CloseInterrupt, NewRound, OpenInterrupt
from openwop_host.engine.errors import Refusal
from openwop_host.engine.machine import Machine
from openwop_host.engine.state import Event, RunState
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import Node
from openwop_host.jobs import outbox
from openwop_host.runs import catalogue, gates, requester, rows, secrecy
from openwop_host.runs.large_values import dumper, forget_if_changed
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import HEAD, RUNS, GateRow, Origin, Reach, RunRow

News = list[tuple[RunRow, list[Event]]]  # a run that was not loaded comes without its state

Performers = dict[type, list[Callable[["Tree", "LiveRun", Any], None]]]
# Told, after the commit, the ids of the runs that changed and of their root, and the topics of `Tree.touch`.
listeners: list[Callable[[set[str]], None]] = []
# Given each run's new events inside the transaction, once stored. Never those of a replay or of copied history.
observers: list[Callable[[News], None]] = []
# The rest are set in `wiring` too.
performers: Performers = {}
before_writing: list[Callable[["Tree"], None]] = []
after_writing: list[Callable[["Tree"], None]] = []
children_ask: Callable[["Tree", str, Node], bool] = lambda tree, run_id, node: False  # noqa: E731

REQUEST_BUDGET = 128  # children that one request may start or stop; jobs do the rest

_EVENTS = "runs_event (run_id, sequence, type, at, node_id, cause, payload, private)"
_LAST_EVENT = "SELECT max(sequence) FROM runs_event WHERE run_id = %s"
# The subquery runs once, before any row is looked for, so the two locks are taken in this order.
_LOCK_ROOT = f"""SELECT 1 FROM runs_run
    WHERE id = (SELECT (SELECT root_id FROM runs_run WHERE id = %s) FROM {authority.SHARED_LOCK}) FOR NO KEY UPDATE"""


def new_run_id() -> str:
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


@dataclass(eq=False)
class LiveRun:
    row: RunRow
    origin: Origin
    machine: Machine
    stored: bool
    timer: int | None = None  # when its stored timer job is due
    copied: int = 0  # how many of its events are a fork's history
    reference: str = ""  # for the row of a new request

    @property
    def request_id(self) -> str:
        return self.origin.request or self.row.root_id


class Tree:
    """The runs and gates of one tree that a transaction touches. Writes are gathered and made together."""

    def __init__(self, router: Router | None = None) -> None:
        self.now = outbox.now_ms()
        self.router = router or Router()
        self.runs: dict[str, LiveRun] = {}
        self.dispatches: dict[str, Any] = {}  # see `children`
        self.budget = REQUEST_BUDGET
        self._logged: dict[str, list[Event]] = {}
        self._peeked: dict[str, LiveRun] = {}
        self._topics: set[str] = set()
        self._gates: dict[str, GateRow] = {}
        self._opened: list[GateRow] = []
        self._closed: list[GateRow] = []

    def add(self, row: RunRow, origin: Origin) -> LiveRun:
        """A new run, which the caller then starts."""
        run = self.runs[row.id] = LiveRun(row, origin, self._machine(row, origin, RunState(), 0), stored=False)
        if run.machine.workflow.reads_requester:
            run.machine.state.requester = requester.describe(origin)
        return run

    def load(self, run_id: str) -> LiveRun:
        """A stored run, brought up to the present: a deadline counts even if its timer is late."""
        if run_id not in self.runs:
            found = sql.fetch(f"SELECT {HEAD}, {RUNS.columns} FROM runs_run WHERE id = %s", [run_id])
            if not found:
                raise Refusal("not_found", "There is no such run.")
            head, row = found[0][0], RunRow(*found[0][1:])
            origin, self.router.root_id = rows.load_origin(row.origin), row.root_id
            machine = self._machine(row, origin, row.load_state(), head + 1)
            self.runs[run_id] = LiveRun(row, origin, machine, True, machine.state.next_due())
            if not machine.state.outcome and (outcome := rows.abandonments([row.lineage])[row.lineage]):
                self.abandon(self.runs[run_id], outcome)
            machine.tick(rows.votes_of)
        return self.runs[run_id]

    def peek(self, run_id: str) -> LiveRun:
        """A run as it stands, only to be read."""
        if run_id not in self.runs and run_id not in self._peeked:
            row = rows.get_run(run_id)
            assert row, "runs are never deleted"
            origin = rows.load_origin(row.origin)
            self._peeked[run_id] = LiveRun(row, origin, self._machine(row, origin, row.load_state(), 0), True)
        return self.runs.get(run_id) or self._peeked[run_id]

    def abandon(self, child: LiveRun, outcome: str) -> None:
        if not child.machine.state.outcome:
            parent_id = rows.parent_id(child.row.lineage)
            child.machine.cancel(outcome, reason="parent-cancelled", parentRunId=child.machine.wire_id(parent_id))

    def spend(self) -> bool:
        """Take one child from this transaction's budget. False when there is none left."""
        self.budget -= 1
        return self.budget >= 0

    def log(self, run_id: str, type_: str, payload: Json, node_id: str, cause: int | None) -> None:
        """Append an event that changes no state, without loading the run for it."""
        if run_id in self.runs:
            self.runs[run_id].machine.emit(type_, payload, node_id, cause=cause)
        else:
            logged = self._logged.setdefault(run_id, [])
            head = logged[-1].sequence if logged else sql.fetch(_LAST_EVENT, [run_id])[0][0]
            logged.append(Event(head + 1, type_, self.now, payload, node_id, cause=cause))
            sql.insert(_EVENTS, [_event_row(run_id, logged[-1])])

    def _machine(self, row: RunRow, origin: Origin, state: RunState, next_sequence: int) -> Machine:
        workflow = catalogue.compiled(row.definition_id)
        machine = Machine(
            workflow,
            row.id,
            state,
            next_sequence=next_sequence,
            now=self.now,
            tenant=settings.INBOX_TENANT,
            fan_out=settings.INBOX_FAN_OUT,
        )
        machine.free_edits, machine.corrections = origin.free_edits, origin.corrections
        if workflow.has_children:
            machine.children_ask = partial(children_ask, proxy(self), row.id)  # weakly, or the tree would be kept
        return machine

    def gate(self, gate_id: str) -> GateRow:
        if gate_id not in self._gates:
            gate = rows.get_gate(gate_id)
            assert gate, "every interrupt in a run's state has a row"
            self._gates[gate_id] = gate
        return self._gates[gate_id]

    def open_steps(self, run: LiveRun) -> list[GateRow]:
        """The open approval gates of a run's request, as far as they are written."""
        [(where, params)] = rows.request_clauses(run.request_id, run.row.root_id)
        found = sql.fetch(f"SELECT id FROM runs_gate g WHERE {where} AND outcome = '' AND kind = 'approval'", params)
        return [self.gate(gate_id) for (gate_id,) in sorted(found)]

    @property
    def opened(self) -> list[GateRow]:
        """The gates that this transaction has opened."""
        return self._opened

    def given_title(self, run: LiveRun) -> str:
        state = run.machine.state
        if run.machine.workflow.policy:  # its gates have the title, whatever its fields are called
            return ""
        given = state.masked.get("title", state.variables.get("title"))
        return given[:500] if isinstance(given, str) else ""

    def first_title(self, run: LiveRun) -> str:
        opened = (self._gates.get(node.interrupt_id or "") for node in run.machine.state.nodes.values())
        return next((gate.title for gate in opened if gate and gate.kind == "approval"), "")

    def touch(self, gate: GateRow) -> None:
        """Have the open inboxes of everyone whom a gate concerns look again."""
        who = gate.who
        self._topics.update(f"{ref.kind}:{ref.id}" for ref in (*who.eligible, *who.audience, *who.override))
        self._topics.update(f"user:{requester}" for requester in who.requesters)

    def open_gate(self, run: LiveRun, command: OpenInterrupt) -> None:
        origin = run.origin
        reach = self.router.reach(command.routing, origin) if command.routing else Reach(origin.requesters)
        reach.fixture = run.machine.workflow.fixture
        if (title := self._request_title(run)) not in ("", command.title):
            command.settings.request_title = title
        gate = self._gates[command.id] = gates.new_gate(run.row, origin, command, reach, self.now)
        gate.payload = command.request
        self._opened.append(gate)
        self.touch(gate)

    def _request_title(self, run: LiveRun) -> str:
        """Empty if the gate that is opening will give the request its title."""
        head = self.runs.get(run.request_id)
        if head and not head.stored:
            return self.given_title(head) or self.first_title(head)
        found = sql.fetch("SELECT title FROM runs_request WHERE run_id = %s", [run.request_id])
        return found[0][0] if found else ""

    def close_gate(self, run: LiveRun, command: CloseInterrupt) -> None:
        gate = self.gate(command.id)
        gate.outcome, gate.closed_at = command.outcome, self.now
        self._closed.append(gate)
        self.touch(gate)

    def begin_round(self, run: LiveRun, command: NewRound) -> None:
        gates.lapse(run.row, command.node_ids)
        for gate in self._opened:
            gate.lapsed |= gate.run_id == run.row.id and gate.node_id in command.node_ids

    def settle(self) -> None:
        """Carry out the engine's commands, and those that they lead to."""
        while busy := [run for run in self.runs.values() if run.machine.commands]:
            for run in busy:
                self.settle_run(run)

    def settle_run(self, run: LiveRun) -> None:
        if run.origin.replay:  # a second guard: a replay gives no command in the first place
            run.machine.commands.clear()
        while run.machine.commands:
            command = run.machine.commands.pop(0)
            for perform in performers[type(command)]:
                perform(self, run, command)

    def write(self) -> None:
        self.settle()
        for review in before_writing:
            review(self)
        moved = self._write_runs()
        if self._opened:
            gates.insert(self._opened)
        if self._closed:
            gates.close(self._closed)
        for review in after_writing:
            review(self)
        unloaded = filter(None, (rows.get_run(run_id, with_state=False) for run_id in self._logged))
        news = [(row, self._logged[row.id]) for row in unloaded]
        news += [(run.row, run.machine.events[run.copied :]) for run in moved if not run.origin.replay]
        for observe in observers if news else ():
            observe(news)
        changed = self._topics | {run_id for run in self.runs.values() for run_id in (run.row.id, run.row.root_id)}
        for listener in listeners:
            transaction.on_commit(partial(listener, changed))

    def _write_runs(self) -> list[LiveRun]:
        moved = [run for run in self.runs.values() if run.machine.events]
        events, dumpers = [], {}
        for run in moved:
            row, state = run.row, run.machine.state
            secret = secrecy.holds_secret(row.state, run.machine.events)
            row.status, row.sequence = state.status, run.machine.next_sequence - 1
            dump = dumpers[row.id] = dumper(row.id, state)
            row.state = secrecy.stored_state(state, secret, dump)
            events += [_event_row(row.id, event, secret, dump) for event in run.machine.events]
            self._set_timer(run)
        for gate in self._opened:
            gate.interrupt = dumpers[gate.run_id](gate.payload)
        sql.execute_many(RUNS.insert, [RUNS.values(run.row) for run in moved if not run.stored])
        sql.execute_many(
            "UPDATE runs_run SET status = %s, sequence = %s, state = %s WHERE id = %s",
            [(run.row.status, run.row.sequence, run.row.state, run.row.id) for run in moved if run.stored],
        )
        sql.insert(_EVENTS, events)
        return moved

    def _set_timer(self, run: LiveRun) -> None:
        due_at = run.machine.state.next_due()
        if due_at and due_at != run.timer:
            outbox.schedule("timer", run.row.id, {"runId": run.row.id}, due_at=due_at)
        elif run.timer and not due_at:
            outbox.drop("timer", run.row.id)


def _event_row(run_id: str, event: Event, secret: bool = False, dump: Callable[[Any], str] = dumps) -> tuple[Any, ...]:
    payload, private = dump(event.payload), secrecy.stored_json(event.private, secret, dump)
    return run_id, event.sequence, event.type, event.at, event.node_id, event.cause, payload, private


@contextmanager
def drive(run_id: str | None = None, router: Router | None = None) -> Iterator[Tree]:
    """Change the tree that holds `run_id`, or a new one. An exception undoes everything."""
    with known.memory, transaction.atomic(), sql.together():
        if connection.vendor == "postgresql":  # on SQLite the transaction itself is the only writer
            if run_id:
                sql.execute(_LOCK_ROOT, [run_id])
            else:  # it goes with the first statement that relies on it
                sql.execute_many(f"SELECT {authority.SHARED_LOCK}", [()])
        if known.memory.stored:
            forget_if_changed()
        tree = Tree(router)
        yield tree
        tree.write()
        tree.dispatches.clear()  # they point back at the tree, which would keep a large one in memory
