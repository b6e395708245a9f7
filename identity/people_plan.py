"""Works out what a file of people would change. People are given by email, and groups and roles by key."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

from django.core.exceptions import ValidationError

from identity import actions, emails, grants
from identity.actions import K, Membership
from identity.managers import describe_circle, find_circle
from identity.models import Account, Group, Role, RoleUserGrant
from identity.people_file import PeopleFile

MAX_ERRORS_SHOWN = 50
FEW_LEAVERS = 10  # more than these, and than a quarter of everyone, suggests the wrong file

Pairs = list[tuple[str, str]]


@dataclass
class Removals:
    """What is held here and is no longer in the file."""

    people: list[str] = field(default_factory=list)
    memberships: Pairs = field(default_factory=list)
    holdings: Pairs = field(default_factory=list)
    managers: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(self.counts.values())

    @property
    def counts(self) -> dict[str, int]:
        return {
            "people deactivated": len(self.people),
            "memberships removed": len(self.memberships),
            "roles withdrawn": len(self.holdings),
            "managers cleared": len(self.managers),
        }

    @cached_property
    def differences(self) -> list[tuple[str, list[str]]]:
        return _by_ref(
            [(email, "No longer in the file") for email in self.people]
            + [(email, f"No longer in group:{key}") for email, key in self.memberships]
            + [(email, f"No longer has role:{key}") for email, key in self.holdings]
            + [(email, "No longer has a manager") for email in self.managers]
        )


def _by_ref(changes: Pairs) -> list[tuple[str, list[str]]]:
    found = defaultdict(list)
    for email, words in changes:
        found[f"user:{email}"].append(words)
    return list(found.items())


@dataclass
class Plan:
    groups: list[Group]
    roles: list[Role]
    people: dict[str, Account]  # everyone who exists already
    listed: list[str]
    created: Pairs  # with their names
    renamed: Pairs
    memberships: Pairs
    holdings: Pairs
    managers: Pairs
    removals: Removals = field(default_factory=Removals)
    spared_admins: list[str] = field(default_factory=list)
    former_admins: set[str] = field(default_factory=set)  # those who are none after the removals

    @property
    def counts(self) -> dict[str, int]:
        known = (self.people[email] for email in self.listed if email in self.people)
        return {
            "groups created": len(self.groups),
            "roles created": len(self.roles),
            "people left deactivated": sum(not person.is_active for person in known),
            "people renamed": len(self.renamed),
            "people created": len(self.created),
            "memberships added": len(self.memberships),
            "roles granted": len(self.holdings),
            "managers set": len(self.managers),
        }

    @cached_property
    def changes(self) -> list[tuple[str, list[str]]]:
        """Each ref that changes, with its changes in words. Removals are apart."""
        return [(row.ref, [f'New {row.ref_kind} "{row.label}"']) for row in (*self.groups, *self.roles)] + _by_ref(
            [(email, f'Renamed from "{self.people[email].name}" to "{name}"') for email, name in self.renamed]
            + [(email, f'New person "{name}"' if name else "New person") for email, name in self.created]
            + [(email, f"Joins group:{key}") for email, key in self.memberships]
            + [(email, f"Gets role:{key}") for email, key in self.holdings]
            + [(email, f"Reports to {manager}") for email, manager in self.managers]
        )

    @cached_property
    def new_admins(self) -> list[str]:
        return sorted(_admins_by(self.memberships, self.holdings))

    @cached_property
    def headcount(self) -> int:
        return sum(person.is_active for person in self.people.values())

    @property
    def deactivates_many(self) -> bool:
        return len(self.removals.people) > max(FEW_LEAVERS, self.headcount / 4)

    @cached_property
    def digest(self) -> str:
        """The same for two plans exactly if their previews list the same changes."""
        return hashlib.sha256(repr((self.changes, self.new_admins, self.removals.differences)).encode()).hexdigest()


class _Names(Generic[K]):
    """Finds the group or role that a cell means, by ref, key or label, and drafts it if there is none."""

    def __init__(self, model: type[K]) -> None:
        self.model: type[K] = model
        self.by_key: dict[str, K] = {}
        self.by_label: dict[str, list[K]] = defaultdict(list)
        self.found: dict[str, K] = {}
        self.drafts: list[K] = []
        for row in model.objects.all():
            self._note(row)

    def _note(self, row: K) -> None:
        self.by_key[row.key] = row
        self.by_label[unicodedata.normalize("NFC", row.label).casefold()].append(row)

    def get(self, text: str) -> K:
        if text not in self.found:
            self.found[text] = self._find(text)
        return self.found[text]

    def _find(self, text: str) -> K:
        kind = self.model.ref_kind
        label = re.sub(r"(?i)^(group|grp): *" if kind == "group" else r"(?i)^role: *", "", text)
        if label.lower() in self.by_key:
            return self.by_key[label.lower()]
        labelled = self.by_label[label.casefold()]
        if len(labelled) > 1:
            raise ValidationError(f'"{text}" could be {" or ".join(row.ref for row in labelled)}. Write the ref.')
        if labelled:
            return labelled[0]
        if re.search(r"[,;:]", label):
            raise ValidationError(f'"{text}" is not one {kind}. List several with |, and keep groups and roles apart.')
        if not any(each.isalnum() for each in label):
            raise ValidationError(f'"{text}" is no name for a {kind}. Leave the cell empty for none.')
        plain = "".join(c for c in unicodedata.normalize("NFKD", label.casefold()) if not unicodedata.combining(c))
        key = re.sub(r"[^a-z0-9._]+", "-", plain).strip("-.")
        # "C++" and "C#" both give the key c, and must not become one group. Nor must two names that sound alike.
        if re.search(r"[^a-z0-9._ -]", plain) and (key in self.by_key or not plain.isascii()):
            key = actions.free_key(self.model, label, besides=self.by_key)
        if key not in self.by_key:
            try:
                self._note(actions.draft_keyed(self.model, key=key, label=label))
            except ValidationError as error:
                raise ValidationError(f'"{text}": {error.messages[0]}') from error
            self.drafts.append(self.by_key[key])
        return self.by_key[key]


class _Listing:
    """What the file says, with each person under the spelling of their email that is stored."""

    def __init__(self, file: PeopleFile, people: dict[str, Account]) -> None:
        self.people, self.groups, self.roles = people, _Names(Group), _Names(Role)
        self.errors = list(file.errors)
        self.names: dict[str, str] = {}
        self.managers: dict[str, str] = {}
        self.row_of: dict[str, int] = {}
        self.memberships: Pairs = []
        self.holdings: Pairs = []
        self._spelling = {emails.canonical(email): email for email in people}
        rows = [(self._spelt(row.email), row) for row in file.rows]
        for email, row in rows:
            self.row_of.setdefault(email, row.number)
            self.names[email] = self.names.get(email) or row.name
        for email, row in rows:
            try:
                if row.name and row.name != self.names[email]:
                    raise ValidationError(f'An earlier row calls {email} "{self.names[email]}".')
                self.memberships += [(email, self.groups.get(text).key) for text in row.groups]
                self.holdings += [(email, self.roles.get(text).key) for text in row.roles]
                if row.manager and (manager := self._manager(row.manager)) != self.managers.setdefault(email, manager):
                    raise ValidationError(f"An earlier row gives {email} the manager {self.managers[email]}.")
            except ValidationError as error:
                self.errors.append((row.number, error.messages[0]))

    def _spelt(self, email: str) -> str:
        return email if email in self.people else self._spelling.setdefault(emails.canonical(email), email)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        stored = {email: person.name for email, person in self.people.items() if person.is_active}
        for email, name in (stored | {email: name for email, name in self.names.items() if name}).items():
            found[name.casefold()].append(email)
        return found

    def _manager(self, cell: str) -> str:
        if "@" in cell:
            email = self._spelt(emails.tidy(cell.rpartition("<")[2].removesuffix(">").removeprefix("user:")))
            found = [email] if email in self.names or email in self.people else []
        else:
            found = self._by_name.get(cell.casefold(), [])
        if len(found) > 1:
            raise ValidationError(f'The manager "{cell}" could be {" or ".join(found[:5])}. Write the email.')
        if not found:
            raise ValidationError(f'The manager "{cell}" is neither in the file nor known here.')
        return found[0]


class _Scim:
    """What a directory keeps up to date, and so a file leaves alone."""

    def __init__(self) -> None:
        user = "identities__scim_user"
        theirs = Account.objects.filter(**{f"{user}__connection__enabled": True})
        rows = list(theirs.values_list("email", f"{user}__manager_value"))
        self.people = {email for email, _ in rows}
        self.with_manager = {email for email, manager in rows if manager}
        self.memberships = set(theirs.values_list("email", f"{user}__memberships__group__group__key"))


def plan(file: PeopleFile) -> Plan:
    """Changes nothing. If any row is bad, raises `ValidationError` with a message for each."""
    everyone = Account.objects.filter(kind=Account.Kind.PERSON).order_by("email")
    columns = ("email", "name", "is_active", "subject_id", "service_name", "kind", "manager")
    people = {person.email or "": person for person in everyone.only(*columns)}
    said, scim = _Listing(file, people), _Scim()
    email_of = {person.pk: email for email, person in people.items()}
    managers = {email: email_of[person.manager_id] for email, person in people.items() if person.manager_id}
    new_managers = {
        email: manager
        for email, manager in said.managers.items()
        if manager != managers.get(email) and email not in scim.with_manager
    }
    unmanaged = [
        email
        for email in (managers if "manager" in file.columns else ())
        if email in said.names and email not in said.managers and email not in scim.with_manager
    ]
    if circle := find_circle(managers | dict.fromkeys(unmanaged) | new_managers):
        said.errors.append((min(said.row_of[e] for e in circle if e in new_managers), describe_circle(circle)))
    if said.errors:
        shown = [f"Row {number}: {message}" for number, message in sorted(said.errors)[:MAX_ERRORS_SHOWN]]
        more = [f"There are {len(said.errors) - len(shown)} more errors."] if len(said.errors) > len(shown) else []
        raise ValidationError(["Nothing was imported.", *shown, *more])

    members: set[Any] = set(Membership.objects.values_list("account__email", "group__details__key"))
    holders: set[Any] = set(RoleUserGrant.objects.values_list("user__email", "content_object__key"))
    todo = Plan(
        said.groups.drafts,
        said.roles.drafts,
        people,
        listed=list(said.names),
        created=[(email, name) for email, name in said.names.items() if email not in people],
        renamed=[
            (email, name)
            for email, name in said.names.items()
            if email in people and name not in ("", people[email].name) and email not in scim.people
        ],
        memberships=[pair for pair in dict.fromkeys(said.memberships) if pair not in members],
        holdings=[pair for pair in dict.fromkeys(said.holdings) if pair not in holders],
        managers=list(new_managers.items()),
    )

    def unlisted(column: str, held: set[tuple[str, str]], listed: Pairs) -> Pairs:
        spoken_of = held.difference(listed) if column in file.columns else ()
        return sorted(pair for pair in spoken_of if pair[0] in said.names)

    todo.removals = Removals(
        [e for e, person in people.items() if person.is_active and e not in said.names and e not in scim.people],
        unlisted("groups", members - scim.memberships, said.memberships),
        unlisted("roles", holders, said.holdings),
        unmanaged,
    )
    _spare_the_last_admins(todo, members, holders)
    return todo


def _admins_by(memberships: Pairs | set[tuple[str, str]], holdings: Pairs | set[tuple[str, str]]) -> set[str]:
    groups = _admin_groups()
    return {email for email, key in holdings if key == "admin"} | {email for email, key in memberships if key in groups}


def _admin_groups() -> set[str]:
    return {group.key for group in grants.groups_holding(Role.objects.get(key="admin"))}


def _spare_the_last_admins(todo: Plan, members: set[tuple[str, str]], holders: set[tuple[str, str]]) -> None:
    """Someone whom this file creates does not count, since they cannot sign in yet."""
    gone = todo.removals
    active = {email for email, person in todo.people.items() if person.is_active}
    after = _admins_by(
        members.union(todo.memberships).difference(gone.memberships),
        holders.union(todo.holdings).difference(gone.holdings),
    )
    before, after = _admins_by(members, holders) & active, after & active.difference(gone.people)
    if after:
        todo.former_admins = before - after
        return
    spared, groups = before, _admin_groups()
    todo.spared_admins = sorted(spared)
    gone.people = [email for email in gone.people if email not in spared]
    gone.memberships = [(email, key) for email, key in gone.memberships if not (email in spared and key in groups)]
    gone.holdings = [(email, key) for email, key in gone.holdings if not (email in spared and key == "admin")]
