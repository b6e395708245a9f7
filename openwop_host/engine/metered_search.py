"""JMESPath that pays for each step before it takes it."""

from typing import Any

from jmespath import Options
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from openwop_host.engine.budget import BYTES_PER_STEP, look_through, spend

_CALL = 8
_LOOK_NO_FURTHER = ("length", "map", "not_null", "to_array", "type")
_LOOK_AT_THE_TOP = ("keys", "max_by", "merge", "min_by", "reverse", "sort_by", "values")


class MeteredFunctions(Functions):
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        spend(_CALL)
        for argument in () if function_name in _LOOK_NO_FURTHER else resolved_args:
            if function_name in _LOOK_AT_THE_TOP and isinstance(argument, list | dict):
                spend(len(argument) // 4)
            else:
                look_through(argument)
                spend(len(argument) if isinstance(argument, list) else 0)
        match function_name, resolved_args:
            case "join", [str(separator), list(parts)]:
                spend(len(separator) * len(parts) // (BYTES_PER_STEP // 8))
        return super().call_function(function_name, resolved_args)


class MeteredInterpreter(TreeInterpreter):
    functions = MeteredFunctions()

    def __init__(self) -> None:
        super().__init__(Options(custom_functions=self.functions))
        self._visitors = {name.removeprefix("visit_"): getattr(self, name) for name in dir(self) if "visit_" in name}

    def visit(self, node: Any, value: Any) -> Any:
        spend(1)
        return self._visitors[node["type"]](node, value)

    def visit_expref(self, node: Any, value: Any) -> Any:
        return super().visit_expref(
            node | {"children": [_whole(node["children"][0])]}, value
        )  # sorting compares its results

    def visit_comparator(self, node: Any, value: Any) -> Any:
        spend(4)
        return super().visit_comparator(node | {"children": [_whole(side) for side in node["children"]]}, value)

    def visit_whole(self, node: Any, value: Any) -> Any:
        look_through(result := self.visit(node["children"][0], value))
        return result

    def visit_flatten(self, node: Any, value: Any) -> Any:
        rows = self.visit(node["children"][0], value)
        if isinstance(rows, list):
            spend(len(rows) // 4 + sum(len(row) for row in rows if isinstance(row, list)) // 4)
        return super().visit_flatten(node | {"children": [{"type": "current"}]}, rows)

    def visit_slice(self, node: Any, value: Any) -> Any:
        spend(len(value) // 64 if isinstance(value, list) else 0)
        return super().visit_slice(node, value)


def _whole(node: Any) -> Any:
    return {"type": "whole", "children": [node]}
