"""What the admin's shell needs from the packages above, which know about approvals. `wiring` sets these."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from identity.models import Account, Group, Role


class Loss(NamedTuple):
    """A change that may leave too few approvers. `make` must bear being called twice, as it is first rehearsed."""

    rows: Sequence[Account | Group | Role]  # the accounts that lose all they hold, and whatever loses holders
    make: Callable[[], object]


class Affected(NamedTuple):
    name: str
    url: str
    cause: str


class Impact(NamedTuple):
    """What a `Loss` would leave with too few approvers. The lists of steps hold the first few."""

    open_count: int
    open_steps: list[Affected]
    later_count: int
    later_steps: list[Affected]  # of requests under way
    unchecked: int  # requests under way that were too many to look through
    workflows: list[Affected]


# Changes nothing. None if enough approvers would remain everywhere.
impact_of: Callable[[Loss], Impact | None]
front_page: Callable[[HttpRequest], HttpResponse]
# The context that draws the menu: `menu`, and `here`, the entry that the page belongs to.
menu: Callable[[HttpRequest], dict[str, Any]]
