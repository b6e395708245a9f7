"""What the item page offers one person: the actions, and the forms for them."""

from typing import Any

from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.item.answer_form import AnswerForm
from inbox.item.edit_form import EditForm
from inbox.item.submission import Submission
from openwop_host.approvals.tokens import PROGRAM_KINDS
from openwop_host.runs import eligibility
from openwop_host.runs.rows import GateRow


def actions(caller: Caller, gate: GateRow) -> set[str]:
    if eligibility.outcome(gate) or gate.kind in PROGRAM_KINDS:
        return set()
    is_voter = eligibility.is_voter(caller.id, gate)
    if gate.kind == "clarification":
        return {"answer"} if is_voter else set()
    offered = set(gate.settings.actions)
    found = set() if not is_voter else offered & {"ask"} if eligibility.is_barred(caller.id, gate) else set(offered)
    if "accept" in offered and caller.id in eligibility.overriders(gate, among=[caller.id]):
        found.add("override")
    if caller.id in gate.who.requesters and gate.kind == "approval":
        found.add("reply")
    return found


def blank(caller: Caller, gate: GateRow, edit: str | None = None) -> dict[str, Any]:
    """`edit` is "json", or anything else for typed fields, if the person has chosen to edit."""
    may = actions(caller, gate)
    form: EditForm | AnswerForm | None = None
    if "answer" in may:
        form = AnswerForm(gate.settings.questions)
    elif "edit-accept" in may and edit is not None:
        form = EditForm(gate.content, gate.settings.editable_fields or [], as_json=edit == "json")
    return {"may": may, "may_decide": bool(may - {"ask", "reply", "override"}), "form": form}


def after_refusal(caller: Caller, gate: GateRow, sent: Submission) -> dict[str, Any]:
    """What was typed goes back into its form, or under `unsent` if that form is no longer on the page."""
    context, unsent = blank(caller, gate), []
    still_offered = sent.action in context["may"]
    if sent.form and still_offered and sent.version == gate.version:
        context["form"] = sent.form
    elif sent.form:
        unsent += sent.form.typed
    has_box = context["may"] & {"accept", "reject"} if sent.box == "comment" else still_offered
    if sent.text and not (has_box or context["form"]):
        unsent.append((_("Your comment") if sent.box == "comment" else _("Your text"), sent.text))
    return context | {"typed": {sent.box: sent.text}, "tried": sent.action, "unsent": unsent}
