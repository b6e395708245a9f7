"""Turns a form from the item page into a decision, a question or a reply."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.item import diff
from inbox.item.answer_form import AnswerForm
from inbox.item.controls import as_typed
from inbox.item.edit_form import EditForm
from inbox.policy_forms import editing
from openwop_host.approvals import voting
from openwop_host.approvals.decide import answer_question, decide, too_late
from openwop_host.approvals.editing import look_ahead
from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import ABSENT, Json, same
from openwop_host.runs import eligibility, large_values
from openwop_host.runs.rows import GateRow

_TAKEN = {
    "approval": {"accept", "reject", "edit-accept", "refine", "override", "ask", "reply"},
    "low-confidence": {"accept", "reject"},
    "clarification": {"answer"},
}
_EDITING = {"edit", "edit-json", "stop-editing"}  # these only change the form, and are posted so that no text is lost


class _Basics(forms.Form):
    version = forms.IntegerField(min_value=1, max_value=2**31 - 1)
    text = forms.CharField(required=False)


class Submission:
    """After a refusal it still holds what was typed, for the page to show again."""

    def __init__(self, caller: Caller, gate: GateRow, posted: QueryDict) -> None:
        self._caller, self._gate, self._posted = caller, gate, posted
        self.action = str(posted.get("action", ""))
        self.text = as_typed(str(posted.get("comment", "")))
        self.version = 0
        self.form: EditForm | AnswerForm | None = None

    def send(self) -> None:
        gate, basics = self._gate, _Basics({"version": self._posted.get("version"), "text": self.text})
        basics.is_valid()
        if "version" in basics.errors or self.action not in _TAKEN.get(gate.kind, set()) | _EDITING:
            raise _incomplete(_("The form was incomplete. Read the request again, then decide."))
        self.version = basics.cleaned_data["version"]
        if self.action in _EDITING:
            return self._change_form()
        value = self._value() | {"version": self.version}
        if problem := self._problem(basics):
            # Correcting the form would be wasted work if it came too late.
            if eligibility.outcome(gate):
                raise too_late(self._caller, gate)
            voting.check_version(gate, self.version)
            raise _incomplete(problem)
        if self.action == "reply":
            answer_question(caller=self._caller, gate=gate, text=self.text)
        else:
            large_values.parse(gate.interrupt)  # now, and not under the lock
            look_ahead(gate.run_id, gate.node_id, value)
            decide(caller=self._caller, run_id=gate.run_id, node_id=gate.node_id, value=value, gate_id=gate.id)
        return None

    def restore(self) -> None:
        """Reads a form that was held for a confirmation, so that the page can show it again. It sends nothing."""
        self.version = int(_Basics.base_fields["version"].clean(self._posted["version"]))
        self._value()

    def is_on(self, gate: GateRow) -> bool:
        """Whether it was typed against this content."""
        return (self._gate.id, self.version) == (gate.id, gate.version)

    def _change_form(self) -> None:
        if self.action == "edit-json":
            form, edited = self._read_edits()
            if any(control.error for control in form.controls):
                raise _incomplete(_("Correct the marked fields first."))
            self.form = form.as_one_text(edited)

    def _problem(self, basics: _Basics) -> str:
        required = {
            "refine": _("Say what should change."),
            "override": _("Give a reason for the override."),
            "ask": _("Write your question."),
            "reply": _("Write your reply."),
        }
        if self.form and any(control.error for control in self.form.controls):
            return _("Correct the marked fields.")
        if "text" in basics.errors:
            return str(basics.errors["text"][0])
        if len(self.text) > limits.TEXT:
            return _("Your text can have at most %(limit)s characters.") % {"limit": f"{limits.TEXT:,}"}
        return "" if self.text.strip() else required.get(self.action, "")

    def _value(self) -> Json:
        comment = {"comment": self.text.strip()} if self.text.strip() else {}
        match self.action:
            case "answer":
                self.form = AnswerForm(self._gate.settings.questions)
                return {"answers": self.form.read(self._posted)}
            case "edit-accept":
                return self._edit() | comment
            case "refine":
                return {"action": "refine", "refineFeedback": {"scope": "whole", "text": self.text.strip()}}
            case "override":
                return {"action": "accept", "override": True, "reason": self.text.strip()}
            case "ask":
                return {"action": "ask", "question": self.text}
        return {"action": self.action} | comment

    def _read_edits(self) -> tuple[EditForm, Any]:
        # Fields are named by position, so they are read against the version that they were made from.
        contents = {v.number: v.content for v in diff.versions(self._gate)}
        if self.version not in contents:
            voting.check_version(self._gate, self.version)
        self.form = editing.form_for(self._gate, contents[self.version], as_json="as_json" in self._posted)
        return self.form, self.form.read(self._posted)

    def _edit(self) -> Json:
        form, edited = self._read_edits()
        if same(edited, form.content) and {"accept", "edit-accept"} <= set(self._gate.settings.actions):
            self.action = "accept"
            return {"action": "accept"}
        if edited is ABSENT:
            form.controls[0].error = _("Enter the data to approve.")
        return {"action": "edit-accept", "editedArtifactData": edited}


def _incomplete(problem: str) -> Refusal:
    return Refusal("validation_error", problem)
