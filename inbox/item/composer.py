"""The one form on a request's page: a text, and every action that this person is allowed."""

from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from inbox.item.answer_form import AnswerForm
from inbox.item.edit_form import EditForm
from inbox.item.reading import Reading
from inbox.item.submission import Submission
from inbox.policy_forms import editing
from openwop_host.approvals.allowed import allowed_actions
from openwop_host.runs.rows import GateRow


class Button(NamedTuple):
    action: str
    label: str
    look: str = ""
    key: str = ""
    prompt: str = ""  # what the text is for. Pressed while there is none, such a button first asks for it.
    effect: str = ""
    needs_text: bool = False


def _buttons(gate: GateRow) -> list[Button]:
    loopback = gate.settings.loopback
    goes_round = loopback and loopback["round"] < loopback["maxIterations"]
    sent_back = (
        _("It goes back for another round.") if goes_round else _("It goes back to the requester, to correct or drop.")
    )
    no_vote = _("A question is not a vote, and does not move the deadline.")
    overrides = _("This approves at once, whatever the votes. Your name and reason go on the record.")
    return [
        Button("ask", _("Ask"), "", "q", _("Your question for the requester"), no_vote, True),
        Button("edit", _("Edit"), "", "e"),
        Button("refine", _("Request changes"), "", "b", _("What should change?"), sent_back, True),
        Button("override", _("Override"), "caution", "", _("Reason for the override"), overrides, True),
        Button("reply", _("Reply"), "main", "", _("Your reply"), "", True),
        Button(
            "reject", _("Reject"), "main danger", "r", _("Why are you rejecting it?"), _("A vote cannot be changed.")
        ),
        Button("accept", _("Approve"), "main primary", "a", "", _("A vote cannot be changed.")),
        Button("answer", _("Send answers"), "main primary"),
    ]


def of(reading: Reading, has_thread: bool, edit: str | None, sent: Submission | None) -> dict[str, Any]:
    """`edit` is "json", or anything else for typed fields, if the person has chosen to edit.

    What was `sent` goes back into its form, or under `unsent` if that form is no longer on the page.
    """
    gate, text = reading.gate, sent.text if sent else ""
    may = allowed_actions(reading.caller, gate) if gate else set()
    form: EditForm | AnswerForm | None = None
    unsent, typed = [], sent.form if sent else None
    if gate and sent and typed and may & {"answer", "edit-accept"} and sent.is_on(gate):
        form = typed
    elif gate and "answer" in may:
        form = AnswerForm(gate.settings.questions)
    elif gate and "edit-accept" in may and edit is not None:
        form = editing.form_for(gate, gate.content, as_json=edit == "json")
    if typed and form is not typed:
        unsent = typed.typed
    if isinstance(form, EditForm):
        buttons = [
            Button("stop-editing", _("Discard edits"), "quiet"),
            Button("edit-accept", _("Approve with these edits"), "main primary"),
        ]
    else:
        offered = may - (set() if has_thread else {"reply"}) | ({"edit"} if "edit-accept" in may else set())
        buttons = [button for button in _buttons(gate) if button.action in offered] if gate else []
    return {
        "may_decide": bool(may - {"ask", "reply", "override"}),
        "buttons": buttons,
        "takes_text": bool(buttons) and not isinstance(form, AnswerForm),
        "text": text,
        "form": form,
        "editing": ("json" if form.as_json else "fields") if isinstance(form, EditForm) else "",
        "unsent": unsent,
    }
