"""Comparisons that decide who is asked. Answering "no" in doubt would take the easy path, so doubt is an error."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.values import ABSENT, json_type, quantity, same

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
BAD_THRESHOLD = "must be a number, such as 5000 or 5000.50 with no separators, or an ISO date, such as 2030-01-31"
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def doubt(field: str, problem: str) -> Refusal:
    return invalid(field, problem, reason="not_comparable")


def present(value: Any, field: str) -> Any:
    if value is ABSENT or value is None:
        raise doubt(field, "is missing, so it cannot be compared")
    return value


def iso_moment(value: Any) -> datetime | None:
    """One that names no time zone is in UTC."""
    if isinstance(value, str) and _DATE.match(value):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def rank(value: Any) -> Decimal | datetime | None:
    """What a value is ordered by. Other text has no order: as text, "12000" is less than "5,000"."""
    return iso_moment(value) or quantity(value)


def ordered(op: str, found: Any, wanted: Any, field: str) -> bool:
    left, right = rank(present(found, field)), rank(present(wanted, field))
    if left is None or type(left) is not type(right):
        raise doubt(field, f"must be {'an ISO date' if isinstance(right, datetime) else 'a number'} to be compared")
    return ORDERINGS[op](left, right)


def equal(found: Any, wanted: Any, field: str) -> bool:
    """To compare with null is to test for presence."""
    if wanted is None:
        return found is None or found is ABSENT
    if json_type(present(found, field)) == json_type(wanted):
        return same(found, wanted)
    if quantity(found) is None or quantity(wanted) is None:
        raise doubt(field, f"must be of type {json_type(wanted)} to be compared")
    return quantity(found) == quantity(wanted)


def among(found: Any, choices: list[Any], field: str) -> bool:
    doubts = []
    for choice in choices:
        try:
            if equal(found, choice, field):
                return True
        except Refusal as refusal:
            doubts.append(refusal)
    if doubts and len(doubts) == len(choices) - choices.count(None):
        raise doubts[0]
    return False


def searchable(found: Any, field: str, *, lists_too: bool = False) -> Any:
    if not isinstance(present(found, field), (str, list) if lists_too else str):
        raise doubt(field, f"must be text{' or a list' if lists_too else ''} to be compared")
    return found
