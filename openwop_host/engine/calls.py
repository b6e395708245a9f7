"""An HTTP request as the engine asks for it, and the answer that it takes back. Neither holds a named secret."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.values import Json, dumps

SECRET = re.compile(r"\{\{\s*secrets\.([A-Za-z0-9_]+)\s*\}\}")
HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_VARIABLE = re.compile(r"\{\{\s*([A-Za-z0-9_-]+)\s*\}\}")
_ORIGIN = re.compile(r"(?i:https?)://[^/?#{}\\@]+([/?#]|\Z)")
_NOT_A_NAME = ("", ".", "..")

# Text, the name of a secret, text, and so on. Split before any data joins it, so that data can never name a secret.
Template = list[str]


class Request(msgspec.Struct):
    method: str
    url: Template
    headers: dict[str, Template]
    body: str | None
    timeout_ms: int
    retry: dict[str, int]  # the arguments of `Step.retry_or_fail`
    keying: str | None  # as the ledger names it; None when no Idempotency-Key is sent
    sensitive: bool  # made from a sensitive value, which the reply may repeat


@dataclass
class Answer:
    request: Request
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None
    duration_ms: int = 0
    key: str | None = None
    failure: Refusal | None = None  # why there is no reply to read

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


def url_problem(url: Template) -> str | None:
    """Only the definition's own text, or a secret that opens the URL, may say which host it names."""
    if len(url) > 1 and not url[0]:
        whole = url[2:] == [""]
        return None if whole or url[2].startswith(("/", "?")) else "must go on with / or ? after an opening secret"
    origin = _ORIGIN.match(url[0])
    if not origin or (len(url) > 1 and not origin[1]):
        return "must start like https://example.com/, with no user name and no placeholder in the host"
    return None


def fill_url(url: Template, variables: Json) -> Template:
    def encoded(match: re.Match[str]) -> str:
        value = variables.get(match[1])
        if not isinstance(value, str | int | float):
            raise invalid("variables", "must give text, a number or a boolean for each placeholder in url")
        return quote(value if isinstance(value, str) else dumps(value), safe="")

    filled = [part if index % 2 else _VARIABLE.sub(encoded, part) for index, part in enumerate(url)]
    # Encoding leaves these three alone, and each would lead to another path.
    if any(new != old and unquote(new) in _NOT_A_NAME for old, new in zip(_path(url), _path(filled), strict=True)):
        raise invalid("variables", "must not make a part of the URL's path empty, . or ..")
    return filled


def _path(url: Template) -> list[str]:
    return re.split("[?#]", "".join(url))[0].split("/")
