"""Whose address it was. Entries name people by email, which can change and then go to somebody else."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from django.db.models import QuerySet

from identity import directory
from identity.models import AuditEntry


class Addresses:
    """Knows the changes of address among these entries, which must reach to the log's end."""

    def __init__(self, entries: QuerySet[AuditEntry]) -> None:
        self.moves: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        changes = entries.filter(action="person.changed", details__contains='"email"').order_by("id")
        for entry_id, text in changes.values_list("id", "details"):
            details = msgspec.json.decode(text)
            if "email" in details["before"]:
                self.moves[details["before"]["email"]].append((entry_id, details["after"]["email"]))

    def today(self, address: str, entry_id: int) -> str:
        """The present address of whoever had this one when that entry was written."""
        while move := next((move for move in self.moves.get(address, ()) if move[0] > entry_id), None):
            entry_id, address = move
        return address

    def owners(self, uses: Collection[tuple[str, int]]) -> dict[tuple[str, int], str]:
        """The subject id behind each address in an entry."""
        present = {use: self.today(*use) for use in uses}
        ids = directory.by_email(set(present.values()))
        people = directory.members(set(ids.values()))
        return {use: people[ids[address]].subject_id for use, address in present.items() if address in ids}
