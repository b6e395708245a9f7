"""A large value is stored once for its run, however many of the run's events, gates and variables repeat it.

Where its JSON would stand in one of those rows, a mark stands instead. This is a swap of text for text, so `whole`
gives back every byte. Rows are never shared between runs, so a run's content goes when its own rows do.
"""

import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec
from django.db import models
from msgspec import Raw

from identity import sql
from openwop_host.engine import known, values
from openwop_host.engine.known import Known
from openwop_host.engine.state import RunState, load_state

MOST_PER_RUN = 16  # each is looked for in every long text that the run writes
LIGHT, _ANY_SIZE = 256 * 1024, 2**31 - 1  # characters
_EDGE = "\x01"  # JSON must escape it, so no caller's text can pass for a mark
_MARK = re.compile(rb"\x01(\w+)\.(\d+);")


class Heavy(BaseException):
    """Not an `Exception`, so that no handler on its way up makes an answer of it."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


class _Limit(threading.local):
    size = _ANY_SIZE


_limit = _Limit()


@contextmanager
def only_light() -> Iterator[None]:
    """Raises `Heavy` instead of reading a value that would keep this thread busy."""
    _limit.size = LIGHT
    try:
        yield
    finally:
        _limit.size = _ANY_SIZE


class _Stored:
    """The value that a mark stands for."""

    def __init__(self, short: bytes) -> None:
        self.short = short  # it may hold the marks of earlier ones

    @cached_property
    def text(self) -> bytes:
        return _whole(self.short)

    @cached_property
    def value(self) -> Any:
        return known.add(_Reading().read(self.short), self.text).value


def _stored(mark: bytes) -> _Stored:
    if mark not in known.memory.stored:
        [short] = _fetch(mark)
        known.memory.stored[mark] = _Stored(short)
    return known.memory.stored[mark]


def _fetch(mark: bytes) -> list[bytes]:
    run_id, number = mark[1:-1].decode().split(".")
    select = "SELECT CASE WHEN size <= %s THEN text END FROM runs_largevalue WHERE run_id = %s AND number = %s"
    found = sql.fetch(select, [_limit.size, run_id, int(number)])
    if found == [(None,)]:
        raise Heavy(run_id)
    return [text.encode() for (text,) in found]


def forget_if_changed() -> None:
    """Those that were read before a lock was taken may have been erased since."""
    if any(_fetch(mark) != [stored.short] for mark, stored in known.memory.stored.items()):
        known.memory.stored.clear()


def _whole(stored: bytes) -> bytes:
    return _MARK.sub(lambda mark: _stored(mark[0]).text, stored) if b"\x01" in stored else stored


def whole_bytes(stored: str) -> bytes:
    """For a parser. One character beyond Latin-1 can make a `str` four times as large."""
    with known.memory:
        return _whole(stored.encode())


def whole(stored: str) -> str:
    """Stored text with its large values put back."""
    return whole_bytes(stored).decode() if _EDGE in stored else stored


def parse(stored: str) -> Any:
    """As `loads(whole(stored))`, but a large value is parsed once, and shared by all that hold it."""
    if _EDGE not in stored:
        return values.loads(stored)
    with known.memory:
        return _Reading().read(stored.encode())


def parse_state(stored: str) -> RunState:
    """Likewise."""
    if _EDGE not in stored:
        return load_state(stored)
    with known.memory:
        return load_state(stored.encode(), _Reading(RunState).read)


class _Reading:
    """A parser calls back for numbers alone, so each mark becomes a number that nobody could have guessed."""

    def __init__(self, kind: Any = Any) -> None:
        self._kind, self._prefix = kind, f"0.{secrets.randbits(128)}"
        self._marks: list[bytes] = []
        self._met = 0

    def read(self, stored: bytes) -> Any:
        if b"\x01" in stored:
            try:
                found = self._decode(_MARK.sub(self._as_number, stored), self._number)
                if isinstance(found, RunState):
                    self._mend_unparsed(found)
                if self._met == len(self._marks):
                    return found
            except msgspec.DecodeError:
                pass
        return self._decode(_whole(stored), values.number)  # a mark may also stand for a key, or for part of a string

    def _decode(self, text: bytes, number: Callable[[str], Any]) -> Any:
        return msgspec.json.Decoder(self._kind, float_hook=number).decode(text)

    def _as_number(self, mark: re.Match[bytes]) -> bytes:
        self._marks.append(mark[0])
        return f"{self._prefix}{len(self._marks) - 1:09d}".encode()

    def _meet(self, place: str | bytes) -> _Stored:
        self._met += 1
        return _stored(self._marks[int(place)])

    def _number(self, text: str) -> Any:
        return self._meet(text[-9:]).value if text.startswith(self._prefix) else values.number(text)

    def _mend_unparsed(self, state: RunState) -> None:
        numbers = re.compile(re.escape(self._prefix).encode() + rb"(\d{9})")

        def mended(raw: Raw) -> Raw:
            return Raw(numbers.sub(lambda number: self._meet(number[1]).text, bytes(raw)))

        state.inputs = mended(state.inputs)
        for node in state.nodes.values():
            if node.decision:
                node.decision.packed = mended(node.decision.packed)


def beginning(stored: str, length: int) -> str:
    """Of the whole text, given that of the stored one."""
    return whole(stored).partition(_EDGE)[0][:length]  # the cut may have gone through a mark


class MarkedTextField(models.TextField):
    """Reads as whole text. A filter or a function in SQL sees the marks."""

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return value and whole(value)


def dumper(run_id: str, state: RunState) -> Callable[[Any], str]:
    """Stores a run's new large values, under its tree's lock. Returns what makes the JSON for its rows."""
    if state.recorded < known.LARGE:
        return values.dumps
    shown = {id(value): value for value in _shown_values(state)}.values()
    known.remember(shown)
    large = list(filter(None, map(known.find, shown)))
    return _Writing(run_id, large).dumps if large else values.dumps


class _Writing:
    def __init__(self, run_id: str, large: list[Known]) -> None:
        self._run_id = run_id
        [(count,)] = sql.fetch("SELECT count(*) FROM runs_largevalue WHERE run_id = %s", [run_id])
        self._texts = [_stored(self._mark(number)).short for number in range(count)]
        self._short: dict[Known, Raw] = {}
        for value in sorted(large, key=lambda value: len(value.text)):
            if len(rest := self._shorten(value.text)) >= known.LARGE and len(self._texts) < MOST_PER_RUN:
                rest = self._store(rest, value)
            self._short[value] = Raw(rest)

    def _store(self, short: bytes, value: Known) -> bytes:
        number, text = len(self._texts), short.decode()
        insert = "INSERT INTO runs_largevalue (run_id, number, size, text) VALUES (%s, %s, %s, %s)"
        sql.execute(insert, [self._run_id, number, len(text), text])
        self._texts.append(short)
        stored = known.memory.stored[self._mark(number)] = _Stored(short)
        stored.text, stored.value = value.text, value.value
        return self._mark(number)

    def _mark(self, number: int) -> bytes:
        return f"{_EDGE}{self._run_id}.{number};".encode()

    def _shorten(self, text: bytes) -> bytes:
        for number, value in enumerate(self._texts):
            text = self._mark(number).join(text.split(value))  # `replace` would search twice
        return text

    def dumps(self, value: Any) -> str:
        marked = known.swapped(value, lambda large: self._short.get(large) or Raw(large.text))
        return self._shorten(values.encode(marked)).decode()


def _shown_values(state: RunState) -> Iterator[Any]:
    """Never the real form of a secret, since these are stored without encryption."""
    yield from (state.variables | state.masked).values()
    yield from (state.started.get("metadata"), (state.configurable or {}).get("extensions"))
    for node in state.nodes.values():
        yield from node.result.shown.values()
        yield from node.kept.get("content", ())[-1:]
