"""Forms that can be left open while somebody else changes the same thing."""

import json
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

SHOWN = "shown"


class Merging(forms.BaseForm):
    """Applies only what was changed on the page, to what is stored now.

    The page carries the values that it showed, in the hidden input `shown`. If a field has changed both here and
    elsewhere, the form comes back once with the other value named.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        editable = (name for name, field in self.fields.items() if _shows_its_value(field))
        stored = {name: _as_sent(self.fields[name], self[name].initial) for name in editable}
        self.shown = json.dumps(stored)
        self._clashes: dict[str, list[str]] = {}
        if isinstance(self.data, QueryDict) and (shown := _read(self.data.get(SHOWN, ""))):
            self.data = data = self.data.copy()
            for name, now in stored.items():
                if (before := shown.get(name, now)) != now:
                    data.setlist(name, self._merged(name, before, now, _as_sent(self.fields[name], data.getlist(name))))

    def _merged(self, name: str, before: list[str], now: list[str], typed: list[str]) -> list[str]:
        widget = self.fields[name].widget
        if getattr(widget, "multiple", False) or getattr(widget, "allow_multiple_selected", False):
            return [one for one in now if one in typed or one not in before] + [
                one for one in typed if one not in before and one not in now
            ]
        if typed not in (before, now):
            self._clashes[name] = now
        return now if typed == before else typed

    def full_clean(self) -> None:
        super().full_clean()
        for name, now in self._clashes.items():
            words = _("Somebody changed this to “%s” after you opened the page. Save again to replace that.")
            self.add_error(name, words % ", ".join(now)[:300])


def _shows_its_value(field: forms.Field) -> bool:
    return not field.disabled and not isinstance(field.widget, forms.PasswordInput | forms.FileInput)


def _as_sent(field: forms.Field, value: Any) -> list[str]:
    """A value as a browser would send it."""
    if isinstance(field.widget, forms.CheckboxInput):
        return ["on"] if value else []
    values = value if isinstance(value, list | tuple) else [value]
    texts = (str(getattr(one, "ref", one)).replace("\r\n", "\n").strip() for one in values if one is not None)
    return [text for text in texts if text]


def _read(text: str) -> dict[str, list[str]]:
    try:
        shown = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return {name: each for name, each in shown.items() if isinstance(each, list)} if isinstance(shown, dict) else {}
