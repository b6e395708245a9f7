"""The one exception for everything that we refuse. Codes come from the protocol's register."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Refusal(Exception):
    """A finer cause than `code` goes in the detail `reason`, and the input at fault in `field`."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    def envelope(self) -> dict[str, Any]:
        """As the body of an HTTP reply."""
        return {"error": self.code, "message": self.message} | ({"details": self.details} if self.details else {})

    def record(self) -> dict[str, Any]:
        """As the error of a node or run."""
        return {"code": self.code, "message": self.message} | ({"details": self.details} if self.details else {})


class Fault(NamedTuple):
    field: str
    problem: str

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


def invalid(field: str, problem: str, **details: Any) -> Refusal:
    return Refusal("validation_error", str(Fault(field, problem)), field=field, **details)


def refuse_faults(faults: Sequence[Fault]) -> None:
    if len(faults) == 1:
        raise invalid(*faults[0])
    if faults:
        listed = [fault._asdict() for fault in faults]
        raise Refusal("validation_error", "\n".join(map(str, faults)), field=faults[0].field, faults=listed)
