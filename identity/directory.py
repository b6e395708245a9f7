"""What a ref names, and who holds it. Always read afresh, so a change of membership counts at once."""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple, get_args

from identity import emails, sql

Kind = Literal["user", "group", "role"]
KINDS: tuple[Kind, ...] = get_args(Kind)


def ref_of(email: str | None, service_name: str | None) -> str:
    return f"user:{email}" if email else f"service:{service_name}"


class Member(NamedTuple):
    """The naming columns of an account."""

    id: int
    subject_id: str
    email: str | None
    service_name: str | None
    name: str

    @property
    def label(self) -> str:
        return self.name or self.email or self.service_name or ""

    @property
    def ref(self) -> str:
        return ref_of(self.email, self.service_name)

    def describe(self) -> dict[str, Any]:
        return {"subjectId": self.subject_id, "ref": self.ref, "name": self.label}


class Bound(NamedTuple):
    """A ref tied to its row."""

    kind: Kind
    id: int
    ref: str  # in its usual spelling, such as group:finance


MEMBER_COLUMNS = "a.id, a.subject_id, a.email, a.service_name, a.name"
HAS_REQUESTER_POLICY = """a.must_name_requester
    OR EXISTS (SELECT 1 FROM identity_account_standing_requesters WHERE from_account_id = a.id)"""

# The one definition of holding: (ref_id, account_id) pairs for each kind of ref.
_HOLDINGS: dict[Kind, str] = {
    "user": "SELECT id AS ref_id, id AS account_id FROM identity_account",
    "group": "SELECT group_id AS ref_id, account_id FROM identity_account_groups",
    "role": """SELECT content_object_id AS ref_id, user_id AS account_id FROM identity_roleusergrant
        UNION ALL SELECT g.content_object_id, m.account_id
        FROM identity_rolegroupgrant g JOIN identity_account_groups m ON m.group_id = g.group_id""",
}
_ACTIVE = "JOIN identity_account a ON a.id = h.account_id AND a.is_active"
_COVER_HOLDS = """c.ends_at > %s AND c.starts_at <= %s
    AND EXISTS (SELECT 1 FROM identity_account d WHERE d.id = c.deputy_id AND d.is_active)"""
_PREFIXES: dict[Kind, tuple[str, ...]] = {"user": ("user:",), "group": ("group:", "grp:"), "role": ("role:",)}


def key_of(kind: Kind, ref: str) -> str:
    """A ref may be written with or without its prefix, and in any letter case."""
    key = ref.strip().lower()
    return next((key.removeprefix(prefix) for prefix in _PREFIXES[kind] if key.startswith(prefix)), key)


def bind_any(ref: str) -> list[Bound]:
    """All that a ref of no stated kind could name."""
    return [bound for kind in KINDS if (bound := bind(kind, ref))]


def by_email(addresses: Collection[str]) -> dict[str, int]:
    """Each address, as it is given, with the id of the person who has it."""
    spelt = {address: emails.spellings(address) for address in addresses}
    wanted, found = [spelling for each in spelt.values() for spelling in each], dict[str, int]()
    for start in range(0, len(wanted), 500):
        chunk = wanted[start : start + 500]
        found.update(sql.fetch(f"SELECT email, id FROM identity_account WHERE email IN ({sql.slots(chunk)})", chunk))
    return {address: found[one] for address, each in spelt.items() for one in reversed(each) if one in found}


def bind(kind: Kind, ref: str) -> Bound | None:
    """The row that `ref` names."""
    key = key_of(kind, ref)
    if kind == "user":
        column = "service_name" if key.startswith("service:") else "email" if "@" in key else "subject_id"
        for value in emails.spellings(key) if column == "email" else [key.removeprefix("service:")]:
            if rows := sql.fetch(f"SELECT {MEMBER_COLUMNS} FROM identity_account a WHERE a.{column} = %s", [value]):
                return Bound(kind, rows[0][0], Member(*rows[0]).ref)
        return None
    primary_key = "group_ptr_id" if kind == "group" else "id"
    rows = sql.fetch(f"SELECT {primary_key} FROM identity_{kind} WHERE key = %s", [key])
    return Bound(kind, rows[0][0], f"{kind}:{key}") if rows else None


