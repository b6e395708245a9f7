"""Every change to people, services, groups, roles and keys, each with its audit entry.

`actor` is the admin who made the change, or None for a command. Bad input raises Django's `ValidationError`.
Changes are made one at a time, so two admins cannot remove each other, nor a deactivation miss a new key.
"""

import secrets
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urljoin

from anyascii import anyascii
from django.conf import settings
from django.contrib.auth.models import Permission
from django.core.exceptions import ValidationError
from django.db.models import F, Model, Q, QuerySet
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify
from guardian.shortcuts import remove_perm

from identity import audit, authority, callers, cover, directory, emails, sql, totp
from identity.grants import direct_holders, groups_holding, roles_of
from identity.managers import describe_circle, find_circle, stored_managers, with_those_above
from identity.models import (
    BUILT_IN_ROLES,
    Account,
    ApiKey,
    Cover,
    Group,
    PasswordLink,
    RetiredRef,
    Role,
    RoleGroupGrant,
    RoleUserGrant,
    folded_name,
)
from identity.signals import sign_in_changed

# Sent inside the transaction, with `account`. A receiver refuses by raising `ValidationError`.
reactivating = Signal()

K = TypeVar("K", Group, Role)
Pair = TypeVar("Pair", bound=tuple[Model, Model])
Membership = Account.groups.through

PASSWORD_LINK_LIFE = timedelta(days=3)


@contextmanager
def _keeping_an_admin() -> Iterator[None]:
    """Refuse a change after which no active person could open the admin site."""
    role = Role.objects.get(key="admin")

    def someone_is_admin() -> bool:
        holders = directory.holders([directory.Bound("role", role.pk, role.ref)])
        return Account.objects.filter(pk__in=holders, kind=Account.Kind.PERSON).exists()

    had_one = someone_is_admin()
    yield
    if had_one and not someone_is_admin():
        raise ValidationError("That would leave no active admin. Give someone else the role admin first.")


def _update(actor: Account | None, action: str, row: Account | Group | Role, **values: Any) -> None:
    """Store the values that differ from the database's, and log them with what they replace."""
    stored = type(row)._default_manager.get(pk=row.pk)
    after = {field: value for field, value in values.items() if getattr(stored, field) != value}
    if not after:
        return
    before = {field: getattr(stored, field) for field in after}
    for field, value in after.items():
        setattr(stored, field, value)
    stored.full_clean(exclude=[field.name for field in stored._meta.fields if field.name not in after])
    stored.save(update_fields=list(after))
    row.refresh_from_db()
    audit.record(actor, action, row.ref, before=before, after=after)


def create_person(*, actor: Account | None, email: str, name: str = "", password: str | None = None) -> Account:
    person = Account(email=emails.tidy(email), name=name.strip())
    person.set_password(password)
    person.full_clean(exclude=["service_name"])
    create_people(actor=actor, people=[person])
    return person


@authority.change()
def create_people(*, actor: Account | None, people: list[Account]) -> None:
    """Stores people whose emails and names the caller has checked."""
    Account.objects.bulk_create(people)
    audit.record_many(
        actor, "person.created", ((new.ref, {"subjectId": new.subject_id, "name": new.name}) for new in people)
    )


def _store_each(columns: Iterable[str], values_and_ids: list[tuple[Any, ...]]) -> None:
    # The ORM takes three times as long to give 20,000 rows a value each.
    changes = ", ".join(f"{column} = %s" for column in columns)
    sql.execute_many(f"UPDATE identity_account SET {changes} WHERE id = %s", values_and_ids)


@authority.change()
def rename_people(*, actor: Account | None, names: dict[Account, str]) -> None:
    """Takes names that the caller has checked, and that differ from the present ones."""
    _store_each(["name", "folded"], [(name, folded_name(name, each.email), each.pk) for each, name in names.items()])
    changes = ((each.ref, {"before": {"name": each.name}, "after": {"name": name}}) for each, name in names.items())
    audit.record_many(actor, "person.changed", changes)


