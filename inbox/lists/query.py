"""The view, search, filters and order that a list's address asks for."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from identity.callers import Caller
from inbox.fields import money
from inbox.lists import prompts, snoozing
from inbox.lists.sifting import SiftedListing
from openwop_host.runs import catalogue, eligibility, listing, searching
from openwop_host.runs.listing import Listing
from openwop_host.runs.models import Workflow


class Tab(NamedTuple):
    source: listing.View
    label: Any
    heading: Any
    empty: Any
    advice: Any


TABS = {
    "": Tab(
        "pending",
        _("For me"),
        _("Waiting for you"),
        _("Nothing is waiting for you"),
        _(
            "Requests appear here when they are addressed to you, one of your groups or a role that you hold. "
            "If you expect one, someone else may have decided it, or an admin may need to add you to its group."
        ),
    ),
    "others": Tab(
        "voted",
        _("With others"),
        _("Waiting for others"),
        _("Nothing is waiting for others"),
        _("A request stays here after your vote, until enough others have voted."),
    ),
    "info": Tab(
        "watched",
        _("For information"),
        _("For your information"),
        _("Nothing to follow"),
        _("Open requests appear here when you are in their audience, or could override them."),
    ),
    "decided": Tab(
        "decided",
        _("Decided"),
        _("Decided by you"),
        _("You have not voted yet"),
        _("Each request that you or your stand-in vote on appears here."),
    ),
    "mine": Tab(
        "requested",
        _("My requests"),
        _("Your requests"),
        _("You have made no requests"),
        _("Choose “New request” to make one. Those that a program makes on your behalf appear here too."),
    ),
    "snoozed": Tab(
        "pending",
        _("Snoozed"),
        _("Snoozed"),
        _("Nothing is snoozed"),
        _("To put a request aside for a while, open it and choose “Snooze”."),
    ),
}
SORTS = {"newest": _("Newest first"), "oldest": _("Oldest first"), "amount": _("Largest amount first")}
DUE = {"24": _("Within a day"), "168": _("Within a week")}
OUTCOMES = {
    "open": (_("Open"), ["pending"]),
    "approved": (_("Approved"), ["approved"]),
    "rejected": (_("Not approved"), ["rejected", "changes_requested", "timed_out"]),
    "other": (_("Withdrawn or ended"), ["withdrawn", "failed", "no_decision"]),
}
CURSOR = re.compile(r"[0-9a-f-]{1,100}")
_UNKNOWN = _("The address has a “%(name)s” that this list does not know, so it was left out.")
_NOT_A_DATE = _("Write a date as year, month and day, such as 2030-12-31.")
_TOO_LONG = _("A name can have up to 200 characters.")
_AMOUNT, _NAME, _DATE = r"-?[0-9]{1,30}(\.[0-9]{1,18})?", r"[^\0]{1,200}", r"2[0-9]{3}-[0-9]{2}-[0-9]{2}"
_PARAMETERS = {
    "view": ("|".join(TABS), _UNKNOWN),
    "q": (r"(?=.{1,200}\Z)[^\s\0]+(\s+[^\s\0]+){0,9}", _("A search can have up to 10 words and 200 characters.")),
    "sort": ("|".join(SORTS), _UNKNOWN),
    "through": (r"(user|group|role):[0-9]{1,18}", _UNKNOWN),
    "due": ("|".join(DUE), _UNKNOWN),
    "outcome": ("|".join(OUTCOMES), _UNKNOWN),
    "min": (_AMOUNT, _("Write the least amount as a plain number, such as 1250.50.")),
    "max": (_AMOUNT, _("Write the largest amount as a plain number, such as 1250.50.")),
    "from": (_DATE, _NOT_A_DATE),
    "to": (_DATE, _NOT_A_DATE),
    "requester": (_NAME, _TOO_LONG),
    "workflow": (_NAME, _TOO_LONG),
    "by": ("stand-in", _UNKNOWN),
    "batch": (r"[0-9a-f]{32}", _UNKNOWN),
    "start": (CURSOR.pattern, _UNKNOWN),
}
FILTERS = ("through", "due", "outcome", "min", "max", "from", "to", "requester", "workflow", "by")


class Query:
    def __init__(self, caller: Caller, parameters: QueryDict) -> None:
        self.caller = caller
        self.given: dict[str, str] = {}
        self.problems: list[str] = []
        for name, (pattern, problem) in _PARAMETERS.items():
            value = str(parameters.get(name, "")).strip()
            if value and pattern == _AMOUNT and not re.fullmatch(pattern, value):
                with suppress(ValidationError):
                    value = money.read_number(value)
            if value and re.fullmatch(pattern, value) and (pattern != _DATE or _day(value)):
                self.given[name] = value
            elif value:
                self.problems.append(problem % {"name": name})
        self.view = self.given.get("view", "")
        self.tab = TABS[self.view]
        self.is_open = self.tab.source in listing.OPEN_VIEWS
        self.can_decide = self.tab.source == "pending"
        self.has_refs = self.tab.source in ("pending", "watched")
        self.given.pop("outcome" if self.is_open else "due", None)
        if not self.has_refs:
            self.given.pop("through", None)
        if self.view != "decided":
            self.given.pop("by", None)
        if not self.is_cursor(self.given.get("start", "")):
            self.given.pop("start", None)
        self.filters = sum(name in self.given for name in FILTERS)
        self.is_narrowed = bool(self.filters or "q" in self.given)
        self.reads_everything = self.is_narrowed or "sort" in self.given
        self.holdings = eligibility.holdings(caller.id)

    def is_cursor(self, text: str) -> bool:
        by_vote = self.view == "decided" and "sort" not in self.given
        return bool(re.fullmatch(r"[0-9]{1,18}" if by_vote else CURSOR, text))

    @cached_property
    def listing(self) -> Listing:
        """All that the list shows."""
        asked = prompts.sources(self.caller) if self.can_decide and "through" not in self.given else []
        return replace(self.votable, also=asked)

    @cached_property
    def votable(self) -> Listing:
        """Without the requests that are there only for a reply."""
        given, caller = self.given, self.caller
        kind, __, key = given.get("through", "").partition(":")
        through = (kind, int(key)) if key else None
        kind_of_list = SiftedListing if self.reads_everything else Listing
        found = kind_of_list(caller, self.tab.source, given.get("sort", ""), through, holdings=self.holdings)
        found.by_stand_in = "by" in given
        if "batch" in given:
            found.clauses.append(found.in_batch(given["batch"]))
        if self.can_decide:
            found.clauses.append(snoozing.asleep(caller) if self.view == "snoozed" else snoozing.awake(caller))
        if "due" in given:
            found.clauses.append(listing.due_within(int(given["due"]) * snoozing.HOUR))
        if "outcome" in given:
            found.clauses.append(listing.ended_as(OUTCOMES[given["outcome"]][1]))
        if given.keys() & {"min", "max"}:
            found.clauses += listing.amount_within(given.get("min"), given.get("max"))
        if given.keys() & {"from", "to"}:
            since, until = _midnight(given.get("from", "2000-01-01"), 0), _midnight(given.get("to", "2999-12-31"), 1)
            within = listing.closed_within if self.view == "decided" else listing.opened_within
            found.clauses.append(within(since, until))
        if "requester" in given:
            found.clauses.append(listing.asked_by(given["requester"]))
        if "workflow" in given:
            found.clauses.append(listing.of_workflows(_workflows_called(given["workflow"])))
        if "q" in given:
            found.words = listing.words_in(given["q"])
        return found

    def string(self, **changes: str) -> str:
        """What follows the path in an address. An empty change takes that parameter out."""
        kept = {name: value for name, value in (self.given | changes).items() if value}
        return f"?{urlencode(kept)}" if kept else ""

    def list_url(self, **changes: str) -> str:
        return reverse("inbox:list") + self.string(**changes)


def _day(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None


def _midnight(day: str, later: int) -> int:
    """In the reader's time zone."""
    start = datetime.combine(date.fromisoformat(day) + timedelta(later), time(), timezone.get_current_timezone())
    return int(start.timestamp() * 1000)


def _workflows_called(text: str) -> list[str]:
    stored = Workflow.objects.values_list("id", "current_id")
    names = {key: searching.fold(catalogue.compiled(digest).document.get("name", key)) for key, digest in stored}
    wanted = searching.fold(text)
    exactly = [key for key, name in names.items() if wanted in (name, searching.fold(key))]
    return exactly or [key for key, name in names.items() if wanted in name]
