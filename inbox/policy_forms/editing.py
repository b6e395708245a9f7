"""An approver's edit of a policy's request: a control for each field, read as a spreadsheet's cells are."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from inbox.item import policy as shown
from inbox.item.controls import Control, as_typed
from inbox.item.edit_form import EditField, EditForm, json_control
from inbox.policy_forms import runs
from inbox.policy_forms.cells import Column
from inbox.policy_forms.controls import is_same
from inbox.policy_forms.forms import sentence, totals
from inbox.readable import Path
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy import fields
from openwop_host.engine.policy.model import Field, Policy
from openwop_host.engine.values import Json
from openwop_host.policies import tables
from openwop_host.runs.rows import GateRow

BUTTONS, SUGGESTED = 6, 5_000  # more choices than the first are typed, with up to the second suggested


def form_for(gate: GateRow, content: Any, *, as_json: bool = False) -> EditForm:
    """For any gate."""
    if gate.settings.step_name and (run := runs.load(gate.run_id)):
        return _JsonForm(gate, content) if as_json else PolicyEditForm(gate, run.policy, content)
    settings = gate.settings
    return EditForm(
        content, settings.editable_fields or [], settings.labels, as_json=as_json, amount_field=settings.amount_field
    )


@dataclass
class _Entry(EditField):
    field: Field


class _JsonForm(EditForm):
    """In which line items can be added and removed."""

    def __init__(self, gate: GateRow, content: Json) -> None:
        editable = gate.settings.editable_fields or []
        empty = {name: None for name in editable if name not in content}
        super().__init__(content | empty, editable, gate.settings.labels, as_json=True)
        self._empty, self.content, self.too_large = empty, content, False

    def _control(self, name: str, path: Path, value: Any) -> Control:
        return json_control(name, "", value)  # whatever it holds now, since a field may be filled or emptied

    def read(self, posted: QueryDict) -> Any:
        content = super().read(posted)
        return {name: value for name, value in content.items() if value is not None or name not in self._empty}


class PolicyEditForm(EditForm):
    """It offers the fields that are empty too. A total follows its line items."""

    def __init__(self, gate: GateRow, policy: Policy, content: Json) -> None:
        super().__init__(content, gate.settings.editable_fields or [], gate.settings.labels)
        self.too_large = self.as_json = False
        self._gate, self._policy, self._suggested = gate, policy, set[str]()
        self._entries = []
        for n, (path, field, value) in enumerate(_places(policy.fields, content, ())):
            may_edit = path[0] in self._editable and field.type not in ("file", "rows") and not field.sum_of
            if may_edit:
                self._entries.append(
                    _Entry(path, value, self._field_control(f"field-{n}", field, value), field.label, field)
                )
            elif not fields.is_empty(value):
                self._entries.append(_Entry(path, shown.in_words(gate, value) or value, None, field.label, field))
        self.entries = list(self._entries)
        self.controls = [entry.control for entry in self.entries if entry.control]

    def _field_control(self, name: str, field: Field, value: Any) -> Control:
        value = None if fields.is_empty(value) else value
        control = Control(name, field.label, "text" if field.type == "longText" else "line", help=field.help)
        choices = {option: option for option in field.options}
        if field.type == "yesNo" or 0 < len(choices) <= BUTTONS:
            options: list[tuple[str, Any]] = list(choices.items()) or [(_("Yes"), True), (_("No"), False)]
            control.kind, control.options = "one", options + [(_("Empty"), None)] * field.optional
            control.picked = [str(n) for n, (_label, each) in enumerate(control.options) if each == value]
        elif field.type == "choice":
            control.suggestions = f"choices-{field.table or name}"
            if control.suggestions not in self._suggested:
                self._suggested.add(control.suggestions)
                control.suggested = tables.search(field.table, limit=SUGGESTED) or [(each, "") for each in choices]
        elif field.type == "date":
            control.kind = "date"
        elif field.type == "person":
            control.help = f"{field.help} {_('An email, or a whole name.')}".strip()
        elif field.type == "money":
            offered = " or ".join(dict.fromkeys([field.currency, *field.rates]))
            control.help = f"{field.help} {_('In %s.') % offered}".strip()
        if value is not None and not control.options:
            control.text = _written(field, value)
        return control

    @property
    def sections(self) -> list[tuple[str, list[EditField]]]:
        return [
            (f"{self._policy.fields[str(path[0])].label} {int(path[1]) + 1}" if path[1:] else "", entries)
            for _title, entries in super().sections
            if (path := entries[0].path)
        ]

    def as_one_text(self, edited: Any) -> EditForm:
        return _JsonForm(self._gate, self.content).with_changes(dict.fromkeys(self._editable) | edited)

    def read(self, posted: QueryDict) -> Any:
        content, editable = deepcopy(self.content), {}
        for entry in self._entries:
            if control := entry.control:
                editable[join_path("", entry.path)] = control
                control.fill(posted)
                if control.touched and not is_same(entry.field, value := _read(entry, control), entry.value):
                    _put(reduce(getitem, entry.path[:-1], content), entry.path[-1], value)
        if not any(control.error for control in self.controls):
            for name, total in totals(self._policy, content).items():
                if not is_same(self._policy.fields[name], total, content.get(name)):
                    content[name] = total
            for fault in fields.faults(self._policy, content, ""):
                if control := editable.get(fault.field):
                    control.error = sentence(fault.problem)
        return content


def _places(wanted: dict[str, Field], values: Json, above: Path) -> Iterator[tuple[Path, Field, Any]]:
    for name, field in wanted.items():
        if field.type != "rows":
            yield (*above, name), field, values.get(name)
        elif not fields.is_empty(values.get(name)):
            for position, row in enumerate(values[name]):
                yield from _places(field.fields, row, (name, position))


def _written(field: Field, value: Any) -> str:
    if field.type == "money":
        return f"{fields.decimal_of(value['value']):f} {value['currency']}"
    return f"{fields.decimal_of(value):f}" if field.type == "number" else as_typed(value)


def _read(entry: _Entry, control: Control) -> Any:
    value = control.read()
    if control.options or fields.is_empty(value):
        return value
    # An amount that is typed without a currency stays in the one that it had.
    keeps_currency = entry.field.type == "money" and entry.value and not value.strip("0123456789.,' -")
    try:
        return Column(entry.field, []).read(value.strip(), entry.value["currency"] if keeps_currency else "")
    except ValidationError as error:
        control.error = error.messages[0]
        return entry.value


def _put(values: Json, name: Any, value: Any) -> None:
    if fields.is_empty(value):
        values.pop(name, None)
    else:
        values[name] = value
