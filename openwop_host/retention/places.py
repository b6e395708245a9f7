"""Where in requests a person can be written out, and putting their pseudonym there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Model, Q, QuerySet

from identity import encryption
from identity.encryption import CIPHERTEXT, PREFIX, SEALED, Unreadable
from openwop_host.approvals.models import Message
from openwop_host.effects.models import Effect
from openwop_host.engine.values import dumps, loads
from openwop_host.retention.family import in_parts
from openwop_host.retention.traces import Traces
from openwop_host.runs import large_values, rows
from openwop_host.runs.models import Child, Dispatch, Event, Gate, LargeValue, PinnedRef, Request, Run, Vote


class Place(NamedTuple):
    model: type[Model]
    run: str  # the way from its row to the run
    recorded: tuple[str, ...] = ()  # JSON in which we name people, among their own text
    written: tuple[str, ...] = ()  # their own text alone


PLACES = [
    Place(Run, "id", ("state",)),
    Place(Event, "run", ("payload", "private")),
    Place(Dispatch, "run", ("brief",)),
    Place(Child, "dispatch__run", ("item", "report")),
    Place(Gate, "run", ("reach", "extras", "interrupt"), ("edited",)),
    Place(Vote, "gate__run", ("record",), ("edited",)),
    Place(Message, "gate__run", (), ("text",)),
    Place(Effect, "run", (), ("request",)),
    Place(Request, "run", (), ("title", "reference")),
]


def runs_by_request(traces: Traces) -> dict[str, list[str]]:
    """Every run that may hold them. It reads all of these tables, with no lock."""
    found = set(PinnedRef.objects.filter(person=traces.person).values_list("run", flat=True))
    found |= set(Run.objects.filter(origin__contains='"secret_pins"').values_list("pk", flat=True))
    found |= set(LargeValue.objects.filter(traces.in_column("text")).values_list("run", flat=True))
    for place in PLACES:
        test = Q()
        for column in (*place.recorded, *place.written):
            test |= traces.in_column(column) | Q((f"{column}__contains", PREFIX))
        found.update(place.model._default_manager.filter(test).values_list(place.run, flat=True).distinct())
    grouped = defaultdict(list)
    for some in in_parts(sorted(found)):
        for key, root_id, origin in Run.objects.filter(pk__in=some).values_list("pk", "root_id", "origin"):
            grouped[rows.load_origin(origin).request or root_id].append(key)
    return grouped


def rewritten(stored: str, traces: Traces) -> tuple[str, bool]:
    """Stored JSON with the pseudonym, encrypted as it was, and whether it still mentions them."""
    if stored.startswith(SEALED):
        sealed, _, shown = stored.removeprefix(SEALED).partition('",')
        (sealed, hidden), (shown, in_view) = rewritten(sealed, traces), rewritten("{" + shown, traces)
        return f'{SEALED}{sealed}",{shown[1:]}', hidden or in_view
    if stored.startswith(PREFIX):
        plain = large_values.whole(_opened(stored))
        new, mentioned = rewritten(plain, traces)
        return stored if new == plain else encryption.encrypt(new), mentioned
    if not stored or not traces.are_in(value := loads(stored)):
        return stored, False
    new = traces.replaced(value)
    return stored if new == value else dumps(new), traces.are_in(new)


def _opened(stored: str) -> str:
    try:
        return encryption.reveal(stored)
    except Unreadable:  # it was lost with its key, or it is somebody's text that looks like ours
        return ""


@dataclass
class Findings:
    """In one run."""

    run_id: str
    changes: list[tuple[type[Model], Any, dict[str, str]]] = field(default_factory=list)
    is_mentioned: bool = False

    def save(self, traces: Traces) -> None:
        for model, key, values in self.changes:
            model._default_manager.filter(pk=key).update(**values)
        large = LargeValue.objects.filter(run=self.run_id)
        if self.changes and large.filter(traces.in_column("text")).exists():
            _put_large_values_back(self.run_id)
            large.delete()


def _put_large_values_back(run_id: str) -> None:
    """By itself, such a value does not say whether it is our record or their own text. In its rows it does."""

    def whole(stored: str) -> str:
        return CIPHERTEXT.sub(lambda match: _with_large_values(match[0]), stored)

    marked: list[tuple[QuerySet[Any], tuple[str, ...]]] = [
        (Run.objects.filter(pk=run_id), ("state",)),
        (Event.objects.filter(run=run_id), ("payload", "private")),
        (Gate.objects.filter(run=run_id), ("interrupt",)),
    ]
    for own, columns in marked:
        for key in list(own.values_list("pk", flat=True)):
            row = own.filter(pk=key)
            row.update(**{column: whole(stored) for column, stored in row.values(*columns).get().items()})


def _with_large_values(ciphertext: str) -> str:
    plain = _opened(ciphertext)
    return ciphertext if (whole := large_values.whole(plain)) == plain else encryption.encrypt(whole)


def look_at(run_id: str, traces: Traces) -> Findings:
    found = Findings(run_id, list(_pins(run_id, traces)))
    run = rows.get_run(run_id, with_state=False)
    assert run
    for place in PLACES:
        columns = (*place.recorded, *place.written)
        own = place.model._default_manager.filter(**{place.run: run_id})
        if place.run.startswith("gate__") or place.model is Gate:  # their index is by tree
            own = own.filter(**{place.run.replace("run", "root_id"): run.root_id})
        for key, *texts in own.values_list("pk", *columns).iterator():
            values: dict[str, str] = {}
            for column, stored in zip(columns, texts, strict=True):
                new, mentioned = rewritten(stored, traces) if column in place.recorded else (stored, False)
                found.is_mentioned |= mentioned or (column in place.written and traces.are_in(_opened(stored)))
                values |= {column: new} if new != stored else {}
            found.changes += [(place.model, key, values)] if values else []
    return found


def _pins(run_id: str, traces: Traces) -> Iterator[tuple[type[Model], Any, dict[str, str]]]:
    """A run may have pinned them under two addresses, and its pins must stay distinct."""
    pinned = PinnedRef.objects.filter(run=run_id, person=traces.person).exclude(email__endswith=traces.address)
    for number, key in enumerate(pinned.values_list("pk", flat=True)):
        yield PinnedRef, key, {"email": f"{number or ''}{traces.address}"}
    origin = rows.load_origin(Run.objects.values_list("origin", flat=True).get(pk=run_id))
    pins = loads(_opened(origin.secret_pins) or "{}")
    if (new := {traces.address if key == traces.person.pk else email: key for email, key in pins.items()}) != pins:
        origin.secret_pins = encryption.encrypt(dumps(new))
        yield Run, run_id, {"origin": dumps(origin)}
