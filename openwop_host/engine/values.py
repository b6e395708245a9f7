"""JSON values: stored without loss, and compared as JSON compares them rather than as Python does."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

Json = dict[str, Any]
ABSENT: Any = msgspec.UNSET
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TYPES = {str: "string", bool: "boolean", list: "array", dict: "object"}


class WrittenNumber(float):
    """A number such as 10.50, whose spelling a float would lose. Approvers must see what was sent."""

    __slots__ = ("text",)  # a request may hold a million
    text: str


WrittenNumber.__name__ = "float"  # jmespath checks the type of a function's argument by its name


def number(text: str) -> float:
    value = float(text)
    if repr(value) == text:
        return value
    written = WrittenNumber(value)
    written.text = text
    return written


def _raw_number(value: WrittenNumber) -> msgspec.Raw:
    return msgspec.Raw(value.text)


encode = msgspec.json.Encoder(enc_hook=_raw_number).encode
encode_sorted = msgspec.json.Encoder(enc_hook=_raw_number, order="sorted").encode
loads = msgspec.json.Decoder(float_hook=number).decode


def dumps(value: Any) -> str:
    return encode(value).decode()


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def exact(value: float) -> Decimal:
    return Decimal(value.text if isinstance(value, WrittenNumber) else repr(value))


def quantity(value: Any) -> Decimal | None:
    """Amounts travel as decimal strings, and "9" must not sort above "10000"."""
    if is_number(value):
        return exact(value)
    return Decimal(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else None


def json_type(value: Any) -> str:
    return "number" if is_number(value) else _TYPES.get(type(value), "null")


def same(left: Any, right: Any) -> bool:
    """Equality in which `true` is not 1."""
    if left is right:
        return True
    if type(left) is type(right) and type(left) in (str, int, float):
        return left == right
    if type(left) is type(right) is WrittenNumber and left.text == right.text:
        return True
    if is_number(left) and is_number(right):
        return exact(left) == exact(right)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return type(left) is type(right) and left == right


def truthy(value: Any) -> bool:
    """JavaScript's rule, which the protocol uses: an empty list or object is true."""
    return isinstance(value, list | dict) or (value is not ABSENT and bool(value))


def contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(same(member, part) for member in whole)
    return isinstance(whole, str) and isinstance(part, str) and part in whole


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or ABSENT."""
    for step in path.split(".") if path else ():
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / 1000, UTC)


def timestamp(ms: int) -> str:
    return f"{_second(ms // 1000)}.{ms % 1000:03d}Z"


@lru_cache(maxsize=64)
def _second(since_1970: int) -> str:
    return moment(since_1970 * 1000).isoformat().removesuffix("+00:00")
