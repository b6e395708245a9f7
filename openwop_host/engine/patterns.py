"""Regular expressions from definitions. RE2 matches in linear time, so none can hang the server."""

import time
from functools import lru_cache
from itertools import count
from typing import Any

import re2

from openwop_host.engine.budget import spend

_SHORT = 64  # characters
_SEARCHES_PER_TURN, _PAUSE_SECONDS = 16, 0.00002
_searches = count(1)
_options = re2.Options()
_options.log_errors = False


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    spend(len(pattern))
    compiled = re2.compile(pattern, _options)
    spend(100 + compiled.programsize)  # a few characters, such as \pL{100}, can make a large program
    return compiled


def problem(pattern: Any) -> str | None:
    if not isinstance(pattern, str):
        return "must be a regular expression, as text"
    try:
        _compiled(pattern)
    except re2.error as error:
        return f"is not a regular expression that RE2 accepts ({error.args[0].decode(errors='replace')})"
    return None


def matches(pattern: str, text: Any) -> bool:
    if not isinstance(text, str):
        return False
    compiled = _compiled(pattern)
    spend(12 + len(text) * (32 + compiled.programsize) // 4096)  # linear in the text, but also in the pattern
    return (_found if len(text) <= _SHORT else _found.__wrapped__)(compiled, text)


@lru_cache(maxsize=256)
def _found(compiled: Any, text: str) -> bool:
    """Ids, currencies and the like come again and again, and RE2's wrapper is slow."""
    # RE2 lets go of the interpreter, too briefly for another thread to take it, and each time that thread's wait for
    # its turn starts anew. So a long run of searches would keep everyone else out.
    if next(_searches) % _SEARCHES_PER_TURN == 0:
        time.sleep(_PAUSE_SECONDS)
    return compiled.search(text) is not None
