"""The one exception for everything that we refuse. Codes come from the protocol's register."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Fault(NamedTuple):
    """`rule` and `wanted` are a schema's keyword and its value, for a page that has its own words for them."""

    field: str
    problem: str
    rule: str = ""
    wanted: str = ""

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


class Refusal(Exception):
    """`message` is for programmers. A page words it afresh, from `reason`, `faults` and the values in `details`."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details
        self.field: str = details.get("field", "")  # the input at fault
        self.reason: str = details.get("reason", "")  # a finer cause than `code`
        self.faults = [Fault(self.field, message)]

    @property
    def problem(self) -> str:
        """What is wrong with `field`, without its name."""
        return self.faults[0].problem

    def envelope(self) -> dict[str, Any]:
        """As the body of an HTTP reply."""
        return {"error": self.code, "message": self.message} | ({"details": self.details} if self.details else {})

    def record(self) -> dict[str, Any]:
        """As the error of a node or run."""
        return {"code": self.code, "message": self.message} | ({"details": self.details} if self.details else {})


def invalid(field: str, problem: str, **details: Any) -> Refusal:
    return _refusal([Fault(field, problem)], **details)


def refuse_faults(faults: Sequence[Fault]) -> None:
    if len(faults) > 1:
        raise _refusal(faults, faults=[{"field": fault.field, "problem": fault.problem} for fault in faults])
    if faults:
        raise _refusal(faults)


def _refusal(found: Sequence[Fault], **details: Any) -> Refusal:
    refusal = Refusal("validation_error", "\n".join(map(str, found)), field=found[0].field, **details)
    refusal.faults = list(found)
    return refusal
