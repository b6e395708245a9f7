"""Applies a file of people: the changes and audit entries of `actions`, in bulk. It adds and never removes."""

import re
import unicodedata
from collections import Counter
from typing import Generic

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import Permission
from django.core.exceptions import ValidationError
from django.db import transaction

from identity import actions, audit
from identity.actions import K
from identity.models import Account, Group, Role, RoleUserGrant
from identity.people_file import PeopleFile

MAX_ERRORS_SHOWN = 50
Membership = Account.groups.through


class _Names(Generic[K]):
    """Finds the group or role that a cell means, by ref, key or label, and creates it if there is none."""

    def __init__(self, model: type[K], actor: Account | None) -> None:
        self.model: type[K] = model
        self.actor = actor
        self.by_key: dict[str, K] = {row.key: row for row in model.objects.all()}
        self.found: dict[str, K] = {}
        self.created = 0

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
        key = re.sub(r"[^a-z0-9._]+", "-", plain).strip("-")
        # "C++" and "C#" both give the key c, and must not become one group.
        clashes = key in self.by_key and re.search(r"[^a-z0-9._ -]", plain)
        if not key or clashes or any(c.isalpha() and not c.isascii() for c in plain):
            raise ValidationError(f'"{text}" gives no key of its own. Create the {kind} at /admin/ with this label.')
        if key not in self.by_key:
            try:
                self.by_key[key] = actions.create_keyed(self.model, actor=self.actor, key=key, label=label)
            except ValidationError as error:
                raise ValidationError(f'"{text}": {error.messages[0]}') from error
            self.created += 1
        return self.by_key[key]


@transaction.atomic
def apply(*, actor: Account | None, file: PeopleFile) -> Counter[str]:
    """Counts what changed. If any row is bad, raises `ValidationError` with a message for each and changes nothing."""
    groups, roles = _Names(Group, actor), _Names(Role, actor)
    errors = list(file.errors)
    names: dict[str, str] = {}
    memberships: list[tuple[str, Group]] = []
    holdings: list[tuple[str, Role]] = []
    for row in file.rows:
        names[row.email] = names.get(row.email) or row.name
        if row.name and row.name != names[row.email]:
            errors.append((row.number, f'An earlier row calls {row.email} "{names[row.email]}".'))
        try:
            memberships += [(row.email, groups.get(text)) for text in row.groups]
            holdings += [(row.email, roles.get(text)) for text in row.roles]
        except ValidationError as error:
            errors.append((row.number, error.messages[0]))
    if errors:
        shown = [f"Row {number}: {message}" for number, message in sorted(errors)[:MAX_ERRORS_SHOWN]]
        more = [f"There are {len(errors) - len(shown)} more errors."] if len(errors) > len(shown) else []
        raise ValidationError(["Nothing was imported.", *shown, *more])

    counts = Counter({"groups created": groups.created, "roles created": roles.created})
    people = _store_people(actor, names, counts)
    counts["memberships added"] = _add_members(actor, [(people[email], group) for email, group in memberships])
    counts["roles granted"] = _grant_roles(actor, [(people[email], role) for email, role in holdings])
    return counts


def _store_people(actor: Account | None, names: dict[str, str], counts: Counter[str]) -> dict[str, Account]:
    people = Account.objects.in_bulk(names, field_name="email")
    for email, person in people.items():
        counts["people left deactivated"] += not person.is_active
        if names[email] and names[email] != person.name:
            actions.update_person(actor=actor, person=person, email=email, name=names[email])
            counts["people renamed"] += 1
    new = {
        email: Account(email=email, name=name, password=UNUSABLE_PASSWORD_PREFIX)
        for email, name in names.items()
        if email not in people
    }
    Account.objects.bulk_create(new.values(), batch_size=1000)
    created = [(person.ref, {"subjectId": person.subject_id, "name": person.name}) for person in new.values()]
    audit.record_many(actor.pk if actor else None, "person.created", created)
    counts["people created"] = len(new)
    return people | new


def _add_members(actor: Account | None, wanted: list[tuple[Account, Group]]) -> int:
    existing = set(Membership.objects.values_list("account_id", "group_id"))
    new = [(person, group) for person, group in dict.fromkeys(wanted) if (person.pk, group.pk) not in existing]
    rows = [Membership(account_id=person.pk, group_id=group.pk) for person, group in new]
    Membership.objects.bulk_create(rows, batch_size=1000)
    added = [(group.ref, {"member": person.ref}) for person, group in new]
    audit.record_many(actor.pk if actor else None, "group.member_added", added)
    return len(new)


def _grant_roles(actor: Account | None, wanted: list[tuple[Account, Role]]) -> int:
    existing = set(RoleUserGrant.objects.values_list("user_id", "content_object_id"))
    new = [(person, role) for person, role in dict.fromkeys(wanted) if (person.pk, role.pk) not in existing]
    hold = Permission.objects.get(content_type__app_label="identity", codename="hold_role")
    rows = [RoleUserGrant(user_id=person.pk, content_object_id=role.pk, permission_id=hold.pk) for person, role in new]
    RoleUserGrant.objects.bulk_create(rows, batch_size=1000)
    audit.record_many(
        actor.pk if actor else None, "role.granted", [(role.ref, {"holder": person.ref}) for person, role in new]
    )
    return len(new)
