"""Runs and gates as plain records, and the SQL that reads them on the hot path."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import Any, cast

import msgspec

from identity import sql
from identity.directory import Bound
from identity.encryption import reveal
from openwop_host.engine import known, limits
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.state import Event, RunState
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.runs.large_values import parse, parse_state


class Origin(msgspec.Struct, omit_defaults=True):
    """Where a run came from. Its children inherit this."""

    requesters: list[int]  # the owner first
    requested_by: int | None = None
    callback_url: str | None = None  # encrypted
    workflows: list[str] = []  # those to which the starting key was limited
    forked_from: str | None = None
    replay: bool = False
    position: int = 0  # among the children of its dispatch
    allowance: int = limits.DESCENDANTS  # how many runs one of its dispatches may lead to
    deadline: int | None = None  # the soonest of its ancestors'
    request: str = ""  # the id of its request, unless that is the root's
    parent_request: str | None = None  # the request that its own is an item of
    optional: bool = False  # a join above it, within its request, can fire without it
    free_edits: bool = True  # false when a run above it relies on the data
    carries_out: str = ""  # the id of an approved request, whose failed call its root run makes again
    copied: list[str] = []  # the gates that a fork took over as decided
    personal: bool = False  # started by a person who is no admin, so it may choose only what is open to them
    by_form: bool = False  # so there is a person to ask for a correction
    corrects: str = ""  # the id of the request that its root run carries on
    corrections: int = 0  # how often that has been corrected, this time included
    secret_pins: str = ""  # a root's alone: encrypted JSON that is to sensitive addresses what `PinnedRef` is to others


class Reach(msgspec.Struct, omit_defaults=True):
    """A gate's refs, bound to rows when it opened."""

    requesters: list[int]
    requested_by: int | None = None
    eligible: list[Bound] = []
    audience: list[Bound] = []
    override: list[Bound] = []
    later: list[Bound] = []  # brought in after a delay
    unknown: list[str] = []
    requester_unknown: bool = False
    needed: int = 1
    allow_self_approval: bool = False
    allow_repeat_approver: bool = False
    optional: bool = False  # see `Origin`
    people_only: bool = False  # voters must confirm who they are, which no service can
    approved_elsewhere: dict[int, str] = {}  # people, each with the title of the request's step that they approved
    kept_for: dict[int, str] = {}  # people, each with the title of a step that has nobody else
    fixture: bool = False  # upstream's tests use one key for everything, and never send a version

    @property
    def asker(self) -> int:
        return self.requested_by or self.requesters[0]

    @property
    def excluded(self) -> set[int]:
        """Nobody approves their own request, nor two of its steps."""
        requesters = () if self.allow_self_approval or self.fixture else self.requesters
        return {*requesters, *self.approved_elsewhere, *self.kept_for}


load_origin = msgspec.json.Decoder(Origin).decode
load_reach = msgspec.json.Decoder(Reach).decode


@dataclass
class RunRow:
    id: str
    workflow_id: str
    definition_id: str
    owner_id: int
    root_id: str
    root_workflow_id: str
    lineage: str
    origin: str
    status: str = ""
    sequence: int = 0
    state: str = ""

    def load_state(self) -> RunState:
        return parse_state(reveal(self.state))


@dataclass
class GateRow:
    id: str
    run_id: str
    root_id: str
    root_workflow_id: str
    lineage: str
    node_id: str
    kind: str
    title: str
    opened_at: int
    deadline: int | None
    sort_key: str
    reach: str
    barred: str
    version: int
    extras: str
    request_id: str
    interrupt: str
    accepts: int = 0
    outcome: str = ""
    closed_at: int | None = None
    revision: int = 0
    eligible_then: str = ""
    edited: str = ""
    batch: str = ""
    lapsed: bool = False
    _edit = "", cast(Any, None)  # `edited`, and that parsed

    @cached_property
    def who(self) -> Reach:
        return load_reach(self.reach)

    @cached_property
    def payload(self) -> Json:
        return parse(self.interrupt)

    @cached_property
    def settings(self) -> GateSettings:
        """A gate that was loaded without its payload has only the rest, such as the amount."""
        return msgspec.convert((self.payload["data"] if self.interrupt else {}) | loads(self.extras), GateSettings)

    def change_settings(self, **changes: Any) -> None:
        self.extras = dumps(msgspec.structs.replace(msgspec.convert(loads(self.extras), GateSettings), **changes))
        self.__dict__.pop("settings", None)

    @property
    def content(self) -> Any:
        """The data as it stands after any edits, or ABSENT."""
        if not self.edited:
            return self.settings.artifact_data
        if self._edit[0] is not self.edited:
            self._edit = self.edited, loads(self.edited)
        return self._edit[1]

    def edit(self, content: Any) -> None:
        self.version, self.edited = self.version + 1, known.encode(content).decode()
        self._edit = self.edited, content


