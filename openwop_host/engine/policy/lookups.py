"""What routing asks about people and tables, and the record of the answers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import msgspec

from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import Json

NAME_COLUMNS = ("name", "label")  # the first of these that a table has says what a row is called


class Party(msgspec.Struct, frozen=True):
    """A person, group or role."""

    kind: str
    ref: str  # as approvers and clients see it
    key: str  # a ref that means the same one for good, which an email may not
    name: str


class Organisation(Protocol):
    def find(self, ref: str) -> Party | None: ...

    def manager(self, person: Party) -> Party | None: ...

    def holds(self, person: Party, parties: Sequence[Party]) -> bool: ...

    def row(self, table: str, key: str) -> dict[str, str] | None:
        """Its cells by folded heading, the key first."""

    def people(self, parties: Sequence[Party], wanted: int) -> set[int]:
        """Who could approve this request through them now: all, or at least `wanted`."""


class Lookups:
    """Asks each thing once in the life of a request. `used` goes in the log, and comes back as `recorded`."""

    def __init__(self, policy: Policy, organisation: Organisation, recorded: Json) -> None:
        self._policy, self._organisation, self._recorded = policy, organisation, recorded
        self.used: Json = {}

    def _answer(self, question: str, ask: Callable[[], Any]) -> Any:
        if question not in self.used:
            self.used[question] = self._recorded[question] if question in self._recorded else msgspec.to_builtins(ask())
        return self.used[question]

    def find(self, ref: str) -> Party | None:
        found = self._answer(f"ref {ref.strip().lower()}", lambda: self._organisation.find(ref))
        return Party(**found) if found else None

    def find_all(self, refs: Iterable[str]) -> list[Party]:
        return list(dict.fromkeys(filter(None, map(self.find, refs))))

    def manager(self, person: Party | None) -> Party | None:
        found = person and self._answer(f"manager of {person.key}", lambda: self._organisation.manager(person))
        return Party(**found) if found else None

    def holds(self, person: Party, parties: Sequence[Party]) -> bool:
        question = f"{person.key} in {' '.join(party.key for party in parties)}"
        return self._answer(question, lambda: self._organisation.holds(person, parties))

    def row(self, table: str, key: str) -> dict[str, str] | None:
        """Only its name and the columns that the policy routes by, since the requester can read the log."""

        def ask() -> dict[str, str] | None:
            cells, wanted = self._organisation.row(table, key), {*NAME_COLUMNS, *map(fold, self._policy.tables[table])}
            return None if cells is None else {column: cell for column, cell in cells.items() if column in wanted}

        return self._answer(f"row {fold(key)} of {table}", ask)


def refs_in_cell(cell: str) -> list[str]:
    return [ref.strip() for ref in cell.split("|") if ref.strip()]


def row_name(cells: dict[str, str]) -> str:
    return next((cells[column] for column in NAME_COLUMNS if cells.get(column)), "")
