"""What the form on an open card is made of."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from identity import directory
from inbox.fields import money, names, picker
from inbox.policy_editor import parts
from inbox.policy_editor.parts import Part
from openwop_host.engine.policy.document import label_of
from openwop_host.engine.policy.fields import decimal_of
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.values import Json
from openwop_host.policies.organisation import Directory

DRAWN = "drawn"  # the input that lists the controls that a page had
KEYED_REF = re.compile(r"(group|role):[a-z0-9][a-z0-9_-]*")


class Chip(NamedTuple):
    ref: str
    label: str
    detail: str


def to_be(ref: str) -> Party | None:
    """A group or role that does not exist yet, under the name that it would be given."""
    kind, _colon, key = ref.partition(":")
    name = re.sub("[-_]", " ", key).capitalize() if key[3:] else key.upper()  # a short one is initials, as in CFO
    return Party(kind, ref, ref, name) if KEYED_REF.fullmatch(ref) else None


def chip(ref: str) -> Chip:
    if named := names.by_ref([ref], ("user", "service", "group", "role")).get(ref):
        return Chip(ref, named.label, named.detail)
    party = Directory().find(ref) or to_be(ref)
    return Chip(ref, party.name if party else ref, "" if directory.bind_any(ref) else _("does not exist yet"))


class RefsField(picker.PickerField):
    """Cleans to refs. Those in `kept` stay as they were written, and a group or role need not exist yet."""

    def __init__(self, kept: Collection[str], **options: Any) -> None:
        super().__init__(required=False, **options)
        self.kept = kept

    def clean(self, value: picker.TypedNames) -> list[str]:
        written = [text for text in value.texts[: picker.MAX_CHOSEN] if text in self.kept or KEYED_REF.fullmatch(text)]
        try:
            super().clean(value._replace(texts=[text for text in value.texts if text not in written]))
        finally:
            chosen, unclear, offered = self.widget.cleaned or ([], [], [])
            refs = list(dict.fromkeys([*written, *(named.ref for named in chosen)]))
            refs.sort(key=[*value.texts, *refs].index)
            chips: Any = list(map(chip, refs))
            self.widget.cleaned = chips, unclear, offered
        return refs


class NumberField(forms.CharField):
    """Cleans to what a document holds: an integer, or a decimal as text. We wrote those in `kept`."""

    def __init__(self, kept: Collection[str], *, is_money: bool = False, **options: Any) -> None:
        super().__init__(required=False, widget=forms.TextInput({"inputmode": "decimal"}), **options)
        self.kept, self.is_money = kept, is_money

    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return None
        try:
            plain = text if text in self.kept and decimal_of(text) is not None else money.read_number(text)
        except money.Ambiguous as question:
            if not self.is_money:
                raise
            plain = question.readings[0]
        return plain if "." in plain else int(plain)


def has_cents(currency: str) -> bool:
    """Then 10,000 and 10.000 can only mean ten thousand."""
    from babel import numbers

    return numbers.get_currency_precision(currency) < 3


def text_of(value: Any) -> str:
    """A document's value as a control shows it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and (number := decimal_of(value)) is not None:
        return f"{number:f}"
    return "" if value is None else str(value)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def one_or_many(refs: list[str] | None) -> Any:
    return refs[0] if refs and len(refs) == 1 else refs


def lines(text: str | None) -> list[str]:
    return [line.strip() for line in (text or "").split("\n") if line.strip()]


def label(name: str, spec: Json) -> str:
    written: str = spec.get("label") or label_of(name)
    return written


def labels(document: Json, *, of: Collection[str] = (), but: Collection[str] = ()) -> list[tuple[str, str]]:
    """The name and label of each field of some types."""
    fields = document["fields"].items()
    return [(name, label(name, f)) for name, f in fields if f["type"] not in but and (not of or f["type"] in of)]


