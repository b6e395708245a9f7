"""The forms in which a gate's text and amount are stored, so that both databases search and sort them alike."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.db import connection

from identity.folding import fold
from openwop_host.engine import known
from openwop_host.engine.values import ABSENT, dumps
from openwop_host.runs.rows import GateRow


def text_of(gate: GateRow) -> str:
    settings = gate.settings
    parts = [gate.title, settings.request_title or "", settings.description or ""]
    parts += [question["question"] for question in settings.questions]
    if amount := settings.amount:
        parts += [amount["value"], f"{Decimal(amount['value']):,f}", amount["currency"]]
    if large := known.find(content := gate.content):
        return "\n".join([fold("\n".join(parts)), large.once(text_of_large)])
    return fold("\n".join(parts if content is ABSENT else parts + values_in([content])))


def text_of_large(content: known.Known) -> str:
    return fold("\n".join(values_in([content.value])))


def values_in(members: list[Any]) -> list[str]:
    """Each once, since the columns of a long table repeat themselves."""
    _add_values(members, parts := dict[str, None]())
    return list(parts)


def _add_values(members: Any, parts: dict[str, None]) -> None:
    for member in members:
        if (kind := type(member)) is dict or kind is list:
            _add_values(member.values() if kind is dict else member, parts)
        else:
            parts[member if kind is str else str(member) if kind is int else dumps(member)] = None


def may_hold(text: str, words: list[str], operator: str = "AND") -> str:
    """SQL, with the words as its parameters. It fails only plain ASCII, which any database folds as we do."""
    if connection.vendor == "sqlite":
        size, holds = f"length(CAST({text} AS BLOB))", f"instr(lower({text}), %s) > 0"
    else:
        size, holds = f"octet_length({text})", f'strpos(lower(({text}) COLLATE "C"), %s) > 0'
    return f"({size} != length({text}) OR {f' {operator} '.join([holds] * len(words)) or 'TRUE'})"


def listed(values: Iterable[str | int]) -> tuple[str, list[str]]:
    """A subquery with one parameter, since there may be more values than a statement has room for."""
    each = list(values)
    if connection.vendor == "sqlite":
        return "SELECT value FROM json_each(%s)", [dumps(each)]
    kind = "bigint" if each and isinstance(each[0], int) else "text"
    return f"SELECT value::{kind} FROM json_array_elements_text(%s::json)", [dumps(each)]


def amount_key(value: str) -> str:
    """Digits that sort as the decimal does. It has at most 30 digits before the point and 18 after."""
    whole, _, fraction = value.partition(".")
    return f"{int(whole + fraction.ljust(18, '0')) + 10**48:049d}"
