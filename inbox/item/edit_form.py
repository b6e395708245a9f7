"""The form for editing a gate's data. Only what a person changed is read back; the rest stays the same object."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, islice
from operator import getitem
from typing import Any

import msgspec
from django.http import QueryDict
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from inbox import readable
from inbox.item.controls import AmountControl, Control, as_typed
from inbox.readable import Path
from openwop_host.engine.masking import MASK
from openwop_host.engine.values import ABSENT, dumps, is_number, same

MAX_FIELDS = 300  # well under the 1,000 that Django takes in one request
LINE_CHARACTERS = 60
INDENT_UP_TO = 200_000  # characters; indenting more could push the form past the limit on a request's size


@dataclass
class EditField:
    path: Path
    value: Any
    control: Control | None  # None if it cannot be edited
    label: str

    @property
    def shown(self) -> SafeString:
        return readable.Writer(20, 1_000, 10_000).html(self.value)


class EditForm:
    def __init__(
        self,
        content: Any,
        editable: list[str],
        labels: dict[str, str] | None = None,
        *,
        as_json: bool = False,
        amount_field: str | None = None,
    ) -> None:
        self._amount_field = amount_field
        self.content, self._editable, self._labels = content, editable, labels or {}
        values = (path for path, _value, may_edit in self._walk(content, (), False) if may_edit)
        self.too_large = len(list(islice(values, MAX_FIELDS + 1))) > MAX_FIELDS
        self.as_json = as_json or self.too_large
        self.entries = [
            EditField(path, value, self._control(f"field-{n}", path, value) if may_edit else None, self._label(path))
            for n, (path, value, may_edit) in enumerate(self._walk(content, (), self.as_json))
        ]
        self.controls = [entry.control for entry in self.entries if entry.control]
        for entry in self.entries:
            if entry.control:
                entry.control.label = entry.label

    def _control(self, name: str, path: Path, value: Any) -> Control:
        control = _typed_control(name, path, value)
        is_amount = self._amount_field and ".".join(map(str, path)) in (
            self._amount_field,
            f"{self._amount_field}.value",
        )
        return AmountControl(**vars(control)) if is_amount and control.kind in ("line", "number") else control

    def _label(self, path: Path) -> str:
        """A policy's own, if it has one for this place."""
        named = self._labels.get(".".join(step for step in path if isinstance(step, str)))
        return named if named and isinstance(path[-1], str) else readable.place(path[-1:])

    def _walk(self, value: Any, path: Path, as_json: bool, inside: bool = False) -> Iterator[tuple[Path, Any, bool]]:
        """Each value that gets a place of its own in the form, and whether it can be edited."""
        dotted = ".".join(str(step).replace(".", r"\.") for step in path)  # as ballots.check_edit spells it
        may_edit = inside or not self._editable or dotted in self._editable
        if may_edit:
            opens = isinstance(value, dict | list) and not as_json
        else:
            opens = isinstance(value, dict) and (not path or any(f.startswith(f"{dotted}.") for f in self._editable))
        if opens and value:
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._walk(member, (*path, step), as_json, may_edit)
        else:
            yield path, value, may_edit and value != MASK

    def as_one_text(self, edited: Any) -> "EditForm":
        """The form for JSON, with the changes so far in it."""
        return EditForm(
            self.content, self._editable, self._labels, as_json=True, amount_field=self._amount_field
        ).with_changes(edited)

    def with_changes(self, edited: Any) -> "EditForm":
        for entry in self.entries:
            value = reduce(getitem, entry.path, edited)
            if entry.control and not same(value, entry.value):
                entry.control = self._control(entry.control.name, entry.path, value)
                entry.control.label, entry.control.touched = entry.label, True
        self.controls = [entry.control for entry in self.entries if entry.control]
        return self

    @property
    def sections(self) -> list[tuple[str, list[EditField]]]:
        """Neighbours in one object or list, under its name."""
        grouped = groupby(self.entries, lambda entry: entry.path[:-1])
        return [
            (readable.place(parent) if parent[1:] else self._label(parent) if parent else "", list(entries))
            for parent, entries in grouped
        ]

    @property
    def typed(self) -> list[tuple[str, str]]:
        return [(readable.place(e.path), e.control.typed) for e in self.entries if e.control and e.control.touched]

    def read(self, posted: QueryDict) -> Any:
        """The whole data, with the changes in it. Means nothing if a control has an error afterwards."""
        content = self.content
        for entry in self.entries:
            if control := entry.control:
                control.fill(posted)
                if control.touched and not same(value := control.read(), entry.value):
                    if isinstance(value, str) and isinstance(entry.value, str) and "\r\n" in entry.value:
                        value = value.replace("\n", "\r\n")
                    content = _with(content, entry.path, value)
        return content


def _with(whole: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    changed = copy(whole)
    changed[path[0]] = _with(whole[path[0]], path[1:], value) if path[1:] else value
    return changed


def _typed_control(name: str, path: Path, value: Any) -> Control:
    label = readable.place(path[-1:])
    if isinstance(value, bool):
        return Control(name, label, "one", options=[("true", True), ("false", False)], picked=["0" if value else "1"])
    if is_number(value):
        return Control(name, label, "number", dumps(value))
    if isinstance(value, str):
        text = as_typed(readable.unmasked(value))
        return Control(name, label, "text" if "\n" in text or len(text) > LINE_CHARACTERS else "line", text)
    return json_control(name, label, value)


def json_control(name: str, label: str, value: Any) -> Control:
    text = "" if value is ABSENT else readable.escaped_json(dumps(value))
    if 0 < len(text) <= INDENT_UP_TO:
        text = msgspec.json.format(text)
    return Control(name, label, "json", text, help=_("JSON. Put text in double quotes."))
