"""The form for one of a policy's fields."""

import re
from typing import Any

from anyascii import anyascii
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from inbox.fields import money
from inbox.policy_editor import parts
from inbox.policy_editor.controls import PartForm, label, lines, text_of
from openwop_host.engine.policy.document import FIELD_NAME, KEYS_OF, RESERVED, label_of
from openwop_host.engine.values import Json
from openwop_host.policies.models import Table

TYPES = {
    "text": gettext_lazy("Text"),
    "longText": gettext_lazy("Long text"),
    "money": gettext_lazy("Money"),
    "number": gettext_lazy("Number"),
    "date": gettext_lazy("Date"),
    "yesNo": gettext_lazy("Yes or no"),
    "choice": gettext_lazy("Choice"),
    "person": gettext_lazy("Person"),
    "file": gettext_lazy("File"),
    "rows": gettext_lazy("Line items"),
}
_MAX_RATES = 200


def _name_from(text: str) -> str:
    first, *rest = re.findall("[a-z][a-z0-9]*", anyascii(text).lower())[:4] or ["field"]
    return (first + "".join(map(str.capitalize, rest)))[:60]


class FieldForm(PartForm):
    template = "policy_editor/edit_field.html"
    controls_of = {"rates": "currency"}

    @property
    def name(self) -> str:
        return str(parts.key_of(self.document, self.part))

    def shown(self) -> Json:
        spec, kind = self.spec, self.spec["type"]
        currencies = (field["currency"] for field in self.document["fields"].values() if "currency" in field)
        shown = {key: spec.get(key) for key in ("type", "help", "table", "sumOf")} | {
            "label": "" if self.is_new else label(self.name, spec),
            "key": "" if self.is_new else self.name,
            "optional": "on" if spec.get("optional") else None,
            "editable": "on" if spec.get("editable", True) else None,
            "currency": spec.get("currency") or next(currencies, ""),
            "options": "\n".join(spec.get("options", ())),
            f"{kind}-min": spec.get("min"),
            f"{kind}-max": spec.get("max"),
        }
        for number, (code, worth) in enumerate(spec.get("rates", {}).items()):
            shown |= {f"rate{number}": code, f"rate{number}-worth": worth}
        return shown

    def build(self) -> None:
        in_rows = bool(self.part.parent.positions)
        self.text("label", _("Label"), maxlength=100)
        self.kind = kind = self.select("type", _("Kind"), [e for e in TYPES.items() if not in_rows or e[0] != "rows"])
        self.text("help", _("Help for whoever fills it in"), rows=1)
        self.tick("optional", _("It may be left empty"))
        if not in_rows:
            self.tick("editable", _("Approvers may correct it"))
        hint = _("Programs send the value under this name, so changing it breaks those that do.")
        self.text("key", _("Name in the API"), hint, maxlength=64)
        if kind == "money":
            self._build_money(in_rows)
        elif kind == "choice":
            stored = [
                (name, _("The table %s") % name) for name in Table.objects.order_by("pk").values_list("pk", flat=True)
            ]
            hint = _("A table can also say who approves, such as each cost centre's owner.")
            if not self.select("table", _("Choices come from"), [("", _("A list that I type here")), *stored], hint):
                self.text("options", _("Choices"), rows=4, placeholder=_("One on each line"))
        if kind in ("number", "money", "date"):
            titles = (_("Earliest"), _("Latest")) if kind == "date" else (_("At least"), _("At most"))
            for key, title in zip(("min", "max"), titles, strict=True):
                self.ordered(f"{kind}-{key}", title, kind, self.answer("currency"))
        elif "min" in KEYS_OF.get(kind, ()):
            self.whole(f"{kind}-min", _("Fewest rows") if kind == "rows" else _("Fewest characters"), min_value=0)
            self.whole(f"{kind}-max", _("Most rows") if kind == "rows" else _("Most characters"), min_value=0)

    def _build_money(self, in_rows: bool) -> None:
        offered = [(code, f"{code} · {name}") for code, name in money.currencies().items()]
        currency = self.select("currency", _("Currency"), [("", _("Choose…")), *offered])
        last = max(
            (n for n in range(_MAX_RATES) if self.answer(f"rate{n}") or self.answer(f"rate{n}-worth")), default=-1
        )
        for number in range(last + 2):  # with an empty one at the end
            self.select(f"rate{number}", _("Also accept"), [("", _("No other currency")), *offered])
            self.ordered(f"rate{number}-worth", _("One is worth, in %s") % (currency or "…"), "number")
        columns = [
            (
                f"{name}.{inner}",
                _("The sum of %(column)s in %(rows)s") % {"column": label(inner, spec), "rows": label(name, rows)},
            )
            for name, rows in self.document["fields"].items()
            for inner, spec in rows.get("fields", {}).items()
            if spec["type"] == "money"
        ]
        if (columns and not in_rows) or "sumOf" in self.spec:
            self.select("sumOf", _("Its value is"), [("", _("Typed in")), *columns])

    @property
    def rates(self) -> list[tuple[Any, Any]]:
        return [(self[name], self[f"{name}-worth"]) for name in self.numbered(r"rate\d+")]

    @property
    def bounds(self) -> list[Any]:
        return [self[name] for name in self.numbered(r"\w+-(min|max)")]

    def written(self) -> Json:
        text, held = self.value("label"), parts.inside(self.document, self.part.parent)
        taken = [*(name for name in held if name != self.name), *(() if self.part.parent.positions else RESERVED)]
        self.key = self.value("key") or (parts.free(_name_from(text or ""), taken) if self.is_new else self.name)
        self.fields["key"].widget.attrs["placeholder"] = self.key
        if not text:
            self.blame(["label"], _("Say what to call it"))
        if self.key in taken or not FIELD_NAME.fullmatch(self.key):
            problem = (
                _("That name is taken") if self.key in taken else _("Start with a letter, and use letters and digits")
            )
            self.blame(["key"], problem)
            self.key = self.name
        for name, problem in (("currency", _("Choose the currency")), ("options", _("Type the choices"))):
            if name in self.fields and not self.value(name):
                self.blame([name], problem)
        return {
            "type": self.kind,
            "label": None if text == label_of(self.key) else text,
            **{key: self.value(key) for key in ("help", "currency", "table", "sumOf")},
            "optional": self.value("optional") or None,
            "editable": False if self.value("editable") is False else None,
            **{key: self.value(f"{self.kind}-{key}") for key in ("min", "max")},
            "rates": self._rates(),
            "options": lines(self.value("options")),
            "fields": self.spec.get("fields") if self.kind == "rows" else None,
        }

    def _rates(self) -> Json:
        rates = {}
        for name in self.numbered(r"rate\d+"):
            code, worth = self.value(name), self.value(f"{name}-worth")
            if code in rates or (code and code == self.value("currency")):
                self.blame([name], _("It is accepted already"))
            elif code and worth is None:
                self.blame([f"{name}-worth"], _("Say what one %s is worth") % code)
            elif code:
                rates[code] = text_of(worth)
        return rates

    def applied(self) -> Json:
        document = super().applied()
        parts.rename_field(document, self.part, self.key)
        return document

    def control_for(self, path: list[Any]) -> str | None:
        if path[:1] == ["rates"] and path[1:]:
            return next((f"{name}-worth" for name in self.numbered(r"rate\d+") if self.answer(name) == path[1]), None)
        return super().control_for([f"{self.kind}-{path[0]}"] if path[:1] in (["min"], ["max"]) else path)
