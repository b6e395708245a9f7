"""The field for each of a workflow's variables, and the input that a run takes from it."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from identity import directory
from identity.callers import Caller
from inbox.fields import money, problems
from inbox.fields.files import FilesField
from inbox.fields.picker import PickerField
from openwop_host.engine.errors import Refusal
from openwop_host.engine.ports import read_port
from openwop_host.engine.state import RunState
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import Workflow

REF_KINDS: dict[str, directory.Kind] = {
    "approversList": "user",
    "approverGroupRefs": "group",
    "approverRoleRefs": "role",
}


class TextField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")  # as browsers send every line's end


class NumberField(forms.CharField):
    """It keeps its spelling, which Django's own fields would change."""

    widget = forms.TextInput({"inputmode": "decimal"})

    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return None
        return problems.read_json(text if text == self.initial else money.read_number(text))


class JsonField(forms.CharField):
    def __init__(self, kind: str, initial: Any = None, help_text: str = "", **options: Any) -> None:
        shapes = {"array": _("One on each line, or a list in JSON."), "object": _('In JSON, as in {"name": "value"}.')}
        text = None if initial is None else msgspec.json.format(dumps(initial), indent=2)
        widget = forms.Textarea({"rows": min(18, 4 + (text or "").count("\n")), "class": "code", "spellcheck": "false"})
        help_text = f"{help_text} {shapes.get(kind, '')}".strip()
        super().__init__(initial=text, widget=widget, help_text=help_text, **options)
        self.kind = kind

    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return None
        if self.kind == "array" and text[0] not in "[{":
            return [line.strip() for line in text.splitlines() if line.strip()]
        return problems.read_json(text)


def as_input(field: forms.Field, value: Any) -> Any:
    """None for a field that was left empty."""
    if isinstance(field, FilesField):
        return [file.id for file in value] or None
    if isinstance(field, PickerField):
        return [named.ref for named in value] or None
    return None if value == "" else value


def refs_of(kind: directory.Kind, refs: Any) -> list[str]:
    """As a picker knows them, however they were written."""
    return [bound.ref if (bound := directory.bind(kind, ref)) else ref for ref in refs or ()]


def _feeds(workflow: Workflow, variable: str, setting: str) -> bool:
    """Whether a node takes the whole variable as this setting."""
    probe = {"probe": variable}
    for node in workflow.nodes.values():
        if (port := node.ports.get(setting)) and port.variables == {variable}:
            with suppress(Refusal):
                if read_port(port, RunState(variables={variable: probe})).real == probe:
                    return True
    return False


def for_variable(workflow: Workflow, name: str, caller: Caller, currency: str, earlier: Json) -> forms.Field:
    """`earlier` are the inputs of a request that is being corrected."""
    spec, is_secret = workflow.variables[name], name in workflow.sensitive
    initial = None if is_secret else (workflow.defaults | earlier).get(name)
    options = {
        "label": capfirst(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name).lower()),
        "required": bool(spec.get("required")) and name not in workflow.defaults,
        "help_text": spec.get("description", ""),
    }
    if is_secret and name in earlier:
        options |= {"required": False, "help_text": _("Leave it empty to keep what you gave before.")}
    written = None if initial is None else dumps(initial)
    match spec["type"]:
        case "array" if _feeds(workflow, name, "attachments"):
            return FilesField(caller, initial=initial, **options)
        case "array" if kinds := [kind for setting, kind in REF_KINDS.items() if _feeds(workflow, name, setting)]:
            return PickerField(kinds=kinds[:1], initial=refs_of(kinds[0], initial), **options)
        case "object" if _feeds(workflow, name, "amount") and (initial is None or "value" in initial):
            return money.MoneyField(currency=currency, initial=initial, **options)
        case "string":
            is_long = _feeds(workflow, name, "description") or "\n" in (initial or "")
            widget = forms.Textarea({"rows": 5}) if is_long else None
            secret = forms.PasswordInput({"autocomplete": "off"}, render_value=True)
            return TextField(initial=initial, widget=secret if is_secret else widget, **options)
        case "boolean":
            choices = [("", "—"), ("true", _("Yes")), ("false", _("No"))]
            return forms.TypedChoiceField(choices=choices, coerce="true".__eq__, initial=written, **options)
        case "number":
            return NumberField(initial=written, **options)
    return JsonField(spec["type"], initial, **options)
