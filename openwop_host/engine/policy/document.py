"""Reads a policy's document, or refuses it whole with each fault at its place."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from openwop_host.engine.edits import CURRENCY
from openwop_host.engine.errors import Fault, refuse_faults
from openwop_host.engine.policy import calendars, shape
from openwop_host.engine.policy.fields import decimal_of, fold, is_date
from openwop_host.engine.policy.model import REQUESTER, By, Calendar, Condition, Field, Policy, Step, Test, Within
from openwop_host.engine.policy.wording import PLACEHOLDER
from openwop_host.engine.schemas import suggest
from openwop_host.engine.values import Json

FIELD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
RESERVED = ("requestedBy", "reference", "result", "any", REQUESTER)
# The keys that only some types of field take.
KEYS_OF = {
    "text": ("min", "max"),
    "longText": ("min", "max"),
    "number": ("min", "max"),
    "money": ("min", "max", "currency", "rates", "sumOf"),
    "date": ("min", "max"),
    "choice": ("options", "table"),
    "rows": ("min", "max", "fields"),
}
_EQUALITY = ("is", "isNot", "in")
# Beside `empty`, which any optional field takes.
TESTS_OF = {
    **dict.fromkeys(["number", "money", "date"], (*shape.ORDERINGS, *_EQUALITY)),
    **dict.fromkeys(["text", "longText", "choice", "person", REQUESTER], _EQUALITY),
    "yesNo": ("is", "isNot"),
}
_INHERITED = ("otherwise", "within", "late", "confirmIdentity")  # from an `all` to its members
_A_NUMBER = "must be a plain number with no separators, such as 10000 or 49.50"
_A_DATE = "must be a date such as 2030-01-31"


def is_policy(written: Any) -> bool:
    return isinstance(written, dict) and "policy" in written


def read(written: Any) -> Policy:
    """Each fault's `field` is a path such as steps[2].when.total.over, which `path_of` takes apart."""
    refuse_faults(shape.faults(written))
    reader = _Reader(written)
    policy = reader.policy()
    refuse_faults(list(dict.fromkeys(reader.faults)))
    return policy


def path_of(place: str) -> list[str | int]:
    """The keys and positions that lead to a place in the document, such as a fault's `field`."""
    return [int(index) if index else key for key, index in re.findall(r"([^.\[\]]+)|\[([0-9]+)\]", place)]


def refs_in(policy: Policy) -> Iterator[tuple[str, str]]:
    """The place and text of each ref that a policy writes, but for those of `startableBy`."""

    def listed(place: str, refs: Any) -> Iterator[tuple[str, str]]:
        if isinstance(refs, list):
            yield from ((f"{place}[{index}]", ref) for index, ref in enumerate(refs))
        elif isinstance(refs, str):
            yield place, refs

    def tested(place: str, condition: Json) -> Iterator[tuple[str, str]]:
        for name, tests in condition.items():
            if name == "any":
                for index, alternative in enumerate(tests):
                    yield from tested(f"{place}.any[{index}]", alternative)
            elif name == REQUESTER or policy.fields[name].type == "person":
                for op, wanted in tests.items():
                    yield from listed(f"{place}.{name}.{op}", wanted)

    def asked(place: str, step: Json) -> Iterator[tuple[str, str]]:
        yield from listed(f"{place}.by", None if step.get("by") == "manager" else step.get("by"))
        yield from listed(f"{place}.otherwise", step.get("otherwise"))
        yield from listed(f"{place}.late.add", isinstance(step.get("late"), dict) and step["late"]["add"])
        yield from tested(f"{place}.when", step.get("when", {}))
        for index, member in enumerate(step.get("all", ())):
            yield from asked(f"{place}.all[{index}]", member)

    yield from tested("autoApprove", policy.source.get("autoApprove", {}))
    for index, step in enumerate(policy.source["steps"]):
        yield from asked(f"steps[{index}]", step)
    yield from listed("otherwise", policy.source.get("otherwise"))


def _refs(written: str | list[str]) -> tuple[str, ...]:
    return (written,) if isinstance(written, str) else tuple(written)


