"""The forms on which a person raises a request, or corrects one."""

import re
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.fields import money, problems
from inbox.fields.files import FilesField
from inbox.fields.picker import PickerField
from inbox.requests import fields
from inbox.requests.fields import REF_KINDS, JsonField, TextField
from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.values import Json, same
from openwop_host.engine.workflow import PLAIN_APPROVAL, REQUESTED_BY, Workflow
from openwop_host.runs import admission
from openwop_host.runs.models import Gate, RequestedGate
from openwop_host.runs.routing import Router

HOUR_MS = 3_600_000


def usual_currency(request: HttpRequest, caller: Caller) -> str:
    """That of the person's last request with an amount, or else that of their country."""
    lately = RequestedGate.objects.filter(person=caller.id).order_by("-gate_id").values_list("gate", flat=True)[:20]
    last = Gate.objects.filter(pk__in=list(lately), amount_key__gt="").order_by("-pk")[:1].rows()
    return last[0].settings.amount["currency"] if last and last[0].settings.amount else money.local_currency(request)


class RequestForm(forms.Form):
    """One field for each variable that a caller may set. With `earlier` inputs it is filled from them."""

    def __init__(self, request: HttpRequest, caller: Caller, workflow: Workflow, earlier: Json | None = None) -> None:
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        super().__init__(data, files, prefix="input", label_suffix="")
        self.caller, self.workflow, self.earlier = caller, workflow, earlier or {}
        self.currency = usual_currency(request, caller)
        self.fields.update(self.make_fields())

    def make_fields(self) -> dict[str, forms.Field]:
        workflow = self.workflow
        fixed = workflow.defaults.keys() & admission.protected_variables(workflow, (), Router())
        hidden = {*workflow.written, *fixed, REQUESTED_BY}
        return {
            name: fields.for_variable(workflow, name, self.caller, self.currency, self.earlier)
            for name in workflow.variables
            if name not in hidden
        }

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        """The fields under their headings."""
        return [("", list(self))]

    def values(self) -> Json:
        """Every input that the form speaks for. One that was left empty is None."""
        return {name: fields.as_input(self.fields[name], value) for name, value in self.cleaned_data.items()}

    def inputs(self) -> Json:
        """For a new request. What was left empty is not sent, so its default holds."""
        return {name: value for name, value in self.values().items() if value is not None}

    def _files(self) -> list[str]:
        return [name for name, field in self.fields.items() if isinstance(field, FilesField)]

    def content(self) -> Json:
        """The same each time that the same is sent, though its files get new ids."""
        return self.inputs() | {name: [(f.name, f.sha256) for f in self.cleaned_data[name]] for name in self._files()}

    def telling(self, inputs: Json) -> Json | None:
        """What two requests share if one looks like a repeat of the other."""
        if inputs.get("title"):
            return {"title": inputs["title"]}
        return {name: inputs[name] for name in inputs.keys() - self._files()}

    def changes(self) -> Json:
        """For a correction. A secret is not shown again, and a default that was left alone is no change."""
        changes, defaults = {}, self.workflow.defaults
        for name, value in self.values().items():
            is_default = name not in self.earlier and name in defaults and same(value, defaults[name])
            if not is_default and not (value is None and name in self.workflow.sensitive):
                changes[name] = value
        return changes

    def show(self, refusal: Refusal) -> None:
        """Put each fault at the field that it came from."""
        for fault in refusal.faults:
            found = re.fullmatch(r"inputs\.([^.\[]+)\.?(.*)", fault.field)
            name = self.field_for(found[1]) if found else ""
            if found and name in self.fields:
                within = found[2] if isinstance(self.fields[name], JsonField) else ""
                self.add_error(name, self.reword(refusal, fault._replace(field=within)))
            else:
                self.add_error(None, self.reword(refusal, fault._replace(field=name)))

    def field_for(self, variable: str) -> str:
        return variable

    def reword(self, refusal: Refusal, fault: Fault) -> str:
        reasons = {
            "too_few_approvers": _("Too few people could approve this. You cannot approve your own request."),
            "unsafe_workflow": _("This kind of request cannot be sent until an admin has mended it."),
            "unchanged": _("You have changed nothing, so the approvers would see the same again."),
        }
        if refusal.reason in reasons:
            return reasons[refusal.reason]
        said = f"{fault.field} {problems.problem(fault)}".strip().rstrip(".")
        return f"{said if refusal.reason == 'unknown_ref' or fault.field else capfirst(said)}."


