"""Which requests a page, a report or an export is about."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from identity.models import Account, Group, Role
from inbox import readable, wording
from inbox.reports import exceptions
from inbox.reports.models import Entry, Party, Round, Words
from openwop_host.runs import catalogue, models, searching

MOST_NAMESAKES = 500
OUTCOMES = {**wording.REQUEST_OUTCOMES, "revoked": (_("Approved, then revoked"), "danger")}
_ANY = [("", _("Any"))]


class Totals(NamedTuple):
    count: int  # type: ignore[assignment]
    sums: list[tuple[Decimal, str]]
    without_amount: int


def _day(label: Any) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


def _amount(label: Any) -> forms.DecimalField:
    plain = {"invalid": _("Write a plain number, such as 1250.50.")}
    widget = forms.TextInput({"inputmode": "decimal"})
    return forms.DecimalField(
        label=label, required=False, max_digits=48, decimal_places=18, error_messages=plain, widget=widget
    )


def _choice(label: Any, choices: Any = ()) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[*_ANY, *choices])


def _text(label: Any, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=256, **options)


def start_of(day: date, later: int = 0) -> int:
    """In the reader's time zone."""
    day = min(max(day, date(1970, 1, 2)), date(9000, 1, 1)) + timedelta(days=later)
    return round(datetime.combine(day, time(), timezone.get_current_timezone()).timestamp() * 1000)


def workflow_names(only: list[str] | None = None) -> dict[str, str]:
    stored = models.Workflow.objects.filter(**{} if only is None else {"id__in": only}).values_list("id", "current")
    return {key: readable.unmasked(catalogue.compiled(digest).document["name"]) for key, digest in stored}


def shared_labels() -> dict[str, str]:
    """What people call each group and role, by ref."""
    rows = ((model.ref_kind, model.objects.values_list("key", "label")) for model in (Group, Role))
    return {f"{kind}:{key}": label for kind, found in rows for key, label in found}


def people_named(typed: str) -> list[int] | None:
    """Leavers and services too, by any part of a name or address."""
    if not (words := searching.fold(typed).split()):
        return None
    everyone = Account.objects.values_list("pk", "name", "email", "service_name")
    named = [(key, searching.fold(f"{name} {email or service}")) for key, name, email, service in everyone]
    found = [key for key, text in named if all(word in text for word in words)]
    exact = [key for key, text in named if text.rpartition(" ")[2] == words[0] and "@" in words[0]]
    if not 0 < len(found) <= MOST_NAMESAKES:
        raise forms.ValidationError(_("Type more of the name.") if found else _("Nobody has that name or address."))
    return exact or found