def set_manager(*, actor: Account | None, person: Account, manager: Account | None) -> None:
    set_managers(actor=actor, managers={person: manager})
    person.manager = manager


@authority.change()
def set_managers(*, actor: Account | None, managers: Mapping[Account, Account | None]) -> None:
    """Gives each person their manager, or none. Only the result must be free of circles, so two people can swap."""
    if any(account and account.kind != Account.Kind.PERSON for pair in managers.items() for account in pair):
        raise ValidationError({"manager": "Only people have managers, and only people can be managers."})
    wanted = {person.pk: manager.pk if manager else None for person, manager in managers.items()}
    if circle := find_circle(with_those_above(wanted)):
        people = Account.objects.in_bulk(circle)
        cause = describe_circle([people[pk].email or "" for pk in circle])
        raise ValidationError({"manager": ValidationError(cause, code="circle")})
    before = stored_managers(wanted)
    changed = {person: manager for person, manager in managers.items() if before[person.pk][0] != wanted[person.pk]}
    _store_each(["manager_id"], [(wanted[person.pk], person.pk) for person in changed])
    changes = (
        (person.ref, {"before": before[person.pk][1], "after": manager and manager.ref})
        for person, manager in changed.items()
    )
    audit.record_many(actor, "person.manager_changed", changes)


@authority.change()
def create_first_admin(*, email: str, password: str | None) -> Account:
    person = create_person(actor=None, email=email, password=password)
    grant_role(actor=None, role=Role.objects.get(key="admin"), holder=person)
    return person


@authority.change()
def create_service(*, actor: Account | None, service_name: str, name: str = "") -> Account:
    service = Account(kind=Account.Kind.SERVICE, service_name=service_name.strip().lower(), name=name.strip())
    service.set_unusable_password()
    service.full_clean(exclude=["email"])
    service.save()
    audit.record(actor, "service.created", service.ref, subjectId=service.subject_id, name=service.name)
    return service


@authority.change()
def update_person(*, actor: Account | None, person: Account, email: str, name: str) -> None:
    before = Account.objects.get(pk=person.pk)
    _update(actor, "person.changed", person, email=emails.tidy(email), name=name.strip())
    if before.email != emails.tidy(email):
        PasswordLink.objects.filter(person=person).delete()  # it may have gone to the wrong mailbox
        if before.has_usable_password():
            sign_in_changed.send(None, person=person, change="email_changed", email=before.email)


@authority.change()
def update_service(
    *,
    actor: Account | None,
    service: Account,
    name: str,
    must_name_requester: bool,
    standing_requesters: Iterable[Account],
) -> None:
    _update(actor, "service.changed", service, name=name.strip(), must_name_requester=must_name_requester)
    people = list(standing_requesters)
    before = sorted(person.ref for person in service.standing_requesters.all())
    after = sorted(person.ref for person in people)
    if before != after:
        service.standing_requesters.set(people)
        audit.record(actor, "service.requesters_changed", service.ref, before=before, after=after)


@authority.change(of_holders=True)
def deactivate(*, actor: Account | None, accounts: Iterable[Account], even_the_last_admin: bool = False) -> None:
    """Ends their sign-ins, keys, cover and set-password links for good. Their groups and roles are kept."""
    named = list({account.pk: account for account in accounts}.values())
    with nullcontext() if even_the_last_admin else _keeping_an_admin():
        for start in range(0, len(named), 400):
            some = named[start : start + 400]
            ids = set(Account.objects.filter(pk__in=[a.pk for a in some], is_active=True).values_list("pk", flat=True))
            Account.objects.filter(pk__in=ids).update(is_active=False, times_deactivated=F("times_deactivated") + 1)
            for account in some:
                if account.pk in ids:
                    _log_activity(actor, account, is_active=False)
            PasswordLink.objects.filter(person__in=ids).delete()
            for arrangement in Cover.objects.filter(Q(absent__in=ids) | Q(deputy__in=ids)):
                cover.end(actor=actor, cover=arrangement)
            for key in ApiKey.objects.filter(owner__in=ids, revoked_at=None):
                revoke_key(actor=actor, key=key)


