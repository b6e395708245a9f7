"""What the rows of a list say. Words are worked out here, and once for a page, because templates are slow at it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from html import escape
from typing import Any

from django.db.models import Q, Value
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import directory
from identity.models import Group, Role
from inbox import readable, wording
from inbox.lists import snoozing, visits
from inbox.lists.facts import Amount, Facts, amount_of
from inbox.lists.query import Query
from inbox.upkeep import calls
from openwop_host.engine import tally
from openwop_host.engine.values import Json, loads, moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.receipts.models import Use
from openwop_host.runs import eligibility, listing
from openwop_host.runs.models import Request, Vote
from openwop_host.runs.rows import GateRow

__all__ = ["Labels", "RowBuilder", "amount_of", "batch_title", "money"]

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
Row = dict[str, Any]


def money(amount: Amount | None) -> str:
    return f"{amount[0]:,f} {amount[1]}" if amount else ""


class Labels(dict[tuple[str, int], str]):
    """What people call some groups and roles, by kind and id."""

    def __init__(self, refs: eligibility.Held) -> None:
        groups, roles = (
            model.objects.filter(pk__in=[key for kind, key in refs if kind == model.ref_kind])
            .order_by()
            .values_list(Value(model.ref_kind), "pk", "label")
            for model in (Group, Role)
        )
        super().__init__({(kind, key): label for kind, key, label in groups.union(roles, all=True)})

    def of(self, ref: directory.Bound | eligibility.Standing) -> str:
        """A person, or a group or role that has been deleted, goes by the key in its ref."""
        return self.get((ref.kind, ref.id)) or ref.ref.split(":", 1)[-1]


class RowBuilder:
    """Makes the rows of some gates, with as many queries for fifty as for one."""

    def __init__(
        self, query: Query, gates: Sequence[GateRow], facts: dict[str, Facts], words: dict[str, listing.LastWord]
    ) -> None:
        self._query, self._facts, self._words, self._me = query, facts, words, query.caller.id
        self._now, self._zone = now_ms(), timezone.get_current_timezone()
        self._root, self._suffix = reverse("inbox:list"), query.string()
        addressed = {(ref.kind, ref.id) for gate in gates for ref in gate.who.eligible}
        named = {key for kind, key in addressed if kind == "user" and query.view == "mine"}
        self.people = directory.members({gate.who.asker for gate in gates} | set(query.holdings) | named)
        self.labels = Labels(addressed.union(*query.holdings.values()))
        self._visits = visits.last(query.caller, {gate.request_id for gate in gates})
        self._votes = self._my_votes(gates) if query.view == "decided" else {}
        self._revoked, self._broken = _undone({gate.request_id: facts[gate.id] for gate in gates})
        self._returns = snoozing.returns(query.caller, gates) if query.view == "snoozed" else {}
        self._due, self._age, self._status = cache(_due), cache(_age), cache(_status)
        self._day = cache(lambda day: date_format(day, "j M" if day.year == self._local(self._now).year else "j M Y"))

    def _my_votes(self, gates: Sequence[GateRow]) -> dict[str, Json]:
        for_me = Q(on_behalf_of=self._me)
        votes = Vote.objects.filter(for_me if "by" in self._query.given else for_me | Q(voter=self._me))
        found = votes.filter(gate__in=[gate.id for gate in gates]).order_by("id").values_list("gate_id", "record")
        return {gate_id: loads(record) for gate_id, record in found}

    def gate(self, gate: GateRow) -> Row:
        facts = self._facts[gate.id]
        unread = self._is_unread(gate, facts)
        no_figure = mark_safe(_spans([("badge warning", _("Edited"))])) if facts.edited else ""
        said = [("unread", _("Unread") if unread else ""), *self._who(gate, facts), *self._marks(gate, facts, unread)]
        return self._second_line(gate, facts, said) | {
            "id": gate.id,
            "unit": listing.unit_of(gate),
            "url": f"{self._root}{gate.id}/{self._suffix}",
            "title": readable.unmasked(facts.title),
            "amount": money(facts.amount) or no_figure,
        }

    def batch(self, first: GateRow, progress: listing.Progress) -> Row:
        facts = self._facts[first.id]
        done = _("%(ended)s of %(total)s done") % {"ended": f"{progress.ended:,}", "total": f"{progress.total:,}"}
        if first.request_id != first.root_id:  # its items are requests of their own, each with its outcome
            facts = facts._replace(outcome="no_decision" if progress.closed else "pending")
        return self._second_line(first, facts, [("who", self.people[first.who.asker].label), ("age", done)]) | {
            "id": f"batch-{first.batch}",
            "unit": f"batch-{first.batch}",
            "title": batch_title(progress),
            "ended": str(progress.ended),
            "total": str(progress.total),
            "batch": self._query.list_url(batch=first.batch, start=""),
        }

    def _second_line(self, gate: GateRow, facts: Facts, said: list[tuple[str, str]]) -> Row:
        when, tone = self._timing(gate, facts)
        markup = f'<span class="row-facts">{_spans(said)}</span> <span class="row-when {tone}">{escape(when)}</span>'
        return {"when": when, "facts": mark_safe(markup)}

    def _is_unread(self, gate: GateRow, facts: Facts) -> bool:
        at, content = self._visits.get(gate.request_id, (0, ""))
        word = self._words.get(gate.id)
        if word and word.author != self._me and word.at > at:
            return True
        if self._query.view == "mine":
            return facts.outcome not in ("withdrawn", "no_decision") and (facts.decided_at or 0) > at
        was_edited_since = content.startswith(f"{gate.id}:") and content != visits.content_of(gate)
        return self._query.has_refs and (gate.opened_at > at or was_edited_since)

    def _who(self, gate: GateRow, facts: Facts) -> list[tuple[str, str]]:
        if self._query.view == "mine":
            waiting = [ref for each in (gate, *facts.others) if not each.outcome for ref in each.who.eligible]
            names = list(dict.fromkeys(map(self._name, waiting)))
            more = f" +{len(names) - 2}" if len(names) > 2 else ""
            who = _("With %(name)s") % {"name": ", ".join(names[:2]) + more} if names else ""
        else:
            who = self.people[gate.who.asker].label
        if vote := self._votes.get(gate.id):
            when = self._day(datetime.fromisoformat(vote["at"]).astimezone(self._zone).date())
            return [("who", who), ("vote", f"{self._my_vote(vote, gate)}, {when}")]
        waited = max(self._now - (gate.opened_at if self._query.is_open else facts.created_at), 0)
        unit = DAY if waited >= DAY else HOUR if waited >= HOUR else MINUTE
        return [("who", who), ("age", self._age(waited // unit, unit))]

    def _name(self, ref: directory.Bound) -> str:
        return self.people[ref.id].label if ref.kind == "user" and ref.id in self.people else self.labels.of(ref)

    def _my_vote(self, vote: Json, gate: GateRow) -> str:
        what = str(wording.VOTED[vote["action"]])
        if vote["voter"]["subjectId"] != self._query.caller.member.subject_id:
            said = _("%(name)s %(voted)s for you") % {"name": vote["voter"]["name"], "voted": what}
        elif "onBehalfOf" in vote:
            said = _("You %(voted)s for %(name)s") % {"name": vote["onBehalfOf"]["name"], "voted": what}
        else:
            said = _("You %(voted)s") % {"voted": what}
        lapsed = vote["action"] in tally.ACCEPTS and not tally.counts(vote, gate.version, gate.lapsed)
        return _("%(vote)s (lapsed)") % {"vote": said} if lapsed else said

    def _marks(self, listed: GateRow, facts: Facts, unread: bool) -> list[tuple[str, str]]:
        """Each a class and its words. Only what is out of the ordinary."""
        gate, marks = facts.gate, []
        settings, word, is_open = gate.settings, self._words.get(gate.id), not gate.outcome
        if settings.attachments:
            count = len(settings.attachments)
            marks.append(("files", ngettext("%(count)s file", "%(count)s files", count) % {"count": count}))
        if is_open and gate.accepts:
            marks.append(
                ("", _("%(count)s of %(needed)s approved") % {"count": gate.accepts, "needed": gate.who.needed})
            )
        if again := settings.corrections + (settings.loopback["round"] if settings.loopback else 0):
            marks.append(("badge", _("Round %(round)s") % {"round": again + 1}))
        if facts.edited and facts.amount:  # otherwise it stands in the amount's place
            marks.append(("badge warning", _("Edited")))
        if listed.request_id in self._revoked:
            marks.append(("badge danger", _("Revoked")))
        if listed.request_id in self._broken:
            marks.append(("badge danger", _("Failed afterwards")))
        if is_open and gate.kind == "clarification" and not facts.sent_back:
            marks.append(("badge info", _("Needs an answer")))
        if is_open and word and word.kind == "question":
            for_me = self._me in gate.who.requesters
            marks.append(("badge info", _("Question for you")) if for_me else ("badge", _("Question waiting")))
        elif is_open and word and word.author != self._me and unread:
            marks.append(("badge info", _("New reply")))
        if len(self._query.holdings) > 1 and self._query.can_decide:
            mine = eligibility.through(self._query.holdings, listed)
            if mine and mine.covering:
                marks.append(("badge", _("Covering for %(name)s") % {"name": self.people[mine.covering].label}))
        return marks

    def _timing(self, gate: GateRow, facts: Facts) -> tuple[str, str]:
        """The end of a row: when it returns, how it ended, or when it is due."""
        if until := self._returns.get(gate.sort_key):
            return _("Back %(when)s") % {"when": snoozing.in_words(until)}, ""
        if facts.sent_back:
            return self._status("changes_requested")
        if not self._query.is_open and (facts.outcome != "pending" or not facts.gate.deadline or facts.gate.outcome):
            return self._status(facts.outcome)
        if not (due := facts.gate.deadline or facts.gate.settings.due_at):
            return "", ""
        if not facts.gate.deadline and due < self._now:
            return _("Late"), "danger"
        left = max(due - self._now, MINUTE)
        unit = DAY if left >= 2 * DAY else HOUR if left >= HOUR else MINUTE
        return self._due(left // unit, unit), "warning" if left < DAY else ""

    def _local(self, ms: int) -> datetime:
        return moment(ms).astimezone(self._zone)


def _undone(requests: dict[str, Facts]) -> tuple[set[str], set[str]]:
    """Of those that were approved: the revoked, and those that failed afterwards and that no retry has mended."""
    approved = [key for key, facts in requests.items() if facts.outcome == "approved"]
    if not approved:
        return set(), set()
    revoked = Use.objects.filter(pk__in=approved, kind=Use.Kind.REVOKED).values_list("pk", flat=True)
    carried_out = calls.executions(list(Request.objects.filter(pk__in=[k for k in approved if requests[k].broke])))
    return set(revoked), {key for key, execution in carried_out.items() if execution["status"] == "failed"}


def _spans(facts: list[tuple[str, str]]) -> str:
    return " ".join(f'<span class="{kind}">{escape(text)}</span>' for kind, text in facts if text)


def batch_title(progress: listing.Progress) -> str:
    return readable.unmasked(progress.title) or _("Batch of %(total)s") % {"total": progress.total}


def _status(outcome: str) -> tuple[str, str]:
    label, tone = wording.REQUEST_OUTCOMES[outcome]
    return str(label), tone


def _age(count: int, unit: int) -> str:
    if not count:
        return _("just now")
    texts = {DAY: _("%(count)s d ago"), HOUR: _("%(count)s h ago"), MINUTE: _("%(count)s min ago")}
    return texts[unit] % {"count": count}


def _due(count: int, unit: int) -> str:
    if unit == DAY:
        text = ngettext("Due in %(count)s day", "Due in %(count)s days", count)
    elif unit == HOUR:
        text = ngettext("Due in %(count)s hour", "Due in %(count)s hours", count)
    else:
        text = ngettext("Due in %(count)s minute", "Due in %(count)s minutes", count)
    return text % {"count": count}
