"""The forms in which a gate's text and amount are stored, so that both databases search and sort them alike."""

import unicodedata
from decimal import Decimal
from typing import Any

from openwop_host.engine.values import ABSENT, dumps
from openwop_host.runs.rows import GateRow

# The accents of Latin, Greek and Cyrillic. In other scripts a mark makes another letter.
_ACCENTS = dict.fromkeys(map(chr, range(0x300, 0x370)), "")
_PLAIN = str.maketrans(_ACCENTS | {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\0": " "})
_APOSTROPHES = str.maketrans("\u2018\u2019\u201b\u02bc\u00b4\u2032", "'" * 6)


def fold(text: str) -> str:
    """SQLite knows the case of ASCII letters only, and PostgreSQL's answer depends on its locale."""
    if text.isascii():
        return text.lower().replace("\0", " ")
    apart = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).casefold()
    return unicodedata.normalize("NFC", apart.translate(_PLAIN))


def text_of(gate: GateRow) -> str:
    settings = gate.settings
    parts = [gate.title, settings.request_title or "", settings.description or ""]
    parts += [question["question"] for question in settings.questions]
    if amount := settings.amount:
        parts += [amount["value"], f"{Decimal(amount['value']):,f}", amount["currency"]]
    if (content := gate.content) is not ABSENT:
        parts += values_in([content])
    return fold("\n".join(parts))


def values_in(members: list[Any]) -> list[str]:
    """Each once, since the columns of a long table repeat themselves."""
    _add_values(members, parts := list[str]())
    return list(dict.fromkeys(parts))


def _add_values(members: Any, parts: list[str]) -> None:
    for member in members:
        if (kind := type(member)) is dict or kind is list:
            _add_values(member.values() if kind is dict else member, parts)
        else:
            parts.append(member if kind is str else str(member) if kind is int else dumps(member))


def amount_key(value: str) -> str:
    """Digits that sort as the decimal does. It has at most 30 digits before the point and 18 after."""
    whole, _, fraction = value.partition(".")
    return f"{int(whole + fraction.ljust(18, '0')) + 10**48:049d}"
