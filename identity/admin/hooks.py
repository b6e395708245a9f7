"""What our pages need from the packages above, which know about approvals and mail. `wiring` sets these."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import URLPattern

from identity.models import Account, Group, Role


class Loss(NamedTuple):
    """A change that may leave too few approvers. `make` must bear being called twice, as it is first rehearsed."""

    rows: Sequence[Account | Group | Role]  # the accounts that lose all they hold, and whatever loses holders
    make: Callable[[], object]


class Casualty(NamedTuple):
    name: str
    url: str
    cause: str


class Stranded(NamedTuple):
    item_count: int
    items: list[Casualty]  # the first few
    workflows: list[Casualty]


# Changes nothing. None if nothing would be stranded.
stranded_by: Callable[[Loss], Stranded | None]
# Mails each of them a set-password link or, when mail is off, returns the links as a download.
invite: Callable[[Account, QuerySet[Account]], HttpResponse | None]
# More pages under the list of people.
people_urls: list[URLPattern]
