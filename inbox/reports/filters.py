"""Which requests a page, a report or an export is about."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal, localcontext
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.db.models import Aggregate, Count, F, Q, QuerySet, Sum
from django.db.models.expressions import Combinable
from django.db.models.lookups import GreaterThan, In
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from identity.models import Account, Group, Role
from inbox import readable, wording
from inbox.fields import money, names
from inbox.reports import exceptions
from inbox.reports.models import Entry, Seat, Shape, Words, amount_key
from inbox.reports.shapes import BANDS, IN_A_NAMED_BAND, OTHER, with_a_stage
from openwop_host.runs import catalogue, models, searching

MOST_NAMESAKES = 500
MANY_MATCHES = 5_000
OUTCOMES = {**wording.REQUEST_OUTCOMES, "revoked": (_("Approved, then revoked"), "danger")}
_READS = 5
_ANY = [("", _("Any"))]


class Totals(NamedTuple):
    count: int  # type: ignore[assignment]
    sums: list[tuple[Decimal, str]]
    without_amount: int


def day_field(label: Any) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class _AmountField(forms.DecimalField):
    def __init__(self, label: Any) -> None:
        widget = forms.TextInput({"inputmode": "decimal"})
        super().__init__(label=label, required=False, max_digits=48, decimal_places=18, widget=widget)

    def clean(self, value: Any) -> Any:
        return super().clean(money.read_number(value) if value and value.strip() else None)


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
    everyone = names.holding(Account.objects.all(), words).values_list("pk", "name", "email", "service_name")
    named = [(key, searching.fold(f"{name} {email or service}")) for key, name, email, service in everyone]
    found = [key for key, text in named if all(word in text for word in words)]
    exact = [key for key, text in named if text.rpartition(" ")[2] == words[0] and "@" in words[0]]
    if not 0 < len(found) <= MOST_NAMESAKES:
        raise forms.ValidationError(_("Type more of the name.") if found else _("Nobody has that name or address."))
    return exact or found


class Filters(forms.Form):
    q = _text(_("Text"), widget=forms.SearchInput)
    since, until = day_field(_("From")), day_field(_("To"))
    dated = forms.ChoiceField(
        label=_("Dates mean"), required=False, choices=[("", _("Made")), ("decided", _("Decided"))]
    )
    outcome = _choice(
        _("Outcome"), [(key, label) for key, (label, _rest) in (OUTCOMES | {OTHER: BANDS[OTHER]}).items()]
    )
    workflow = _choice(_("Kind of request"))
    requester, approver = _text(_("Requester")), _text(_("Approver"))
    group = _choice(_("Group or role asked"))
    step = _text(_("Step"))
    least, most = _AmountField(_("Amount from")), _AmountField(_("Amount to"))
    currency = _text(_("Currency"))
    exception = _choice(_("Exception"), [("any", _("Of any kind")), *exceptions.KINDS.items()])
    as_of = day_field(_("Waiting at the end of"))
    batch = forms.RegexField(
        r"\A[0-9a-f]{32}\Z",
        label=_("Items of"),
        required=False,
        widget=forms.HiddenInput,
        error_messages={
            "invalid": _("The batch in this address is not a request's id. Follow the link on the batch's page.")
        },
    )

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
        return [(field.name, str(field.label), self._in_words(field)) for field in self if field.data]

    def _in_words(self, field: forms.BoundField) -> str:
        if field.name == "batch" and not field.errors:
            batches = Entry.objects.filter(**{} if self.allowed is None else {"workflow_id__in": self.allowed})
            return readable.unmasked(
                batches.filter(pk=field.data).values_list("title", flat=True).first() or field.data
            )
        return dict(getattr(field.field, "choices", ())).get(field.data, field.data)

    def selection(self) -> dict[str, str]:
        """What an evidence pack says that it holds, so that nobody takes a part for the whole."""
        told = {str(label): str(value) for _name, label, value in self.chips()}
        return told if self.allowed is None else told | {str(_("Only the kinds")): ", ".join(self.workflows.values())}

    def request_ids(self) -> list[str]:
        """Oldest first."""
        return list(self.entries().order_by("pk").values_list("pk", flat=True))

    def shapes(self) -> QuerySet[Shape]:
        asked = self.cleaned_data
        tests = {
            "workflow_id__in": self.allowed,
            "workflow_id": asked["workflow"] or None,
            "currency": asked["currency"].upper() or None,
            "has_steps": True if self.moment else None,
        }
        found = Shape.objects.filter(**{test: value for test, value in tests.items() if value is not None})
        if outcome := asked["outcome"]:
            found = found.exclude(outcome__in=IN_A_NAMED_BAND) if outcome == OTHER else found.filter(outcome=outcome)
        stages = {"ref": asked["group"], "step": asked["step"]}
        found = found.filter(*(with_a_stage(member, value) for member, value in stages.items() if value))
        if asked["exception"]:
            bits = F("exceptions").bitand(exceptions.BITS.get(asked["exception"], -1))
            found = found.filter(GreaterThan(bits, 0))
        return found

    def entries(self, shape: Combinable = F("shape")) -> QuerySet[Entry]:  # noqa: B008
        if not self.is_valid():
            return Entry.objects.none()
        asked, found = self.cleaned_data, Entry.objects.all()
        if (shapes := self.shapes()).query.has_filters():
            found = found.filter(In(shape, shapes.values("pk").query))
        when = "decided_at" if asked["dated"] else "created_at"
        tests = {
            f"{when}__gte": asked["since"] and start_of(asked["since"]),
            f"{when}__lt": asked["until"] and start_of(asked["until"], 1),
            "amount_key__range": self._amount_range(),
        }
        found = found.filter(**{test: value for test, value in tests.items() if value is not None})
        if asked["approver"]:
            found = found.filter(panel__in=Seat.objects.filter(person__in=asked["approver"]).values("panel"))
        if asked["requester"]:
            found = found.filter(Q(asker__in=asked["requester"]) | Q(owner__in=asked["requester"]))
        if asked["batch"]:
            found = found.filter(pk__in=models.Request.objects.filter(parent=asked["batch"]).values("pk"))
        if self.moment:
            found = found.filter(Q(decided_at=None) | Q(decided_at__gt=self.moment), created_at__lte=self.moment)
        return found.filter(*self._with_the_words)

    @cached_property
    def _with_the_words(self) -> list[Q]:
        """Rare ones are looked for once, however many queries a page or an export makes."""
        if not (words := searching.fold(self.cleaned_data["q"]).split()):
            return []
        having = Words.objects.filter(*(Q(text__contains=word) for word in words)).values_list("pk", flat=True)
        if len(ids := list(having[:MANY_MATCHES])) < MANY_MATCHES:
            return [Q(pk__in=models.listed(ids))]
        return [Q(words__text__contains=word) for word in words]

    def newest(self, most: int, before: str = "") -> list[Entry]:
        # The sum hides the index by shape from the planner, which would sort all that it finds there.
        found = self.entries(F("shape") + 0).order_by("-pk")
        ids = (found.filter(pk__lt=before) if before else found).values("pk")[:most]
        return list(Entry.objects.filter(pk__in=ids).order_by("-pk"))

    def _amount_range(self) -> tuple[str, str] | None:
        least, most = (self.cleaned_data[name] for name in ("least", "most"))
        if least is None and most is None:
            return None
        return "0" if least is None else amount_key(f"{least:f}"), "9" if most is None else amount_key(f"{most:f}")

    def by_shape(self, columns: Sequence[str], *figures: Aggregate) -> list[tuple[Any, ...]]:
        """For each shape with entries that match: these columns of it, how many match, and these figures of them."""
        named = {f"figure{place}": figure for place, figure in enumerate([Count("*"), *figures])}
        grouped = self.entries().values_list("shape").annotate(**named)
        for _attempt in range(_READS):
            found = {row[0]: row[1:] for row in grouped.all()}
            shapes = self.shapes().values_list("pk", *columns) if found else ()
            rows = [row[1:] + found[row[0]] for row in shapes if row[0] in found]
            if len(rows) == len(found):  # or the job has dropped a shape between the two reads
                return rows
        raise RuntimeError("The register has entries without a shape.")

    def totals(self) -> Totals:
        counts, sums, too_long = Counter[str](), defaultdict[str, int](int), []
        figures = Count("whole"), Sum("whole"), Sum("millionths")
        for key, currency, count, fitting, whole, millionths in self.by_shape(["id", "currency"], *figures):
            counts[currency] += count
            sums[currency] += (whole or 0) * 10**6 + (millionths or 0)
            too_long += [key] if currency and fitting < count else []
        with localcontext(prec=60):  # the usual 28 digits would round the longest amounts
            exact = defaultdict(Decimal, {currency: Decimal(total).scaleb(-6) for currency, total in sums.items()})
            for currency, amount in (
                self.entries().filter(shape__in=too_long, whole=None).values_list("currency", "amount")
            ):
                exact[currency] += Decimal(amount)
            listed = [(_with_cents(total), currency) for currency, total in sorted(exact.items()) if currency]
        return Totals(counts.total(), listed, counts[""])


def _with_cents(total: Decimal) -> Decimal:
    cents = total.quantize(Decimal("0.01"))
    return cents if cents == total else total.normalize()
