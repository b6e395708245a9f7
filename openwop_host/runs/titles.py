"""A title that was made from the data follows an edit. Votes' digests and the payload keep the first one."""

import re
from typing import Any

from openwop_host.engine.values import ABSENT, dig, dumps
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.rows import GateRow

_PART = re.compile(r"{{|}}|{([^{}]+)}")
_LONGEST, _LONGEST_VALUE = 500, 100


def follow_edit(*, gate: GateRow, **kwargs: Any) -> None:
    if gate.settings.title_format and (title := filled(gate.settings.title_format, gate.content)):
        Request.objects.filter(pk=gate.request_id, title=gate.title).update(title=title)
        Gate.objects.filter(pk=gate.id).update(title=title)
        gate.title = title


def filled(title_format: str, data: Any) -> str:
    def fill(part: re.Match[str]) -> str:
        return _in_words(dig(data, part[1]))[:_LONGEST_VALUE] if part[1] else part[0][0]

    return " ".join(_PART.sub(fill, title_format).split())[:_LONGEST]


def _in_words(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"value", "currency"}:
        return f"{_in_words(value['value'])} {_in_words(value['currency'])}"
    return "…" if value is ABSENT else value if isinstance(value, str) else dumps(value)
