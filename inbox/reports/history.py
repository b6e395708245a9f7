"""What happened at some requests' gates, read for all of them together."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from identity import directory, grants
from identity.audit import sealing
from identity.audit.models import Link
from identity.models import Account, AuditEntry, Role
from openwop_host.approvals.models import Message
from openwop_host.engine import tally
from openwop_host.engine.values import Json, loads, moment
from openwop_host.receipts.models import Use
from openwop_host.runs import rerouting
from openwop_host.runs.models import Vote
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Story

_ROUNDING = timedelta(milliseconds=1)  # a vote's time is rounded down, and the log's is not


class Cast(NamedTuple):
    voter: int
    covered: int | None
    record: Json
    edited: str

    @property
    def people(self) -> list[int]:
        return [self.voter, *filter(None, [self.covered])]

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.record["at"])

    @property
    def said(self) -> str:
        """A comment, the reason for an override, or the changes that were asked for."""
        if "carried" in self.record:  # it was said with the vote that this repeats
            return ""
        return "\n\n".join(
            filter(None, [self.record.get("comment"), self.record.get("refineFeedback", {}).get("text")])
        )

    def counts_in(self, version: int, lapsed: bool) -> bool:
        return tally.counts(self.record, version, lapsed)


def votes_at(gate_ids: Collection[str]) -> defaultdict[str, list[Cast]]:
    found, columns = defaultdict(list), ("gate", "voter", "on_behalf_of", "record", "edited")
    for gate_id, voter, covered, record, edited in (
        Vote.objects.filter(gate__in=gate_ids).order_by("id").values_list(*columns)
    ):
        found[gate_id].append(Cast(voter, covered, loads(record), edited))
    return found


def _logged(targets: Collection[str], *actions: str, **filters: object) -> list[AuditEntry]:
    """The log's links have the index on targets, so everything is sealed first."""
    sealing.seal_all()
    about = Link.objects.filter(target__in=targets).values("entry_id")
    return list(AuditEntry.objects.filter(id__in=about, action__in=actions, **filters).order_by("id"))


class History:
    def __init__(self, stories: Sequence[Story]) -> None:
        self._stories = stories
        ids = [gate.id for told in stories for step in told.steps for gate in step.rounds]
        ids += [gate.id for told in stories for gate in told.questions]
        self.votes = votes_at(ids)
        used = Use.objects.filter(pk__in=[told.request.pk for told in stories])
        self.revoked = set(used.filter(kind=Use.Kind.REVOKED).values_list("pk", flat=True))
        self.messages: defaultdict[str, list[str]] = defaultdict(list)
        for gate_id, text in Message.objects.filter(gate__in=ids).values_list("gate", "text"):
            self.messages[gate_id].append(text)
        self.reroutings: defaultdict[str, list[AuditEntry]] = defaultdict(list)
        for entry in _logged([f"gate:{key}" for key in ids], "gate.reassigned", "gate.escalated"):
            self.reroutings[entry.target.partition(":")[2]].append(entry)

    def asked(self, gate: GateRow) -> list[tuple[int, list[str]]]:
        """Who was asked from when, worked back from who is asked now."""
        refs = [f"user:{ref.id}" if ref.kind == "user" else ref.ref for ref in gate.who.eligible]
        found = []
        for entry in reversed(self.reroutings[gate.id]):
            found.append((round(entry.at.timestamp() * 1000), refs))
            refs = rerouting.asked_before(refs, loads(entry.details), _by_id)
        return [(gate.opened_at, refs), *reversed(found)]

    def gained_since(self, vote: Cast, since: int) -> bool:
        """Whether the group or role that a vote went through came to its holder after this moment."""
        gains = self._gains[vote.record["through"], vote.covered or vote.voter]
        return any(moment(since) < at < vote.at + _ROUNDING for at in gains)

    @cached_property
    def _gains(self) -> defaultdict[tuple[str, int], list[datetime]]:
        """When each voter joined each group, or came to hold each role, while these requests were open."""
        gains: defaultdict[tuple[str, int], list[datetime]] = defaultdict(list)
        votes = [vote for cast in self.votes.values() for vote in cast]
        refs = {vote.record["through"] for vote in votes if vote.record["through"].startswith(("group:", "role:"))}
        if not refs:
            return gains
        leads_to = defaultdict(set, {ref: {ref} for ref in refs})
        for role in Role.objects.filter(key__in=[ref.partition(":")[2] for ref in refs if ref.startswith("role:")]):
            for group in grants.groups_holding(role):
                leads_to[group.ref].add(role.ref)
        began = moment(min(told.request.created_at for told in self._stories))
        period = began, max(vote.at for vote in votes) + _ROUNDING
        if not (entries := _logged(list(leads_to), "group.member_added", "role.granted", at__range=period)):
            return gains
        holders = _names_of(votes)
        for entry in entries:
            details = loads(entry.details)
            for person in holders.get(details.get("member") or details["holder"], ()):
                for ref in leads_to[entry.target]:
                    gains[ref, person].append(entry.at)
        return gains


def _names_of(votes: list[Cast]) -> dict[str, set[int]]:
    """The people behind these votes, under each ref by which the log may name them or a group of theirs."""
    names, people = defaultdict(set), {vote.covered or vote.voter for vote in votes}
    for vote in votes:
        then = vote.record.get("onBehalfOf") or vote.record["voter"]
        for ref in (then["ref"], f"user:{then['subjectId']}"):
            names[ref].add(vote.covered or vote.voter)
    for person, key in Account.objects.filter(pk__in=people).values_list("pk", "groups__details__key"):
        names[f"group:{key}"].add(person)
    return names


def _by_id(refs: Sequence[str]) -> Iterator[str]:
    for ref in refs:
        person = directory.bind("user", ref) if ref.startswith(("user:", "service:")) else None
        yield f"user:{person.id}" if person else ref
