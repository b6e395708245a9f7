"""The people, groups, roles and tables of this installation, as routing asks about them."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from identity import directory, sql
from identity.directory import MEMBER_COLUMNS, Bound, Kind, Member
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.values import loads
from openwop_host.runs.routing import Router

_KINDS: dict[str, Kind] = {"user": "user", "group": "group", "grp": "group", "role": "role"}
_ACCOUNT = f"SELECT {MEMBER_COLUMNS} FROM identity_account a"
# A router lasts for one call or job, in which a batch asks about the same people and rows again and again.
_answers: WeakKeyDictionary[Router, dict[tuple[Any, ...], list[Any]]] = WeakKeyDictionary()


def party_of(member: Member) -> Party:
    return Party("user", member.ref, f"user:{member.subject_id}", member.label)


class Directory:
    """An `Organisation` for one request. `barred` are those who cannot approve it."""

    def __init__(self, router: Router | None = None, barred: set[int] | None = None) -> None:
        self.router, self.barred = router or Router(), barred or set()
        self._bound: dict[str, Bound] = {}

    def _fetch(self, statement: str, *params: Any) -> list[Any]:
        known = _answers.setdefault(self.router, {})
        if (statement, params) not in known:
            known[statement, params] = sql.fetch(statement, params)
        return known[statement, params]

    def member(self, account_id: int) -> Member:
        return Member(*self._fetch(f"{_ACCOUNT} WHERE a.id = %s", account_id)[0])

    def person(self, account_id: int) -> Party:
        return self._met(self.member(account_id))

    def _met(self, member: Member) -> Party:
        party = party_of(member)
        self._bound[party.key] = Bound("user", member.id, member.ref)
        return party

    def find(self, ref: str) -> Party | None:
        """A bare key that names both a group and a role names neither."""
        kind = _KINDS.get(ref.strip().lower().partition(":")[0]) or ("user" if "@" in ref else None)
        found = [bound for each in ([kind] if kind else directory.KINDS) if (bound := self.router.bind(each, ref))]
        if len(found) != 1:
            return None
        kind, row_id, usual = found[0]
        if kind == "user":
            return self.person(row_id)
        key = "group_ptr_id" if kind == "group" else "id"
        labels = self._fetch(f"SELECT label FROM identity_{kind} WHERE {key} = %s", row_id)
        return Party(kind, usual, usual, (labels and labels[0][0]) or usual)

    def bind(self, parties: Sequence[Party]) -> list[Bound]:
        """A group or role that has been deleted since is left out."""
        found = (self._bound.get(party.key) or self.router.bind(_KINDS[party.kind], party.key) for party in parties)
        return [bound for bound in found if bound]

    def manager(self, person: Party) -> Party | None:
        above = "(SELECT manager_id FROM identity_account WHERE subject_id = %s)"
        found = self._fetch(f"{_ACCOUNT} WHERE a.id = {above}", person.key.removeprefix("user:"))
        return self._met(Member(*found[0])) if found else None

    def holds(self, person: Party, parties: Sequence[Party]) -> bool:
        among = [bound.id for bound in self.bind([person])]
        return person in parties or bool(among and directory.holders(self.bind(parties), among))

    def row(self, table: str, key: str) -> dict[str, str] | None:
        found = self._fetch(
            """SELECT CAST(t.columns AS text), r.cells FROM policies_tablerow r
            JOIN policies_table t ON t.name = r.table_id WHERE r.table_id = %s AND r.key = %s""",
            table,
            fold(key),
        )
        return dict(zip(map(fold, loads(found[0][0])), loads(found[0][1]), strict=True)) if found else None

    def people(self, parties: Sequence[Party], wanted: int) -> set[int]:
        return self.router.some_voters(self.bind(parties), self.barred, wanted)
