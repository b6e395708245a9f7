"""Mail about a request as a whole. Its outcome and its amount come from its story, as they do on its page."""

from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox import wording
from inbox.item import diff, policy
from inbox.lists.rows import money
from inbox.notifications.models import Notice
from inbox.notifications.sections import LISTED, MailItem, Section, address, excerpt, one_line
from inbox.notifications.topics import due_at
from inbox.requests import corrections
from openwop_host.engine import tally as votes
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json, loads, moment
from openwop_host.runs import outcomes, rows, story
from openwop_host.runs.models import Gate, Request, Vote
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Story


class Approval(NamedTuple):
    vote_id: int
    gate_id: str
    people: set[int]  # the voter, and whom they stood in for
    stands: bool


def approvals(request: Request) -> list[Approval]:
    cast = Vote.objects.filter(gate__in=Gate.objects.of_requests([request]).filter(kind="approval")).order_by("id")
    columns = "pk", "gate", "voter", "on_behalf_of", "record", "gate__version", "gate__lapsed"
    return [
        Approval(key, gate_id, {voter, absent or voter}, votes.counts(vote, version, lapsed))
        for key, gate_id, voter, absent, record, version, lapsed in cast.values_list(*columns)
        if (vote := loads(record))["action"] in votes.ACCEPTS
    ]


def _actions_since(request: Request, vote_id: int) -> set[str]:
    later = Vote.objects.filter(gate__in=Gate.objects.of_requests([request]).filter(kind="approval"), pk__gt=vote_id)
    return {loads(record)["action"] for record in later.values_list("record", flat=True)}


def items_of(request: Request) -> QuerySet[Request]:
    """At any depth, leaving out those that only hold others."""
    parents = level = [request.pk]
    while level := list(
        Request.objects.filter(parent__in=level, items__isnull=False).distinct().values_list("pk", flat=True)
    ):
        parents = [*parents, *level]
    return Request.objects.filter(parent__in=parents, root_id=request.current_run_id).exclude(outcome="no_decision")


def label(told: Story) -> str:
    outcome = outcomes.SENT_BACK if told.request.sent_back_at else told.request.outcome
    if outcome == outcomes.APPROVED and told.was_edited:
        return _("Approved with edits")
    return str(wording.REQUEST_OUTCOMES[outcome][0])


def amount(told: Story) -> str:
    return money((Decimal(told.amount["value"]), told.amount["currency"])) if told.amount else ""


def tally(ended: Iterable[str]) -> str:
    """What went wrong comes first."""
    counts = sorted(Counter(ended).items(), key=lambda pair: (pair[0] == outcomes.APPROVED, pair[0]))
    return ", ".join(f"{count} {str(wording.REQUEST_OUTCOMES[outcome][0]).lower()}" for outcome, count in counts)


def entry(told: Story, quoted: Iterable[Json] = ()) -> MailItem:
    url, quotes = address("requests:show", told.request.pk), [*map(_quote, quoted)][-LISTED:]
    return MailItem(one_line(told.request.title), url, amount(told), list(_edits(told)), None, quotes)


def _quote(vote: Json) -> tuple[str, str]:
    voter = one_line(vote["voter"]["name"])
    if deputised := vote.get("onBehalfOf"):
        voter = _("%(voter)s, for %(absent)s") % {"voter": voter, "absent": one_line(deputised["name"])}
    said = vote.get("refineFeedback", {}).get("text") or vote.get("comment", "")
    return f"{voter}: {wording.VOTES[vote['action']][0]}", excerpt(said)


def _edits(told: Story) -> Iterator[str]:
    """Which fields, and never their values: a mail holds none of a request's data."""
    current = told.request.corrected_by
    edited = [(s, gate) for s in told.steps for gate in s.rounds if gate.edited and current in ("", gate.root_id)]
    for step, gate in edited:
        editors = {one_line(v["voter"]["name"]): None for v in rows.votes_of(gate.id) if v["action"] == "edit-accept"}
        places = _changed(gate) if step.readable else []
        fields = [one_line(place)[:60] for place in places[:LISTED]] + ["…"] * bool(places[LISTED:])
        by = _("Edited by %(names)s") % {"names": ", ".join(editors)}
        yield f"{by}: {', '.join(fields)}" if fields else by
    if edited and not told.amount and any(gate.settings.first_amount for step, gate in edited if step.readable):
        yield _("The amount that was first given may no longer hold")


def _changed(gate: GateRow) -> list[str]:
    """Named as on the request's page."""
    before, after = gate.settings.artifact_data, gate.content
    if gate.settings.step_name:
        before, after = policy.to_compare(gate, before), policy.to_compare(gate, after)
    return [change.place for change in diff.changes(before, after, gate.settings.labels)]


def _counting_votes(told: Story) -> list[Json]:
    gates = [step.gate for step in told.steps if step.gate and step.readable]
    return [vote for gate in gates for vote in rows.votes_of(gate.id) if votes.stands(vote, gate.version)]


