"""Who reports to whom. `actions.set_managers` changes it."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from identity.models import Account

T = TypeVar("T", bound=Hashable)


def stored_managers(ids: Iterable[int]) -> dict[int, tuple[int | None, str | None]]:
    """The id and the ref of each of these people's manager."""
    wanted, found = list(ids), dict[int, tuple[int | None, str | None]]()
    for start in range(0, len(wanted), 900):
        rows = Account.objects.filter(pk__in=wanted[start : start + 900]).values_list("pk", "manager", "manager__email")
        found |= {pk: (manager, email and f"user:{email}") for pk, manager, email in rows}
    return found


def with_those_above(managers: Mapping[int, int | None]) -> dict[int, int | None]:
    """Adds to these people's managers, by id, the stored managers of everyone above them."""
    found = dict(managers)
    above = set(found.values())
    while unread := {pk for pk in above if pk and pk not in found}:
        level = {pk: manager for pk, (manager, _) in stored_managers(unread).items()}
        found |= level
        above = set(level.values())
    return found


def find_circle(managers: Mapping[T, T | None]) -> list[T]:
    """People of whom each reports to the next, and the last to the first. Empty if there are none."""
    cleared: set[T] = set()
    for start in managers:
        path: dict[T, int] = {}
        person: T | None = start
        while person is not None and person not in cleared:
            if person in path:
                return list(path)[path[person] :]
            path[person] = len(path)
            person = managers.get(person)
        cleared.update(path)
    return []


def describe_circle(emails: list[str]) -> str:
    shown = emails if len(emails) <= 6 else [*emails[:5], "…"]
    return f"That would make a circle of managers: {' → '.join([*shown, emails[0]])}."