class Table:
    """The statements that follow from a record's fields."""

    def __init__(self, name: str, record: type) -> None:
        self.names = [field.name for field in fields(record)]
        self.values = attrgetter(*self.names)
        self.insert = f"INSERT INTO {name} ({', '.join(self.names)}) VALUES ({sql.slots(self.names)})"
        self.columns = ", ".join(f"{name}.{column}" for column in self.names)
        self.select = f"SELECT {self.columns} FROM {name}"
        self._name = name

    def select_without(self, *large: str) -> str:
        """With empty text in place of these columns."""
        columns = ("''" if column in large else column for column in self.names)
        return f"SELECT {', '.join(columns)} FROM {self._name}"


RUNS = Table("runs_run", RunRow)
GATES = Table("runs_gate", GateRow)
# A child's start is logged on its parent without rewriting the parent's row, so the log may be ahead of it.
HEAD = "(SELECT max(sequence) FROM runs_event WHERE run_id = runs_run.id)"
LIGHT_GATES = GATES.select_without("interrupt", "edited")
_RUN_BUT_STATE = RUNS.select_without("state")


def get_run(run_id: str, *, with_state: bool = True) -> RunRow | None:
    """Without its state a run is cheap to read, however large it is."""
    found = sql.fetch(f"{RUNS.select if with_state else _RUN_BUT_STATE} WHERE id = %s", [run_id])
    return RunRow(*found[0]) if found else None


def get_gate(gate_id: str) -> GateRow | None:
    found = sql.fetch(f"{GATES.select} WHERE id = %s", [gate_id])
    return GateRow(*found[0]) if found else None


def request_clauses(request_id: str, root_id: str, copied: Sequence[str] = ()) -> list[tuple[str, list[str]]]:
    """Conditions on a gate `g` that between them find a request's gates. Each is answered by one index."""
    indexed = (
        "g.root_id = g.request_id AND g.root_id"
        if request_id == root_id
        else "NOT (g.request_id = g.root_id) AND g.request_id"
    )
    return [(f"{indexed} = %s", [request_id]), *(("g.id = %s", [gate_id]) for gate_id in copied)]


def dispatch_ids(lineage: str) -> list[str]:
    return lineage.split("/")[:-1]


def parent_id(lineage: str) -> str:
    """Of the run whose dispatch started a child."""
    return dispatch_ids(lineage)[-1].rpartition("-")[0]


def abandonments(lineages: Collection[str]) -> dict[str, str]:
    """For each, the outcome with which a run's ancestors have given it up, or nothing if they have not."""
    # Few dispatches bear the mark at any moment, and an index holds only those.
    marked = dict(sql.fetch("SELECT id, abandoned FROM runs_dispatch WHERE abandoned > ''")) if any(lineages) else {}
    return {line: next((marked[key] for key in dispatch_ids(line) if key in marked), "") for line in lineages}


def events_after(run_id: str, sequence: int, limit: int = 2**31 - 1) -> list[Event]:
    found = sql.fetch(
        """SELECT sequence, type, at, payload, node_id, private, cause FROM runs_event
        WHERE run_id = %s AND sequence > %s ORDER BY sequence LIMIT %s""",
        [run_id, sequence, limit],
    )
    with known.memory:
        return [
            Event(n, type_, at, parse(shown), node, parse(reveal(own)), cause)
            for n, type_, at, shown, node, own, cause in found
        ]


def votes_of(gate_id: str) -> list[Json]:
    return [
        loads(row[0]) for row in sql.fetch("SELECT record FROM runs_vote WHERE gate_id = %s ORDER BY id", [gate_id])
    ]


def votes_by_gate(gate_ids: Sequence[str]) -> defaultdict[str, list[Json]]:
    votes = defaultdict(list)
    select = f"SELECT gate_id, record FROM runs_vote WHERE gate_id IN ({sql.slots(gate_ids)}) ORDER BY id"
    for gate_id, record in sql.fetch(select, gate_ids) if gate_ids else ():
        votes[gate_id].append(loads(record))
    return votes


def who_voted(gate_id: str) -> list[tuple[int, int | None]]:
    """Each vote's voter and whom they stood in for, in the order of `votes_of`."""
    return sql.fetch("SELECT voter_id, on_behalf_of_id FROM runs_vote WHERE gate_id = %s ORDER BY id", [gate_id])


def last_vote(gate_id: str, person: int) -> Json:
    """Of someone who has voted, or whose deputy has."""
    return [vote for pair, vote in zip(who_voted(gate_id), votes_of(gate_id), strict=True) if person in pair][-1]
