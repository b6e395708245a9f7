"""Form controls that each hold one JSON value. Django's fields would respell numbers and trim text."""

from dataclasses import dataclass, field
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext as _

from inbox.fields import money, problems
from openwop_host.engine.values import is_number

Kind = Literal["line", "date", "text", "number", "json", "one", "many"]


def as_typed(text: str) -> str:
    """Browsers send every line ending as CRLF, whatever it was."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass
class Control:
    name: str
    label: str
    kind: Kind
    text: str = ""
    options: list[tuple[str, Any]] = field(default_factory=list)  # each a label and its value
    picked: list[str] = field(default_factory=list)  # positions in `options`
    suggestions: str = ""  # the id of a list of them, which is drawn by the control that has them in `suggested`
    suggested: list[tuple[str, str]] = field(default_factory=list)  # each a value and its name
    help: str = ""
    error: str = ""
    touched: bool = False

    @property
    def choices(self) -> list[tuple[str, str, bool]]:
        return [(str(n), label, str(n) in self.picked) for n, (label, _value) in enumerate(self.options)]

    @property
    def rows(self) -> int:
        return min(20, 2 + self.text.count("\n") + len(self.text) // 80)

    @property
    def typed(self) -> str:
        return self.text or ", ".join(label for _n, label, picked in self.choices if picked)

    def fill(self, posted: QueryDict) -> None:
        if self.name not in posted:
            return
        before = self.text, self.picked
        if self.options:
            self.picked = posted.getlist(self.name)
        else:
            self.text = as_typed(posted.getlist(self.name)[-1])
        self.touched = before != (self.text, self.picked)

    def read(self) -> Any:
        """The value that was entered. If there is none of the right type, `error` says so."""
        if self.options:
            values = [value for n, (_label, value) in enumerate(self.options) if str(n) in self.picked]
            if self.kind == "many":
                return values
            return values[0] if len(values) == 1 else self._refuse(_("Choose one."))
        if "\0" in self.text:
            return self._refuse(_("Null characters are not allowed."))
        if self.kind in ("line", "date", "text"):
            return self.text
        not_a_number = _("Enter a number such as 1250.50, with no spaces or commas.")
        try:
            value = problems.read_json(self.text)
        except ValidationError as error:
            return self._refuse(not_a_number if self.kind == "number" else error.messages[0])
        return self._refuse(not_a_number) if self.kind == "number" and not is_number(value) else value

    def _refuse(self, error: str) -> Any:
        self.error = error
        return None


class AmountControl(Control):
    """Reads 1,250.50 as the request form does, and asks about 1.250, which JSON would take for 1.25."""

    def read(self) -> Any:
        try:
            plain = money.read_number(self.text)
        except ValidationError as error:
            return self._refuse(error.messages[0])
        return problems.read_json(plain) if self.kind == "number" else plain
