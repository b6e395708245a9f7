"""Every change to people, services, groups, roles and keys, each with its audit entry.

`actor` is the admin who made the change, or None for a command. Bad input raises Django's `ValidationError`.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import urljoin

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone
from guardian.shortcuts import assign_perm, remove_perm

from identity import audit, callers, cover, directory
from identity.grants import direct_holders, groups_holding, roles_of
from identity.models import BUILT_IN_ROLES, Account, ApiKey, Group, PasswordLink, RetiredRef, Role

# Sent inside the transaction, with `account`. A receiver refuses by raising `ValidationError`.
reactivating = Signal()

K = TypeVar("K", Group, Role)

PASSWORD_LINK_LIFE = timedelta(days=3)


def _log(actor: Account | None, action: str, target: str, **details: Any) -> None:
    audit.record(actor.pk if actor else None, action, target, **details)


@contextmanager
def _keeping_an_admin() -> Iterator[None]:
    """Refuse a change after which no active person could open the admin site."""
    # The lock stops two admins from removing each other at the same moment.
    role = Role.objects.select_for_update().get(key="admin")

    def someone_is_admin() -> bool:
        holders = directory.holders([directory.Bound("role", role.pk, role.ref)])
        return Account.objects.filter(pk__in=holders, kind=Account.Kind.PERSON).exists()

    had_one = someone_is_admin()
    yield
    if had_one and not someone_is_admin():
        raise ValidationError("That would leave no active admin. Give someone else the role admin first.")


def _update(actor: Account | None, action: str, row: Account | Group | Role, **values: Any) -> None:
    """Store the values that differ from the database's, and log them with what they replace."""
    stored = type(row)._default_manager.select_for_update().get(pk=row.pk)
    after = {field: value for field, value in values.items() if getattr(stored, field) != value}
    if not after:
        return
    before = {field: getattr(stored, field) for field in after}
    for field, value in after.items():
        setattr(stored, field, value)
    stored.full_clean(exclude=[field.name for field in stored._meta.fields if field.name not in after])
    stored.save(update_fields=list(after))
    row.refresh_from_db()
    _log(actor, action, row.ref, before=before, after=after)


@transaction.atomic
def create_person(*, actor: Account | None, email: str, name: str = "", password: str | None = None) -> Account:
    person = Account(email=email.strip().lower(), name=name.strip())
    person.set_password(password)
    person.full_clean(exclude=["service_name"])
    person.save()
    _log(actor, "person.created", person.ref, subjectId=person.subject_id, name=person.name)
    return person


@transaction.atomic
def create_first_admin(*, email: str, password: str | None) -> Account:
    person = create_person(actor=None, email=email, password=password)
    person.is_superuser = True
    person.save(update_fields=["is_superuser"])
    grant_role(actor=None, role=Role.objects.get(key="admin"), holder=person)
    return person


@transaction.atomic
def create_service(*, actor: Account | None, service_name: str, name: str = "") -> Account:
    service = Account(kind=Account.Kind.SERVICE, service_name=service_name.strip().lower(), name=name.strip())
    service.set_unusable_password()
    service.full_clean(exclude=["email"])
    service.save()
    _log(actor, "service.created", service.ref, subjectId=service.subject_id, name=service.name)
    return service


@transaction.atomic
def update_person(*, actor: Account | None, person: Account, email: str, name: str) -> None:
    _update(actor, "person.changed", person, email=email.strip().lower(), name=name.strip())


@transaction.atomic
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
        _log(actor, "service.requesters_changed", service.ref, before=before, after=after)


@transaction.atomic
def deactivate(*, actor: Account | None, accounts: Iterable[Account], even_the_last_admin: bool = False) -> None:
    """Ends their sign-ins, keys, cover and set-password links for good. Their groups and roles are kept."""
    with nullcontext() if even_the_last_admin else _keeping_an_admin():
        for account in accounts:
            active = Account.objects.filter(pk=account.pk, is_active=True)
            if active.update(is_active=False, times_deactivated=F("times_deactivated") + 1):
                _log_activity(actor, account, is_active=False)
                PasswordLink.objects.filter(person=account).delete()
                for arrangement in [*account.covers_given.all(), *account.covers_received.all()]:
                    cover.end(actor=actor, cover=arrangement)
                for key in account.api_keys.filter(revoked_at=None):
                    revoke_key(actor=actor, key=key)


