"""What a request must put in a policy's fields. Values are kept exactly as they were sent."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce
from typing import Any

from openwop_host.engine import limits
from openwop_host.engine.errors import Fault
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy.model import Field, Policy
from openwop_host.engine.schemas import suggest
from openwop_host.engine.values import Json, encode, quantity

MAX_ROWS = 500
_LONGEST = {"text": 500, "longText": limits.TEXT}
_EXACT = Context(prec=120, rounding=ROUND_HALF_UP)  # room for any amount times any rate


def fold(text: str) -> str:
    """Without what people do not see as a difference: case, spaces, and characters that print nothing."""
    if text.isascii():
        return "".join(text.lower().split())
    plain = unicodedata.normalize("NFKC", text).casefold()
    return "".join(each for each in plain if not each.isspace() and unicodedata.category(each) != "Cf")


def decimal_of(value: Any) -> Decimal | None:
    """A number or a decimal string, of a length that an amount can have."""
    found = quantity(value)
    return found if found is not None and found.adjusted() < 30 and int(found.as_tuple().exponent) >= -18 else None


def figure(number: Decimal) -> str:
    return f"{number:,f}"


def to_cents(number: Decimal) -> Decimal:
    return number.quantize(Decimal("0.01"), context=_EXACT)


def is_date(value: Any) -> bool:
    try:
        return isinstance(value, str) and date.fromisoformat(value).isoformat() == value
    except ValueError:
        return False


def is_empty(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def worth(field: Field, money: Json) -> Decimal:
    """Of a valid amount, in the field's own currency."""
    value = decimal_of(money["value"])
    assert value is not None
    return _EXACT.multiply(value, field.rates[money["currency"]])


def sum_of(policy: Policy, total: Field, values: Json) -> Decimal:
    rows, _, column = total.sum_of.partition(".")
    amounts = [row[column] for row in values.get(rows) or () if not is_empty(row.get(column))]
    return reduce(_EXACT.add, (worth(policy.all_fields[total.sum_of], each) for each in amounts), Decimal(0))


def filled(fields: dict[str, Field], values: Json, place: str = "") -> Iterator[tuple[Field, Any, str]]:
    """Each of some valid values that is not empty, with its field and its place. Rows are opened."""
    for name, field in fields.items():
        if not is_empty(value := values.get(name, "")):
            yield field, value, join_path(place, [name])
            for index, row in enumerate(value) if field.type == "rows" else ():
                yield from filled(field.fields, row, join_path(place, [name, index]))


def files(policy: Policy, values: Json, place: str = "") -> dict[str, str]:
    """The id of each upload, with its place."""
    return {value: path for field, value, path in filled(policy.fields, values, place) if field.type == "file"}


def fingerprint(policy: Policy, values: Json) -> str:
    """The same for requests that `unique` takes for one. Empty if there is nothing to tell them by."""

    def plain(field: Field, value: Any) -> Any:
        if field.type == "money" and isinstance(value, dict):
            return [plain(Field("", "number", ""), value.get("value")), value.get("currency")]
        if field.type == "number" and (number := decimal_of(value)) is not None:
            return str(number.normalize(_EXACT) if number else 0)
        if isinstance(value, str):
            return fold(value).removeprefix("user:" if field.type == "person" else "")
        return value

    given = {
        name: plain(policy.fields[name], v) for name in sorted(policy.unique) if not is_empty(v := values.get(name))
    }
    return hashlib.sha256(encode([policy.id, given])).hexdigest() if given else ""


def faults(policy: Policy, values: Json, place: str) -> Iterator[Fault]:
    """All that can be told without looking anything up."""
    sound = True
    for fault in _object_faults(policy.fields, values, place):
        sound = False
        yield fault
    for total in (field for field in policy.fields.values() if field.sum_of and sound):
        given = Decimal(0) if is_empty(values.get(total.name)) else worth(total, values[total.name])
        if to_cents(given) != (added := to_cents(sum_of(policy, total, values))):
            rows = policy.fields[total.sum_of.partition(".")[0]].label
            yield Fault(join_path(place, [total.name]), f"must be the sum of {rows}, {figure(added)} {total.currency}")


def _object_faults(fields: dict[str, Field], values: Json, place: str) -> Iterator[Fault]:
    for name in (name for name in values if name not in fields):
        yield Fault(join_path(place, [name[:100]]), f"is not a field of this form{suggest(name, fields)}")
    for name, field in fields.items():
        value, path = values.get(name, ""), join_path(place, [name])
        if is_empty(value):
            yield from () if field.optional else [Fault(path, "is required")]
        elif problem := _problem(field, value):
            yield Fault(path, problem)
        elif field.type == "rows":
            for index, row in enumerate(value):
                yield from _object_faults(field.fields, row, f"{path}[{index}]")


def _problem(field: Field, value: Any) -> str:
    match field.type:
        case "number":
            number = decimal_of(value)
            return "must be a plain number, such as 1250.50" if number is None else _range(field, number, field.max)
        case "money":
            return _money_problem(field, value)
        case "date":
            return _range(field, value, field.max) if is_date(value) else "must be a date such as 2030-01-31"
        case "yesNo":
            return "" if isinstance(value, bool) else "must be true or false"
        case "rows":
            if not (isinstance(value, list) and all(isinstance(row, dict) for row in value)):
                return f"must be a list of rows, each with {', '.join(field.fields)}"
            return _range(field, len(value), min(field.max or MAX_ROWS, MAX_ROWS), "row(s)")
    if not isinstance(value, str):
        return "must be text"
    if field.type == "text" and len(value.strip().splitlines()) > 1:
        return "must be one line"
    if field.type in _LONGEST:
        return _range(field, len(value), min(field.max or _LONGEST[field.type], limits.TEXT), "character(s)")
    if field.options and value not in field.options:
        return f"must be one of {', '.join(field.options[:20])}{suggest(value, field.options)}"
    if field.type == "person" and not (len(value) <= 260 and "@" in value):
        return "must be a person's email"
    if field.type == "file" and not re.fullmatch("[0-9a-f]{32}", value):
        return "must be the id of an uploaded file"
    return "" if len(value) <= 300 else "is too long"


def _money_problem(field: Field, money: Any) -> str:
    if not isinstance(money, dict) or money.keys() != {"value", "currency"}:
        return f'must be a value and its currency, as in {{"value": "1250.50", "currency": "{field.currency}"}}'
    if decimal_of(money["value"]) is None:
        return "must have a plain number as its value, such as 1250.50"
    if not isinstance(money["currency"], str) or money["currency"] not in field.rates:
        return f"must be in {' or '.join(field.rates)}"
    if field.min is None and worth(field, money) < 0:
        return "cannot be negative"
    return _range(field, worth(field, money), field.max, field.currency)


def _range(field: Field, found: Any, highest: Any, unit: str = "") -> str:
    too_low = field.min is not None and found < field.min
    if not too_low and (highest is None or found <= highest):
        return ""
    bound = field.min if too_low else highest
    if field.type == "date":
        return f"cannot be {'before' if too_low else 'after'} {bound}"
    verb = "be" if field.type in ("number", "money") else "have"
    return f"must {verb} at {'least' if too_low else 'most'} {figure(Decimal(bound))} {unit}".rstrip()
