"""The forms in which a gate's text and amount are stored, so that both databases search and sort them alike."""

import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from openwop_host.engine.values import ABSENT, dumps
from openwop_host.runs.rows import GateRow


def fold(text: str) -> str:
    """SQLite knows the case of ASCII letters only, and PostgreSQL's answer depends on its locale."""
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")


def text_of(gate: GateRow) -> str:
    settings = gate.settings
    parts = [gate.title, settings.description or ""]
    parts += [question["question"] for question in settings.questions]
    if amount := settings.amount:
        parts += [amount["value"], f"{Decimal(amount['value']):,f}", amount["currency"]]
    if (content := gate.content) is not ABSENT:
        parts += _values(content)
    return fold("\n".join(parts))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _values(member)
    else:
        yield value if isinstance(value, str) else dumps(value)


def amount_key(value: str) -> str:
    """Digits that sort as the decimal does. It has at most 30 digits before the point and 18 after."""
    whole, _, fraction = value.partition(".")
    return f"{int(whole + fraction.ljust(18, '0')) + 10**48:049d}"
