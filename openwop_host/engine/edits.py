"""What an approver's edit may change, and the amount that follows it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from openwop_host.engine.errors import Fault, invalid
from openwop_host.engine.masking import MASK
from openwop_host.engine.parsing import join_path
from openwop_host.engine.values import ABSENT, Json, dig, dumps, is_number, json_type, quantity, same

AMOUNT_VALUE = r"^-?[0-9]{1,30}(\.[0-9]{1,18})?$"
CURRENCY = "^[A-Z]{3,5}$"
FIELD = "resumeValue.editedArtifactData"
_ROW_SHAPES = 50  # that a changed row is tried against


def amount_at(data: Any, path: str, currency: str | None) -> Json | None:
    """None unless there is a `{value, currency}` there, or a number or decimal string to go with `currency`."""
    found = dig(data, path)
    value, currency = (found.get("value"), found.get("currency")) if isinstance(found, dict) else (found, currency)
    # An exponent could spell a number of any length.
    text = f"{quantity(value):f}" if is_number(value) and (not value or 1e-18 <= abs(value) < 1e30) else value
    if isinstance(text, str) and re.fullmatch(AMOUNT_VALUE, text) and re.fullmatch(CURRENCY, str(currency)):
        return {"value": text, "currency": currency}
    return None


def check_fields(before: Any, after: Any, allowed: list[str] | None) -> None:
    if isinstance(before, dict) and not isinstance(after, dict):
        raise invalid(FIELD, "must be the whole object, with your changes in it")
    for path, former in _changes(before, after, ""):
        field = f"{FIELD}.{path}".rstrip(".")
        # Masks are matched to their secrets by place, so a moved row would be given another row's secret.
        if isinstance(former, list) and MASK in dumps(former):
            raise invalid(field, "cannot be edited, because it holds sensitive values", reason="field_not_editable")
        if allowed and not any(path == name or path.startswith(f"{name}.") for name in allowed):
            raise invalid(field, f"cannot be edited; only {', '.join(allowed)} can", reason="field_not_editable")


def _changes(before: Any, after: Any, path: str) -> list[tuple[str, Any]]:
    """The path and former value of each field that differs. A list counts as one field."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return [] if same(before, after) else [(path, before)]
    # A dot inside a key is escaped, so that the key "a.b" cannot pass for the field b of a.
    names = {key: (f"{path}." if path else "") + key.replace(".", r"\.") for key in before | after}
    return [
        change
        for key, name in names.items()
        for change in _changes(before.get(key, ABSENT), after.get(key, ABSENT), name)
    ]


def check_shape(before: Any, after: Any) -> None:
    """Whoever acts on the data was written for the shape that they sent."""
    if fault := next(_shape_faults(before, after, FIELD), None):
        raise invalid(fault.field, fault.problem, reason="shape_changed")


def _shape_faults(before: Any, after: Any, field: str) -> Iterator[Fault]:
    if after is ABSENT:
        yield Fault(field, "cannot be removed")
    elif before is None or before is ABSENT:
        return
    elif json_type(after) != json_type(before):
        yield Fault(field, f"must stay of type {json_type(before)}")
    elif isinstance(before, dict):
        for key, member in before.items():
            yield from _shape_faults(member, after.get(key, ABSENT), join_path(field, [key[:100]]))
    elif isinstance(before, list):
        yield from _row_faults(before, after, field)
    elif quantity(before) is not None and quantity(after) is None:
        yield Fault(field, "must stay a plain number, such as 1250.50")


def _row_faults(before: list[Any], after: list[Any], field: str) -> Iterator[Fault]:
    """Rows may come, go and move, so each need only be like one that was there."""
    shapes = {_shape(row): row for row in before}
    for index, row in enumerate(after if before else ()):
        models = [*before[index : index + 1], *islice(shapes.values(), _ROW_SHAPES)]
        if _shape(row) not in shapes and all(any(_shape_faults(model, row, "")) for model in models):
            yield from _shape_faults(models[0], row, f"{field}[{index}]")


def _shape(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _shape(member)) for key, member in value.items())
    if isinstance(value, list):
        return "array", frozenset(map(_shape, value))
    return json_type(value), quantity(value) is None
