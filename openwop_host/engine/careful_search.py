"""JMESPath for expressions that decide who is asked. The standard answers null or false in doubt, and this fails."""

from collections.abc import Iterator
from typing import Any

from openwop_host.engine import comparing
from openwop_host.engine.budget import spend
from openwop_host.engine.metered_search import MeteredFunctions, MeteredInterpreter
from openwop_host.engine.values import Json

_FIELD = "a value that it reads"
_TAKE_NULL = ("not_null", "type")
_SORTING = ("max", "min", "sort", "max_by", "min_by", "sort_by")


class _Functions(MeteredFunctions):
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        for argument in () if function_name in _TAKE_NULL else resolved_args:
            comparing.present(argument, _FIELD)
        if function_name in _SORTING and isinstance(members := resolved_args[0], list):
            by = resolved_args[-1]
            keys = [by.visit(by.expression, member) for member in members] if function_name.endswith("_by") else members
            if any(isinstance(key, str) for key in keys):
                raise comparing.doubt(_FIELD, f"is text, which {function_name}() would order wrongly; use to_number()")
        return super().call_function(function_name, resolved_args)


class CarefulInterpreter(MeteredInterpreter):
    functions = _Functions()

    def visit_comparator(self, node: Any, value: Any) -> bool:
        op, sides = node["value"], node["children"]
        spend(12)
        left, right = (self.visit_whole({"children": [side]}, value) for side in sides)
        if op in comparing.ORDERINGS:
            return comparing.ordered(op, left, right, _FIELD)
        if any(side["type"] == "literal" and side["value"] is None for side in sides):
            return (left is right) == (op == "eq")
        return comparing.equal(left, comparing.present(right, _FIELD), _FIELD) == (op == "eq")

    def visit_projection(self, node: Any, value: Any) -> Any:
        return comparing.present(super().visit_projection(_dropping_nothing(node), value), _FIELD)

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        return comparing.present(super().visit_filter_projection(_dropping_nothing(node), value), _FIELD)

    def visit_value_projection(self, node: Any, value: Any) -> Any:
        return comparing.present(super().visit_value_projection(_dropping_nothing(node), value), _FIELD)

    def visit_present(self, node: Any, value: Any) -> Any:
        return comparing.present(self.visit(node["children"][0], value), _FIELD)


def _dropping_nothing(projection: Json) -> Any:
    """A projection leaves out the rows that lack its field, and a sum of the rest would be too small."""
    source, field, *rest = projection["children"]
    return projection | {"children": [source, {"type": "present", "children": [field]}, *rest]}


def thresholds(tree: Any) -> Iterator[Any]:
    """The literals that an expression orders something against."""
    if isinstance(tree, dict):
        if tree["type"] == "comparator" and tree["value"] in comparing.ORDERINGS:
            yield from (side["value"] for side in tree["children"] if side["type"] == "literal")
        for child in tree["children"]:
            yield from thresholds(child)
