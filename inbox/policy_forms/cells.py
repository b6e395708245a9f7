"""A spreadsheet's cells as the values of a policy's fields. What could mean two things is refused, never guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inbox.fields import money, names
from openwop_host.engine.parsing import parse_json
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.model import Field
from openwop_host.engine.values import Json
from openwop_host.policies import tables

_YES_NO = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})([./-]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00)?Z?|12:00(:00)? AM)$")


class Column:
    """One cell can settle how the others are meant: 31/01/2030 shows that 02/03/2030 is in March."""

    def __init__(self, field: Field, cells: Sequence[str]) -> None:
        self.field, self._cells = field, cells
        self._known: dict[tuple[str, str], Any] = {}

    def read(self, cell: str, currency: str = "") -> Any:
        if (cell, currency) not in self._known:
            self._known[cell, currency] = self._read(cell, currency)
        return self._known[cell, currency]

    def _read(self, cell: str, currency: str) -> Any:
        match self.field.type:
            case "number":
                return parse_json(self._number(cell))
            case "money":
                return self._money(unicodedata.normalize("NFKC", cell), currency.upper())
            case "date":
                return self._date(cell)
            case "yesNo":
                if fold(cell) not in _YES_NO:
                    raise ValidationError(_("Write yes or no."))
                return _YES_NO[fold(cell)]
            case "choice" if self.field.table:
                return self._keys.get(fold(cell), cell)
            case "choice":
                alike = [option for option in self.field.options if fold(option) == fold(cell)]
                return alike[0] if len(alike) == 1 else cell
            case "person":
                return self._person(cell)
        return cell

    def _number(self, cell: str) -> str:
        try:
            return money.read_number(cell)
        except money.Ambiguous as question:
            if len(self._points) != 1:
                raise
            large, small = question.readings
            return small.rstrip("0").rstrip(".") if self._points <= set(cell) else large

    @cached_property
    def _points(self) -> set[str]:
        """The decimal marks of the cells that can be read in only one way."""
        found: set[str] = set()
        for figures in filter(None, (re.search(r"[\d.,]*[.,]\d+", cell) for cell in self._cells)):
            with suppress(ValidationError):
                last = re.findall("[.,]", figures[0])[-1]
                found |= {last} if "." in money.read_number(figures[0]) else {".", ","} - {last}
        return found

    def _money(self, cell: str, currency: str) -> Json:
        """Without a `currency`, it is the field's own unless the cell names another."""
        offered = list(dict.fromkeys([self.field.currency, *self.field.rates]))
        if currency and currency not in offered:
            raise ValidationError(_("This must be in %s.") % " or ".join(offered))
        unit = re.sub(r"[\d\s.,'\u2019+\u2212-]", "", cell)
        fitting = [code for code in ([currency] if currency else offered) if not unit or money.is_unit(unit, code)]
        if not fitting or (unit and len(fitting) > 1):
            problem = _("Write a number, in %s, with or without that code.")
            raise ValidationError(problem % (currency or " or ".join(offered)))
        try:
            return {"value": money.read_amount(cell, fitting[0], signed=True), "currency": fitting[0]}
        except money.Ambiguous as question:
            # Amounts seldom have three decimals, so other cells can only show that it has none.
            if len(self._points) != 1 or self._points <= set(cell):
                raise
            return {"value": question.readings[0], "currency": fitting[0]}

    def _date(self, cell: str) -> str:
        text = _MIDNIGHT.sub("", cell)
        if found := _DAY_AND_MONTH.fullmatch(text):
            readings = _days(found)
            if len(set(readings.values())) > 1 and len(self._orders) != 1:
                either = {"cell": cell, "one": readings["day first"], "other": readings["month first"]}
                raise ValidationError(_("Does %(cell)s mean %(one)s or %(other)s? Write it as one of these.") % either)
            if readings:
                return readings[max(readings, key=self._orders.__contains__)]
        for shape in _PLAIN_DATES:
            with suppress(ValueError):
                return datetime.strptime(" ".join(re.split(r"[\s,./-]+", text)), shape).date().isoformat()
        raise ValidationError(_("Write a date such as 2030-01-31."))

    @cached_property
    def _orders(self) -> set[str]:
        found = filter(None, (_DAY_AND_MONTH.fullmatch(_MIDNIGHT.sub("", cell)) for cell in self._cells))
        return {order for readings in map(_days, found) if len(readings) == 1 for order in readings}

    @cached_property
    def _keys(self) -> dict[str, str]:
        """Of the table's rows, each by itself and by a name that no other row has."""
        rows = tables.search(self.field.table, limit=tables.MAX_ROWS)
        used = Counter(fold(name) for _key, name in rows)
        return {fold(name): key for key, name in rows if used[fold(name)] == 1} | {
            fold(key): key for key, _name in rows
        }

    def _person(self, cell: str) -> str:
        if "@" in cell:
            return found[1] if (found := re.search("<([^<>]+)>$", cell)) else cell
        if len(people := self._people.exactly(cell)) != 1:
            problem = _("Several people are called %s. Write the email.") if people else _("Nobody is called %s.")
            raise ValidationError(problem % cell[:100])
        return people[0].key

    @cached_property
    def _people(self) -> names.Index:
        return names.Index(["user"])


def _days(found: re.Match[str]) -> dict[str, str]:
    """By the order of day and month. With points between them, the day is first everywhere."""
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    readings = {}
    with suppress(ValueError):
        readings["day first"] = date(year, second, first).isoformat()
    with suppress(ValueError):
        readings |= {} if found[2] == "." else {"month first": date(year, first, second).isoformat()}
    return readings
