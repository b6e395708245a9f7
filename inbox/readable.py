"""JSON as fields and tables. The work is linear in what is shown.

The markup is written here because a template included once for each value takes seconds on large data.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from openwop_host.engine.values import Json, dumps, is_number, quantity

Path = tuple[str | int, ...]
Positions = tuple[int, ...]  # a path by each member's place in its object or list, which fits in an address
FOLD_ENTRIES = 50
FOLD_CHARACTERS = 2_000
MOST_COLUMNS = 20
_ALL = 2**62
_SHORT = 200  # characters of a field's name, and of any text once the page is full
# Control characters cannot be seen, and direction overrides make "0001" read as "1000".
_MISLEADING = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_IDENTIFIER = re.compile(r"[a-z][a-zA-Z0-9]*(_[a-z0-9]+)*")
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_INITIALS = {"api", "bic", "cpu", "iban", "id", "ip", "pdf", "po", "sha", "sku", "sql", "uri", "url", "vat"}


def render(value: Any) -> SafeString:
    """All of it, with what is long folded."""
    return Writer().html(value)


def label(name: str) -> str:
    """`unit_price` and `unitPrice` read "Unit price". Any other spelling was chosen by someone, and stays."""
    if len(name) > _SHORT or not _IDENTIFIER.fullmatch(name):
        return unmasked(name)
    words = [
        word.upper() if word.lower() in _INITIALS or word.isupper() else word.lower() for word in _WORD.findall(name)
    ]
    text = " ".join(words)
    return text[0].upper() + text[1:]


def labels_of(names: Collection[str]) -> dict[str, str]:
    """Two fields never read alike, since a program would tell them apart."""
    made = {name: label(name) for name in names}
    counts = Counter(made.values())
    return {name: text if counts[text] == 1 else unmasked(name) for name, text in made.items()}


def unmasked(text: str) -> str:
    """The text, with the characters that could mislead a reader spelt out."""
    return _MISLEADING.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)


def escaped_json(text: str) -> str:
    """The same JSON, with those characters as escapes."""
    return _MISLEADING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def place(path: Path, labels: Mapping[str, str] | None = None) -> str:
    """Where a value is in the data. Rows count from 1. `labels` are as a `Writer`'s."""

    def name(end: int, step: str) -> str:
        dotted = ".".join(each for each in path[:end] if isinstance(each, str))
        return (labels or {}).get(dotted) or label(step) or '""'

    steps = (f"#{step + 1}" if isinstance(step, int) else name(end, step) for end, step in enumerate(path, 1))
    return " / ".join(steps) or _("Data")


def _text(text: str) -> str:
    return escape(unmasked(text))


def _columns(entries: list[Any]) -> list[str]:
    """Empty unless these are records that would fill half of a table. A sparse table grows quadratically."""
    if not all(isinstance(entry, dict) for entry in entries):
        return []
    columns = list(dict.fromkeys(key for entry in entries for key in entry))
    is_full = len(columns) * len(entries) <= 2 * sum(map(len, entries))
    return columns if is_full and len(columns) <= MOST_COLUMNS else []


