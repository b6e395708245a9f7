"""The forms on the item page, for the actions that one person is allowed."""

from typing import Any

from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.item.answer_form import AnswerForm
from inbox.item.edit_form import EditForm
from inbox.item.submission import Submission
from openwop_host.approvals.allowed import allowed_actions
from openwop_host.runs.rows import GateRow


def blank(caller: Caller, gate: GateRow, edit: str | None = None) -> dict[str, Any]:
    """`edit` is "json", or anything else for typed fields, if the person has chosen to edit."""
    may = allowed_actions(caller, gate)
    form: EditForm | AnswerForm | None = None
    if "answer" in may:
        form = AnswerForm(gate.settings.questions)
    elif "edit-accept" in may and edit is not None:
        form = EditForm(gate.content, gate.settings.editable_fields or [], as_json=edit == "json")
    return {"may": may, "may_decide": bool(may - {"ask", "reply", "override"}), "form": form}


def after_refusal(caller: Caller, gate: GateRow, sent: Submission) -> dict[str, Any]:
    """What was typed goes back into its form, or under `unsent` if that form is no longer on the page."""
    context, unsent = blank(caller, gate), []
    still_allowed = sent.action in context["may"]
    if sent.form and still_allowed and sent.version == gate.version:
        context["form"] = sent.form
    elif sent.form:
        unsent += sent.form.typed
    has_box = context["may"] & {"accept", "reject"} if sent.box == "comment" else still_allowed
    if sent.text and not (has_box or context["form"]):
        unsent.append((_("Your comment") if sent.box == "comment" else _("Your text"), sent.text))
    return context | {"typed": {sent.box: sent.text}, "tried": sent.action, "unsent": unsent}