def label_of(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])([A-Z])(?![A-Z])", lambda found: f" {found[1].lower()}", name).replace("_", " ")
    return words[0].upper() + words[1:]


class _Reader:
    """Goes on past a fault, so that an admin hears of all of them at once."""

    def __init__(self, written: Json) -> None:
        self.written = written
        self.faults: list[Fault] = []
        self.fields = self._fields(written["fields"], "fields")

    def fault(self, place: str, problem: str) -> None:
        self.faults.append(Fault(place, problem))

    def policy(self) -> Policy:
        written = self.written
        name: str = written.get("name") or written["policy"]
        for placeholder in PLACEHOLDER.findall(written.get("title", "")):
            if placeholder != REQUESTER:
                self._named(placeholder, "title", "A title cannot show", but=("file", "rows"))
        for index, each in enumerate(written.get("unique", ())):
            self._named(each, f"unique[{index}]", "Requests cannot be told apart by", but=("file", "rows"))
        for field in (field for field in self.fields.values() if field.sum_of):
            self._check_sum(field)
        return Policy(
            source=written,
            id=written["policy"],
            name=name,
            title=written.get("title", name),
            fields=self.fields,
            amount=self._amount(),
            unique=written.get("unique", []),
            auto_approve=self._condition(written["autoApprove"], "autoApprove") if "autoApprove" in written else None,
            steps=self._steps(),
            otherwise=_refs(written.get("otherwise", [])),
            count_once="samePerson" in written,
            calendar=self._calendar(written.get("calendar", {})),
        )

    def _named(self, name: str, place: str, cannot: str = "", but: tuple[str, ...] = ()) -> Field | None:
        if not (field := self.fields.get(name)):
            self.fault(place, f"the form has no field {name[:100]}{suggest(name, self.fields)}")
        elif field.type in but:
            self.fault(place, f"{cannot} {field.label}, which is a {field.type} field")
            return None
        return field

    # Fields

    def _fields(self, specs: Json, place: str) -> dict[str, Field]:
        found = {}
        for name, spec in specs.items():
            if not FIELD_NAME.fullmatch(name):
                problem = "is no name for a field. Start with a letter, use letters, digits and _, and put the rest"
                self.fault(place, f'"{name[:100]}" {problem} in its label')
            elif name in RESERVED and place == "fields":
                self.fault(f"{place}.{name}", "is a name that every policy uses for something else. Choose another")
            else:
                found[name] = self._field(name, spec, f"{place}.{name}", in_rows=place != "fields")
        return found

    def _field(self, name: str, spec: Json, place: str, *, in_rows: bool) -> Field:
        kind = spec["type"]
        field = Field(name, kind, spec.get("label", label_of(name)), spec.get("help", ""), spec.get("optional", False))
        field.editable = spec.get("editable", True)
        special = {key for keys in KEYS_OF.values() for key in keys}
        for key in (key for key in spec if key in special and key not in KEYS_OF.get(kind, ())):
            self.fault(f"{place}.{key}", f"does not go with a {kind} field")
        if in_rows and "editable" in spec:
            self.fault(f"{place}.editable", "goes on the rows as a whole")
        if "min" in KEYS_OF.get(kind, ()):
            field.min, field.max = (self._bound(kind, spec, key, place) for key in ("min", "max"))
            if None not in (field.min, field.max) and field.min > field.max:
                self.fault(f"{place}.max", "is less than min, so nothing would fit")
        if kind == "money":
            self._money(field, spec, place)
        elif kind == "choice":
            field.options, field.table = spec.get("options", []), spec.get("table", "")
            if bool(field.options) == bool(field.table):
                self.fault(f"{place}.options", "a choice needs either its options or a table")
            if len(set(map(fold, field.options))) < len(field.options):
                self.fault(f"{place}.options", "lists one option twice")
        elif kind == "rows" and in_rows:
            self.fault(f"{place}.type", "rows cannot hold more rows")
        elif kind == "rows" and "fields" not in spec:
            self.fault(f"{place}.fields", "rows need fields of their own")
        elif kind == "rows":
            field.fields = self._fields(spec["fields"], f"{place}.fields")
        return field

    def _bound(self, kind: str, spec: Json, key: str, place: str) -> Any:
        if key not in spec:
            return None
        if kind in ("number", "money", "date"):
            return self._ordered(kind, spec[key], f"{place}.{key}")
        if type(spec[key]) is int and spec[key] >= 0:
            return spec[key]
        self.fault(f"{place}.{key}", f"must be a whole number of {'rows' if kind == 'rows' else 'characters'}")
        return None

    def _ordered(self, kind: str, written: Any, place: str) -> Any:
        found = (written if is_date(written) else None) if kind == "date" else decimal_of(written)
        if found is None:
            self.fault(place, _A_DATE if kind == "date" else _A_NUMBER)
        return found

    def _money(self, field: Field, spec: Json, place: str) -> None:
        field.currency, field.sum_of = spec.get("currency", ""), spec.get("sumOf", "")
        field.rates = {field.currency: Decimal(1)}
        if not field.currency:
            self.fault(f"{place}.currency", "money needs its currency, such as EUR")
        for code, written in spec.get("rates", {}).items():
            if not re.fullmatch(CURRENCY, code) or code == field.currency:
                self.fault(f"{place}.rates", f'"{code[:20]}" must be the code of another currency, such as USD')
            elif (rate := decimal_of(written)) is None or rate <= 0:
                self.fault(f"{place}.rates.{code}", f"must be what one {code} is worth in {field.currency}, as in 0.92")
            else:
                field.rates[code] = rate

    def _check_sum(self, total: Field) -> None:
        rows, _, column = total.sum_of.partition(".")
        added = self.fields[rows].fields.get(column) if rows in self.fields else None
        if not added or added.type != "money" or added.currency != total.currency:
            problem = f"must name a money field in {total.currency} inside a rows field, as in lines.amount"
            self.fault(f"fields.{total.name}.sumOf", problem)

    def _amount(self) -> str:
        if "amount" not in self.written:
            return next((name for name, field in self.fields.items() if field.type == "money"), "")
        others = tuple(kind for kind in shape.TYPES if kind != "money")
        self._named(self.written["amount"], "amount", "The amount cannot be", but=others)
        return self.written["amount"]

    # Conditions

    def _condition(self, written: Json, place: str) -> Condition:
        tests: list[Test] = []
        for name, spec in written.items():
            if name == "any" and isinstance(spec, list):
                continue
            requester = Field(REQUESTER, REQUESTER, "the requester")
            if field := requester if name == REQUESTER else self._named(name, f"{place}.{name[:100]}"):
                tests += (self._test(field, op, wanted, f"{place}.{name}.{op}") for op, wanted in spec.items())
        listed = written["any"] if isinstance(written.get("any"), list) else []
        return Condition(tuple(tests), tuple(self._condition(e, f"{place}.any[{n}]") for n, e in enumerate(listed)))

    def _test(self, field: Field, op: str, wanted: Any, place: str) -> Test:
        offered = (*TESTS_OF.get(field.type, ()), *["empty"] * field.optional)
        if op == "empty" and not field.optional:
            self.fault(place, f"{field.label} is required, so it is never empty")
        elif op not in offered:
            self.fault(place, f"{field.label} cannot be tested so" + f"; use {', '.join(offered)}" * bool(offered))
        elif op == "in":
            wanted = tuple(self._wanted(field, each, f"{place}[{index}]") for index, each in enumerate(wanted))
        elif op != "empty":
            wanted = self._wanted(field, wanted, place)
        return Test(field.name, op, wanted)

    def _wanted(self, field: Field, written: Any, place: str) -> Any:
        if field.type in ("number", "money", "date"):
            found = self._ordered(field.type, written, place)
            if field.type == "money" and found is not None and found < 0:
                self.fault(place, "cannot be negative, because a test takes the size of an amount")
            return found
        if field.type == "yesNo":
            if not isinstance(written, bool):
                self.fault(place, "must be true or false")
        elif not isinstance(written, str) or not written.strip():
            self.fault(place, "must be text. Put a number in quotes")
        elif field.options and fold(written) not in map(fold, field.options):
            self.fault(place, f"is not an option of {field.label}{suggest(written, field.options)}")
        return written

    # Steps

    def _steps(self) -> list[Step]:
        steps = []
        for stage, spec in enumerate(self.written["steps"]):
            place, node_id = f"steps[{stage}]", f"step-{stage + 1}"
            when = (self._condition(spec["when"], f"{place}.when"),) if "when" in spec else ()
            if "late" in spec and not all("within" in spec | member for member in spec.get("all", [{}])):
                self.fault(f"{place}.late", "needs within, which says when the step is late")
            if ("by" in spec) == ("all" in spec):
                self.fault(f"{place}.by", "say who approves, either with by or, side by side, with all")
            elif "by" in spec:
                steps.append(self._step(spec, node_id, place, stage, when))
            elif "count" in spec:
                self.fault(f"{place}.count", "goes on each of the steps in all")
            for index, member in enumerate(spec.get("all", ())):
                inner = f"{place}.all[{index}]"
                given = {key: spec[key] for key in _INHERITED if key in spec} | member
                given.setdefault("name", f"{spec['name']} ({index + 1} of {len(spec['all'])})")
                if "late" in member and "within" not in given:
                    self.fault(f"{inner}.late", "needs within, which says when the step is late")
                own = (self._condition(member["when"], f"{inner}.when"),) if "when" in member else ()
                steps.append(self._step(given, f"{node_id}-{index + 1}", inner, stage, when + own))
        seen = Counter[str]()
        for step in steps:
            seen[fold(step.name)] += 1
            if seen[fold(step.name)] > 1:
                self.fault(f"{step.path}.name", f"another step is called {step.name} too")
        if len(steps) > shape.MAX_STEPS:
            self.fault("steps", f"a policy can have {shape.MAX_STEPS} steps, counting each one in an all")
        return steps

    def _step(self, spec: Json, node_id: str, place: str, stage: int, when: tuple[Condition, ...]) -> Step:
        step = Step(
            node_id, place, stage, spec["name"], self._by(spec["by"], f"{place}.by"), spec.get("count", 1), when
        )
        step.otherwise, step.confirm_identity = _refs(spec.get("otherwise", [])), spec.get("confirmIdentity", False)
        if step.count > 1 and not (step.by.refs or step.by.column):
            self.fault(f"{place}.count", "must be 1, because this step goes to one person")
        if within := re.match(shape.WITHIN, spec.get("within", "")):
            step.within = Within(int(within[1]), within[2])
        late = spec.get("late", "remind")
        step.late, step.late_refs = (late, ()) if isinstance(late, str) else ("add", _refs(late["add"]))
        return step

    def _by(self, written: Any, place: str) -> By:
        if written == "manager":
            return By(manager=1)
        if not isinstance(written, dict):
            if "manager" in _refs(written):
                self.fault(place, "manager cannot stand in a list. Give it a step of its own")
            return By(_refs(written))
        by = By((), written.get("manager", 0), written.get("field", ""), written.get("column", ""))
        if bool(by.manager) == bool(by.field) or (by.column and not by.field):
            self.fault(place, "must have either manager or field")
        elif by.field and (field := self._named(by.field, f"{place}.field")):
            if field.table and not by.column:
                self.fault(f"{place}.column", f"say which column of the table {field.table} names the approver")
            elif by.column and not field.table:
                self.fault(f"{place}.column", f"{field.label} is not a choice from a table, so it has no columns")
            elif not field.table and field.type != "person":
                self.fault(f"{place}.field", f"{field.label} must be a person, or a choice from a table")
        return by

    def _calendar(self, written: Json) -> Calendar:
        days_off = tuple(written.get("daysOff", ()))
        for index in (index for index, day in enumerate(days_off) if not is_date(day)):
            self.fault(f"calendar.daysOff[{index}]", _A_DATE)
        calendar = Calendar(
            written.get("timeZone", "UTC"), written.get("country", ""), written.get("region", ""), days_off
        )
        self.faults += calendars.faults(calendar)
        return calendar
