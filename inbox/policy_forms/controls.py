"""The control for each type of a policy's field. Each cleans to the value that a request takes, or to nothing."""

from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.fields import files, money, names
from inbox.fields.picker import PickerField
from inbox.policy_forms.table_rows import RowField
from inbox.requests.fields import NumberField, TextField
from openwop_host.approvals.models import Attachment
from openwop_host.engine.policy.fields import decimal_of, fold, is_empty
from openwop_host.engine.policy.model import Field
from openwop_host.policies import tables

LISTED = 50  # a table with more rows is searched instead


class DateField(forms.DateField):
    def clean(self, value: Any) -> str | None:
        return day.isoformat() if (day := super().clean(value)) else None


class PersonField(PickerField):
    def clean(self, value: Any) -> str | None:
        return person.key if (person := super().clean(value)) else None


class FileInput(files.FilesInput):
    template_name = "policy_forms/file.html"
    earlier: str | None = None  # a request's file may be the upload of the service that sent it

    def own(self, ids: list[str]) -> list[Attachment]:
        return list(Attachment.objects.filter(pk=self.earlier)) if self.earlier in ids else super().own(ids[:1])


class FileField(files.FilesField):
    """One file, which a new one replaces."""

    def __init__(self, caller: Caller, initial: str | None, **options: Any) -> None:
        super().__init__(caller, initial=[initial] if initial else [], **options)
        self.widget = FileInput(caller.id)
        self.widget.earlier = initial

    def clean(self, value: files.ChosenFiles) -> Any:
        before = self.widget.own(value.kept)
        try:
            kept = super().clean(files.ChosenFiles(value.kept, value.new[:1]))
        finally:
            self.widget.kept = (self.widget.kept or before)[-1:]
        return kept[-1].id if kept else None


class Controls:
    """Makes those of one form, and reads each table once however many rows choose from it."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._tables: dict[str, list[tuple[str, str]]] = {}

    def make(self, field: Field, earlier: Any = None) -> forms.Field:
        initial = None if is_empty(earlier) else earlier
        options: dict[str, Any] = {"label": field.label, "help_text": field.help, "required": not field.optional}
        options["error_messages"] = {"required": _("This is required.")}
        match field.type:
            case "number":
                return NumberField(initial=None if initial is None else _plain(initial), **options)
            case "money":
                return money.MoneyField(
                    currency=field.currency,
                    currencies=list(dict.fromkeys([field.currency, *field.rates])),
                    signed=field.min is not None,
                    initial=initial and initial | {"value": _plain(initial["value"])},
                    **options,
                )
            case "date":
                limits = {"type": "date", "min": field.min or False, "max": field.max or "9999-12-31"}
                return DateField(initial=initial, input_formats=["%Y-%m-%d"], widget=forms.TextInput(limits), **options)
            case "yesNo":
                choices = [("", "—"), ("True", _("Yes")), ("False", _("No"))]
                written = "" if initial is None else str(initial)
                return forms.TypedChoiceField(choices=choices, coerce="True".__eq__, initial=written, **options)
            case "choice":
                return self._choice(field, initial, options)
            case "person":
                known = names.by_ref([initial], ("user", "former")) if initial else {}
                kinds = ("user", "former") if known and not names.by_ref(known, ("user",)) else ("user",)
                return PersonField(kinds=kinds, multiple=False, initial=initial, **options)
            case "file":
                return FileField(self.caller, initial, **options)
        widget = forms.Textarea({"rows": 4}) if field.type == "longText" else forms.TextInput()
        widget.attrs["dir"] = "auto"
        return TextField(initial=initial, widget=widget, **options)

    def _choice(self, field: Field, initial: str | None, options: dict[str, Any]) -> forms.Field:
        if field.table and field.table not in self._tables:
            self._tables[field.table] = tables.search(field.table, limit=LISTED + 1)
        if len(rows := self._tables.get(field.table, [])) > LISTED:
            return RowField(field.table, self.caller.id, initial=initial, **options)
        if field.table and not rows:
            options["help_text"] = _("There is nothing to choose until an admin adds the table %s.") % field.table
        listed = {key: f"{key} · {name}" if name else key for key, name in rows} or {o: o for o in field.options}
        if initial and initial not in listed:  # spelled otherwise, or its row has since gone
            initial = next((key for key in listed if fold(key) == fold(initial)), initial)
            listed.setdefault(initial, initial)
        return forms.ChoiceField(choices=[("", "—"), *listed.items()], initial=initial, **options)


def _plain(number: Any) -> str:
    return f"{decimal_of(number) or Decimal(0):f}"


def is_same(field: Field, value: Any, earlier: Any) -> bool:
    """Whether a value only spells an earlier one as the form does."""
    if is_empty(value) or is_empty(earlier):
        return is_empty(value) and is_empty(earlier)
    match field.type:
        case "number":
            return decimal_of(value) == decimal_of(earlier)
        case "money":
            return len({(decimal_of(each["value"]), each["currency"]) for each in (value, earlier)}) == 1
        case "text" | "longText":
            return value == earlier.replace("\r\n", "\n").strip()
        case "person":
            return fold(value) == fold(earlier).removeprefix("user:")
    return fold(value) == fold(earlier) if field.table else value == earlier
