"""Regular expressions from definitions. RE2 matches in linear time, so none can hang the server."""

from functools import lru_cache
from typing import Any

import re2

_options = re2.Options()
_options.log_errors = False


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern, _options)


def problem(pattern: Any) -> str | None:
    if not isinstance(pattern, str):
        return "must be a regular expression, as text"
    try:
        _compiled(pattern)
    except re2.error as error:
        return f"is not a regular expression that RE2 accepts ({error.args[0].decode(errors='replace')})"
    return None


def matches(pattern: str, text: Any) -> bool:
    return isinstance(text, str) and _compiled(pattern).search(text) is not None
