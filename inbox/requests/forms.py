"""The forms on which a person raises a request."""

import re
from contextlib import suppress
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from identity.callers import Caller
from identity.models import Group, Role
from inbox.requests.fields import AmountField, FilesField, JsonField, TextField
from openwop_host.approvals import attachments
from openwop_host.approvals.models import Attachment
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.approval import MAX_ATTACHMENTS
from openwop_host.engine.ports import read_port
from openwop_host.engine.state import RunState
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import REQUESTED_BY, Workflow
from openwop_host.runs import admission
from openwop_host.runs.routing import Router

HOUR_MS = 3_600_000


class RequestForm(forms.Form):
    """One field for each variable that a caller may set."""

    def __init__(
        self, caller: Caller, workflow: Workflow, data: QueryDict | None = None, files: MultiValueDict | None = None
    ) -> None:
        super().__init__(data, files, prefix="input", label_suffix="")
        self.caller, self.workflow, self.posted = caller, workflow, data or QueryDict()
        self.fields.update(self.make_fields())
        self.kept: dict[str, list[Attachment]] = {}

    def make_fields(self) -> dict[str, forms.Field]:
        workflow = self.workflow
        fixed = workflow.defaults.keys() & admission.protected_variables(workflow, (), Router())
        hidden = {*workflow.written, *fixed, REQUESTED_BY}
        return {name: _field(workflow, name) for name in workflow.variables if name not in hidden}

    def clean(self) -> None:
        for name, field in self.fields.items():
            if isinstance(field, FilesField):
                self._store_files(name)

    def _store_files(self, name: str) -> None:
        earlier = [key for key in self.posted.getlist("kept-" + name)[:MAX_ATTACHMENTS] if key.isalnum()]
        kept = self.kept[name] = list(Attachment.objects.filter(owner_id=self.caller.id, pk__in=earlier))
        for file in self.cleaned_data[name]:
            if len(kept) == MAX_ATTACHMENTS:
                self.add_error(name, _("A request takes %(count)s files at most.") % {"count": MAX_ATTACHMENTS})
                break
            try:
                kept.append(attachments.upload(self.caller, file.name, file.read()))
            except Refusal as refusal:
                self.add_error(name, f"{file.name}: {refusal.problem if refusal.field == 'file' else refusal.message}")
        if self.fields[name].required and not kept:
            self.add_error(name, _("Choose a file."))
        self.cleaned_data[name] = [attachment.id for attachment in kept]

    def rows(self) -> list[tuple[forms.BoundField, list[Attachment]]]:
        return [(field, self.kept.get(field.name, [])) for field in self]

    def inputs(self) -> Json:
        """A field that was left empty is not sent, so its default holds."""
        empty: dict[bool, tuple[Any, ...]] = {True: (None,), False: (None, "", [])}
        return {
            name: value
            for name, value in self.cleaned_data.items()
            if value not in empty[isinstance(self.fields[name], JsonField)]
        }

    def show(self, refusal: Refusal) -> None:
        """Put each fault at the field that it came from."""
        for fault in refusal.faults:
            found = re.fullmatch(r"inputs\.([^.\[]+)\.?(.*)", fault.field)
            if found and (name := self.field_for(found[1])) in self.fields:
                within = found[2] if isinstance(self.fields[name], JsonField) else ""
                self.add_error(name, self.reword(refusal, str(fault._replace(field=within))))
            else:
                self.add_error(None, refusal.message if len(refusal.faults) == 1 else fault.problem)

    def field_for(self, variable: str) -> str:
        return variable

    def reword(self, refusal: Refusal, problem: str) -> str:
        return f"{problem if refusal.reason == 'unknown_ref' else capfirst(problem)}."


def _feeds(workflow: Workflow, variable: str, setting: str) -> bool:
    """Whether a node takes the whole variable as this setting."""
    probe = {"probe": variable}
    for node in workflow.nodes.values():
        if (port := node.ports.get(setting)) and port.variables == {variable}:
            with suppress(Refusal):
                if read_port(port, RunState(variables={variable: probe})).real == probe:
                    return True
    return False


