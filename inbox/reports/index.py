"""Brings the register up to date. A run only notes which request it touched, so a vote pays for one small row."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from operator import attrgetter

from django.db import transaction
from django.db.models import Exists, F, Model, OuterRef
from django.dispatch import Signal

from identity import sql
from inbox.lists import summaries
from inbox.reports import exceptions, shapes
from inbox.reports.history import History
from inbox.reports.models import Change, Entry, Round, Seat, Shape, Version, Words, amount_key
from openwop_host.engine.values import ABSENT, Json, dumps, loads
from openwop_host.jobs import outbox
from openwop_host.runs import searching, story
from openwop_host.runs.models import Request
from openwop_host.runs.story import Story
from openwop_host.runs.tree import Tree

CHUNK = 100
EVERY_MS = 600_000  # the register's pages catch up by themselves, so this only keeps that short

# Sent with `request_ids`, in the transaction that takes them out of `Change`.
caught_up = Signal()


def note_changes(tree: Tree) -> None:
    mark({run.request_id for run in tree.runs.values()})


def note_revoked(request_id: str, **kwargs: object) -> None:
    mark([request_id])


def mark(request_ids: Iterable[str]) -> None:
    """Call in the transaction that changes them."""
    sql.execute_many("INSERT INTO reports_change (request_id) VALUES (%s)", [(key,) for key in request_ids])


def start(**kwargs: object) -> None:
    """After a migration."""
    if getattr(kwargs["sender"], "label", "") == "reports":
        outbox.schedule("index-register", "changes", {}, due_at=outbox.now_ms() + EVERY_MS, lease_ms=120_000)


def job(payload: Json) -> int:
    return outbox.now_ms() + (0 if catch_up(1) else EVERY_MS)


def hurry() -> None:
    with transaction.atomic():
        outbox.wake("index-register", "changes", {}, lease_ms=120_000)


def version() -> int:
    return Version.objects.values_list("number", flat=True).first() or 0


def catch_up(most_chunks: int = 2**31) -> bool:
    """Returns whether any change is left."""
    for _ in range(most_chunks):
        seen, changes = version(), dict(Change.objects.order_by("id").values_list("id", "request_id")[:CHUNK])
        if not changes:
            return False
        # Read with no lock held. A request that changes meanwhile has a new row in `Change`.
        rows = _Rows(set(changes.values()))
        with transaction.atomic():
            Version.objects.get_or_create(pk=1)
            if Version.objects.filter(number=seen).update(number=F("number") + 1):  # or someone else was quicker
                rows.save()
                summaries.refresh(rows.request_ids)
                Change.objects.filter(pk__in=changes).delete()
                caught_up.send(None, request_ids=rows.request_ids)
    return Change.objects.exists()


class _Rows:
    """What the register holds of some requests."""

    def __init__(self, request_ids: set[str]) -> None:
        self.request_ids, self.shapes, self.seats = request_ids, dict[int, Shape](), set[tuple[int, int]]()
        self.entries, self.words, self.rounds = list[Entry](), list[Words](), list[Round]()
        stories = story.whole_many(list(Request.objects.filter(pk__in=request_ids)))
        history = History(stories)
        for told in stories:
            self._add(told, history)

    def _add(self, told: Story, history: History) -> None:
        entry, rounds = _entry(told, history), list(_rounds(told, history))
        shape, entry.waits = shapes.shape_of(entry, bool(told.steps), rounds)
        entry.shape_id, self.shapes[shape.pk] = shape.pk, shape
        if voters := {person for asked in rounds for vote in history.votes[asked.id] for person in vote.people}:
            entry.panel = shapes.key_of(sorted(voters))
            self.seats.update((person, entry.panel) for person in voters)
        self.entries.append(entry)
        self.rounds += rounds
        self.words.append(Words(entry_id=entry.pk, text=" ".join(dict.fromkeys(_words(told, history)))))

    def save(self) -> None:
        ids, slots = list(self.request_ids), sql.slots(self.request_ids)
        for model in (Round, Words):
            sql.execute(f"DELETE FROM {model._meta.db_table} WHERE entry_id IN ({slots})", ids)
        before = {
            key for (key,) in sql.fetch(f"DELETE FROM reports_entry WHERE id IN ({slots}) RETURNING shape_id", ids)
        }
        for rows in (self.entries, self.words, self.rounds):
            insert(rows)
        for shared in (list(self.shapes.values()), [Seat(person=one, panel=panel) for one, panel in self.seats]):
            insert(shared, "ON CONFLICT DO NOTHING")
        if left := before - self.shapes.keys():
            Shape.objects.filter(~Exists(Entry.objects.filter(shape=OuterRef("pk"))), pk__in=left).delete()


def insert(rows: Sequence[Model], clause: str = "") -> None:
    """`bulk_create` takes longer to prepare each value than the database takes to store it."""
    if rows:
        table, columns = rows[0]._meta.db_table, [field.attname for field in rows[0]._meta.concrete_fields]
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({sql.slots(columns)}) {clause}"
        values = map(attrgetter(*columns), rows)
        sql.execute_many(statement, [[dumps(each) if type(each) is list else each for each in row] for row in values])


def _entry(told: Story, history: History) -> Entry:
    request, amount = told.request, told.amount
    copied = ("workflow_id", "owner_id", "asker_id", "outcome", "created_at", "decided_at", "reference", "title")
    entry = Entry(id=request.pk, **{name: getattr(request, name) for name in copied})
    entry.edited, entry.exceptions = told.was_edited, exceptions.bits_of(told, history)
    if request.pk in history.revoked:  # so that no total of what was approved counts it
        entry.outcome = "revoked"
    if amount:
        value, entry.amount, entry.currency = Decimal(amount["value"]), amount["value"], amount["currency"]
        entry.amount_key = amount_key(amount["value"])
        if abs(value) < 10**12 and len(amount["value"].partition(".")[2].rstrip("0")) <= 6:
            entry.whole, entry.millionths = divmod(int(value * 10**6), 10**6)
    return entry


def _words(told: Story, history: History) -> Iterator[str]:
    texts = [told.request.title, told.request.reference, told.request.pk]
    for gate in [*told.questions, *(gate for step in told.steps for gate in step.rounds)]:
        votes, settings = history.votes[gate.id], gate.settings
        versions = [settings.artifact_data, *(loads(vote.edited) for vote in votes if vote.edited)]
        texts += [searching.text_of(gate), *(file["name"] for file in settings.attachments), *history.messages[gate.id]]
        texts += searching.values_in([content for content in versions[:-1] if content is not ABSENT])
        texts += searching.values_in([settings.first_amount or {}, *(vote.said for vote in votes)])
    return iter(searching.fold(" ".join(texts)).split())


def _rounds(told: Story, history: History) -> Iterator[Round]:
    for step in told.steps:
        for gate in (gate for gate in step.rounds if gate.request_id == told.request.pk):  # a fork copies others'
            copied = {name: getattr(gate, name) for name in ("id", "opened_at", "closed_at", "outcome", "version")}
            asked, lapsed = history.asked(gate), bool(gate.lapsed)
            yield Round(entry_id=told.request.pk, name=step.name[:256], lapsed=lapsed, asked=asked, **copied)
