"""A condition as rows of pickers: a field, a test and a value.

The rows of group 0 must all hold. Each further group is one of the alternatives in `any`.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from inbox.policy_editor.controls import NumberField, PartForm, labels, lines, listed, text_of
from openwop_host.engine.policy.document import TESTS_OF
from openwop_host.engine.policy.model import REQUESTER
from openwop_host.engine.values import Json
from openwop_host.policies import tables

ROWS = "rows"  # the input that lists them, each as GROUP.NUMBER
MAX_ROWS = 200
_KEYS_OFFERED = 200  # of a table; those of a longer one are typed
_TESTS = {
    "over": gettext_lazy("is over"),
    "atLeast": gettext_lazy("is at least"),
    "under": gettext_lazy("is under"),
    "atMost": gettext_lazy("is at most"),
    "is": gettext_lazy("is"),
    "isNot": gettext_lazy("is not"),
    "in": gettext_lazy("is one of"),
    "empty": gettext_lazy("is empty"),
    "filled": gettext_lazy("is filled in"),
}
_OF_DATES = {
    "over": gettext_lazy("is after"),
    "atLeast": gettext_lazy("is on or after"),
    "under": gettext_lazy("is before"),
    "atMost": gettext_lazy("is on or before"),
}


@dataclass(frozen=True)
class Row:
    group: int
    number: int
    field: str
    test: str

    @property
    def controls(self) -> tuple[str, str, str]:
        """They are named after the field, so that an answer about one is never taken for another."""
        stem = f"if{self.number}"
        return stem, f"{stem}-{self.field}-test", f"{stem}-{self.field}-{'values' if self.test == 'in' else 'value'}"


class ConditionForm(PartForm):
    condition_key = "when"

    def _spec_of(self, name: str) -> Json:
        spec: Json = self.document["fields"].get(name, {"type": REQUESTER if name == REQUESTER else "text"})
        return spec

    def shown_condition(self) -> Json:
        condition, rows = self.spec.get(self.condition_key, {}), list[Row]()
        shown: Json = {}
        for group, tests in enumerate([condition, *condition.get("any", ())]):
            for name in (name for name in tests if name != "any"):
                for test, wanted in tests[name].items():
                    rows.append(
                        row := Row(group, len(rows), name, "filled" if test == "empty" and not wanted else test)
                    )
                    spec = self._spec_of(name)
                    is_typed = test == "in" and spec["type"] not in ("person", REQUESTER) and not self._options(spec)
                    value = "\n".join(map(text_of, listed(wanted))) if is_typed else wanted
                    shown |= dict(zip(row.controls, [name, row.test, None if test == "empty" else value], strict=True))
        return shown | {ROWS: " ".join(f"{row.group}.{row.number}" for row in rows)}

    def _options(self, spec: Json) -> list[tuple[str, str]]:
        if spec["type"] == "yesNo":
            return [("yes", _("Yes")), ("no", _("No"))]
        if "table" in spec and len(found := tables.search(spec["table"], limit=_KEYS_OFFERED)) < _KEYS_OFFERED:
            return [(key, f"{key} {name}".strip()) for key, name in found]
        return [(option, option) for option in spec.get("options", ())]

    def build_condition(self) -> None:
        places = [(int(group), int(n)) for group, n in re.findall(r"(\d{1,4})\.(\d{1,4})", self.answer(ROWS))]
        places = self._rearranged(places[:MAX_ROWS], *self.answer("do").partition(" ")[::2])
        self.rows = [self._row(*place) for place in sorted(places)]
        self.answers[ROWS] = " ".join(f"{row.group}.{row.number}" for row in self.rows)

    def _rearranged(self, places: list[tuple[int, int]], verb: str, which: str) -> list[tuple[int, int]]:
        unused = [number + 1 for _group, number in places] + [len(self.stored[ROWS][0].split())]
        number, last = max(unused), max((group for group, _number in places), default=0)
        self.added = f"if{number}" if verb in ("and", "or") else ""
        if verb == "and" and which.isdecimal():
            return [*places, (min(int(which), last), number)]
        if verb == "or" and not last:
            return [*((1, each) for _group, each in places), (2, number)]
        if verb == "or":
            return [*places, (last + 1, number)]
        if verb == "drop":
            places = [place for place in places if str(place[1]) != which]
            if len({group for group, _number in places}) == 1:
                return [(0, each) for _group, each in places]
        return places

    def _row(self, group: int, number: int) -> Row:
        testable = [(name, label) for name, label in labels(self.document) if self._tests(self._spec_of(name))]
        testable.sort(key=lambda entry: self._spec_of(entry[0])["type"] != "money")  # what most conditions are about
        field = self.select(f"if{number}", _("Field"), [*testable, (REQUESTER, _("The requester"))])
        spec, row = self._spec_of(field), Row(group, number, field, "")
        row = replace(row, test=self.select(row.controls[1], _("Test"), self._tests(spec)))
        name, kind, many, title = row.controls[2], spec["type"], row.test == "in", _("Value")
        if row.test in ("empty", "filled"):
            pass
        elif kind in ("person", REQUESTER):
            self.refs(name, title, multiple=many)
        elif (options := self._options(spec)) and many:
            self.ticks(name, title, options)
        elif options:
            self.select(name, title, options)
        elif many:
            self.text(name, title, rows=3, placeholder=_("One on each line"))
        elif kind in ("number", "money", "date"):
            self.ordered(name, title, kind, spec.get("currency", ""))
            self.fields[name].widget.attrs["placeholder"] = spec.get("currency", "")
        else:
            self.text(name, title)
        return row

    def _tests(self, spec: Json) -> list[tuple[str, Any]]:
        offered = {*TESTS_OF.get(spec["type"], ()), *(("empty", "filled") if spec.get("optional") else ())}
        words = _TESTS | (_OF_DATES if spec["type"] == "date" else {})
        return [(test, text) for test, text in words.items() if test in offered]

    def written_condition(self) -> Json:
        groups: dict[int, Json] = {}
        for row in self.rows:
            test_control, control = row.controls[1:]
            test, wanted = ("empty", row.test == "empty") if control not in self.fields else self._wanted(row)
            if wanted in (None, "", []):
                self.blame([control], _("Fill this in, or remove the condition"))
            elif test in (tests := groups.setdefault(row.group, {}).setdefault(row.field, {})):
                self.blame([test_control], _("This field has that test already. For either of two, use “Or”"))
            else:
                tests[test] = wanted
        condition = groups.pop(0, {})
        return condition | ({"any": list(groups.values())} if groups else {})

    def _wanted(self, row: Row) -> tuple[str, Any]:
        control, kind = row.controls[2], self._spec_of(row.field)["type"]
        value = self.value(control)
        if row.test != "in":
            return row.test, value == "yes" if kind == "yesNo" else next(iter(listed(value)), None)
        values = lines(value) if isinstance(value, str) else value
        if kind in ("number", "money"):
            try:
                values = list(map(NumberField(lines("\n".join(self.kept))).clean, values or ()))
            except ValidationError as error:
                self.add_error(control, error)
        return row.test, values

    def control_for(self, path: list[Any]) -> str | None:
        if path[:1] != [self.condition_key]:
            return super().control_for(path)
        alternatives = sorted({row.group for row in self.rows} - {0})
        in_any = path[1:2] == ["any"] and path[2:] and path[2] < len(alternatives)
        group, rest = (alternatives[path[2]], path[3:]) if in_any else (0, path[1:])
        for row in (row for row in self.rows if row.group == group and rest[:1] == [row.field]):
            if not rest[1:]:
                return row.controls[0]
            if rest[1] == row.test.replace("filled", "empty"):
                return next(name for name in reversed(row.controls) if name in self.fields)
        return None

    @property
    def groups(self) -> list[tuple[int, list[tuple[int, list[Any]]]]]:
        """Each with its rows, and each of those with its controls."""
        found: dict[int, list[Any]] = {}
        for row in self.rows:
            controls = [self[name] for name in row.controls if name in self.fields]
            found.setdefault(row.group, []).append((row.number, controls))
        return list(found.items())


class AutomaticForm(ConditionForm):
    template = "policy_editor/edit_automatic.html"
    condition_key = "autoApprove"

    def shown(self) -> Json:
        return self.shown_condition()

    def build(self) -> None:
        self.build_condition()

    def written(self) -> Json:
        return {"autoApprove": self.written_condition()}
