"""What passes between a parent run and its children."""

from dataclasses import dataclass
from typing import Any

import msgspec

from openwop_host.engine.joins import JoinPolicy
from openwop_host.engine.masking import Value, plain
from openwop_host.engine.state import RunState
from openwop_host.engine.tally import GRANTS
from openwop_host.engine.values import Json, same
from openwop_host.engine.workflow import Workflow


class Worker(msgspec.Struct):
    """How the children of one workflow are fed and harvested."""

    input_mapping: dict[str, str]
    output_mapping: dict[str, str]
    inputs: list[Any] = []  # the mapped inputs, packed
    digest: str = ""  # the definition, which the driver pins


class Plan(msgspec.Struct):
    workers: dict[str, Worker]
    policy: JoinPolicy
    window: int
    cause: int | None = None  # the sequence of the decision
    sequential: bool = True  # each child's outputs are applied before the next one starts
    chosen_by_caller: bool = False
    outlives_parent: bool = False
    starts_requests: bool = False  # each child is a request of its own


@dataclass
class StartChildren:
    node_id: str
    activation: int
    plan: Plan
    children: list[tuple[str, Value]]  # each one's workflow and its own inputs


@dataclass
class ContinueChildren:
    activation: int


@dataclass
class StopChildren:
    activation: int
    outcome: str  # what their inbox items will say


@dataclass
class Ended:
    skipped_terminals: list[str] | None


@dataclass
class Harvest:
    variables: dict[str, Value]


@dataclass
class Joined:
    outcome: str
    children: list[Value]  # a `summary` of each one that was started, in item order
    merge_order: list[str]
    harvest: Harvest


def read_mapping(state: RunState, mapping: dict[str, str]) -> dict[str, Value]:
    """A variable that is unset is left out. It never becomes null."""
    return {
        target: Value(state.variables[source], state.masked.get(source, state.variables[source]))
        for target, source in mapping.items()
        if source in state.variables
    }


def summary(workflow: Workflow, state: RunState) -> dict[str, Value]:
    """What a parent learns of an ended child: how it ended, what its gates decided, and its `result`."""
    found, votes = {"childStatus": plain(state.outcome)}, []
    deciding: Value | None = None
    for node in workflow.order:
        progress = state.node(node.id)
        if not node.type.is_step or progress.status not in ("completed", "failed"):
            continue
        details = (progress.error or {}).get("details", {})
        result = plain(details | {"decision": details.get("reason")}) if progress.error else progress.result
        if "votes" in result.real:
            votes += result.real["votes"]
            # The first refusal speaks for the child, and otherwise its last grant.
            deciding = deciding if deciding and deciding.real["decision"] not in GRANTS else result
    if deciding:
        found |= {name: deciding.pick(name) for name in ("decision", "artifactData") if name in deciding.real}
    found["votes"] = plain(votes)
    if state.error:
        found["error"] = plain(_brief(state.error))
    elif state.outcome == "completed" and not (deciding and same(state.variables.get("result"), deciding.real)):
        found |= read_mapping(state, {"result": "result"})
    return found


def _brief(error: Json) -> Json:
    details = {key: value for key, value in error.get("details", {}).items() if key in ("reason", "field")}
    return {"code": error["code"], "message": error["message"], "details": details}
