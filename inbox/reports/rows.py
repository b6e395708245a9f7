"""The register's rows in the screen's words, for its page and for its exports."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import directory
from identity.directory import Member
from inbox import readable, wording
from inbox.reports import exceptions
from inbox.reports.filters import OUTCOMES, Filters
from inbox.reports.history import Cast, votes_at
from inbox.reports.models import Entry, Round
from inbox.spreadsheets import Cell
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms

CHUNK = 300
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def duration(ms: float) -> str:
    if ms < MINUTE:
        return _("under a minute")
    if ms < 2 * HOUR:
        return ngettext("%d minute", "%d minutes", round(ms / MINUTE)) % round(ms / MINUTE)
    return _("%s hours") % f"{ms / HOUR:.3g}" if ms < 2 * DAY else _("%s days") % f"{round(ms / DAY, 1):g}"


@dataclass
class Wait:
    step: str
    with_whom: str
    ms: int

    @property
    def length(self) -> str:
        return duration(self.ms)


@dataclass
class Vote:
    step: str
    voter: Member
    covered: Member | None
    cast: Cast
    counts: bool
    through: str

    @property
    def action(self) -> str:
        record = self.cast.record
        if "carried" in record:
            return _("Earlier approval carried over")
        return _("Approved by override") if record.get("override") else str(wording.VOTES[record["action"]][0])

    def __str__(self) -> str:
        who = (
            _("%(deputy)s for %(absent)s") % {"deputy": self.voter.label, "absent": self.covered.label}
            if self.covered
            else self.voter.label
        )
        return f"{self.step}: {who}, {self.action.lower()}" + ("" if self.counts else f" ({_('lapsed')})")


@dataclass
class Row:
    entry: Entry
    kind: str
    requester: Member
    sender: Member
    made: datetime
    decided: datetime | None
    waits: list[Wait]
    votes: list[Vote]

    @property
    def title(self) -> str:
        return readable.unmasked(self.entry.title)

    @property
    def amount(self) -> Decimal | None:
        return Decimal(self.entry.amount) if self.entry.amount else None

    @property
    def money(self) -> str:
        return f"{self.amount:,f} {self.entry.currency}" if self.entry.amount else ""

    @property
    def outcome(self) -> tuple[str, str]:
        label, tone = OUTCOMES[self.entry.outcome]
        return str(label), tone

    @property
    def approvers(self) -> list[str]:
        return list(dict.fromkeys(vote.voter.label for vote in self.votes if vote.counts))

    @property
    def exceptions(self) -> list[str]:
        return exceptions.labels_of(self.entry.exceptions)


def rows_of(entries: Sequence[Entry], filters: Filters) -> list[Row]:
    then, zone, rounds = min(filters.moment or now_ms(), now_ms()), timezone.get_current_timezone(), defaultdict(list)
    for asked in Round.objects.filter(entry__in=[entry.pk for entry in entries]).order_by("opened_at", "id"):
        rounds[asked.entry_id].append(asked)
    every_round = [asked for found in rounds.values() for asked in found]
    cast, open_then = votes_at([asked.id for asked in every_round]), {r.id: _asked_at(r, then) for r in every_round}
    people = directory.members(
        {key for entry in entries for key in (entry.asker_id, entry.owner_id)}
        | {person for votes in cast.values() for vote in votes for person in vote.people}
        | {int(ref[5:]) for refs in open_then.values() for ref in refs or () if _is_person(ref)}
    )

    def name(ref: str) -> str:
        return people[int(ref[5:])].label if _is_person(ref) else filters.shared.get(ref, ref)

    def vote(asked: Round, one: Cast) -> Vote:
        through = filters.shared.get(
            ref := one.record["through"], _("Asked by name") if ref.startswith(("user:", "service:")) else ref
        )
        counts = one.counts_in(asked.version, asked.lapsed)
        return Vote(
            readable.unmasked(asked.name), people[one.voter], people.get(one.covered or 0), one, counts, through
        )

    return [
        Row(
            entry,
            filters.workflows.get(entry.workflow_id, entry.workflow_id),
            people[entry.asker_id],
            people[entry.owner_id],
            moment(entry.created_at).astimezone(zone),
            moment(entry.decided_at).astimezone(zone) if entry.decided_at else None,
            [
                Wait(readable.unmasked(asked.name), ", ".join(map(name, refs)), then - asked.opened_at)
                for asked in rounds[entry.pk]
                if (refs := open_then[asked.id]) is not None
            ],
            [vote(asked, one) for asked in rounds[entry.pk] for one in cast[asked.id]],
        )
        for entry in entries
    ]


def _is_person(ref: str) -> bool:
    return ref.startswith("user:") and ref[5:].isdecimal()


def _asked_at(asked: Round, then: int) -> list[str] | None:
    """None if the round was not open then."""
    if asked.opened_at > then or (asked.closed_at and asked.closed_at <= then):
        return None
    return next((refs for since, refs in reversed(asked.asked) if since <= then), asked.asked[0][1])


def every_row(filters: Filters, progress: Callable[[int], object] = int) -> Iterator[Row]:
    """Newest first, a few at a time."""
    chunk, done = filters.newest(CHUNK), 0
    while chunk:
        yield from rows_of(chunk, filters)
        progress(done := done + len(chunk))
        chunk = filters.newest(CHUNK, before=chunk[-1].pk)


def _address(member: Member | None) -> str:
    return (member.email or member.ref) if member else ""


def table(filters: Filters, by: str, progress: Callable[[int], object] = int) -> tuple[list[str], Iterator[list[Cell]]]:
    """The header and rows of an export, by `request` or by `vote`."""
    zone = timezone.get_current_timezone()
    at = lambda label: f"{label} ({zone})"  # noqa: E731
    shared = [_("Request"), _("Title"), _("Kind of request"), _("Reference"), _("Amount"), _("Currency"), _("Edited")]
    shared += [_("Requester"), _("Requester's email"), _("Sent by"), at(_("Made")), _("Outcome"), at(_("Decided"))]
    yes, no, base = _("Yes"), _("No"), f"{settings.INBOX_BASE_URL}/inbox/requests/"

    def common(row: Row) -> list[Cell]:
        entry, sender = row.entry, row.sender.label if row.sender != row.requester else ""
        named: list[Cell] = [
            entry.pk,
            row.title,
            row.kind,
            entry.reference,
            row.amount,
            entry.currency,
            yes if entry.edited else no,
        ]
        return [*named, row.requester.label, row.requester.email, sender, row.made, row.outcome[0], row.decided]

    def request(row: Row) -> list[Cell]:
        waiting = ["\n".join(wait.step for wait in row.waits), "\n".join(wait.with_whom for wait in row.waits)]
        days = Decimal(f"{max(wait.ms for wait in row.waits) / DAY:.2f}") if row.waits else None
        emails = ", ".join(dict.fromkeys(_address(vote.voter) for vote in row.votes))
        comments = "\n".join(f"{vote.voter.label}: {vote.cast.said}" for vote in row.votes if vote.cast.said)
        voted = ["\n".join(map(str, row.votes)), emails, comments]
        return [*common(row), *waiting, days, *voted, ", ".join(row.exceptions), f"{base}{row.entry.pk}/"]

    def votes(row: Row) -> Iterator[list[Cell]]:
        for vote in row.votes:
            who = [
                vote.voter.label,
                _address(vote.voter),
                vote.covered.label if vote.covered else "",
                _address(vote.covered),
            ]
            what: list[Cell] = [vote.action, vote.cast.at.astimezone(zone), yes if vote.counts else no, vote.cast.said]
            yield [*common(row), vote.step, *who, vote.through, *what]

    rows = every_row(filters, progress)
    if by == "vote":
        own = [_("Step"), _("Voter"), _("Voter's email"), _("Standing in for"), _("Their email"), _("Through")]
        own += [_("Vote"), at(_("Voted")), _("Still counts"), _("Comment")]
        return shared + own, (line for row in rows for line in votes(row))
    own = [_("Waiting at"), _("Waiting with"), _("Days waiting"), _("Votes"), _("Voters' emails"), _("Comments")]
    return [*shared, *own, _("Exceptions"), _("Link")], map(request, rows)