class PartForm(forms.Form):
    """It is always bound: to what was sent, or else to what the document says.

    Only the keys whose controls were changed are written back, so the rest keep the very form that their author gave.
    `build` adds the controls, which can depend on earlier answers.
    """

    template: str
    controls_of: dict[str, str] = {}  # where a key's faults are shown, if no control has its name

    def __init__(self, document: Json, part: Part, sent: QueryDict | None = None, *, is_new: bool = False) -> None:
        self.document, self.part, self.is_new = document, part, is_new
        self.spec = parts.spec_of(document, part)
        self.stored = {name: list(map(text_of, listed(value))) for name, value in self.shown().items()}
        self.kept = {text.strip() for texts in self.stored.values() for text in texts}
        self.answers = QueryDict(mutable=True)
        for name, texts in self.stored.items():
            self.answers.setlist(name, texts)
        if sent is not None:  # a control that was not on the page starts from the document
            for name in {*sent, *sent.get(DRAWN, "").split()}:
                self.answers.setlist(name, sent.getlist(name))
        super().__init__(self.answers, auto_id="edit-%s", use_required_attribute=False)
        self.build()

    def shown(self) -> Json:
        """The value of each control."""
        raise NotImplementedError

    def build(self) -> None:
        raise NotImplementedError

    def written(self) -> Json:
        """The value of each key that the card has. An empty one is left out of the document."""
        raise NotImplementedError

    def full_clean(self) -> None:
        super().full_clean()
        self.keys = self.written()

    def applied(self) -> Json:
        """A new document. With errors in the form it is good for a preview only."""
        untouched, document = type(self)(self.document, self.part, is_new=self.is_new), parts.copy(self.document)
        untouched.is_valid()
        self.is_valid()
        spec = parts.spec_of(document, self.part)
        for key, value in self.keys.items():
            if value == untouched.keys.get(key) and not (self.is_new and self.part.positions):
                continue
            if value in (None, "", [], {}):
                spec.pop(key, None)
            else:
                spec[key] = value
        return document

    def control_for(self, path: list[Any]) -> str | None:
        name = self.controls_of.get(path[0], path[0]) if path else None
        return name if name in self.fields else None

    def blame(self, path: list[Any], problem: str) -> None:
        name = self.control_for(path)
        if not self.has_error(name or "__all__"):
            self.add_error(name, f"{capfirst(problem)}.")

    def value(self, name: str) -> Any:
        return self.cleaned_data.get(name)

    def answer(self, name: str) -> str:
        return self.answers.get(name) or ""

    def numbered(self, pattern: str) -> Iterator[str]:
        return (name for name in self.fields if re.fullmatch(pattern, name))

    # Controls

    def text(self, name: str, title: Any, hint: Any = "", *, rows: int = 0, **attrs: Any) -> None:
        if not rows:  # a browser drops them from a box of one line, which must not count as a change
            self.answers[name] = re.sub("[\r\n]", "", self.answer(name))
        self.answers[name] = self.answer(name).replace("\r\n", "\n")
        widget = forms.Textarea({"rows": rows, **attrs}) if rows else forms.TextInput({"autocomplete": "off", **attrs})
        self.fields[name] = forms.CharField(label=title, help_text=hint, required=False, widget=widget)

    def tick(self, name: str, title: Any, hint: Any = "") -> None:
        self.fields[name] = forms.BooleanField(label=title, help_text=hint, required=False)

    def whole(self, name: str, title: Any, hint: Any = "", **bounds: Any) -> None:
        self.fields[name] = forms.IntegerField(label=title, help_text=hint, required=False, **bounds)

    def refs(self, name: str, title: Any, hint: Any = "", **options: Any) -> None:
        self.fields[name] = RefsField(self.kept, label=title, help_text=hint, **options)

    def ordered(self, name: str, title: Any, kind: str, currency: str = "") -> None:
        """For a value of a field of type number, money or date."""
        if kind == "date":
            self.text(name, title, type="date")
        else:
            is_money = kind == "money" and has_cents(currency)
            self.fields[name] = NumberField(self.kept, is_money=is_money, label=title)

    def _offered(self, name: str, choices: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """What the document says stays on offer, even if it is wrong by now, so that its fault can be shown."""
        offered = dict(choices)
        return offered | {text: text for text in self.stored.get(name, ()) if text and text not in offered}

    def select(self, name: str, title: Any, choices: Iterable[tuple[str, Any]], hint: Any = "") -> str:
        """Returns what is chosen."""
        offered = self._offered(name, choices)
        if self.answer(name) not in offered:
            self.answers[name] = next(iter(offered), "")
        self.fields[name] = forms.ChoiceField(label=title, help_text=hint, required=False, choices=offered)
        return self.answer(name)

    def ticks(self, name: str, title: Any, choices: Iterable[tuple[str, Any]], hint: Any = "") -> None:
        offered = self._offered(name, choices)
        self.answers.setlist(name, [each for each in offered if each in self.answers.getlist(name)])
        self.fields[name] = forms.MultipleChoiceField(
            label=title, help_text=hint, required=False, choices=offered, widget=forms.CheckboxSelectMultiple
        )
