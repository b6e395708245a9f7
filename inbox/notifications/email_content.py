"""What a person's notices come to, as things stand now. Gates hold only the shown form of sensitive values."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urljoin

from django.conf import settings
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import callers, directory
from identity.models import Account
from inbox import readable, wording
from inbox.lists import snoozing
from inbox.lists.rows import amount_of, money
from inbox.notifications import covering, queue
from inbox.notifications.models import Notice
from inbox.notifications.topics import TopicCache, requesters
from openwop_host.approvals.models import Message
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.tally import GRANTS
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, listing, rows
from openwop_host.runs.models import Gate
from openwop_host.runs.rows import GateRow

LISTED = 10
COUNTED = 500
SOON_MS = 25 * 3_600_000  # a day, and the time that a batch may take to open


def address(name: str, *args: str) -> str:
    return urljoin(settings.INBOX_BASE_URL, reverse(name, args=args))


def one_line(text: str) -> str:
    return readable.unmasked(" ".join(text.split()))


@dataclass
class MailItem:
    title: str
    url: str
    amount: str
    facts: list[str]
    due: datetime | None
    quotes: list[tuple[str, str]] = field(default_factory=list)  # who wrote it, and what


@dataclass
class Section:
    heading: str
    entries: list[MailItem] = field(default_factory=list)
    unlisted: int = 0
    note: str = ""
    prefix: str = ""  # goes before the title, in the subject of a mail about one item

    def __post_init__(self) -> None:
        """`subject` is that of a mail that has nothing else."""
        self.subject, self.action, self.url = self.heading, _("Open your inbox"), address("inbox:list")
        if len(self.entries) == 1:
            self.subject = f"{self.prefix}: {self.entries[0].title}"
            self.action, self.url = _("Open the request"), self.entries[0].url


class SectionBuilder:
    """Turns one person's notices into the sections of a mail. A notice that is out of date gives none."""

    def __init__(self, person: Account, cache: TopicCache) -> None:
        self.person, self.cache, self.caller = person, cache, callers.from_session(person.member)
        self.told: list[Notice] = []
        self._listed: set[str] = set()

    def sections(self, notices: list[Notice]) -> list[Section]:
        kind = Notice.Kind
        writers = {
            kind.DEADLINE: self._deadline,
            kind.ASKED: self._asked,
            kind.MESSAGE: self._messages,
            kind.SENT_BACK: self._sent_back,
            kind.REMINDER: self._reminder,
            kind.OUTCOME: self._outcomes,
            kind.COVER: self._cover,
            kind.INFORMED: self._informed,
        }
        return [section for key in kind for section in writers[key]([n for n in notices if n.kind == key])]

    def _entry(self, gate: GateRow) -> MailItem:
        facts, due, quotes = [], None, []
        if outcome := eligibility.outcome(gate):
            facts.append(str(wording.OUTCOMES[outcome][0]))
            for vote in rows.votes_of(gate.id)[-LISTED:]:
                said = vote.get("comment") or vote.get("refineFeedback", {}).get("text", "")
                voter = one_line(vote["voter"]["name"])
                if deputised := vote.get("onBehalfOf"):
                    voter = _("%(voter)s, for %(absent)s") % {"voter": voter, "absent": one_line(deputised["name"])}
                quotes.append((f"{voter}: {wording.VOTES[vote['action']][0]}", _excerpt(said)))
        else:
            due = moment(gate.deadline) if gate.deadline else None
            if (asker := gate.who.asker) != self.person.pk:
                facts.append(_("From %(name)s") % {"name": _name(asker)})
            if gate.who.needed > 1:
                facts.append(_("%(count)d of %(needed)d approved") % {"count": gate.accepts, "needed": gate.who.needed})
            if (standing := self.cache.voters(gate).get(self.person.pk)) and standing.covering:
                facts.append(_("You stand in for %(name)s") % {"name": _name(standing.covering)})
        url = address("inbox:item", gate.id)
        return MailItem(one_line(gate.title), url, money(amount_of(gate)), facts, due, quotes)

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
                if self.person.pk in people(gate) and (not due_by or (gate.deadline and gate.deadline <= due_by))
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
        if gates := self._still_open(notices, to_decide=True, due_by=now_ms() + SOON_MS):
            heading = ngettext("%(count)d request is due soon", "%(count)d requests are due soon", len(gates))
            yield self._listing(gates, heading, _("Due soon"), _("What is not decided in time is not approved."))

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
                section.entries[0].quotes = [(one_line(str(message.author)), _excerpt(message.text))]
                yield section

    def _sent_back(self, notices: list[Notice]) -> Iterator[Section]:
        gates = []
        for notice in notices:
            gate = rows.get_gate(notice.about)
            run = gate and rows.get_run(gate.root_id, with_state=False)
            if gate and run and run.status not in TERMINAL:  # or its outcome says it
                self.told.append(notice)
                gates.append(gate)
        if gates:
            heading = ngettext(
                "%(count)d request of yours needs changes", "%(count)d requests of yours need changes", len(gates)
            )
            yield self._listing(gates, heading, _("Changes requested"))

    def _outcomes(self, notices: list[Notice]) -> Iterator[Section]:
        gates, failed = [], False
        for notice in notices:
            if ended := self._last_gates(notice.about):
                self.told.append(notice)
                gates += ended
                run = rows.get_run(notice.about, with_state=False)
                granted = all(gate.outcome in GRANTS for gate in ended)
                failed |= bool(granted and run and run.status != "completed")
        if not gates:
            return
        outcomes = eligibility.outcomes(gates)
        gates.sort(key=lambda gate: outcomes[gate.id] == "granted")  # what went wrong comes first
        counts = Counter(str(wording.OUTCOMES[outcomes[gate.id]][0]) for gate in gates)
        notes = [" · ".join(f"{label}: {count}" for label, count in counts.items())] if len(gates) > 1 else []
        notes += [_("A run was approved, but then failed or was cancelled.")] if failed else []
        heading = ngettext("The outcome of your request", "The outcome of %(count)d requests of yours", len(gates))
        yield self._listing(gates, heading, next(iter(counts)), ". ".join(notes))

    def _last_gates(self, root_id: str) -> list[GateRow]:
        """For each run of a tree that the person asked for, the last round of each step that was not approved, or
        else the last approval."""
        approvals = Gate.objects.filter(root_id=root_id, kind="approval").order_by("opened_at", "version", "revision")
        runs: dict[str, dict[str, GateRow]] = {}
        for gate in approvals.rows():
            if self.person.pk in requesters(gate):
                runs.setdefault(gate.run_id, {})[gate.node_id] = gate
        last = []
        for steps in runs.values():
            decided = [gate for gate in steps.values() if gate.outcome != "not_needed"] or [*steps.values()]
            last += [gate for gate in decided if gate.outcome not in GRANTS] or decided[-1:]
        return last

    def _cover(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            if arranged := covering.not_over().filter(pk=notice.topic).first():
                self.told.append(notice)
                first, last = (date_format(day, "D j M Y") for day in covering.days(arranged))
                words = {"name": one_line(str(arranged.absent)), "first": first, "last": last}
                heading = _("You stand in for %(name)s") % words
                note = _(
                    "From %(first)s to %(last)s (%(zone)s), whatever waits for %(name)s is in your inbox too. "
                    "Your votes will record that you acted for them. You can end this in your settings."
                ) % (words | {"zone": queue.zone_of(arranged.absent).key})
                yield Section(heading, note=note)


def _name(account_id: int) -> str:
    return one_line(directory.members([account_id])[account_id].label)


def _excerpt(text: str) -> str:
    return readable.unmasked("\n".join(Truncator(text).chars(2000).splitlines()))
