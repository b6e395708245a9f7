"""Amounts as people type them. Whatever could be read in two ways is asked about, never guessed."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation.trans_real import parse_accept_lang_header

from inbox.fields import base
from openwop_host.engine.values import Json

# In threes, or as in India: 12,34,567.
_GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+|[1-9]\d?(?:{0}\d\d)+{0}\d{{3}}"


class Ambiguous(forms.ValidationError):
    def __init__(self, typed: str, readings: list[str]) -> None:
        words = {"typed": typed, "large": readings[0], "small": readings[1]}
        super().__init__(_("Does %(typed)s mean %(large)s or %(small)s?") % words)
        self.readings = readings


@cache
def currencies() -> dict[str, str]:
    """The code and name of each that is legal tender somewhere."""
    from babel import Locale, numbers  # its data takes memory that the API has no use for

    english = Locale("en")
    codes = {code for territory in english.territories for code in numbers.get_territory_currencies(f"{territory}")}
    return {code: english.currencies.get(code, code) for code in sorted(codes)}


def local_currency(request: HttpRequest) -> str:
    """That of the country in the browser's language."""
    from babel import core, numbers

    for language, _weight in parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        likely = language if "-" in language else core.get_global("likely_subtags").get(language, "")
        if found := numbers.get_territory_currencies(re.split("[-_]", likely)[-1].upper()):
            return found[0]
    return "USD"


def read_number(typed: str, *, places: int | None = None) -> str:
    """A plain decimal. `places` is how many digits may follow the point, if that is limited."""
    text = unicodedata.normalize("NFKC", typed).strip().replace("\u2212", "-")
    sign, text = ("-", text[1:].strip()) if text.startswith("-") else ("", text.removeprefix("+"))
    text = re.sub("['\u2019]", " ", text)
    readings = _readings(text) if len(text) <= 60 else []
    if places == 0 and len(readings) > 1:
        del readings[1:]
    if not readings:
        raise forms.ValidationError(_("Enter a number, such as 1250.50 or 1,250.50."))
    if len(readings) > 1:
        large, small = readings
        # Written so that neither raises the question again.
        raise Ambiguous(typed.strip(), [sign + large, sign + (small[:-1] if small[-1] == "0" else small + "0")])
    return sign + readings[0]


def _readings(text: str) -> list[str]:
    """Every number that the text could be, the largest first."""
    found = set()
    for point, separators in ((".", ", "), (",", ". ")):
        whole, has_point, fraction = text.partition(point)
        shapes = "|".join([r"\d*", *(_GROUPED.format(re.escape(mark)) for mark in separators)])
        if re.fullmatch(shapes, whole, re.ASCII) and re.fullmatch(r"\d*", fraction, re.ASCII) and (whole or fraction):
            digits = re.sub(r"\D", "", whole).lstrip("0") or "0"
            found.add(f"{digits}.{fraction}" if has_point and fraction else digits)
    return sorted(found, key=Decimal, reverse=True)


def is_unit(unit: str, currency: str) -> bool:
    """Whether it is the currency's code or sign."""
    from babel import numbers

    sign = numbers.get_currency_symbol(currency, "en")
    return unit.upper() in (currency, sign.upper(), sign.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))


def read_amount(typed: str, currency: str, *, signed: bool = False) -> str:
    """A plain decimal. The text may repeat the currency's code or sign."""
    from babel import numbers

    places = numbers.get_currency_precision(currency) if currency in currencies() else None
    found = re.fullmatch(r"(-?)([^\d.,+\u2212-]*)(.*?\d[.,]?)([^\d.,]*)", typed.strip()[:100], re.DOTALL)
    if found and (unit := (found[2] + found[4]).strip()):
        if not is_unit(unit, currency):
            words = {"unit": unit, "currency": currency}
            problem = _("“%(unit)s” is not %(currency)s. Type only the number, and choose the currency beside it.")
            raise forms.ValidationError(problem % words)
        typed = found[1] + found[3]
    if not signed and typed.strip().startswith(("-", "\u2212")):
        raise forms.ValidationError(_("An amount cannot be negative."))
    value = read_number(typed, places=places)
    whole, _point, fraction = value.partition(".")
    if len(whole) > 30 or len(fraction) > 18:
        raise forms.ValidationError(_("That amount has too many digits."))
    if places is None or len(fraction) <= places:
        return value
    if fraction[places:].strip("0"):
        problem = _("%(currency)s has %(places)s decimal places.") if places else _("%(currency)s has no decimals.")
        raise forms.ValidationError(problem % {"currency": currency, "places": places})
    return f"{whole}.{fraction[:places]}".rstrip(".")


class TypedAmount(NamedTuple):
    value: str
    currency: str
    meant: str = ""  # the answer to an `Ambiguous`


class MoneyInput(base.Widget):
    template_name = "fields/money.html"
    use_fieldset = True

    def __init__(self, currency: str, offered: Collection[str]) -> None:
        super().__init__()
        self.currency, self.offered = currency, offered
        self.readings: list[str] = []

    def value_from_datadict(self, data: Any, files: Any, name: str) -> TypedAmount:
        return TypedAmount(*(data.get(f"{name}_{part}", "").strip() for part in TypedAmount._fields))

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return f"{name}_value" not in data

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        entry = (
            value
            if isinstance(value, TypedAmount)
            else TypedAmount(*((value or {}).get(k, "") for k in TypedAmount._fields))
        )
        chosen = entry.currency if entry.currency in self.choices() else self.currency
        readings = [(reading, f"{Decimal(reading):,f}".replace(",", "\u202f")) for reading in self.readings]
        extra = {"typed": entry.value, "currency": chosen, "choices": self.choices().items(), "readings": readings}
        return super().get_context(name, value, attrs) | extra

    def choices(self) -> dict[str, str]:
        every = sorted({*currencies(), self.currency})
        return dict.fromkeys(self.offered, "") or {code: currencies().get(code, "") for code in every}


class MoneyField(forms.Field):
    """Cleans to `{"value": "1250.50", "currency": "EUR"}`, or None. `currencies` narrows the choice.

    Only a `signed` one can be negative.
    """

    widget: MoneyInput

    def __init__(
        self, *, currency: str = "USD", currencies: Collection[str] = (), signed: bool = False, **options: Any
    ) -> None:
        self.signed = signed
        currency = (options.get("initial") or {}).get("currency") or currency
        if currencies and currency not in currencies:
            currency = next(iter(currencies))
        super().__init__(widget=MoneyInput(currency, currencies), **options)

    def to_python(self, value: Any) -> Json | None:
        if not value.value:
            return None
        currency = value.currency.upper() or self.widget.currency
        if currency not in self.widget.choices():
            raise forms.ValidationError(_("“%s” is not on the list of currencies.") % currency[:20])
        if self.initial and (value.value, currency) == (self.initial.get("value"), self.initial.get("currency")):
            return self.initial  # we wrote it, so its point is a point
        try:
            return {"value": read_amount(value.value, currency, signed=self.signed), "currency": currency}
        except Ambiguous as question:
            self.widget.readings = question.readings
            if value.meant not in question.readings:
                raise
        self.widget.readings = []
        return {"value": read_amount(value.meant, currency, signed=self.signed), "currency": currency}
