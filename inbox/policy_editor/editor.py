"""What the editor's buttons do to a draft. Nothing here is stored."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.translation import gettext as _

from inbox.policy_editor import checks, parts
from inbox.policy_editor.conditions import AutomaticForm
from inbox.policy_editor.controls import PartForm
from inbox.policy_editor.draft import Draft
from inbox.policy_editor.field_form import TYPES, FieldForm
from inbox.policy_editor.general_forms import AboutForm, RulesForm
from inbox.policy_editor.outline import HEADINGS, Outline, fault_in_words
from inbox.policy_editor.parts import Part
from inbox.policy_editor.step_form import StepForm
from openwop_host.engine.errors import Fault
from openwop_host.engine.policy.document import path_of
from openwop_host.engine.values import Json

_FORMS: dict[str, type[PartForm]] = {
    parts.ABOUT: AboutForm,
    parts.FIELDS: FieldForm,
    parts.AUTOMATIC: AutomaticForm,
    parts.STEPS: StepForm,
    parts.RULES: RulesForm,
}
_WITHIN_A_CARD = ("refresh", "and", "or", "drop", "fill")


class Card(NamedTuple):
    part: str
    heading: str
    words: str
    facts: list[tuple[Any, str]]
    faults: list[str]
    gaps: list[checks.Gap]
    form: PartForm | None
    inner: list["Card"]
    holds_rows: bool
    is_first: bool
    is_last: bool


class Editor:
    def __init__(self, draft: Draft, sent: QueryDict | None = None) -> None:
        self.draft, self.focus, self.told = draft, "", ""
        self.form = self._form(sent)

    def _form(self, sent: QueryDict | None = None) -> PartForm | None:
        if not self.draft.open:
            return None
        part = Part.named(self.draft.open)
        is_new = not self.draft.based_on if part.section == parts.ABOUT else self.draft.is_new
        return _FORMS[part.section](self.draft.document, part, sent, is_new=is_new)

    @property
    def document(self) -> Json:
        """With what has been typed on the open card."""
        return self.form.applied() if self.form else self.draft.document

    @property
    def is_readable(self) -> bool:
        return not self.form or self.form.is_valid()

    def open(self, part: Part, *, is_new: bool = False) -> None:
        self.draft.open, self.draft.is_new, self.draft.strict = str(part), is_new, False
        self.form, self.focus = self._form(), f"#{part} .edit"

    def _shut(self, document: Json) -> None:
        self.focus = f"#{self.draft.open} .opener" if self.draft.open else ""
        self.draft.document, self.draft.open, self.draft.is_new, self.form = document, "", False, None

    def close(self) -> bool:
        """A card stays open while it holds something that the document cannot."""
        if self.form and not self.is_readable:
            self.draft.strict, self.focus = True, "[aria-invalid=true], .field-error"
            return False
        self._shut(self.document)
        return True

    def do(self, verb: str, name: str = "", kind: str = "") -> bool:
        """False if the open card is in the way."""
        draft = self.draft
        if verb in _WITHIN_A_CARD:
            self.focus = f"#edit-{added}" if (added := getattr(self.form, "added", "")) else ""
            return True
        if verb == "cancel":
            self._shut(draft.undo if draft.is_new and draft.undo else draft.document)
            draft.undo = None
            return True
        if verb == "remove" and name == draft.open:
            self._shut(draft.document)
        if verb == "close" and self.is_readable and self._faults_on_open_card():
            draft.strict, self.focus = True, "[aria-invalid=true], .field-error"
            return False
        if not self.close():
            return False
        before, undo, draft.undo = parts.copy(draft.document), draft.undo, None
        known = {str(part): part for part in (*parts.every(before), Part(parts.FIELDS), Part(parts.STEPS))}
        if verb == "undo" and undo:
            draft.document = undo
        elif (part := known.get(name)) and self._change(verb, part, kind):
            draft.undo = before
        return True

    def _change(self, verb: str, part: Part, kind: str) -> bool:
        """True if it can be undone."""
        document = self.draft.document
        if verb == "open" and (part.positions or part.section in parts.KEYS):
            self.open(part)
            self.draft.strict = self._faults_on_open_card()
        elif verb in ("up", "down") and part.positions:
            self.focus = f"#{parts.move(document, part, -1 if verb == 'up' else 1)} .opener"
        elif verb == "remove" and part.positions:
            self.told, self.focus = _("%s is removed.") % Outline(document).heading(part), "[value=undo]"
            parts.remove(document, part)
            return True
        elif verb == "add" and part.section == parts.STEPS and not part.positions[1:]:
            self.open(parts.add_step(document, part), is_new=True)
            return True
        elif verb == "add" and part.section == parts.FIELDS and not part.positions[1:] and kind in TYPES:
            self.open(parts.add_field(document, part, kind), is_new=True)
            return True
        return False

    def _faults_on_open_card(self) -> bool:
        document = self.document
        places = (parts.locate(document, path_of(fault.field)) for fault in Outline(document).faults)
        # Line items get their columns once their own card is closed.
        return any(str(part) == self.draft.open and rest != ["fields"] for part, rest in places)

    def cards(self, outline: Outline, faults: list[Fault], gaps: list[checks.Gap]) -> dict[str, Card]:
        """By section. Each fault goes to its card, and on the open one to its control."""
        document, form = outline.document, self.form
        problems = defaultdict(list)
        for fault in faults:
            part, rest = parts.locate(document, path_of(fault.field))
            if form and part == form.part and rest != ["fields"]:
                form.blame(rest, fault.problem)
            elif part.positions or rest not in ([parts.FIELDS], [parts.STEPS]) or self.draft.strict:
                problems[part].append(fault_in_words(rest, fault.problem))
        if form and not self.draft.strict:
            form.errors.clear()  # the admin is still typing

        def card(part: Part) -> Card:
            is_listed = bool(part.positions)
            facts = [(HEADINGS[key], outline.setting(key)) for key in parts.KEYS.get(part.section, ())]
            inner = [] if part.section in parts.KEYS else list(map(card, parts.children(document, part)))
            is_open = bool(form and form.part == part)
            is_unnamed = (
                is_open and self.draft.is_new and part.section == parts.FIELDS and form and not form.value("label")
            )
            return Card(
                str(part),
                _("New field") if is_unnamed else outline.heading(part) if is_listed else "",
                outline.words(part) if is_listed else "",
                [fact for fact in facts if fact[1]],
                problems[part],
                [gap for gap in gaps if gap.part == part],
                form if is_open else None,
                inner,
                is_listed and parts.spec_of(document, part).get("type") == "rows",
                is_listed and not part.positions[-1],
                is_listed and part == parts.children(document, part.parent)[-1],
            )

        return {section: card(Part(section)) for section in _FORMS}