@transaction.atomic
def reactivate(*, actor: Account | None, accounts: Iterable[Account]) -> None:
    for account in accounts:
        if Account.objects.filter(pk=account.pk, is_active=False).update(is_active=True):
            reactivating.send(None, account=account)
            _log_activity(actor, account, is_active=True)


def _log_activity(actor: Account | None, account: Account, *, is_active: bool) -> None:
    action = f"{account.kind}.{'reactivated' if is_active else 'deactivated'}"
    _log(actor, action, account.ref, before={"is_active": not is_active}, after={"is_active": is_active})


def _lock_active(account: Account) -> None:
    """Holds off a deactivation until commit, which would otherwise miss the key or link being made."""
    if not Account.objects.select_for_update().get(pk=account.pk).is_active:
        raise ValidationError(f"{account.ref} is deactivated.")


@transaction.atomic
def set_password(*, actor: Account | None, person: Account, password: str, via: str) -> None:
    """Ends the person's sign-ins and voids their link. The caller has run the password validators."""
    person.set_password(password)
    person.save(update_fields=["password"])
    PasswordLink.objects.filter(person=person).delete()
    _log(actor, "person.password_changed", person.ref, via=via)


@transaction.atomic
def issue_password_link(*, actor: Account | None, person: Account) -> str:
    """Returns the link, which replaces any earlier one and cannot be shown again."""
    if person.kind != Account.Kind.PERSON:
        raise ValidationError("A service has no password.")
    _lock_active(person)
    return issue_password_links(actor=actor, people=Account.objects.filter(pk=person.pk))[person]


@transaction.atomic
def issue_password_links(*, actor: Account | None, people: QuerySet[Account]) -> dict[Account, str]:
    """`issue_password_link` for many. Services and deactivated people are left out."""
    active = Account.objects.filter(pk__in=people.values("pk"), kind=Account.Kind.PERSON, is_active=True)
    tokens = {person: secrets.token_hex(32) for person in active.select_for_update().order_by("email")}
    expires_at = timezone.now() + PASSWORD_LINK_LIFE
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
    issued = [(person.ref, {"expiresAt": expires_at}) for person in tokens]
    audit.record_many(actor.pk if actor else None, "person.password_link_issued", issued)
    # In the query, because Django logs the paths of failed requests.
    page = urljoin(settings.INBOX_BASE_URL, reverse("set_password")) + "?token="
    return {person: page + token for person, token in tokens.items()}


@transaction.atomic
def reset_password(*, actor: Account | None, person: Account) -> None:
    """Ends their password, sign-ins and link. They need a new link to choose another password."""
    if actor and actor.pk == person.pk:
        raise ValidationError("That would lock you out. Use Change password for your own account.")
    _lock_active(person)
    person.set_unusable_password()  # a random value, so even a sign-in that used no password ends
    person.save(update_fields=["password"])
    PasswordLink.objects.filter(person=person).delete()
    _log(actor, "person.password_reset", person.ref)


@transaction.atomic
def use_password_link(*, link: PasswordLink, password: str) -> None:
    _lock_active(link.person)
    # Of two requests with the same link, only one deletes it.
    deleted, _ = PasswordLink.objects.filter(digest=link.digest, expires_at__gt=timezone.now()).delete()
    if not deleted:
        raise ValidationError("This link no longer works.")
    set_password(actor=link.person, person=link.person, password=password, via="link")


def draft_keyed(model: type[K], *, key: str, label: str = "") -> K:
    """A group or a role that is checked, but not stored."""
    row = model(key=key.strip().lower(), label=label.strip() or key.strip())
    if isinstance(row, Group):
        row.name = row.key
    if RetiredRef.objects.filter(ref=row.ref).exists():
        raise ValidationError({"key": f"{row.ref} was deleted, and a key is never used again."})
    row.full_clean(exclude=["name"])
    return row


