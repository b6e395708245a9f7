"""A spreadsheet with a row for each request, read and tried against a policy. Nothing is stored."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from identity import spreadsheets
from identity.callers import Caller
from inbox.fields import money
from inbox.policy_forms.cells import Column
from inbox.policy_forms.forms import sentence, totals
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy import fields, wording
from openwop_host.engine.policy.model import Field, Policy
from openwop_host.engine.values import Json, dumps
from openwop_host.policies import submitting, uniqueness
from openwop_host.runs import admission
from openwop_host.runs.routing import Router


class Heading(NamedTuple):
    name: str  # of a field, as in `Policy.all_fields`; empty for the currency of every amount
    currency: str = ""  # as in "Total (USD)"
    holds_currency: bool = False


@dataclass
class Line:
    number: int
    values: Json = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    is_duplicate: bool = False
    duplicate_of: str = ""  # a request's id, if the caller may see it
    same_as: int = 0  # an earlier row with the same values, under a policy that allows that
    title: str = ""
    details: str = ""  # its values as they were read
    amount: str = ""
    chain: str = ""


@dataclass
class Batch:
    lines: list[Line]
    ignored: list[str]  # the headings that name no field
    totals: list[str] = field(default_factory=list)  # of the good lines, in each currency

    @property
    def good(self) -> list[Line]:
        return [line for line in self.lines if not line.problems]

    @property
    def bad(self) -> list[Line]:
        return [line for line in self.lines if line.problems]

    @property
    def items(self) -> list[Json]:
        return [line.values for line in self.good]


def why_not(policy: Policy) -> str:
    """Why no row of a spreadsheet could be a request under this policy, if that is so."""
    for name, each in policy.all_fields.items():
        if each.type == "file" and _is_required(policy, name):
            return _("Each request needs a file in %s, which a spreadsheet cannot hold.") % each.label
        if each.type == "rows" and not each.optional and (each.min or 0) > 1:
            return _("Each request needs several rows in %s, and a spreadsheet gives it one.") % each.label
    return ""


def _is_required(policy: Policy, name: str) -> bool:
    return not policy.all_fields[name].optional and not policy.fields[name.partition(".")[0]].optional


def columns(policy: Policy) -> dict[str, str]:
    """The heading for each field that a cell can fill. Those of line items make one item."""
    plain = {n: f for n, f in policy.all_fields.items() if f.type not in ("file", "rows") and not f.sum_of}
    used = Counter(_plain(each.label) for each in plain.values())
    return {name: each.label if used[_plain(each.label)] == 1 else name for name, each in plain.items()}


def described(policy: Policy) -> list[tuple[str, bool, str]]:
    """Each heading, whether it is required, and what goes below it."""

    def takes(each: Field) -> str:
        words = {
            "number": _("A number"),
            "money": _("An amount in %s") % " or ".join(dict.fromkeys([each.currency, *each.rates])),
            "date": _("A date, such as 2030-01-31"),
            "yesNo": _("Yes or no"),
            "choice": ", ".join(each.options) or _("A code or a name from the table %s") % each.table,
            "person": _("An email, or a whole name"),
        }
        return words.get(each.type, _("Text"))

    return [(text, _is_required(policy, n), takes(policy.all_fields[n])) for n, text in columns(policy).items()]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", fields.fold(heading)) or heading


def _headings(policy: Policy) -> dict[str, Heading]:
    """All that are understood. A later one wins."""
    known, labels = {"currency": Heading("", holds_currency=True)}, columns(policy)
    spellings = [(name, name) for name in labels] + list(labels.items())
    for name, text in (each for each in spellings if policy.all_fields[each[0]].type == "money"):
        known[_plain(f"{text} currency")] = Heading(name, holds_currency=True)
        known |= {_plain(f"{text} {code}"): Heading(name, code) for code in money.currencies()}
    return known | {_plain(text): Heading(name) for name, text in spellings}


def open_sheet(policy: Policy, content: bytes) -> tuple[spreadsheets.Sheet, dict[int, Heading]]:
    """With its known headings, by position. Raises `ValidationError` for a file of which no row could be used."""
    known = _headings(policy)
    sheet = spreadsheets.read(content, knows=lambda heading: _plain(heading) in known)
    found = {n: known[_plain(text)] for n, text in enumerate(sheet.header) if _plain(text) in known}
    _check(policy, sheet, found)
    return sheet, found


def read(policy: Policy, caller: Caller, content: bytes) -> Batch:
    sheet, found = open_sheet(policy, content)
    _add_signs(policy, sheet, found)
    readers = {
        n: Column(policy.all_fields[heading.name], [row.cells[n] for row in sheet.rows])
        for n, heading in found.items()
        if not heading.holds_currency
    }
    lines = [_line(policy, row, found, readers) for row in sheet.rows if row.cells != sheet.header]
    _try(policy, caller, [line for line in lines if not line.problems])
    lines += [Line(number, problems=[problem]) for number, problem in sheet.errors]
    ignored = [
        text or _("column %s, which has no heading") % (n + 1)
        for n, text in enumerate(sheet.header)
        if n not in found and any(row.cells[n] for row in sheet.rows)
    ]
    batch, sums = Batch(sorted(lines, key=lambda line: line.number), ignored), defaultdict[str, Decimal](Decimal)
    for amount in filter(None, (values.get(policy.amount) for values in batch.items)):
        sums[amount["currency"]] += Decimal(amount["value"])
    batch.totals = [f"{fields.figure(total)} {currency}" for currency, total in sums.items()]
    return batch


def _add_signs(policy: Policy, sheet: spreadsheets.Sheet, found: dict[int, Heading]) -> None:
    """Without it, a cell that reads $20 would be 20 of the policy's own currency."""
    for n, heading in found.items():
        if not heading.holds_currency and policy.all_fields[heading.name].type == "money":
            for row in sheet.rows:
                row.cells[n] = f"{row.cells[n]} {sheet.signs.get((row.number, n), '')}".strip()


