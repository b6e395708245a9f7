"""Named secrets. They are read from the environment for one request, and taken out of its reply."""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, quote_plus

from openwop_host.engine.calls import HEADER_VALUE, Template
from openwop_host.engine.errors import Refusal
from openwop_host.engine.masking import MASK
from openwop_host.engine.values import dumps, is_number

_SHORTEST_PART = 12  # a shorter part of a secret, such as "Bearer" or "services", is an ordinary word


class Secrets:
    def __init__(self) -> None:
        self._used: set[str] = set()

    def header(self, template: Template) -> str:
        return "".join(self._read(part) if index % 2 else part for index, part in enumerate(template))

    def url(self, template: Template) -> str:
        url = template[0]
        for name, text in zip(template[1::2], template[2::2], strict=True):
            url += (quote(self._read(name), safe="") if url else self._read(name)) + text
        return url

    def _read(self, name: str) -> str:
        variable = f"INBOX_SECRET_{name}"
        value = os.environ.get(variable, "").strip()
        if not value:
            raise Refusal("node_config_invalid", f"{variable} is not set on the server.", reason="missing_secret")
        if not HEADER_VALUE.fullmatch(value):
            message = f"{variable} must be printable ASCII, with no line break."
            raise Refusal("node_config_invalid", message, reason="invalid_secret")
        self._used.add(value)
        return value

    def scrub(self, value: Any) -> Any:
        if not self._used:
            return value
        # A receiver may repeat only the token of "Bearer <token>", or only the path of a URL.
        parts = {part for secret in self._used for part in re.split("[ /?&=]", secret) if len(part) >= _SHORTEST_PART}
        spellings = {spelling for secret in self._used | parts for spelling in _spellings(secret)}
        pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))), re.IGNORECASE)
        return _replace(value, lambda text: pattern.sub(MASK, text))


def _spellings(secret: str) -> set[str]:
    escaped = json.dumps(secret)[1:-1]
    return {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), escaped, escaped.replace("/", "\\/")}


def _replace(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {clean(key): _replace(member, clean) for key, member in value.items()}
    if isinstance(value, list):
        return [_replace(member, clean) for member in value]
    if is_number(value):
        return value if clean(dumps(value)) == dumps(value) else MASK
    return clean(value) if isinstance(value, str) else value