@authority.change(of_holders=True)
def reactivate(*, actor: Account | None, accounts: Iterable[Account]) -> None:
    for account in accounts:
        if Account.objects.filter(pk=account.pk, is_active=False).update(is_active=True):
            reactivating.send(None, account=account)
            _log_activity(actor, account, is_active=True)


def _log_activity(actor: Account | None, account: Account, *, is_active: bool) -> None:
    action = f"{account.kind}.{'reactivated' if is_active else 'deactivated'}"
    audit.record(actor, action, account.ref, before={"is_active": not is_active}, after={"is_active": is_active})


def _check_active(account: Account) -> None:
    if not Account.objects.get(pk=account.pk).is_active:
        raise ValidationError(f"{account.ref} is deactivated.")


@authority.change()
def set_password(*, actor: Account | None, person: Account, password: str, via: str) -> None:
    """Ends the person's sign-ins and voids their link. The caller has run the password validators."""
    if person.has_usable_password():
        sign_in_changed.send(None, person=person, change="password_changed")
    person.set_password(password)
    person.save(update_fields=["password"])
    PasswordLink.objects.filter(person=person).delete()
    audit.record(actor, "person.password_changed", person.ref, via=via)


@authority.change()
def issue_password_link(*, actor: Account | None, person: Account) -> str:
    """Returns the link, which replaces any earlier one and cannot be shown again."""
    if person.kind != Account.Kind.PERSON:
        raise ValidationError("A service has no password.")
    _check_active(person)
    return issue_password_links(actor=actor, people=Account.objects.filter(pk=person.pk))[person]


@authority.change()
def issue_password_links(
    *, actor: Account | None, people: QuerySet[Account], life: timedelta = PASSWORD_LINK_LIFE
) -> dict[Account, str]:
    """`issue_password_link` for many. Services and deactivated people are left out."""
    active = Account.objects.filter(pk__in=people.values("pk"), kind=Account.Kind.PERSON, is_active=True)
    tokens = {person: secrets.token_hex(32) for person in active.order_by("email")}
    expires_at = timezone.now() + life
    PasswordLink.objects.bulk_create(
        [
            PasswordLink(person=person, digest=callers.digest(token), expires_at=expires_at)
            for person, token in tokens.items()
        ],
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["person"],
        update_fields=["digest", "expires_at"],
    )
    audit.record_many(
        actor, "person.password_link_issued", ((person.ref, {"expiresAt": expires_at}) for person in tokens)
    )
    # In the query, because Django logs the paths of failed requests.
    page = urljoin(settings.INBOX_BASE_URL, reverse("set_password")) + "?token="
    return {person: page + token for person, token in tokens.items()}


@authority.change()
def reset_password(*, actor: Account | None, person: Account) -> None:
    """Ends their password, passkeys, sign-ins, keys and link. They need a new link to choose another password."""
    if actor and actor.pk == person.pk:
        raise ValidationError("That would lock you out. Use Change password for your own account.")
    _check_active(person)
    person.set_unusable_password()  # a random value, so even a sign-in that used no password ends
    person.save(update_fields=["password"])
    PasswordLink.objects.filter(person=person).delete()
    for key in person.api_keys.filter(revoked_at=None):
        revoke_key(actor=actor, key=key)
    totp.remove_passkeys(actor=actor, person=person)
    audit.record(actor, "person.password_reset", person.ref)


@authority.change()
def use_password_link(*, link: PasswordLink, password: str) -> None:
    _check_active(link.person)
    # Of two requests with the same link, only one deletes it.
    deleted, _ = PasswordLink.objects.filter(digest=link.digest, expires_at__gt=timezone.now()).delete()
    if not deleted:
        raise ValidationError("This link no longer works.")
    set_password(actor=link.person, person=link.person, password=password, via="link")


