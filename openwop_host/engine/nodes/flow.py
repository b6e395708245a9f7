"""The nodes that wait, remember and choose."""

import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from openwop_host.engine import patterns
from openwop_host.engine.errors import Fault, Refusal, invalid
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.schemas import ANY, DURATION, NAME, STRING, closed, mapping, one_of, suggest
from openwop_host.engine.step import Step
from openwop_host.engine.values import ABSENT, Json, contains, dig, dumps, exact, is_number, same, truthy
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


_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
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


def _quantity(value: Any) -> Decimal | None:
    """Amounts travel as decimal strings, and "9" must not sort above "10000"."""
    if is_number(value):
        return exact(value)
    return Decimal(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else None


class If(NodeType):
    pure = True
    settings = {
        "predicate": closed("op", path=STRING, op=one_of(*_ORDERINGS, *_BINARY, *_UNARY), value=ANY),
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
        elif op in _ORDERINGS and not (is_number(wanted) or isinstance(wanted, str)):
            yield Fault(field, "must be a number or text")
        yield from _dead_ends(node, "branch", ["then", "else"])

    def start(self, step: Step) -> None:
        step.complete(step.settings.map(_choose_branch))


def _choose_branch(settings: Json) -> Json:
    predicate = settings["predicate"]
    op, wanted, found = predicate["op"], predicate.get("value"), dig(settings["value"], predicate.get("path", ""))
    if op in _ORDERINGS:
        as_numbers = _quantity(wanted) is not None
        found, wanted = (_quantity(found), _quantity(wanted)) if as_numbers else (found, wanted)
        # Answering "no" would send an amount that is missing or mistyped down the path for small ones.
        if not isinstance(found, Decimal if as_numbers else str):
            problem = f"must be {'a number' if as_numbers else 'text'} to be compared"
            raise invalid(f"value.{predicate.get('path', '')}".rstrip("."), problem, reason="not_comparable")
        matched = _ORDERINGS[op](found, wanted)
    else:
        matched = _UNARY[op](found) if op in _UNARY else _BINARY[op](found, wanted)
    return {"branch": "then" if matched else "else", "matched": matched, "value": settings["value"]}


class Switch(NodeType):
    pure = True
    settings = {"cases": mapping(NAME), "default": NAME, "value": ANY}
    required = ("cases", "value")
    config_only = ("cases", "default")
    outputs = ("label", "matched", "value")

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        return _dead_ends(node, "label", [*node.config["cases"].values(), *filter(None, [node.config.get("default")])])

    def start(self, step: Step) -> None:
        step.complete(step.settings.map(_choose_label))


def _choose_label(settings: Json) -> Json:
    value = settings["value"]
    label = settings["cases"].get(value if isinstance(value, str) else dumps(value))
    if label is None and "default" not in settings:  # going on would skip every branch, and so every gate
        raise invalid("value", "matches no case, and there is no default", reason="no_matching_case")
    return {"label": label or settings["default"], "matched": label is not None, "value": value}


def _dead_ends(node: Node, output: str, choices: list[str]) -> Iterable[Fault]:
    """A misspelt condition is never true, and would quietly skip the gate behind it."""
    for edge in node.outgoing:
        condition, field = edge.condition or {}, f"{edge.field}.condition"
        left, right = condition.get("left"), condition.get("right")
        if left == output and condition.get("type") in ("equals", "notEquals") and right not in choices:
            yield Fault(f"{field}.right", f"must be one of {', '.join(choices)}{suggest(right, choices)}")
