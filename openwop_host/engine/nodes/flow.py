"""The nodes that wait, remember and choose."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from openwop_host.engine import comparing, patterns
from openwop_host.engine.comparing import ORDERINGS
from openwop_host.engine.errors import Fault, Refusal, invalid
from openwop_host.engine.nodes.base import NodeType, Passed
from openwop_host.engine.schemas import ANY, DURATION, NAME, STRING, closed, mapping, one_of, suggest
from openwop_host.engine.step import Step
from openwop_host.engine.values import ABSENT, Json, contains, dig, dumps, is_number, same, truthy
from openwop_host.engine.workflow import REQUESTED_BY, Node, Workflow


class Delay(NodeType):
    settings = {"delayMs": DURATION, "durationMs": DURATION}

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        if len({*node.config, *node.ports} & self.settings.keys()) != 1:
            yield Fault(f"{node.field}.config", "needs either delayMs or durationMs")

    def _duration(self, step: Step) -> int:
        if not step.settings.real:
            raise invalid("delayMs", "is required")
        return next(iter(step.settings.real.values()))

    def sleeps_for(self, step: Step) -> int | None:
        with suppress(Refusal):  # `start` reports it
            return self._duration(step)
        return None

    def start(self, step: Step) -> None:
        self._duration(step)

    def receive(self, step: Step, reply: Any) -> None:
        step.complete()


class SetVariable(NodeType):
    pure = True
    settings = {"name": NAME, "value": ANY}
    required = ("name", "value")
    config_only = ("name",)

    def writes(self, node: Node) -> Iterable[str]:
        return [node.config["name"]]

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        name, field = node.config["name"], f"{node.field}.config.name"
        if name == REQUESTED_BY:
            yield Fault(field, f"{REQUESTED_BY} is set only by whoever starts the run")
        elif name not in workflow.variables:
            yield Fault(field, f"there is no variable {name}{suggest(name, workflow.variables)}")

    def start(self, step: Step) -> None:
        step.write(step.node.config["name"], step.settings.pick("value"))
        step.complete()


_UNARY: dict[str, Callable[[Any], bool]] = {
    "exists": lambda found: found is not ABSENT and found is not None,
    "not-exists": lambda found: found is ABSENT or found is None,
    "truthy": truthy,
    "falsy": lambda found: not truthy(found),
}
_BINARY: dict[str, Callable[[Any, Any], bool]] = {
    "eq": same,
    "neq": lambda found, wanted: not same(found, wanted),
    "in": lambda found, wanted: contains(wanted, found),
    "contains": contains,
    "starts-with": lambda found, wanted: isinstance(found, str) and found.startswith(wanted),
    "ends-with": lambda found, wanted: isinstance(found, str) and found.endswith(wanted),
    "regex": lambda found, wanted: patterns.matches(wanted, found),
}


class If(NodeType):
    pure = True
    settings = {
        "predicate": closed("op", path=STRING, op=one_of(*ORDERINGS, *_BINARY, *_UNARY), value=ANY),
        "value": ANY,
    }
    required = ("predicate", "value")
    config_only = ("predicate",)
    outputs = ("branch", "matched", "value")

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        predicate, field = node.config["predicate"], f"{node.field}.config.predicate.value"
        op, wanted = predicate["op"], predicate.get("value", ABSENT)
        if op not in _UNARY and wanted is ABSENT:
            yield Fault(field, f"is required for {op}")
        elif op == "regex" and (problem := patterns.problem(wanted)):
            yield Fault(field, problem)
        elif op in ("starts-with", "ends-with") and not isinstance(wanted, str):
            yield Fault(field, "must be of type string")
        elif op == "in" and not isinstance(wanted, list):
            yield Fault(field, "must be of type array")
        elif op in ORDERINGS and not (is_number(wanted) or isinstance(wanted, str)):
            yield Fault(field, "must be a number or text")
        yield from _dead_ends(node, "branch", ["then", "else"])

    def passes_on(self, node: Node) -> dict[str, Passed]:
        tested = Passed("value", node.config["predicate"].get("path", ""), unchanged=False)
        return {"value": Passed("value"), "branch": tested, "matched": tested}

    def start(self, step: Step) -> None:
        step.complete(step.settings.map(lambda settings: _choose_branch(settings, step.node.chooses_gates)))


def _choose_branch(settings: Json, careful: bool) -> Json:
    predicate, path = settings["predicate"], settings["predicate"].get("path", "")
    op, wanted, found = predicate["op"], predicate.get("value"), dig(settings["value"], path)
    field = f"value.{path}".rstrip(".")
    if op in ORDERINGS:
        matched = comparing.ordered(op, found, wanted, field)
    elif op in _UNARY:
        matched = _UNARY[op](found)
    elif not careful:
        matched = _BINARY[op](found, wanted)
    elif op in ("eq", "neq", "in"):
        matched = comparing.among(found, wanted if op == "in" else [wanted], field) == (op != "neq")
    else:
        matched = _BINARY[op](comparing.searchable(found, field, lists_too=op == "contains"), wanted)
    return {"branch": "then" if matched else "else", "matched": matched, "value": settings["value"]}


class Switch(NodeType):
    pure = True
    settings = {"cases": mapping(NAME), "default": NAME, "value": ANY}
    required = ("cases", "value")
    config_only = ("cases", "default")
    outputs = ("label", "matched", "value")

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        return _dead_ends(node, "label", [*node.config["cases"].values(), *filter(None, [node.config.get("default")])])

    def passes_on(self, node: Node) -> dict[str, Passed]:
        return {"value": Passed("value"), **dict.fromkeys(["label", "matched"], Passed("value", unchanged=False))}

    def start(self, step: Step) -> None:
        step.complete(step.settings.map(lambda settings: _choose_label(settings, step.node.chooses_gates)))


def _choose_label(settings: Json, careful: bool) -> Json:
    value = settings["value"]
    label = settings["cases"].get(value if isinstance(value, str) else dumps(value))
    if label is None and "default" not in settings:  # going on would skip every branch, and so every gate
        raise invalid("value", "matches no case, and there is no default", reason="no_matching_case")
    if label is None and careful and isinstance(comparing.present(value, "value"), dict | list):
        raise comparing.doubt("value", "must be text, a number or a boolean to be compared")
    return {"label": label or settings["default"], "matched": label is not None, "value": value}


def _dead_ends(node: Node, output: str, choices: list[str]) -> Iterable[Fault]:
    """A misspelt condition is never true, and would quietly skip the gate behind it."""
    for edge in node.outgoing:
        condition, field = edge.condition or {}, f"{edge.field}.condition"
        left, right = condition.get("left"), condition.get("right")
        if left == output and condition.get("type") in ("equals", "notEquals") and right not in choices:
            yield Fault(f"{field}.right", f"must be one of {', '.join(choices)}{suggest(right, choices)}")
