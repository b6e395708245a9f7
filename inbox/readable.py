"""JSON as fields and tables. Nothing is cut, and the work is linear in the size of the data.

The markup is written here because a template included once for each value takes seconds on large data.
"""

import re
from html import escape
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from openwop_host.engine.values import Json, dumps, is_number

Path = tuple[str | int, ...]
FOLD_ENTRIES = 50
FOLD_CHARACTERS = 2_000
# Control characters cannot be seen, and direction overrides make "0001" read as "1000".
_MISLEADING = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


def render(value: Any) -> SafeString:
    writer = _Writer()
    writer.value(value)
    return mark_safe("".join(writer.parts))


def unmasked(text: str) -> str:
    """The text, with the characters that could mislead a reader spelt out."""
    return _MISLEADING.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)


def escaped_json(text: str) -> str:
    """The same JSON, with those characters as escapes."""
    return _MISLEADING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def place(path: Path) -> str:
    """Where a value is in the data. Rows count from 1."""
    steps = (f"#{step + 1}" if isinstance(step, int) else unmasked(step) or '""' for step in path)
    return " / ".join(steps) or _("Data")


def _text(text: str) -> str:
    return escape(unmasked(text))


def _columns(entries: list[Any]) -> list[str]:
    """Empty unless these are records that would fill half of a table. A sparse table grows quadratically."""
    if not all(isinstance(entry, dict) for entry in entries):
        return []
    columns = list(dict.fromkeys(key for entry in entries for key in entry))
    return columns if len(columns) * len(entries) <= 2 * sum(map(len, entries)) else []


class _Writer:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.write = self.parts.append
        self.empty: dict[type, str] = {str: _("empty text"), list: _("empty list"), dict: _("no fields")}
        self.show_entries, self.show_text = _("Show all %(count)s entries"), _("Show all %(count)s characters")
        self.table_name = escape(_("Table"))

    def value(self, value: Any) -> None:
        if not isinstance(value, str | list | dict):
            self.write(f'<span class="{"number" if is_number(value) else "literal"}">{dumps(value)}</span>')
        elif not value:
            self.write(f'<span class="literal">{escape(self.empty[type(value)])}</span>')
        elif len(value) > (FOLD_CHARACTERS if isinstance(value, str) else FOLD_ENTRIES):
            summary = (self.show_text if isinstance(value, str) else self.show_entries) % {"count": f"{len(value):,}"}
            self.write(f"<details><summary>{escape(summary)}</summary>")
            self._in_full(value)
            self.write("</details>")
        else:
            self._in_full(value)

    def _in_full(self, value: str | list[Any] | Json) -> None:
        if isinstance(value, str):
            self.write(f'<bdi class="text">{_text(value)}</bdi>')
        elif isinstance(value, dict):
            self._fields(value)
        elif columns := _columns(value):
            self._table(columns, value)
        else:
            self.write("<ol>")
            for entry in value:
                self._within("<li>", entry, "</li>")
            self.write("</ol>")

    def _within(self, opening: str, value: Any, closing: str) -> None:
        self.write(opening)
        self.value(value)
        self.write(closing)

    def _fields(self, fields: Json) -> None:
        self.write("<dl>")
        for name, value in fields.items():
            layout = "nested" if value and isinstance(value, list | dict) else "pair"
            self._within(f'<div class="{layout}"><dt>{_text(name)}</dt><dd>', value, "</dd></div>")
        self.write("</dl>")

    def _table(self, columns: list[str], records: list[Json]) -> None:
        numeric = {name: all(is_number(record.get(name, 0)) for record in records) for name in columns}
        aligned = {name: ' class="numeric"' if numeric[name] else "" for name in columns}
        self.write(f'<div class="table-scroll" tabindex="0" role="group" aria-label="{self.table_name}">')
        self.write('<table class="table"><thead><tr>')
        self.parts += (f'<th scope="col"{aligned[name]}>{_text(name)}</th>' for name in columns)
        self.write("</tr></thead><tbody>")
        for record in records:
            self.write("<tr>")
            for name in columns:
                if name in record:
                    self._within(f"<td{aligned[name]}>", record[name], "</td>")
                else:
                    self.write("<td></td>")
            self.write("</tr>")
        self.write("</tbody></table></div>")
