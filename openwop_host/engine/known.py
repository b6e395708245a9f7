"""Within one move, a large value is turned into JSON once, however many events, gates and variables hold it.

It is recognised by identity, which is safe because values are never changed in place. This only saves time: a value
that is not recognised is encoded again, to the same text.
"""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from openwop_host.engine import values

LARGE = 16 * 1024  # bytes
_DEPTH, _MEMBERS, _LIST_LENGTH = 6, 20_000, 8  # how far to look: values are held by name, near the top
_NOTHING = Raw(b"0")


class Known:
    def __init__(self, value: Any, text: bytes) -> None:
        self.value, self.text = value, text  # holding the value keeps its id from being used again
        self._results: dict[Hashable, Any] = {}

    def once(self, compute: Callable[["Known"], Any], key: Hashable = None) -> Any:
        if (key := key or compute) not in self._results:
            self._results[key] = compute(self)
        return self._results[key]


class _Memory(threading.local):
    """Keeps values for as long as the outermost `with` lasts."""

    def __init__(self) -> None:
        self.depth = 0
        self.by_id: dict[int, Known] = {}
        self.stored: dict[bytes, Any] = {}  # for whoever stores them

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *error: object) -> None:
        self.depth -= 1
        if not self.depth:
            self.by_id, self.stored = {}, {}


memory = _Memory()


def find(value: Any) -> Known | None:
    return memory.by_id.get(id(value))


def add(value: Any, text: bytes) -> Known:
    return memory.by_id.setdefault(id(value), Known(value, text))


def remember(members: Iterable[Any]) -> None:
    """Those that are large apart from the known values in them."""
    for value in members if memory.depth else ():
        rest, inside = apart(value)
        if len(rest) >= LARGE:
            add(value, encode(value) if inside else rest)


def apart(value: Any) -> tuple[bytes, list[Known]]:
    """The JSON with one byte in place of each known value, and those."""
    inside: list[Known] = []
    if memory.by_id:
        value = swapped(value, lambda known: inside.append(known) or _NOTHING)  # type: ignore[func-returns-value]
    return values.encode(value), inside


def encode(value: Any) -> bytes:
    if not memory.by_id:
        return values.encode(value)
    return known.text if (known := find(value)) else values.encode(swapped(value, lambda each: Raw(each.text)))


def swapped(value: Any, stand_in: Callable[[Known], Raw]) -> Any:
    """A copy that is only fit to be encoded."""
    return _Swap(stand_in).swap(value, _DEPTH) if memory.by_id else value


class _Swap:
    def __init__(self, stand_in: Callable[[Known], Raw]) -> None:
        self._stand_in, self._by_id, self._left = stand_in, memory.by_id, _MEMBERS

    def swap(self, value: Any, depth: int) -> Any:
        if known := self._by_id.get(id(value)):
            return self._stand_in(known)
        if not depth:
            return value
        if type(value) is dict and len(value) <= self._left:
            self._left -= len(value)
            return {name: self.swap(member, depth - 1) for name, member in value.items()}
        if type(value) is list and len(value) <= min(self._left, _LIST_LENGTH):
            self._left -= len(value)
            return [self.swap(member, depth - 1) for member in value]
        if isinstance(value, Struct):
            names = value.__struct_fields__
            return replace(value, **{name: self.swap(getattr(value, name), depth - 1) for name in names})
        return value