class Filters(forms.Form):
    q = _text(_("Text"), widget=forms.SearchInput)
    since, until = _day(_("From")), _day(_("To"))
    dated = forms.ChoiceField(
        label=_("Dates mean"), required=False, choices=[("", _("Made")), ("decided", _("Decided"))]
    )
    outcome = _choice(_("Outcome"), [(key, label) for key, (label, _tone) in OUTCOMES.items()])
    workflow = _choice(_("Kind of request"))
    requester, approver = _text(_("Requester")), _text(_("Approver"))
    group = _choice(_("Group or role asked"))
    step = _text(_("Step"))
    least, most = _amount(_("Amount from")), _amount(_("Amount to"))
    currency = _text(_("Currency"))
    exception = _choice(_("Exception"), [("any", _("Of any kind")), *exceptions.KINDS.items()])
    as_of = _day(_("Waiting at the end of"))

    def __init__(self, data: Any, allowed: list[str] | None) -> None:
        """`allowed` are the only workflows that the reader may see."""
        super().__init__(data)
        self.allowed, self.workflows, self.shared = allowed, workflow_names(allowed), shared_labels()
        for name, known in (("workflow", self.workflows), ("group", self.shared)):
            # A group that has since been deleted can still be asked for by its ref.
            gone = (
                {data[name]: data[name]}
                if name == "group" and data.get(name, "").isprintable() and data.get(name)
                else {}
            )
            self.fields[name].choices = [*_ANY, *sorted((gone | known).items(), key=lambda pair: pair[1].casefold())]  # type: ignore[attr-defined]

    def clean_requester(self) -> list[int] | None:
        return people_named(self.cleaned_data["requester"])

    def clean_approver(self) -> list[int] | None:
        return people_named(self.cleaned_data["approver"])

    def clean(self) -> dict[str, Any]:
        asked = self.cleaned_data
        for low, high in (("since", "until"), ("least", "most")):
            if asked.get(low) is not None and asked.get(high) is not None and asked[low] > asked[high]:
                self.add_error(high, _("This is below the start of the range."))
        return asked

    @cached_property
    def moment(self) -> int | None:
        """The one that the register is shown as of, if not now."""
        return start_of(day, 1) - 1 if self.is_valid() and (day := self.cleaned_data["as_of"]) else None

    def chips(self) -> list[tuple[str, str, str]]:
        """The name, label and value of each filter that is in force."""
        return [
            (field.name, str(field.label), dict(getattr(field.field, "choices", ())).get(field.data, field.data))
            for field in self
            if field.data
        ]

    def selection(self) -> dict[str, str]:
        """What an evidence pack says that it holds, so that nobody takes a part for the whole."""
        told = {str(label): str(value) for _name, label, value in self.chips()}
        return told if self.allowed is None else told | {str(_("Only the kinds")): ", ".join(self.workflows.values())}

    def request_ids(self) -> list[str]:
        """Oldest first."""
        return list(self.entries().order_by("pk").values_list("pk", flat=True))

    def entries(self) -> QuerySet[Entry]:
        if not self.is_valid():
            return Entry.objects.none()
        asked, found = self.cleaned_data, Entry.objects.all()
        when = "decided_at" if asked["dated"] else "created_at"
        tests = {
            "workflow_id__in": self.allowed,
            "workflow_id": asked["workflow"] or None,
            "outcome": asked["outcome"] or None,
            "currency": asked["currency"].upper() or None,
            f"{when}__gte": asked["since"] and start_of(asked["since"]),
            f"{when}__lt": asked["until"] and start_of(asked["until"], 1),
            "amount_key__range": self._amount_range(),
        }
        found = found.filter(**{test: value for test, value in tests.items() if value is not None})
        if asked["requester"]:
            found = found.filter(Q(asker__in=asked["requester"]) | Q(owner__in=asked["requester"]))
        for refs in ([f"user:{key}" for key in asked["approver"] or ()], [*filter(None, [asked["group"]])]):
            found = found.filter(pk__in=Party.objects.filter(ref__in=refs).values("entry")) if refs else found
        if asked["step"]:
            found = found.filter(pk__in=Round.objects.filter(name=asked["step"]).values("entry"))
        if words := searching.fold(asked["q"]).split():
            found = found.filter(pk__in=Words.objects.filter(*(Q(text__contains=word) for word in words)).values("pk"))
        if asked["exception"]:
            found = found.filter(exceptions__gt=0)
            found = found.alias(bit=F("exceptions").bitand(exceptions.BITS.get(asked["exception"], -1))).filter(
                bit__gt=0
            )
        if self.moment:
            undecided = Q(decided_at=None) | Q(decided_at__gt=self.moment)
            found = found.filter(undecided, created_at__lte=self.moment, has_steps=True)
        return found

    def _amount_range(self) -> tuple[str, str] | None:
        least, most = (self.cleaned_data[name] for name in ("least", "most"))
        if least is None and most is None:
            return None
        return "0" if least is None else searching.amount_key(
            f"{least:f}"
        ), "9" if most is None else searching.amount_key(f"{most:f}")

    def totals(self) -> Totals:
        found, sums = self.entries(), defaultdict[str, Decimal](Decimal)
        by_currency = found.values_list("currency").annotate(
            all=Count("*"), fitting=Count("whole"), a=Sum("whole"), b=Sum("millionths")
        )
        counts = {}
        with localcontext(prec=60):  # the usual 28 digits would round the longest amounts
            for currency, count, fitting, whole, millionths in by_currency:
                counts[currency] = count
                sums[currency] = Decimal(whole or 0) + Decimal(millionths or 0).scaleb(-6)
                if currency and fitting < count:
                    sums[currency] += sum(
                        map(Decimal, found.filter(currency=currency, whole=None).values_list("amount", flat=True))
                    )
            listed = [(_with_cents(total), currency) for currency, total in sorted(sums.items()) if currency]
        return Totals(sum(counts.values()), listed, counts.get("", 0))


def _with_cents(total: Decimal) -> Decimal:
    cents = total.quantize(Decimal("0.01"))
    return cents if cents == total else total.normalize()
