"""What a person's notices come to, as things stand now. Gates hold only the shown form of sensitive values."""

from collections.abc import Callable, Iterator

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import callers
from identity.models import Account
from inbox.lists import snoozing
from inbox.lists.rows import amount_of, money
from inbox.notifications.cover_mail import CoverMail
from inbox.notifications.models import Notice
from inbox.notifications.request_mail import RequestMail
from inbox.notifications.sections import LISTED, MailItem, Section, address, excerpt, name_of, one_line
from inbox.notifications.topics import TopicCache, due_at
from openwop_host.approvals.models import Message
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, listing, rows
from openwop_host.runs.rows import GateRow

COUNTED = 500
SOON_MS = 25 * 3_600_000  # a day, and the time that a batch may take to open


class SectionBuilder:
    """Turns one person's notices into the sections of a mail. A notice that is out of date gives none."""

    def __init__(self, person: Account, cache: TopicCache) -> None:
        self.person, self.cache, self.caller = person, cache, callers.from_session(person.member)
        self.told: list[Notice] = []
        self._listed: set[str] = set()

    def sections(self, notices: list[Notice]) -> list[Section]:
        kind, requests, cover = Notice.Kind, RequestMail(self.caller, self.told), CoverMail(self.caller, self.told)
        writers: dict[str, Callable[[list[Notice]], Iterator[Section]]] = {
            kind.LAPSED: lambda lapsed: self._lapsed(lapsed, requests),
            kind.DEADLINE: self._deadline,
            kind.ASKED: self._asked,
            kind.MESSAGE: self._messages,
            kind.SENT_BACK: requests.sent_back,
            kind.REMINDER: self._reminder,
            kind.OUTCOME: requests.outcomes,
            kind.ITEMS: requests.items,
            kind.EDITED: requests.edited,
            kind.COVER: cover.arranged,
            kind.COVER_OVER: cover.over,
            kind.INFORMED: self._informed,
        }
        return [section for key in kind for section in writers[key]([n for n in notices if n.kind == key])]

    def _lapsed(self, notices: list[Notice], requests: RequestMail) -> Iterator[Section]:
        """It takes the place of the news that the same person is asked again."""
        for told in requests.stories(notices):
            gates = [step.gate for step in told.steps if step.gate and step.state == "pending"]
            asked = [gate for gate in gates if self.person.pk in self.cache.voters(gate)]
            self._listed.update(gate.id for gate in asked)
            yield from requests.lapsed(told, notices, asked)

    def _entry(self, gate: GateRow) -> MailItem:
        """Of one that is open."""
        facts, due = [], moment(at) if (at := due_at(gate)) else None
        if (asker := gate.who.asker) != self.person.pk:
            facts.append(_("From %(name)s") % {"name": name_of(asker)})
        if gate.settings.corrections:
            facts.append(_("Corrected"))
        if gate.settings.was_edited:
            facts.append(_("Edited"))
        if gate.accepts:
            facts.append(_("%(count)d of %(needed)d approved") % {"count": gate.accepts, "needed": gate.who.needed})
        elif gate.who.needed > 1:
            facts.append(_("Needs %(needed)d approvals") % {"needed": gate.who.needed})
        if (standing := self.cache.voters(gate).get(self.person.pk)) and standing.covering:
            facts.append(_("You stand in for %(name)s") % {"name": name_of(standing.covering)})
        return MailItem(one_line(gate.title), address("inbox:item", gate.id), money(amount_of(gate)), facts, due)

    def _listing(self, gates: list[GateRow], heading: str, prefix: str, note: str = "") -> Section:
        entries = [self._entry(gate) for gate in gates[:LISTED]]
        return Section(heading % {"count": len(gates)}, entries, len(gates[LISTED:]), note, prefix)

    def _still_open(self, notices: list[Notice], *, to_decide: bool, due_by: int = 0) -> list[GateRow]:
        people = self.cache.voters if to_decide else self.cache.audience
        found: dict[str, GateRow] = {}
        for notice in notices:
            gates = [
                gate
                for gate in self.cache.open_with(notice.about)
                if self.person.pk in people(gate) and (not due_by or 0 < due_at(gate) <= due_by)
            ]
            self.told += [notice] if gates else []
            found |= {gate.id: gate for gate in gates if gate.id not in self._listed}
        self._listed.update(found)
        return sorted(found.values(), key=lambda gate: gate.sort_key)

    def _batch_note(self, gates: list[GateRow]) -> str:
        if any(map(self.cache.batch, gates)):
            return _("A batch is announced once. If more of it reaches you, it will be in your inbox.")
        return ""

    def _deadline(self, notices: list[Notice]) -> Iterator[Section]:
        due = self._still_open(notices, to_decide=True, due_by=now_ms() + SOON_MS)
        if gates := [gate for gate in due if due_at(gate) <= now_ms()]:
            heading = ngettext("%(count)d request is overdue", "%(count)d requests are overdue", len(gates))
            yield self._listing(gates, heading, _("Overdue"))
        if gates := [gate for gate in due if due_at(gate) > now_ms()]:
            heading = ngettext("%(count)d request is due soon", "%(count)d requests are due soon", len(gates))
            note = _("What is not decided in time is not approved.") if all(gate.deadline for gate in gates) else ""
            yield self._listing(gates, heading, _("Due soon"), note)

    def _asked(self, notices: list[Notice]) -> Iterator[Section]:
        gates = self._still_open(notices, to_decide=True)
        if some := [gate for gate in gates if gate.kind != "clarification"]:
            heading = ngettext(
                "%(count)d request needs your decision", "%(count)d requests need your decision", len(some)
            )
            yield self._listing(some, heading, _("Approval needed"), self._batch_note(some))
        if some := [gate for gate in gates if gate.kind == "clarification"]:
            heading = ngettext("%(count)d request needs your answer", "%(count)d requests need your answer", len(some))
            yield self._listing(some, heading, _("Answer needed"), self._batch_note(some))

    def _informed(self, notices: list[Notice]) -> Iterator[Section]:
        if gates := self._still_open(notices, to_decide=False):
            heading = ngettext(
                "%(count)d request, for your information", "%(count)d requests, for your information", len(gates)
            )
            yield self._listing(
                gates, heading, _("For your information"), _("Others will decide. You need do nothing.")
            )

    def _reminder(self, notices: list[Notice]) -> Iterator[Section]:
        if not notices:
            return
        found = listing.Listing(self.caller).find(COUNTED + 1, snoozing.awake(self.caller))
        gates = list(listing.load([gate.id for gate in found[:COUNTED] if gate.id not in self._listed]))
        capped, since = len(found) > COUNTED, now_ms() - settings.INBOX_REMIND_AFTER_MS
        if gates and (capped or any(gate.opened_at <= since for gate in gates)):
            self.told += notices
            heading = ngettext(
                "%(count)d request is still waiting for you", "%(count)d requests are still waiting for you", len(gates)
            )
            if capped:
                heading = _("More than %(count)d requests are still waiting for you")
            yield self._listing(gates, heading, _("Still waiting"))

    def _messages(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            message = Message.objects.select_related("author").get(pk=notice.about)
            gate = rows.get_gate(message.gate_id)
            if gate and not eligibility.outcome(gate) and eligibility.may_see(self.caller, gate):
                self.told.append(notice)
                if message.kind == "question":
                    section = self._listing([gate], _("There is a question about your request"), _("Question"))
                else:
                    section = self._listing([gate], _("Your question has an answer"), _("Answer"))
                section.entries[0].quotes = [(one_line(str(message.author)), excerpt(message.text))]
                yield section
