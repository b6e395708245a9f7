"""Form fields whose values are those that a run takes as inputs."""

import re
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from inbox.item.controls import Control, Kind, as_typed
from openwop_host.engine.values import Json


class TextField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return as_typed(super().to_python(value) or "")


class JsonField(forms.CharField):
    """A number, a list or an object. Numbers keep their spelling, which Django's own fields would change."""

    def __init__(self, kind: Kind, **options: Any) -> None:
        super().__init__(**options)
        self.kind = kind

    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return None
        control = Control("", "", self.kind, text)
        parsed = control.read()
        if control.error:
            raise forms.ValidationError(control.error)
        return parsed


class _AmountWidget(forms.MultiWidget):
    def __init__(self) -> None:
        value = forms.TextInput({"inputmode": "decimal", "placeholder": "0.00", "aria-label": _("Amount")})
        currency = forms.TextInput({"maxlength": 5, "placeholder": _("Currency"), "aria-label": _("Currency")})
        super().__init__({"value": value, "currency": currency})

    def decompress(self, value: Json | None) -> list[Any]:
        return [value.get("value"), value.get("currency")] if value else [None, None]


class AmountField(forms.MultiValueField):
    def __init__(self, **options: Any) -> None:
        super().__init__([forms.CharField(), forms.CharField()], widget=_AmountWidget(), **options)

    def compress(self, data_list: list[str]) -> Json | None:
        if not data_list or not data_list[0]:
            return None
        value, currency = data_list[0], data_list[1].upper()
        if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
            raise forms.ValidationError(_("Enter a number such as 1250.50, with no spaces or commas."))
        if not re.fullmatch(r"[A-Z]{3,5}", currency):
            raise forms.ValidationError(_("Give the currency as a code, such as USD or EUR."))
        return {"value": value, "currency": currency}


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # files kept from an earlier try count too


class FilesField(forms.Field):
    """The form stores the files, since a browser cannot put them back after a refusal."""

    widget = _FilesInput

    def clean(self, value: Any) -> list[UploadedFile]:
        return list(value or ())