def free_key(model: type[Group | Role], label: str, besides: Container[str] = ()) -> str:
    """A key for a new group or role with this label, in any script. A used or retired one would inherit approvals."""
    stem = slugify(anyascii(label))[:90].strip("-_") or model.ref_kind
    taken = set(model.objects.filter(key__startswith=stem).values_list("key", flat=True))
    retired = RetiredRef.objects.filter(ref__startswith=f"{model.ref_kind}:{stem}").values_list("ref", flat=True)
    taken |= {ref.partition(":")[2] for ref in retired}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(key for key in candidates if key not in taken and key not in besides)


def draft_keyed(model: type[K], *, key: str, label: str = "") -> K:
    """A group or a role that is checked, but not stored."""
    row = model(key=key.strip().lower(), label=label.strip() or key.strip())
    if isinstance(row, Group):
        row.name = row.key
    if RetiredRef.objects.filter(ref=row.ref).exists():
        raise ValidationError({"key": f"{row.ref} was deleted, and a key is never used again."})
    row.full_clean(exclude=["name"])
    return row


@authority.change()
def create_keyed(model: type[K], *, actor: Account | None, key: str, label: str = "") -> K:
    """Create a group or a role."""
    row = draft_keyed(model, key=key, label=label)
    row.save()
    audit.record(actor, f"{row.ref_kind}.created", row.ref, label=row.label)
    return row


@authority.change()
def relabel(*, actor: Account | None, row: Group | Role, label: str) -> None:
    _update(actor, f"{row.ref_kind}.changed", row, label=label.strip())


@authority.change(of_holders=True)
def delete_keyed(*, actor: Account | None, row: Group | Role) -> None:
    if isinstance(row, Role) and row.key in BUILT_IN_ROLES:
        raise ValidationError(f"{row.ref} is built in and cannot be deleted.")
    RetiredRef.objects.create(ref=row.ref)
    holders = direct_holders(row).values_list("email", "service_name")  # whole rows take many times as long
    before = {"label": row.label, "holders": [directory.ref_of(*holder) for holder in holders]}
    if isinstance(row, Group):
        before["roles"] = [role.ref for role in roles_of(row)]
    else:
        before["groups"] = [group.ref for group in groups_holding(row)]
    audit.record(actor, f"{row.ref_kind}.deleted", row.ref, before=before)
    with _keeping_an_admin():
        row.delete()


def _insert_missing(table: Any, columns: tuple[str, str], pairs: Iterable[Pair], **same: int) -> list[Pair]:
    """Stores the pairs that a table of links does not have yet, and returns them."""
    left, right = columns
    new = {(pair[0].pk, pair[1].pk): pair for pair in pairs}
    for ids in table.objects.filter(**{f"{right}__in": {ids[1] for ids in new}}).values_list(left, right):
        new.pop(ids, None)
    table.objects.bulk_create([table(**{left: one, right: other}, **same) for one, other in new], ignore_conflicts=True)
    return list(new.values())


def add_member(*, actor: Account | None, group: Group, account: Account) -> None:
    add_members(actor=actor, memberships=[(group, account)])


@authority.change(of_holders=True)
def add_members(*, actor: Account | None, memberships: Iterable[tuple[Group, Account]]) -> None:
    added = _insert_missing(Membership, ("group_id", "account_id"), memberships)
    audit.record_many(actor, "group.member_added", ((group.ref, {"member": account.ref}) for group, account in added))


def remove_member(*, actor: Account | None, group: Group, account: Account) -> None:
    remove_members(actor=actor, group=group, accounts=[account])


@authority.change(of_holders=True)
def remove_members(*, actor: Account | None, group: Group, accounts: Iterable[Account]) -> None:
    named = {account.pk: account for account in accounts}
    present = Membership.objects.filter(group_id=group.pk, account_id__in=list(named))
    if leaving := [named[account_id] for account_id in present.values_list("account_id", flat=True)]:
        with _keeping_an_admin():
            present.delete()
        audit.record_many(actor, "group.member_removed", ((group.ref, {"member": account.ref}) for account in leaving))


