"""A large value is stored once for its run, however many of the run's events, gates and variables repeat it.

Where its JSON would stand in one of those rows, a mark stands instead. This is a swap of text for text, so `whole`
gives back every byte. Rows are never shared between runs, so a run's content goes when its own rows do.
"""

import re
from collections.abc import Iterator
from typing import Any

from django.db import models
from msgspec import Raw
from msgspec.structs import replace

from identity import sql
from openwop_host.engine.state import Event, RunState
from openwop_host.engine.values import Json, dumps

LARGE = 16 * 1024  # characters
MOST_PER_RUN = 16  # each is looked for in every long text that the run writes
_EDGE = "\x01"  # JSON must escape it, so no caller's text can pass for a mark
_MARK = re.compile(rf"{_EDGE}(\w+)\.(\d+);")


def whole(stored: str) -> str:
    """Stored text with its large values put back."""
    if _EDGE not in stored:
        return stored
    values: dict[str, str] = {}

    def value_of(mark: re.Match[str]) -> str:
        if mark[0] not in values:
            select = "SELECT text FROM runs_largevalue WHERE run_id = %s AND number = %s"
            [(text,)] = sql.fetch(select, [mark[1], int(mark[2])])
            values[mark[0]] = whole(text)
        return values[mark[0]]

    return _MARK.sub(value_of, stored)


def beginning(stored: str, length: int) -> str:
    """Of the whole text, given that of the stored one."""
    return whole(stored).partition(_EDGE)[0][:length]  # the cut may have gone through a mark


class MarkedTextField(models.TextField):
    """Reads as whole text. A filter or a function in SQL sees the marks."""

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return value and whole(value)


class LargeValues:
    """Those of a run that is being written, under its tree's lock. Making this stores the ones that are new."""

    def __init__(self, run_id: str, state: RunState) -> None:
        self._run_id = run_id
        self._texts: list[str] = []  # a later one may hold the marks of earlier ones
        self._short: dict[int, Raw] = {}  # by the id of a value that the state holds
        if state.recorded < LARGE:
            return
        distinct = {id(value): value for value in _shown_values(state)}
        if not (found := {key: text for key, value in distinct.items() if len(text := dumps(value)) >= LARGE}):
            return
        select = "SELECT text FROM runs_largevalue WHERE run_id = %s ORDER BY number"
        self._texts = [text for (text,) in sql.fetch(select, [run_id])]
        for key in sorted(found, key=lambda key: len(found[key])):
            if len(rest := self.shorten(found.pop(key))) >= LARGE and len(self._texts) < MOST_PER_RUN:
                insert = "INSERT INTO runs_largevalue (run_id, number, size, text) VALUES (%s, %s, %s, %s)"
                sql.execute(insert, [run_id, len(self._texts), len(rest), rest])
                self._texts.append(rest)
                rest = self._mark(len(self._texts) - 1)
            self._short[key] = Raw(rest)

    def _mark(self, number: int) -> str:
        return f"{_EDGE}{self._run_id}.{number};"

    def shorten(self, text: str) -> str:
        for number, value in enumerate(self._texts):
            text = self._mark(number).join(text.split(value))  # `replace` would search twice
        return text

    def in_event(self, event: Event) -> Event:
        """A copy that is only fit to be encoded, without the cost of encoding what `shorten` would take out again."""
        return replace(event, payload=self._marked(event.payload)) if self._short else event

    def in_state(self, state: RunState) -> RunState:
        """Likewise. One that goes on is left whole, so that `repeats` finds what need be parsed only once."""
        return replace(state, variables=self._marked(state.variables)) if self._short and state.outcome else state

    def _marked(self, members: Json, depth: int = 2) -> Json:
        marked = dict(members)
        for name, value in members.items():
            if id(value) in self._short:
                marked[name] = self._short[id(value)]
            elif depth and type(value) is dict:
                marked[name] = self._marked(value, depth - 1)
        return marked


def _shown_values(state: RunState) -> Iterator[Any]:
    """Never the real form of a secret, since these are stored without encryption."""
    yield from (state.variables | state.masked).values()
    for node in state.nodes.values():
        yield from node.result.shown.values()
        yield from node.kept.get("content", ())[-1:]
