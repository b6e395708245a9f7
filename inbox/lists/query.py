"""The view, search, filters and order that a list's address asks for."""

import re
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from identity.callers import Caller
from inbox.lists import snoozing
from openwop_host.engine.tally import GRANTS
from openwop_host.runs import eligibility, listing
from openwop_host.runs.listing import Listing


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
        "decided", _("Decided"), _("Decided by you"), _("You have not voted yet"), _("Each vote adds its request here.")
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
        _("To put requests aside for a while, select them in your inbox and choose “Snooze”."),
    ),
}
SORTS = {"newest": _("Newest first"), "oldest": _("Oldest first"), "amount": _("Largest amount first")}
DUE = {"24": _("Within a day"), "168": _("Within a week")}
OUTCOMES = {
    "open": (_("Open"), [""]),
    "approved": (_("Approved"), GRANTS),
    "rejected": (_("Rejected"), ["rejected", "changes_requested", "timeout"]),
    "other": (_("Answered, withdrawn or not needed"), ["answered", "cancelled", "not_needed"]),
}
CURSOR = re.compile(r"[0-9a-f-]{1,100}")
_UNKNOWN = _("The address has a “%(name)s” that this list does not know, so it was left out.")
_PARAMETERS = {
    "view": ("|".join(TABS), _UNKNOWN),
    "q": (r"(?=.{1,200}\Z)[^\s\0]+(\s+[^\s\0]+){0,9}", _("A search can have up to 10 words and 200 characters.")),
    "sort": ("|".join(SORTS), _UNKNOWN),
    "through": (r"(user|group|role):[0-9]{1,18}", _UNKNOWN),
    "due": ("|".join(DUE), _UNKNOWN),
    "outcome": ("|".join(OUTCOMES), _UNKNOWN),
    "min": (r"-?[0-9]{1,30}(\.[0-9]{1,18})?", _("Write the least amount as a plain number, such as 1250.50.")),
    "batch": (r"[0-9a-f]{32}", _UNKNOWN),
    "start": (CURSOR.pattern, _UNKNOWN),
}
_FILTERS = ("through", "due", "outcome", "min")


class Query:
    def __init__(self, caller: Caller, parameters: QueryDict) -> None:
        self.caller = caller
        self.given: dict[str, str] = {}
        self.problems: list[str] = []
        for name, (pattern, problem) in _PARAMETERS.items():
            value = str(parameters.get(name, "")).strip()
            if value and re.fullmatch(pattern, value):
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
        if not self.is_cursor(self.given.get("start", "")):
            self.given.pop("start", None)
        self.filters = sum(name in self.given for name in _FILTERS)
        self.is_narrowed = bool(self.filters or "q" in self.given)
        self.reads_everything = self.is_narrowed or "sort" in self.given
        self.holdings = eligibility.holdings(caller.id)

    def is_cursor(self, text: str) -> bool:
        by_vote = self.view == "decided" and "sort" not in self.given
        return bool(re.fullmatch(r"[0-9]{1,18}" if by_vote else CURSOR, text))

    @cached_property
    def listing(self) -> Listing:
        given, caller = self.given, self.caller
        kind, __, key = given.get("through", "").partition(":")
        through = (kind, int(key)) if key else None
        found = Listing(caller, self.tab.source, given.get("sort", ""), through, holdings=self.holdings)
        if "batch" in given:
            found.clauses.append(found.in_batch(given["batch"]))
        if self.can_decide:
            found.clauses.append(snoozing.asleep(caller) if self.view == "snoozed" else snoozing.awake(caller))
        if "due" in given:
            found.clauses.append(listing.due_within(int(given["due"]) * snoozing.HOUR))
        if "outcome" in given:
            found.clauses.append(listing.ended_as(OUTCOMES[given["outcome"]][1]))
        if "min" in given:
            found.clauses.append(listing.at_least(given["min"]))
        if "q" in given:
            found.clauses += listing.matching(given["q"])
        return found

    def string(self, **changes: str) -> str:
        """What follows the path in an address. An empty change takes that parameter out."""
        kept = {name: value for name, value in (self.given | changes).items() if value}
        return f"?{urlencode(kept)}" if kept else ""

    def list_url(self, **changes: str) -> str:
        return reverse("inbox:list") + self.string(**changes)