def grant_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    grant_roles(actor=actor, grants=[(role, holder)])


@authority.change(of_holders=True)
def grant_roles(*, actor: Account | None, grants: Sequence[tuple[Role, Account | Group]]) -> None:
    """Writes guardian's rows itself, since `assign_perm` does not say which of them are new."""
    hold = Permission.objects.get_by_natural_key("hold_role", "identity", "role")
    for kind, table, column in ((Group, RoleGroupGrant, "group_id"), (Account, RoleUserGrant, "user_id")):
        wanted = (grant for grant in grants if isinstance(grant[1], kind))
        granted = _insert_missing(table, ("content_object_id", column), wanted, permission_id=hold.pk)
        audit.record_many(actor, "role.granted", ((role.ref, {"holder": holder.ref}) for role, holder in granted))


@authority.change(of_holders=True)
def withdraw_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    if roles_of(holder).contains(role):
        with _keeping_an_admin():
            remove_perm("hold_role", holder, role)
        audit.record(actor, "role.withdrawn", role.ref, holder=holder.ref)


@authority.change(of_holders=True)
def withdraw_role_from(*, actor: Account | None, role: Role, accounts: Iterable[Account]) -> None:
    named = {account.pk: account for account in accounts}
    held = RoleUserGrant.objects.filter(content_object=role, user_id__in=list(named))
    losing = [named[account_id] for account_id in held.values_list("user_id", flat=True)]
    with _keeping_an_admin():
        held.delete()
    audit.record_many(actor, "role.withdrawn", ((role.ref, {"holder": account.ref}) for account in losing))


@authority.change()
def issue_key(
    *,
    actor: Account | None,
    owner: Account,
    scopes: Iterable[str] = (),
    workflows: Iterable[str] = (),
    label: str = "",
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """Returns the row and the secret, which is stored only as a digest and cannot be shown again."""
    is_person = owner.kind == Account.Kind.PERSON
    wanted = sorted(set(scopes) or (callers.PERSON_SCOPES if is_person else callers.SERVICE_SCOPES))
    for scope in wanted:
        if scope not in callers.SCOPES:
            raise ValidationError({"scopes": f"There is no scope {scope}. Choose from {', '.join(callers.SCOPES)}."})
        if is_person and scope in callers.ADMIN_SCOPES and not owner.is_staff:
            raise ValidationError({"scopes": f"A person needs the role admin for the scope {scope}."})
    workflows = list(workflows)
    for workflow in workflows:
        if workflow.split() != [workflow]:  # a blank id would lift the limit
            raise ValidationError({"workflows": f"{workflow!r} is not a workflow id."})
    _check_active(owner)
    secret = f"owi_{secrets.token_hex(32)}"
    key = ApiKey(
        owner=owner,
        label=label,
        prefix=secret[:12],
        digest=callers.digest(secret),
        scopes=" ".join(wanted),
        workflows=" ".join(workflows),
        expires_at=expires_at,
    )
    key.full_clean()
    key.save()
    audit.record(
        actor,
        "key.issued",
        key.ref,
        owner=owner.ref,
        scopes=wanted,
        workflows=workflows,
        label=label,
        expiresAt=expires_at,
    )
    if not is_person and "approvals:respond" in wanted:
        grant_role(actor=actor, role=Role.objects.get(key="approver"), holder=owner)
    return key, secret


@authority.change()
def revoke_key(*, actor: Account | None, key: ApiKey) -> None:
    if not ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        return
    owner = key.owner
    audit.record(actor, "key.revoked", key.ref, owner=owner.ref)
    responding = owner.api_keys.filter(revoked_at=None, scopes__contains="approvals:respond")
    if owner.kind == Account.Kind.SERVICE and "approvals:respond" in key.scopes and not responding.exists():
        withdraw_role(actor=actor, role=Role.objects.get(key="approver"), holder=owner)