def _check(policy: Policy, sheet: spreadsheets.Sheet, found: dict[int, Heading]) -> None:
    first: dict[tuple[str, bool], int] = {}
    for n, heading in found.items():
        if (other := first.setdefault((heading.name, heading.holds_currency), n)) != n:
            both = {"one": sheet.header[other], "other": sheet.header[n]}
            raise ValidationError(_("The columns “%(one)s” and “%(other)s” mean the same. Remove one.") % both)
    wanted = columns(policy)
    missing = [text for name, text in wanted.items() if _is_required(policy, name) and (name, False) not in first]
    if missing or not found:
        words = {"missing": ", ".join(missing or wanted.values()), "found": ", ".join(filter(None, sheet.header))[:500]}
        raise ValidationError(_("The file has no column for: %(missing)s. Its headings are: %(found)s.") % words)
    count, most = len(sheet.rows) + len(sheet.errors), settings.INBOX_FAN_OUT.max_fan_out
    if not count:
        raise ValidationError(_("The file has no rows below its headings."))
    if count > most:
        sizes = {"count": f"{count:,}", "most": f"{most:,}"}
        raise ValidationError(_("The file has %(count)s rows, and a batch takes %(most)s. Split it.") % sizes)


def _line(policy: Policy, row: spreadsheets.Row, found: dict[int, Heading], readers: dict[int, Column]) -> Line:
    line, unread = Line(row.number), set()
    currencies = {heading.name: row.cells[n] for n, heading in found.items() if heading.holds_currency}
    for n, column in ((n, column) for n, column in readers.items() if row.cells[n]):
        name, currency, _holds = found[n]
        outer, _dot, inner = name.partition(".")
        try:
            value = column.read(row.cells[n], currencies.get(name) or currency or currencies.get("", ""))
        except ValidationError as error:
            line.problems.append(f"{column.field.label}: {error.messages[0]}")
            unread |= {name, outer, *(each.name for each in policy.fields.values() if each.sum_of)}
        else:
            (line.values.setdefault(outer, [{}])[0] if inner else line.values)[inner or outer] = value
    line.values |= totals(policy, line.values)
    faults = (fault for fault in fields.faults(policy, line.values, "inputs") if _name(fault.field) not in unread)
    line.problems += [_said(policy, fault.field, fault.problem) for fault in faults]
    line.title = " · ".join(row.cells[n] for n in readers if row.cells[n])[:100]
    return line


def _name(place: str) -> str:
    return place.removeprefix("inputs.").replace("[0]", "")


def _said(policy: Policy, place: str, problem: str) -> str:
    at = policy.all_fields.get(_name(place))
    return f"{at.label}: {sentence(problem)}" if at else sentence(problem)


def _details(policy: Policy, values: Json, notes: dict[str, str]) -> str:
    def shown(each: Field, value: Any) -> str:
        if each.type == "money":
            return f"{fields.figure(Decimal(value['value']))} {value['currency']}"
        return wording.value(fields.decimal_of(value) if each.type == "number" else value)[:100]

    return " · ".join(
        f"{each.label}: {shown(each, value)}" + (f" ({notes[place]})" if place in notes else "")
        for each, value, place in fields.filled(policy.fields, values)
        if each.type != "rows" and (place != policy.amount or place in notes)
    )


def _try(policy: Policy, caller: Caller, lines: list[Line]) -> None:
    origin, router = admission.origin_of(caller), Router()
    labels, first = " and ".join(policy.fields[name].label for name in policy.unique), dict[str, int]()
    for line in lines:
        try:
            found = submitting.trial(policy, line.values, origin, router)
        except Refusal as refusal:
            line.problems = [_said(policy, fault.field, fault.problem) for fault in refusal.faults]
            continue
        line.title, line.details = found.route.title, _details(policy, line.values, found.route.notes)
        line.chain = " → ".join(step.name for step in found.route.steps) or _("Approved at once")
        if amount := line.values.get(policy.amount):
            line.amount = f"{fields.figure(Decimal(amount['value']))} {amount['currency']}"
        fingerprint = fields.fingerprint(policy, line.values)
        earlier = first.setdefault(fingerprint or dumps(line.values), line.number)
        if other := uniqueness.holder(policy, line.values):
            taken = uniqueness.duplicate(policy, other, caller.id, "inputs")
            line.problems, line.duplicate_of = [taken.message], taken.details.get("requestId", "")
        elif earlier != line.number and fingerprint:
            line.problems = [_("Row %(row)s has the same %(labels)s.") % {"row": earlier, "labels": labels}]
        elif earlier != line.number:
            line.same_as = earlier
        line.is_duplicate = bool(line.problems)