def _spelt(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def _is_figure(value: Any) -> bool:
    return is_number(value) or (isinstance(value, str) and len(value) <= 50 and quantity(value) is not None)


@dataclass
class Writer:
    """Given limits, it writes an excerpt, and says at each cut how much is left and where to read it."""

    entries: int = _ALL  # of each list or object
    characters: int = _ALL  # of each text
    room: int = _ALL  # characters of markup, after which it goes into nothing further
    link: Callable[[Positions, int], str] | None = None  # to the rest of a value, from some entry or character
    labels: Mapping[str, str] = field(default_factory=dict)  # by dotted path, without the rows' numbers
    notes: Mapping[str, str] = field(default_factory=dict)  # words beside a value, by a place such as lines[0].amount
    in_words: Callable[[Any], str] | None = None  # what to write in a value's place, if anything
    is_whole: bool = True
    _parts: list[str] = field(default_factory=list)

    def html(self, value: Any, at: Positions = (), start: int = 0) -> SafeString:
        self._parts = []
        self._value(value, (), at, start)
        return mark_safe("".join(self._parts))

    def _write(self, markup: str) -> None:
        self._parts.append(markup)
        self.room -= len(markup)

    def _value(self, value: Any, path: Path, at: Positions, start: int = 0) -> None:
        if self.in_words and (words := self.in_words(value)):
            self._write(f'<bdi class="{"number" if self._is_money(value) else "text"}">{_text(words)}</bdi>')
        elif _is_figure(value):
            self._write(f'<span class="number">{value if isinstance(value, str) else dumps(value)}</span>')
        elif not isinstance(value, str | list | dict):
            self._write(f'<span class="literal">{dumps(value)}</span>')
        elif not value:
            empty: dict[type, str] = {str: _("empty text"), list: _("empty list"), dict: _("no fields")}
            self._write(f'<span class="literal">{escape(empty[type(value)])}</span>')
        elif self.room > _ALL // 2 and len(value) > (FOLD_CHARACTERS if isinstance(value, str) else FOLD_ENTRIES):
            summary = _("Show all %(count)s characters") if isinstance(value, str) else _("Show all %(count)s entries")
            self._write(f"<details><summary>{escape(summary % {'count': f'{len(value):,}'})}</summary>")
            self._members(value, path, at, start)
            self._write("</details>")
        elif (end := self._members(value, path, at, start)) < len(value):
            self._rest(value, at, end)
        if self.notes and (note := self.notes.get(_spelt(path))):
            self._write(f' <span class="note">{_text(note)}</span>')

    def _is_money(self, value: Any) -> bool:
        return isinstance(value, dict) and bool(self.in_words and self.in_words(value))

    def _members(self, value: str | list[Any] | Json, path: Path, at: Positions, start: int) -> int:
        """Returns where it stopped."""
        if isinstance(value, str):
            shown = value[start : start + (self.characters if self.room > 0 else _SHORT)]
            self._write(f'<bdi class="text">{_text(shown)}</bdi>')
            return start + len(shown)
        if self.room <= 0:
            return start
        if isinstance(value, dict):
            return self._fields(dict(islice(value.items(), start, start + self.entries)), path, at, start)
        entries = value[start : start + self.entries]
        if columns := _columns(entries):
            return self._table(columns, entries, path, at, start)
        self._write(f'<ol start="{start + 1}">')
        for index, entry in enumerate(entries, start):
            self._write("<li>")
            self._value(entry, (*path, index), (*at, index))
            self._write("</li>")
            if self.room <= 0:
                break
        self._write("</ol>")
        return index + 1

    def _rest(self, value: str | list[Any] | Json, at: Positions, end: int) -> None:
        self.is_whole = False
        words = _("%(count)s more characters") if isinstance(value, str) else _("%(count)s more entries")
        text = escape(words % {"count": f"{len(value) - end:,}"})
        address = f' href="{escape(self.link(at, end))}"' if self.link else ""
        self._write(f'<a class="rest"{address}>{text}</a>')

    def _names(self, names: Collection[str], path: Path) -> dict[str, str]:
        """As markup."""
        above = "".join(f"{step}." for step in path if isinstance(step, str)) if self.labels else ""
        made = {name: self.labels.get(above + name) or text for name, text in labels_of(names).items()}
        longest = max(self.characters // 10, _SHORT)
        return {name: _text(text if len(text) <= longest else f"{text[:longest]}…") for name, text in made.items()}

    def _fields(self, fields: Json, path: Path, at: Positions, start: int) -> int:
        names = self._names(fields, path)
        self._write("<dl>")
        for index, (name, value) in enumerate(fields.items(), start):
            is_block = isinstance(value, list | dict) or (isinstance(value, str) and len(value) > FOLD_CHARACTERS // 4)
            is_block = is_block and not (self.in_words and self.in_words(value))
            self._write(f'<div class="{"nested" if value and is_block else "pair"}"><dt>{names[name]}</dt><dd>')
            self._value(value, (*path, name), (*at, index))
            self._write("</dd></div>")
        self._write("</dl>")
        return start + len(fields)

    def _table(self, columns: list[str], records: list[Json], path: Path, at: Positions, start: int) -> int:
        """Each cell carries its column's name, for when the table is too wide and its rows are stacked."""
        names = self._names(columns, path)
        numeric = {
            name: all(_is_figure(each.get(name, 0)) or self._is_money(each[name]) for each in records)
            for name in columns
        }
        aligned = {name: ' class="numeric"' if numeric[name] else "" for name in columns}
        width = "narrow-table" if len(columns) <= 2 else "middle-table" if len(columns) <= 5 else "wide-table"
        self._write(f'<div class="table-scroll {width}" tabindex="0" role="group" aria-label="{escape(_("Table"))}">')
        self._write('<table class="table"><thead><tr>')
        self._write("".join(f'<th scope="col"{aligned[name]}>{names[name]}</th>' for name in columns))
        self._write("</tr></thead><tbody>")
        for index, record in enumerate(records, start):
            positions = {name: position for position, name in enumerate(record)}
            self._write("<tr>")
            for name in columns:
                self._write(f'<td data-label="{names[name]}"{aligned[name]}>')
                if name in record:
                    self._value(record[name], (*path, index, name), (*at, index, positions[name]))
                self._write("</td>")
            self._write("</tr>")
            if self.room <= 0:
                break
        self._write("</tbody></table></div>")
        return index + 1


def follow(value: Any, at: Positions) -> tuple[Path, Any]:
    """The value that an excerpt's link names, with its path. Raises LookupError if there is none."""
    path: Path = ()
    for position in at:
        if not isinstance(value, list | dict):
            raise LookupError
        step = list(value)[position] if isinstance(value, dict) else position
        path, value = (*path, step), value[step]
    return path, value