def holders(refs: Iterable[Bound], among: Collection[int] = ()) -> dict[int, Bound]:
    """The ids of the active accounts that hold any of `refs`, each with the first ref that it holds.

    With `among`, only those accounts are looked at, so the size of a group does not matter.
    """
    found: dict[int, Bound] = {}
    for ref in refs:
        for (account_id,) in sql.fetch(f"SELECT a.id {_holding(ref.kind, among)}", [ref.id, *among]):
            found.setdefault(account_id, ref)
    return found


def holders_and_covers(
    refs: Iterable[Bound], among: Collection[int] = ()
) -> tuple[dict[int, Bound], list[tuple[int, int]]]:
    """`holders`, and the `covers` for them, with one statement for each ref."""
    found: dict[int, Bound] = {}
    covering, now = {}, sql.now()
    for ref in refs:
        away = _holding(ref.kind, among, f"LEFT JOIN identity_cover c ON c.absent_id = a.id AND {_COVER_HOLDS}")
        for holder, cover, deputy in sql.fetch(f"SELECT a.id, c.id, c.deputy_id {away}", [now, now, ref.id, *among]):
            found.setdefault(holder, ref)
            if cover:
                covering[cover] = deputy, holder
    return found, [covering[cover] for cover in sorted(covering)]


def some_holders(ref: Bound, limit: int) -> set[int]:
    """Up to `limit` active holders, for checks that should not cost more in a large group."""
    return {row[0] for row in sql.fetch(f"SELECT DISTINCT a.id {_holding(ref.kind)} LIMIT %s", [ref.id, limit])}


def _holding(kind: Kind, among: Collection[int] = (), join: str = "") -> str:
    only = f"AND h.account_id IN ({sql.slots(among)})" if among else ""
    return f"FROM ({_HOLDINGS[kind]}) h {_ACTIVE} {join} WHERE h.ref_id = %s {only}"


def held_by(account_id: int) -> set[tuple[Kind, int]]:
    """The kind and row id of everything that an active account holds, itself included."""
    arms = (
        f"SELECT '{kind}', h.ref_id FROM ({pairs}) h {_ACTIVE} WHERE h.account_id = %s"
        for kind, pairs in _HOLDINGS.items()
    )
    return set(sql.fetch(" UNION ALL ".join(arms), [account_id] * len(_HOLDINGS)))


def holds_any(account_id: int, refs: Iterable[str]) -> bool:
    """Refs of no stated kind. A bare key that names both a group and a role stands for neither."""
    return bool(holders([found[0] for found in map(bind_any, refs) if len(found) == 1], among=[account_id]))


def holds_role(account_id: int, *keys: str) -> bool:
    statement = f"""SELECT 1 FROM ({_HOLDINGS["role"]}) h {_ACTIVE} JOIN identity_role r ON r.id = h.ref_id
        WHERE h.account_id = %s AND r.key IN ({sql.slots(keys)}) LIMIT 1"""
    return bool(sql.fetch(statement, [account_id, *keys]))


def covers(*, deputy: int | None = None, absent: Collection[int] = ()) -> list[tuple[int, int]]:
    """The deputy and the absent person of each cover that holds now, for one deputy or for some absentees."""
    ids, column = ([deputy], "deputy_id") if deputy else (list(absent), "absent_id")
    if len(ids) > 500:  # there are fewer covers than that
        return [pair for pair in _covers("TRUE", []) if pair[1] in absent]
    return _covers(f"{column} IN ({sql.slots(ids)})", ids) if ids else []


def _covers(condition: str, params: list[int]) -> list[tuple[int, int]]:
    now = sql.now()
    select = f"SELECT deputy_id, absent_id FROM identity_cover c WHERE {_COVER_HOLDS} AND {condition} ORDER BY c.id"
    return sql.fetch(select, [now, now, *params])


def members(ids: Collection[int]) -> dict[int, Member]:
    if not ids:
        return {}
    rows = sql.fetch(f"SELECT {MEMBER_COLUMNS} FROM identity_account a WHERE a.id IN ({sql.slots(ids)})", list(ids))
    return {row[0]: Member(*row) for row in rows}


def requester_policy(account_id: int) -> tuple[bool, list[int]]:
    """Whether a service must send `requestedBy`, and the people who always count as its requesters."""
    rows = sql.fetch(
        """SELECT a.must_name_requester, s.to_account_id FROM identity_account a
        LEFT JOIN identity_account_standing_requesters s ON s.from_account_id = a.id WHERE a.id = %s""",
        [account_id],
    )
    return bool(rows[0][0]), [person for _, person in rows if person is not None]