def _field(workflow: Workflow, name: str) -> forms.Field:
    spec, is_secret = workflow.variables[name], name in workflow.sensitive
    default = None if is_secret else workflow.defaults.get(name)
    options = {
        "label": capfirst(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name).lower()),
        "required": bool(spec.get("required")) and name not in workflow.defaults,
        "help_text": spec.get("description", ""),
    }
    written = None if default is None else dumps(default)
    match spec["type"]:
        case "array" if _feeds(workflow, name, "attachments"):
            return FilesField(**options)
        case "object" if _feeds(workflow, name, "amount"):
            return AmountField(initial=default, **options)
        case "string":
            widget = forms.Textarea({"rows": 5}) if _feeds(workflow, name, "description") else None
            secret = forms.PasswordInput({"autocomplete": "off"}, render_value=True)
            return TextField(initial=default, widget=secret if is_secret else widget, **options)
        case "boolean":
            choices = [("", "—"), ("true", _("Yes")), ("false", _("No"))]
            return forms.TypedChoiceField(choices=choices, coerce="true".__eq__, initial=written, **options)
        case "number":
            return JsonField("number", initial=written, widget=forms.TextInput({"inputmode": "decimal"}), **options)
    shape = _("A JSON list.") if spec["type"] == "array" else _("A JSON object.") if spec["type"] == "object" else ""
    options["help_text"] = f"{options['help_text']} {shape}".strip()
    return JsonField("json", initial=written, widget=forms.Textarea({"rows": 4, "class": "code"}), **options)


class ApprovalForm(RequestForm):
    """The built-in `approval`, in words that need no knowledge of the protocol."""

    def make_fields(self) -> dict[str, forms.Field]:
        teams = [(f"group:{key}", label) for key, label in Group.objects.order_by("key").values_list("key", "label")]
        teams += [
            (f"role:{key}", _("%(label)s (role)") % {"label": label})
            for key, label in Role.objects.order_by("key").values_list("key", "label")
        ]
        deadlines = [("", _("No deadline")), (4, _("In 4 hours")), (24, _("In a day")), (72, _("In 3 days"))]
        deadlines += [(168, _("In a week")), (336, _("In 2 weeks")), (720, _("In 30 days"))]
        return {
            "title": TextField(label=_("Title"), max_length=500, help_text=_("What you ask for, in one line.")),
            "description": TextField(
                label=_("Description"),
                required=False,
                widget=forms.Textarea({"rows": 5}),
                help_text=_("Why it is needed. Markdown works."),
            ),
            "amount": AmountField(label=_("Amount"), required=False),
            "attachments": FilesField(
                label=_("Files"),
                required=False,
                help_text=_("Up to 20 MiB each, and 25 MiB at a time."),
            ),
            "teams": forms.MultipleChoiceField(
                label=_("Who should approve?"), choices=teams, required=False, widget=forms.CheckboxSelectMultiple
            ),
            "approversList": TextField(
                label=_("People"), required=False, help_text=_("Their emails, separated by commas.")
            ),
            "requiredApprovals": forms.IntegerField(
                label=_("Approvals needed"), initial=1, min_value=1, max_value=1_000
            ),
            "timeoutMs": forms.TypedChoiceField(
                label=_("Deadline"),
                choices=deadlines,
                coerce=lambda hours: int(hours) * HOUR_MS,
                required=False,
                help_text=_("If it is still open then, it is rejected."),
            ),
        }

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("teams") == [] and not self.cleaned_data.get("approversList"):
            self.add_error("teams", _("Choose a group or a role, or name a person."))

    def inputs(self) -> Json:
        inputs = super().inputs()
        teams = inputs.pop("teams", [])
        refs = {
            "approversList": re.findall(r"[^\s,;]+", inputs.pop("approversList", "")),
            "approverGroupRefs": [ref for ref in teams if ref.startswith("group:")],
            "approverRoleRefs": [ref for ref in teams if ref.startswith("role:")],
        }
        actions = ["accept", "reject", "refine", "ask"]  # a person is there to answer
        return inputs | {name: listed for name, listed in refs.items() if listed} | {"actions": actions}

    def field_for(self, variable: str) -> str:
        return "teams" if variable in ("approverGroupRefs", "approverRoleRefs") else variable

    def reword(self, refusal: Refusal, problem: str) -> str:
        if refusal.reason == "too_few_approvers":
            return _("Too few of the people you chose could approve. You cannot approve your own request.")
        return super().reword(refusal, problem)
