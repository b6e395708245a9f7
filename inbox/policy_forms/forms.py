"""A policy's form. The policy need not be stored."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity.callers import Caller
from inbox.fields import base
from inbox.policy_forms import controls
from openwop_host.approvals.models import Attachment
from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.policy import fields
from openwop_host.engine.policy.model import Field, Policy
from openwop_host.engine.values import Json

NEW_ROW = "ROW"  # stands for the number in the row that the script copies


@dataclass
class Part:
    """One of the policy's fields, as the template draws it."""

    field: Field
    name: str  # in the page
    control: forms.BoundField | None = None
    rows: list[tuple[str, list[forms.BoundField]]] | None = None
    new_row: tuple[str, list[forms.BoundField]] | None = None
    most: int = 0
    total: str = ""


class PolicyForm(forms.Form):
    """The fields of line items are its own, named as `lines.0.amount`. A total of them is worked out, never typed.

    `earlier` are the values of a request that is being corrected.
    """

    use_required_attribute = False  # a row may be left blank

    class Media:
        css = {"all": ["fields/fields.css", "policy_forms/form.css"]}
        js = [forms.Script(f"{name}.js", type="module") for name in ("fields/picker", "fields/files")]
        js += [forms.Script("policy_forms/form.js", type="module")]

    def __init__(
        self,
        policy: Policy,
        caller: Caller,
        data: Any = None,
        files: Any = None,
        *,
        earlier: Json | None = None,
        prefix: str = "input",
    ) -> None:
        super().__init__(data, files, prefix=prefix, label_suffix="")
        self.policy, self.caller, self.earlier = policy, caller, earlier or {}
        self.duplicate_of = ""  # a request's id, if the caller may see it
        self._controls = controls.Controls(caller)
        self._rows: dict[str, list[str]] = {}
        for name, field in policy.fields.items():
            if field.type == "rows" or field.sum_of:  # it draws nothing, and holds the errors of the whole
                self.fields[name] = forms.Field(label=field.label, required=False)
            else:
                self.fields[name] = self._controls.make(field, self.earlier.get(name))
            if field.type == "rows":
                self._rows[name] = self._row_numbers(field)
                for number in self._rows[name]:
                    self.fields.update(self._row_fields(field, number))

    @property
    def adds_row(self) -> str:
        """The field whose button for another row was pressed, in a browser without scripts."""
        return self.data.get(f"{self.prefix}:more", "")

    def add_prefix(self, field_name: str) -> str:
        """Controls add `_value` and the like to their names, which must not make that of another field."""
        return super().add_prefix(field_name.replace("_", "~"))

    def _row_numbers(self, field: Field) -> list[str]:
        if self.is_bound:
            sent = base.listed(self.data, self.add_prefix(field.name))
            numbers = list(dict.fromkeys(int(each) for each in sent if re.fullmatch("[0-9]{1,6}", str(each))))
        else:
            numbers = list(range(len(self.earlier.get(field.name) or ()) or min(int(field.min or 1), 10)))
        if not numbers or self.adds_row == field.name:
            numbers.append(max(numbers, default=-1) + 1)
        return [str(number) for number in numbers[: fields.MAX_ROWS + 1]]

    def _earlier_row(self, field: Field, number: str) -> Json:
        rows = self.earlier.get(field.name) or ()
        return rows[int(number)] if number != NEW_ROW and int(number) < len(rows) else {}

    def _row_fields(self, field: Field, number: str) -> dict[str, forms.Field]:
        earlier = self._earlier_row(field, number)
        return {
            f"{field.name}.{number}.{name}": self._controls.make(inner, earlier.get(name))
            for name, inner in field.fields.items()
        }

    def _filled_rows(self, field: Field) -> list[str]:
        """The others were left blank, and are no part of the request."""

        def is_filled(key: str) -> bool:
            name = self.add_prefix(key)
            parts = (name, f"{name}_value", f"{name}-kept", f"{name}-meant")
            return name in self.files or any(text.strip() for part in parts for text in base.listed(self.data, part))

        numbers = self._rows[field.name]
        return [n for n in numbers if any(is_filled(f"{field.name}.{n}.{name}") for name in field.fields)]

    def clean(self) -> None:
        """Shows at once all that the policy has against the values."""
        for name, numbers in self._rows.items():
            field = self.policy.fields[name]
            for number in set(numbers) - set(self._filled_rows(field)):
                for inner in field.fields:
                    self.errors.pop(f"{name}.{number}.{inner}", None)
        values = self.inputs()
        for fault in fields.faults(self.policy, values, "inputs"):
            key = self._key_of(fault)
            total = self.policy.fields.get(key)
            waits_for_rows = total and total.sum_of and key not in values
            if key not in self.errors and not (waits_for_rows and self.errors):
                self._add_fault(fault)

    def inputs(self) -> Json:
        """What could be read, without what is empty. What was left as it was keeps its spelling."""
        values: Json = {}
        for name, field in self.policy.fields.items():
            if field.type == "rows":
                rows = self._filled_rows(field)
                values[name] = [self._read(field.fields, f"{name}.{n}.", self._earlier_row(field, n)) for n in rows]
            elif not field.sum_of:
                values |= self._read({name: field}, "", self.earlier)
        for name, total in totals(self.policy, values).items():
            is_same = controls.is_same(self.policy.fields[name], total, self.earlier.get(name))
            values[name] = self.earlier[name] if is_same else total
        return {name: values[name] for name in self.policy.fields if not fields.is_empty(values.get(name))}

    def _read(self, wanted: dict[str, Field], prefix: str, earlier: Json) -> Json:
        found = {}
        for name, field in wanted.items():
            value = self.cleaned_data.get(prefix + name)
            if not fields.is_empty(value):
                found[name] = earlier[name] if controls.is_same(field, value, earlier.get(name)) else value
        return found

    def content(self) -> Json:
        """The same each time that the same is sent, though its files get new ids."""
        places = fields.files(self.policy, values := self.inputs())
        files = {places[file.id]: (file.name, file.sha256) for file in Attachment.objects.filter(pk__in=places)}
        return {"values": _without_files(self.policy.fields, values), "files": sorted(files.items())}

    def telling(self, inputs: Json) -> Json | None:
        """What two requests share if one looks like a repeat of the other. None if `unique` decides that."""
        return None if self.policy.unique else _without_files(self.policy.fields, inputs)

    def changes(self) -> Json:
        """For a correction, in which None empties a field."""
        return {name: None for name, value in self.earlier.items() if not fields.is_empty(value)} | self.inputs()

    def show(self, refusal: Refusal) -> None:
        """Put each fault at the field that it came from."""
        self.duplicate_of = refusal.details.get("requestId", "")
        if refusal.reason == "unchanged":
            self.add_error(None, _("You have changed nothing, so the approvers would see the same again."))
            return
        if refusal.reason == "duplicate":
            self.add_error(next(iter(self.policy.unique[-1:]), None), refusal.message)
            return
        for fault in refusal.faults:
            self._add_fault(fault)

    def _add_fault(self, fault: Fault) -> None:
        self.add_error(self._key_of(fault) or None, sentence(fault.problem))

    def _key_of(self, fault: Fault) -> str:
        found = re.search(r"(?:inputs|editedArtifactData)\.(\w+)(?:\[(\d+)\]\.(\w+))?", fault.field)
        if not found or found[1] not in self.fields:
            return ""
        name, position, inner = found.groups()
        return f"{name}.{self._filled_rows(self.policy.fields[name])[int(position)]}.{inner}" if inner else name

    def problems(self) -> Iterator[tuple[str, forms.BoundField]]:
        """The fields with errors, each with the words that tell it from the others."""
        for key in (key for key in self.fields if key in self.errors):
            name, _dot, within = key.partition(".")
            label = self.policy.fields[name].label
            if within:
                row = self._rows[name].index(within.partition(".")[0]) + 1
                label = _("%(rows)s, row %(row)s, %(field)s") % {"rows": label, "row": row, "field": self[key].label}
            yield label, self[key]

    def parts(self) -> Iterator[Part]:
        self.is_valid()
        values = self.inputs() if self.is_bound else self.earlier
        for name, field in self.policy.fields.items():
            part = Part(field, self.add_prefix(name), self[name])
            if field.type == "rows":
                part.rows = [(n, [self[f"{name}.{n}.{inner}"] for inner in field.fields]) for n in self._rows[name]]
                blank = self._row_fields(field, NEW_ROW).items()
                part.new_row = NEW_ROW, [control.get_bound_field(self, key) for key, control in blank]
                part.most = int(min(field.max or fields.MAX_ROWS, fields.MAX_ROWS))
            elif field.sum_of:
                part.total = self._total(field, values)
            yield part

    def _total(self, field: Field, values: Json) -> str:
        """It names the rows whose amount could not be read, or it would pass for the whole."""
        total = f"{fields.figure(fields.to_cents(fields.sum_of(self.policy, field, values)))} {field.currency}"
        name, _dot, column = field.sum_of.partition(".")
        unread = [str(row) for row, n in enumerate(self._rows[name], 1) if f"{name}.{n}.{column}" in self.errors]
        words = ngettext("%(total)s without row %(rows)s", "%(total)s without rows %(rows)s", len(unread))
        return words % {"total": total, "rows": ", ".join(unread)} if unread else total


def _without_files(wanted: dict[str, Field], values: Json) -> Json:
    return {
        name: [_without_files(field.fields, row) for row in values[name]] if field.type == "rows" else values[name]
        for name, field in wanted.items()
        if field.type != "file" and not fields.is_empty(values.get(name))
    }


def totals(policy: Policy, values: Json) -> Json:
    """The value of each field that is the sum of some line items, if there are any."""
    summed = [field for field in policy.fields.values() if values.get(field.sum_of.partition(".")[0])]
    return {
        field.name: {"value": f"{fields.to_cents(fields.sum_of(policy, field, values)):f}", "currency": field.currency}
        for field in summed
    }


def sentence(problem: str) -> str:
    """One of the engine's, for a page."""
    problem = re.sub(r"(\b1 \w+)\(s\)", r"\1", problem).replace("(s)", "s").rstrip(".")
    if re.match("is|must|cannot|names", problem):
        problem = _("This %s") % problem
    return capfirst(problem) + ("" if problem.endswith("?") else ".")
