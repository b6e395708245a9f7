"""Plans and applies a file of people. It adds and never removes."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError

from identity import actions, authority, grants
from identity.actions import K, Membership
from identity.models import Account, Group, Role, RoleUserGrant
from identity.people_file import PeopleFile

T = TypeVar("T")
Progress = Callable[[int, int], None]  # told how many changes are stored, and of how many

MAX_ERRORS_SHOWN = 50
STEP = 2000  # changes between two reports of progress


class _Names(Generic[K]):
    """Finds the group or role that a cell means, by ref, key or label, and drafts it if there is none."""

    def __init__(self, model: type[K]) -> None:
        self.model: type[K] = model
        self.by_key: dict[str, K] = {row.key: row for row in model.objects.all()}
        self.found: dict[str, K] = {}
        self.drafts: list[K] = []

    def get(self, text: str) -> K:
        if text not in self.found:
            self.found[text] = self._find(text)
        return self.found[text]

    def _find(self, text: str) -> K:
        kind = self.model.ref_kind
        label = re.sub(r"(?i)^(group|grp): *" if kind == "group" else r"(?i)^role: *", "", text)
        if label.lower() in self.by_key:
            return self.by_key[label.lower()]
        labelled = [row for row in self.by_key.values() if row.label.casefold() == label.casefold()]
        if len(labelled) > 1:
            raise ValidationError(f'"{text}" could be {" or ".join(row.ref for row in labelled)}. Write the ref.')
        if labelled:
            return labelled[0]
        if re.search(r"[,;:]", label):
            raise ValidationError(f'"{text}" is not one {kind}. List several with |, and keep groups and roles apart.')
        plain = "".join(c for c in unicodedata.normalize("NFKD", label.casefold()) if not unicodedata.combining(c))
        key = re.sub(r"[^a-z0-9._]+", "-", plain).strip("-.")
        # "C++" and "C#" both give the key c, and must not become one group.
        clashes = key in self.by_key and re.search(r"[^a-z0-9._ -]", plain)
        if not key or clashes or any(c.isalpha() and not c.isascii() for c in plain):
            raise ValidationError(f'"{text}" gives no key of its own. Create the {kind} at /admin/ with this label.')
        if key not in self.by_key:
            try:
                self.by_key[key] = actions.draft_keyed(self.model, key=key, label=label)
            except ValidationError as error:
                raise ValidationError(f'"{text}": {error.messages[0]}') from error
            self.drafts.append(self.by_key[key])
        return self.by_key[key]


@dataclass
class Plan:
    """What a file would change. People are given by email, and groups and roles by key."""

    groups: list[Group]
    roles: list[Role]
    known: dict[str, Account]
    created: list[tuple[str, str]]  # with their names
    renamed: list[tuple[str, str]]
    memberships: list[tuple[str, str]]
    holdings: list[tuple[str, str]]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "groups created": len(self.groups),
            "roles created": len(self.roles),
            "people left deactivated": sum(not person.is_active for person in self.known.values()),
            "people renamed": len(self.renamed),
            "people created": len(self.created),
            "memberships added": len(self.memberships),
            "roles granted": len(self.holdings),
        }

    @cached_property
    def changes(self) -> list[tuple[str, list[str]]]:
        """Each ref that changes, with its changes in words."""
        found = {row.ref: [f'New {row.ref_kind} "{row.label}"'] for row in (*self.groups, *self.roles)}
        for email, words in (
            *((email, f'Renamed from "{self.known[email].name}" to "{name}"') for email, name in self.renamed),
            *((email, f'New person "{name}"' if name else "New person") for email, name in self.created),
            *((email, f"Joins group:{key}") for email, key in self.memberships),
            *((email, f"Gets role:{key}") for email, key in self.holdings),
        ):
            found.setdefault(f"user:{email}", []).append(words)
        return list(found.items())

    @cached_property
    def new_admins(self) -> list[str]:
        groups = {group.key for group in grants.groups_holding(Role.objects.get(key="admin"))}
        direct = {email for email, key in self.holdings if key == "admin"}
        return sorted(direct | {email for email, key in self.memberships if key in groups})

    @property
    def digest(self) -> str:
        """The same for two plans exactly if their previews list the same changes."""
        return hashlib.sha256(repr((self.changes, self.new_admins)).encode()).hexdigest()


def plan(file: PeopleFile) -> Plan:
    """Changes nothing. If any row is bad, raises `ValidationError` with a message for each."""
    groups, roles = _Names(Group), _Names(Role)
    errors = list(file.errors)
    names: dict[str, str] = {}
    memberships: list[tuple[str, str]] = []
    holdings: list[tuple[str, str]] = []
    for row in file.rows:
        names[row.email] = names.get(row.email) or row.name
        if row.name and row.name != names[row.email]:
            errors.append((row.number, f'An earlier row calls {row.email} "{names[row.email]}".'))
        try:
            memberships += [(row.email, groups.get(text).key) for text in row.groups]
            holdings += [(row.email, roles.get(text).key) for text in row.roles]
        except ValidationError as error:
            errors.append((row.number, error.messages[0]))
    if errors:
        shown = [f"Row {number}: {message}" for number, message in sorted(errors)[:MAX_ERRORS_SHOWN]]
        more = [f"There are {len(errors) - len(shown)} more errors."] if len(errors) > len(shown) else []
        raise ValidationError(["Nothing was imported.", *shown, *more])

    known = Account.objects.only("email", "name", "is_active", "subject_id", "service_name").in_bulk(
        names, field_name="email"
    )
    members = set(Membership.objects.values_list("account__email", "group__details__key"))
    holders = set(RoleUserGrant.objects.values_list("user__email", "content_object__key"))
    return Plan(
        groups.drafts,
        roles.drafts,
        known,
        created=[(email, name) for email, name in names.items() if email not in known],
        renamed=[
            (email, name) for email, name in names.items() if email in known and name not in ("", known[email].name)
        ],
        memberships=[pair for pair in dict.fromkeys(memberships) if pair not in members],
        holdings=[pair for pair in dict.fromkeys(holdings) if pair not in holders],
    )


@authority.change()
def apply(
    *, actor: Account | None, file: PeopleFile, previewed: str | None = None, progress: Progress | None = None
) -> Counter[str]:
    """Counts what changed, or raises `ValidationError` and changes nothing. `previewed` is a plan's `digest`."""
    todo = plan(file)
    if previewed is not None and previewed != todo.digest:
        raise ValidationError("Nothing was imported: people or groups have changed since the preview. Check it again.")
    done, total = 0, sum(map(len, (todo.renamed, todo.created, todo.memberships, todo.holdings)))

    def in_steps(changes: list[T]) -> Iterator[list[T]]:
        nonlocal done
        for start in range(0, len(changes), STEP):
            yield (step := changes[start : start + STEP])
            done += len(step)
            if progress:
                progress(done, total)

    for draft in (*todo.groups, *todo.roles):
        actions.create_keyed(type(draft), actor=actor, key=draft.key, label=draft.label)  # type: ignore[type-var]
    groups, roles = Group.objects.in_bulk(field_name="key"), Role.objects.in_bulk(field_name="key")
    people = dict(todo.known)
    for step in in_steps(todo.renamed):
        actions.rename_people(actor=actor, names={people[email]: name for email, name in step})
    for step in in_steps(todo.created):
        people |= {email: Account(email=email, name=name, password=UNUSABLE_PASSWORD_PREFIX) for email, name in step}
        actions.create_people(actor=actor, people=[people[email] for email, _ in step])
    for step in in_steps(todo.memberships):
        actions.add_members(actor=actor, memberships=[(groups[key], people[email]) for email, key in step])
    for step in in_steps(todo.holdings):
        actions.grant_roles(actor=actor, grants=[(roles[key], people[email]) for email, key in step])
    return Counter(todo.counts)


def summary(counts: dict[str, int]) -> list[str]:
    return [f"{change.capitalize()}: {count}" for change, count in counts.items() if count] or ["Nothing changed."]
