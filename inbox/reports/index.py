"""Brings the register up to date. A run only notes which request it touched, so a vote pays for one small row."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from django.db import transaction
from django.db.models import F

from identity import sql
from identity.callers import Caller
from identity.directory import Member
from inbox.lists import summaries
from inbox.reports import exceptions
from inbox.reports.history import History
from inbox.reports.models import Change, Entry, Party, Round, Version, Words
from openwop_host.engine.values import ABSENT, Json, loads
from openwop_host.jobs import outbox
from openwop_host.runs import searching, story
from openwop_host.runs.models import Request
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step, Story
from openwop_host.runs.tree import Tree

CHUNK = 100
EVERY_MS = 600_000  # the register's pages catch up by themselves, so this only keeps that short
_SEES_ALL = Caller(Member(0, "", None, None, ""), "session", frozenset({"runs:admin"}))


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
        rows = list(_rows(set(changes.values())))
        with transaction.atomic():
            Version.objects.get_or_create(pk=1)
            if Version.objects.filter(number=seen).update(number=F("number") + 1):  # or someone else was quicker
                _replace(set(changes.values()), rows)
                summaries.refresh(set(changes.values()))
                Change.objects.filter(pk__in=changes).delete()
    return Change.objects.exists()


def _replace(request_ids: set[str], rows: list[Entry | Words | Round | Party]) -> None:
    Entry.objects.filter(pk__in=request_ids).delete()
    for model in (Entry, Words, Round, Party):
        model.objects.bulk_create([row for row in rows if isinstance(row, model)])  # type: ignore[misc]


def _rows(request_ids: set[str]) -> Iterator[Entry | Words | Round | Party]:
    stories = story.of_many(_SEES_ALL, list(Request.objects.filter(pk__in=request_ids)))
    history = History(stories)
    for told in stories:
        yield _entry(told, history)
        yield Words(entry_id=told.request.pk, text=" ".join(dict.fromkeys(_words(told, history))))
        for step in told.steps:
            for gate in (gate for gate in step.rounds if gate.request_id == told.request.pk):  # a fork copies others'
                yield from _round(told, step, gate, history)


def _entry(told: Story, history: History) -> Entry:
    request, amount = told.request, told.amount
    copied = ("workflow_id", "owner_id", "asker_id", "outcome", "created_at", "decided_at", "reference", "title")
    entry = Entry(id=request.pk, **{name: getattr(request, name) for name in copied})
    entry.has_steps, entry.edited = bool(told.steps), told.was_edited
    entry.exceptions = exceptions.bits_of(told, history)
    if request.pk in history.revoked:  # so that no total of what was approved counts it
        entry.outcome = "revoked"
    if amount:
        value, entry.amount, entry.currency = Decimal(amount["value"]), amount["value"], amount["currency"]
        entry.amount_key = searching.amount_key(amount["value"])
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


def _round(told: Story, step: Step, gate: GateRow, history: History) -> Iterator[Round | Party]:
    asked, entry_id = history.asked(gate), told.request.pk
    ended = {"closed_at": gate.closed_at, "outcome": gate.outcome, "version": gate.version, "lapsed": bool(gate.lapsed)}
    yield Round(id=gate.id, entry_id=entry_id, name=step.name[:256], opened_at=gate.opened_at, asked=asked, **ended)
    shared = {ref for _, refs in asked for ref in refs if not ref.startswith("user:")}
    voters = {f"user:{person}" for vote in history.votes[gate.id] for person in vote.people}
    yield from (Party(ref=ref, entry_id=entry_id, round_id=gate.id) for ref in shared | voters)
