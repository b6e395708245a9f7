"""Reads a run's events for clients. Payloads pass through as stored, without being parsed."""

from typing import NamedTuple

import msgspec

from identity import sql
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs.large_values import whole_bytes
from openwop_host.runs.wire import wire_id


class LoggedEvent(NamedTuple):
    run_id: str
    sequence: int
    type: str
    at: int
    node_id: str | None
    cause: int | None
    payload: bytes

    def document(self) -> Json:
        """The event as the protocol shows it, the same on every channel."""
        members = {
            "eventId": f"{self.run_id}.{self.sequence}",
            "runId": wire_id(self.run_id),
            "sequence": self.sequence,
            "type": self.type,
            "timestamp": timestamp(self.at),
            "schemaVersion": 1,
            "payload": msgspec.Raw(self.payload),
        }
        if self.node_id:
            members["nodeId"] = self.node_id
        if self.cause is not None:
            members["causationId"] = f"{self.run_id}.{self.cause}"
        return members


_SELECT = f"SELECT {', '.join(LoggedEvent._fields)} FROM runs_event"


def after(run_id: str, sequence: int, limit: int = 2**31 - 1) -> list[LoggedEvent]:
    found = sql.fetch(
        f"{_SELECT} WHERE run_id = %s AND sequence > %s ORDER BY sequence LIMIT %s",
        [run_id, sequence, limit],
    )
    return [LoggedEvent._make((*row[:-1], whole_bytes(row[-1]))) for row in found]