class RequestMail:
    """Adds to `told` each notice that is still worth telling."""

    def __init__(self, caller: Caller, told: list[Notice]) -> None:
        self.caller, self.told = caller, told

    def stories(self, notices: list[Notice]) -> list[Story]:
        found = Request.objects.filter(pk__in={notice.about for notice in notices}).order_by("pk")
        return story.of_many(self.caller, list(found)) if notices else []

    def _tell(self, notices: list[Notice], told: Story) -> None:
        self.told += [notice for notice in notices if notice.about == told.request.pk]

    def lapsed(self, told: Story, notices: list[Notice], asked: list[GateRow]) -> Iterator[Section]:
        mine = [each for each in approvals(told.request) if self.caller.id in each.people]
        if not mine or mine[-1].stands or told.request.outcome not in (outcomes.PENDING, outcomes.APPROVED):
            return
        self._tell(notices, told)
        item, note = entry(told), _("The request was changed after you approved it.")
        since = _actions_since(told.request, mine[-1].vote_id)
        # An edit that this person has approved is no news, and would be taken for the cause.
        item.facts = item.facts if "edit-accept" in since else []
        item.facts[:0] = [_("Corrected")] if "refine" in since else []
        if asked:
            item.due = moment(at) if (at := due_at(asked[0])) else None
            note, prefix = f"{note} {_('Read it again, and decide.')}", _("Changed, approve again")
        elif told.request.outcome == outcomes.APPROVED:
            note, prefix = f"{note} {_('Others have approved the new version.')}", _("Changed and approved")
        else:
            prefix = _("Changed since you approved")
        yield Section(_("Your approval no longer counts"), [item], note=note, prefix=prefix)

    def edited(self, notices: list[Notice]) -> Iterator[Section]:
        for told in self.stories(notices):
            if told.was_edited and any(e.stands and self.caller.id in e.people for e in approvals(told.request)):
                self._tell(notices, told)
                item, heading = entry(told), _("A request that you approved was edited")
                item.facts.append(_("Now: %s") % label(told))
                note = _("The edit was made at a later step. Your approval still counts.")
                yield Section(heading, [item], note=note, prefix=_("Edited after you approved"))

    def sent_back(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            gate = rows.get_gate(notice.about)
            waiting = Request.objects.filter(outcome__in=(outcomes.PENDING, outcomes.SENT_BACK))
            for told in story.of_many(self.caller, list(waiting.filter(pk=gate.request_id))) if gate else ():
                assert gate
                if told.request.corrected_by not in ("", gate.root_id):  # it has been corrected meanwhile
                    continue
                self.told.append(notice)
                heading, wishes = _("Changes requested"), [v for v in rows.votes_of(gate.id) if "refineFeedback" in v]
                section = Section(heading, [entry(told, wishes)], prefix=heading)
                if corrections.may_correct(self.caller, told.request):
                    section.action = _("Correct and send again")
                    section.url = address("requests:correct", told.request.pk)
                yield section

    def outcomes(self, notices: list[Notice]) -> Iterator[Section]:
        decided = Request.objects.filter(pk__in={n.about for n in notices}).exclude(outcome=outcomes.PENDING)
        decided = decided.exclude(outcome="no_decision")
        found = set(decided.values_list("pk", flat=True)) if notices else set()
        self.told += [notice for notice in notices if notice.about in found]
        if found:
            yield from self._ended(decided)

    def items(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            batch = Request.objects.get(pk=notice.about)
            for section in self._ended(items_of(batch).filter(Q(owner=self.caller.id) | Q(asker=self.caller.id))):
                self.told.append(notice)
                if len(section.entries) > 1:
                    section.subject = section.heading = f"{section.heading}: {one_line(batch.title)}"
                yield section

    def _ended(self, requests: QuerySet[Request]) -> Iterator[Section]:
        ended = dict(requests.order_by("pk").values_list("pk", "outcome"))
        first = sorted(ended, key=lambda key: ended[key] == outcomes.APPROVED)[:LISTED]
        by_id = Request.objects.in_bulk(first)
        if not (stories := story.of_many(self.caller, [by_id[key] for key in first])):
            return
        entries = [entry(told, _counting_votes(told)) for told in stories]
        faults = [told for told in stories if _was_not_carried_out(told.request)]
        if len(ended) == 1:
            prefix = _("%s, but not carried out") % label(stories[0]) if faults else label(stories[0])
            note = _("What was to follow failed or was cancelled. An admin can see why.") if faults else ""
            yield Section(": ".join(filter(None, [prefix, entries[0].amount])), entries, note=note, prefix=prefix)
            return
        for told, item in zip(stories, entries, strict=True):
            item.facts[:0] = [_("%s, but not carried out") % label(told) if told in faults else label(told)]
        yield Section(capfirst(tally(ended.values())), entries, len(ended) - len(entries))


def _was_not_carried_out(request: Request) -> bool:
    run = rows.get_run(request.current_run_id, with_state=False) if request.outcome == outcomes.APPROVED else None
    return bool(run and run.status in TERMINAL and run.status != "completed")
