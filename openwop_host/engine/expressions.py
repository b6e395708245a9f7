"""JMESPath expressions, and what each one reads."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError, LexerError
from jmespath.functions import Functions

from openwop_host.engine import budget
from openwop_host.engine.careful_search import CarefulInterpreter, thresholds
from openwop_host.engine.errors import Refusal
from openwop_host.engine.metered_search import MeteredInterpreter

EVERYTHING = "*"
# In these, only the first operand sees the root; the others see its result.
_CHAINS = {"subexpression", "index_expression", "projection", "value_projection", "filter_projection", "pipe"}
_ORDINARY, _CAREFUL = MeteredInterpreter(), CarefulInterpreter()


class Expression:
    def __init__(self, text: str) -> None:
        """Raises ValueError for text that is not an expression."""
        self.text = text
        self.careful = False  # set for one that decides who is asked
        try:
            self._compiled = jmespath.compile(text)
            _check_functions(self._compiled.parsed)
            self._only_picks = bool(self.plain_path())
        except (JMESPathError, RecursionError) as error:
            raise ValueError(f"is not a JMESPath expression ({_advice(text, error)})") from None

    def evaluate(self, scope: Any) -> Any:
        try:
            with budget.Allowance():
                result = (_CAREFUL if self.careful else _ORDINARY).visit(self._compiled.parsed, scope)
                fits = self._only_picks or budget.walk(result)
        except budget.TooMuchWork as spent:
            raise Refusal(
                spent.code, f"{spent.message} It ran out in {self.text[:200]}.", reason=spent.reason
            ) from None
        except Refusal as doubt:
            raise Refusal(
                doubt.code, f"In the expression {self.text}, {doubt.field} {doubt.problem}.", reason=doubt.reason
            ) from None
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            # jmespath's own message would repeat the value, which may be sensitive.
            where = f"{error.function_name}()" if isinstance(error, JMESPathTypeError) else "an operator"
            message = f"In the expression {self.text}, {where} was given the wrong type of value."
            raise Refusal("validation_error", message, reason="expression_failed") from None
        if not fits:  # as it soon is when a loop feeds a value back into itself
            message = f"The expression {self.text} gave a value that is too large or too deep."
            raise Refusal("validation_error", message, reason="value_too_large")
        return result

    def plain_path(self) -> tuple[str, ...]:
        """Its names, if it is nothing but names joined by dots."""
        tree = self._compiled.parsed
        names = tree["children"] if tree["type"] == "subexpression" else [tree]
        return tuple(name["value"] for name in names) if all(name["type"] == "field" for name in names) else ()

    def thresholds(self) -> list[Any]:
        return list(thresholds(self._compiled.parsed))

    def paths_read(self) -> list[tuple[str, str, str]]:
        """The first three names of each path from the root."""
        return list(_reads(self._compiled.parsed))

    def reads(self) -> set[tuple[str, str]]:
        """The first two names of each path from the root, such as ("variables", "amount")."""
        return {(root, name) for root, name, _ in _reads(self._compiled.parsed)}

    def outputs_read(self) -> set[tuple[str, str]]:
        """The node and the output of each path that names both."""
        paths = _reads(self._compiled.parsed)
        return {(node, output) for root, node, output in paths if root == "nodes" and output != EVERYTHING}


def _advice(text: str, error: Exception) -> str:
    if text.startswith(("{{", "${")):
        return "write a path without braces, as in variables.order"
    if isinstance(error, LexerError) and error.lexer_value == "-":
        return 'put a name that has a hyphen in double quotes, as in nodes."line-manager".votes'
    return str(error).splitlines()[0].removesuffix(":").removesuffix(", for expression")


def _check_functions(tree: Any) -> None:
    if isinstance(tree, dict):
        if tree["type"] == "function_expression" and tree["value"] not in Functions.FUNCTION_TABLE:
            raise JMESPathError(f"there is no function {tree['value']}()")
        for child in tree["children"]:
            _check_functions(child)


def _first_name(tree: Any) -> str:
    while tree["type"] in _CHAINS or tree["type"] == "flatten":
        tree = tree["children"][0]
    return tree["value"] if tree["type"] == "field" else EVERYTHING


def _reads(tree: Any) -> Iterator[tuple[str, str, str]]:
    kind, children = tree["type"], tree["children"]
    if kind == "subexpression" and children[0]["type"] == "field":
        third = _first_name(children[2]) if len(children) > 2 and children[1]["type"] == "field" else EVERYTHING
        yield children[0]["value"], _first_name(children[1]), third
    elif kind == "field":
        yield tree["value"], EVERYTHING, EVERYTHING
    elif kind in ("current", "identity"):
        yield from ((root, EVERYTHING, EVERYTHING) for root in ("variables", "nodes"))
    elif kind != "expref":
        for child in children[:1] if kind in _CHAINS else children:
            yield from _reads(child)