@transaction.atomic
def create_keyed(model: type[K], *, actor: Account | None, key: str, label: str = "") -> K:
    """Create a group or a role."""
    row = draft_keyed(model, key=key, label=label)
    row.save()
    _log(actor, f"{row.ref_kind}.created", row.ref, label=row.label)
    return row


@transaction.atomic
def relabel(*, actor: Account | None, row: Group | Role, label: str) -> None:
    _update(actor, f"{row.ref_kind}.changed", row, label=label.strip())


@transaction.atomic
def delete_keyed(*, actor: Account | None, row: Group | Role) -> None:
    if isinstance(row, Role) and row.key in BUILT_IN_ROLES:
        raise ValidationError(f"{row.ref} is built in and cannot be deleted.")
    RetiredRef.objects.create(ref=row.ref)
    before = {"label": row.label, "holders": [account.ref for account in direct_holders(row)]}
    if isinstance(row, Group):
        before["roles"] = [role.ref for role in roles_of(row)]
    else:
        before["groups"] = [group.ref for group in groups_holding(row)]
    _log(actor, f"{row.ref_kind}.deleted", row.ref, before=before)
    with _keeping_an_admin():
        row.delete()


def add_member(*, actor: Account | None, group: Group, account: Account) -> None:
    add_members(actor=actor, group=group, accounts=[account])


def remove_member(*, actor: Account | None, group: Group, account: Account) -> None:
    remove_members(actor=actor, group=group, accounts=[account])


@transaction.atomic
def add_members(*, actor: Account | None, group: Group, accounts: Iterable[Account]) -> None:
    joining, membership = {account.pk: account for account in accounts}, Account.groups.through
    for account_id in _memberships(group, joining).values_list("account_id", flat=True):
        del joining[account_id]
    membership.objects.bulk_create([membership(group_id=group.pk, account_id=key) for key in joining], batch_size=400)
    _log_members(actor, "group.member_added", group, joining.values())


@transaction.atomic
def remove_members(*, actor: Account | None, group: Group, accounts: Iterable[Account]) -> None:
    named = {account.pk: account for account in accounts}
    present = _memberships(group, named)
    if leaving := [named[account_id] for account_id in present.values_list("account_id", flat=True)]:
        with _keeping_an_admin():
            present.delete()
        _log_members(actor, "group.member_removed", group, leaving)


def _memberships(group: Group, account_ids: Iterable[int]) -> QuerySet[Any]:
    return Account.groups.through.objects.filter(group_id=group.pk, account_id__in=list(account_ids))


def _log_members(actor: Account | None, action: str, group: Group, accounts: Iterable[Account]) -> None:
    audit.record_many(actor.pk if actor else None, action, ((group.ref, {"member": each.ref}) for each in accounts))


def _holds_directly(role: Role, holder: Account | Group) -> bool:
    if isinstance(holder, Group):
        return role.group_grants.filter(group=holder.pk).exists()
    return role.user_grants.filter(user=holder.pk).exists()


@transaction.atomic
def grant_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    if not _holds_directly(role, holder):
        assign_perm("hold_role", holder, role)
        _log(actor, "role.granted", role.ref, holder=holder.ref)


@transaction.atomic
def withdraw_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    if _holds_directly(role, holder):
        with _keeping_an_admin():
            remove_perm("hold_role", holder, role)
        _log(actor, "role.withdrawn", role.ref, holder=holder.ref)


@transaction.atomic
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
    _lock_active(owner)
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
    _log(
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


@transaction.atomic
def revoke_key(*, actor: Account | None, key: ApiKey) -> None:
    if not ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        return
    owner = key.owner
    _log(actor, "key.revoked", key.ref, owner=owner.ref)
    responding = owner.api_keys.filter(revoked_at=None, scopes__contains="approvals:respond")
    if owner.kind == Account.Kind.SERVICE and "approvals:respond" in key.scopes and not responding.exists():
        withdraw_role(actor=actor, role=Role.objects.get(key="approver"), holder=owner)
