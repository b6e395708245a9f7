"""A run's log as server-sent events.

A stream is only a cursor into the stored log, so it has no gap and no repeat whichever process wrote an event.
The server pulls from it on a pooled thread, and pulls again only once the client has taken what it was sent.
"""

import time
from dataclasses import replace
from typing import NamedTuple

from identity import callers
from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import TERMINAL, RunState, apply, fold
from openwop_host.engine.values import Json, dumps, encode
from openwop_host.runs import actions, log, rows, wire
from openwop_host.runs.rows import RunRow
from openwop_host.server import waiting
from openwop_host.server.waiting import Hold

MAX_STREAMS = 10_000  # for each process
MAX_AGE_SECONDS = 300  # of a resumable stream
HEARTBEAT_SECONDS = 10  # also how soon a revoked key's stream ends
_EVENTS_PER_PULL = 20
_CHUNK_BYTES = 256 * 1024
_NOT_UPDATES = {"node.started", "node.retried", "variable.changed"}
# A batch logs one of these for each child, and its snapshot holds every item.
_NO_NEW_SNAPSHOT = {*_NOT_UPDATES, "node.dispatched"}

STOPPING = b"retry: 1000\nevent: reconnect\ndata: {}\n\n"
open_streams: set["EventStream"] = set()


class Chunk(NamedTuple):
    content: bytes
    hold: Hold | None = None  # what to wait for before the next pull
    last: bool = False


class EventStream:
    def __init__(
        self, secret: str, run_id: str, after: int | None, modes: list[str], buffer_seconds: float, resumable: bool
    ) -> None:
        self._secret = secret
        self._run_id, self._after, self._modes = run_id, -1 if after is None else after, modes
        self._buffer_seconds = buffer_seconds
        self._closes_at = time.monotonic() + MAX_AGE_SECONDS - 2 * HEARTBEAT_SECONDS if resumable else None
        self._resuming = after is not None
        self._state: RunState | None = None
        self._batch: list[tuple[int, bytes]] = []
        self._batch_due = 0.0

    def show_event(self, event: Json, /) -> Json:
        return event

    def show_snapshot(self, snapshot: Json, /) -> Json:
        return snapshot

    def pull(self) -> Chunk:
        try:
            mark = waiting.marks([self._run_id])[self._run_id]
            caller = callers.from_key(self._secret)
            run = actions.own_run(caller, self._run_id)  # before its events, so that an end never comes without them
        except (callers.KeyRefused, Refusal):
            return Chunk(b"", last=True)
        before = self._after
        frames, flush = self._snapshots(run) if self._modes == ["values"] else self._events()
        now, caught_up = time.monotonic(), self._after == before
        ended = run.status in TERMINAL and (caught_up or self._after >= run.sequence)
        aged = self._closes_at is not None and now >= self._closes_at
        if self._batch and (flush or ended or aged or now >= self._batch_due):
            frames.append(_frame(self._batch[-1][0], "batch", b"[%b]" % b",".join(data for _, data in self._batch)))
            self._batch = []
        if ended or aged:
            return Chunk(b"".join(frames) + (b"" if ended else b"retry: 1000\n\n"), last=True)
        if self._after < mark.sequence:
            return Chunk(b"".join(frames))
        seconds = self._batch_due - now if self._batch else HEARTBEAT_SECONDS
        return Chunk(b"".join(frames) or b": keepalive\n\n", Hold([run.id], seconds, mark))

    def _events(self) -> tuple[list[bytes], bool]:
        """The next frames, and whether a batch must go out now."""
        frames, size = [], sum(len(data) for _, data in self._batch)
        for entry in log.after(self._run_id, self._after, _EVENTS_PER_PULL):
            self._after = entry.sequence
            mode = "updates" if "updates" in self._modes and entry.type not in _NOT_UPDATES else "debug"
            if mode not in self._modes:
                continue
            document = self.show_event(entry.document())
            data = encode(document)
            if not self._buffer_seconds:
                frames.append(_frame(entry.sequence, mode if len(self._modes) > 1 else document["type"], data))
            else:
                self._batch_due = self._batch_due if self._batch else time.monotonic() + self._buffer_seconds
                self._batch.append((entry.sequence, data))
            size += len(data)
            if size >= _CHUNK_BYTES or (self._batch and entry.type == "node.suspended"):
                return frames, True
        return frames, False

    def _snapshots(self, run: RunRow) -> tuple[list[bytes], bool]:
        """The run as it stood after each event, which only folding the log can tell."""
        frames = []
        if self._state is None:
            self._state = fold(rows.events_after(run.id, -1, self._after + 1))
            if self._resuming and not (self._state.outcome and self._after >= run.sequence):
                frames.append(self._snapshot(run, self._state))
        for event in rows.events_after(run.id, self._after, _EVENTS_PER_PULL):
            apply(self._state, event)
            self._after = event.sequence
            if event.type not in _NO_NEW_SNAPSHOT:
                frames.append(self._snapshot(run, self._state))
            if sum(map(len, frames)) >= _CHUNK_BYTES:
                break
        return frames, False

    def _snapshot(self, run: RunRow, state: RunState) -> bytes:
        then = wire.snapshot(replace(run, status=state.status, state=dumps(state)))
        return _frame(self._after, "state.snapshot", encode(self.show_snapshot(then)))


def _frame(sequence: int, name: str, data: bytes) -> bytes:
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (sequence, name.encode(), data)