class ApprovalForm(RequestForm):
    """The built-in `approval`, in words that need no knowledge of the protocol."""

    def make_fields(self) -> dict[str, forms.Field]:
        earlier = self.earlier
        made: dict[str, forms.Field] = {
            "title": TextField(
                label=_("Title"),
                max_length=500,
                initial=earlier.get("title"),
                help_text=_("What you ask for, in one line."),
            ),
            "amount": money.MoneyField(
                label=_("Amount"), required=False, currency=self.currency, initial=earlier.get("amount")
            ),
            "description": TextField(
                label=_("Description"),
                required=False,
                initial=earlier.get("description"),
                widget=forms.Textarea({"rows": 5}),
                help_text=_("Why it is needed. Markdown works."),
            ),
            "artifactData": JsonField("object", earlier.get("artifactData"), label=_("Data")),
            "attachments": FilesField(
                self.caller, label=_("Files"), required=False, initial=earlier.get("attachments")
            ),
            "approvers": PickerField(
                label=_("Approvers"),
                without=[self.caller.member.ref],
                initial=self._earlier_approvers(),
                help_text=_("People, groups or roles. You cannot approve your own request."),
                error_messages={"required": _("Name a person, a group or a role.")},
            ),
            "requiredApprovals": forms.IntegerField(
                label=_("Approvals needed"), initial=earlier.get("requiredApprovals", 1), min_value=1, max_value=1_000
            ),
            "timeoutMs": forms.TypedChoiceField(
                label=_("Deadline"),
                choices=self._deadlines(),
                coerce=int,
                initial=earlier.get("timeoutMs"),
                required=False,
                help_text=_("If it is still open then, it is not approved."),
            ),
        }
        if "artifactData" not in earlier:  # only a program sends data
            del made["artifactData"]
        if "amountField" in earlier:
            del made["amount"]
        return made

    def _earlier_approvers(self) -> list[str]:
        refs = [ref for name, kind in REF_KINDS.items() for ref in fields.refs_of(kind, self.earlier.get(name))]
        return refs or (["role:approver"] if self.earlier else [])

    def _deadlines(self) -> list[tuple[Any, str]]:
        hours = {4: _("In 4 hours"), 24: _("In a day"), 72: _("In 3 days"), 168: _("In a week")}
        hours |= {336: _("In 2 weeks"), 720: _("In 30 days")}
        offered = {count * HOUR_MS: label for count, label in hours.items()}
        if before := self.earlier.get("timeoutMs"):
            offered.setdefault(int(before), _("As long as before"))
        return [("", _("No deadline")), *offered.items()]

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        bound, second = list(self), list(self.fields).index("approvers")
        return [(_("What do you need?"), bound[:second]), (_("Who decides?"), bound[second:])]

    def values(self) -> Json:
        values = super().values()
        refs = values.pop("approvers")
        for name, kind in REF_KINDS.items():
            chosen = [ref for ref in refs if ref.startswith(f"{kind}:")]
            if not self.earlier or chosen != fields.refs_of(kind, self.earlier.get(name)):
                values[name] = chosen or None
        if not self.earlier:
            values["actions"] = ["accept", "reject", "refine", "ask"]  # a person is there to answer
        elif values["requiredApprovals"] == self.earlier.get("requiredApprovals", 1):
            del values["requiredApprovals"]
        return values

    def field_for(self, variable: str) -> str:
        return "approvers" if variable in REF_KINDS else variable


def form_for(request: HttpRequest, caller: Caller, workflow: Workflow, earlier: Json | None = None) -> RequestForm:
    return (ApprovalForm if workflow.id == PLAIN_APPROVAL else RequestForm)(request, caller, workflow, earlier)
