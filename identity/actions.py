"""Every change to people, services, groups, roles and keys, each with its audit entry.

`actor` is the admin who made the change, or None for a command. Bad input raises Django's `ValidationError`.
"""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from guardian.shortcuts import assign_perm, remove_perm

from identity import audit, callers
from identity.models import BUILT_IN_ROLES, Account, ApiKey, Group, RetiredRef, Role

K = TypeVar("K", Group, Role)


def _log(actor: Account | None, action: str, target: str, **details: Any) -> None:
    audit.record(actor.pk if actor else None, action, target, **details)


@transaction.atomic
def create_person(*, actor: Account | None, email: str, name: str = "", password: str | None = None) -> Account:
    person = Account(email=email.strip().lower(), name=name.strip())
    person.set_password(password)
    person.full_clean(exclude=["service_name"])
    person.save()
    _log(actor, "person.created", person.member.ref, subjectId=person.subject_id, name=person.name)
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
    _log(actor, "service.created", service.member.ref, subjectId=service.subject_id)
    return service


@transaction.atomic
def create_keyed(model: type[K], *, actor: Account | None, key: str, label: str = "") -> K:
    """Create a group or a role."""
    row = model(key=key.strip().lower(), label=label.strip() or key.strip())
    if isinstance(row, Group):
        row.name = row.key
    if RetiredRef.objects.filter(ref=row.ref).exists():
        raise ValidationError({"key": f"{row.ref} was deleted, and a key is never used again."})
    row.full_clean(exclude=["name"])
    row.save()
    _log(actor, f"{row.ref_kind}.created", row.ref, label=row.label)
    return row


@transaction.atomic
def delete_keyed(*, actor: Account | None, row: Group | Role) -> None:
    if isinstance(row, Role) and row.key in BUILT_IN_ROLES:
        raise ValidationError(f"{row.ref} is built in and cannot be deleted.")
    RetiredRef.objects.create(ref=row.ref)
    _log(actor, f"{row.ref_kind}.deleted", row.ref, label=row.label)
    row.delete()


@transaction.atomic
def add_member(*, actor: Account | None, group: Group, account: Account) -> None:
    if not account.groups.filter(pk=group.pk).exists():
        account.groups.add(group.pk)
        _log(actor, "group.member_added", group.ref, member=account.member.ref)


@transaction.atomic
def remove_member(*, actor: Account | None, group: Group, account: Account) -> None:
    if account.groups.filter(pk=group.pk).exists():
        account.groups.remove(group.pk)
        _log(actor, "group.member_removed", group.ref, member=account.member.ref)


def _holds_directly(role: Role, holder: Account | Group) -> bool:
    if isinstance(holder, Group):
        return role.group_grants.filter(group=holder.pk).exists()
    return role.user_grants.filter(user=holder.pk).exists()


def _ref_of(holder: Account | Group) -> str:
    return holder.ref if isinstance(holder, Group) else holder.member.ref


@transaction.atomic
def grant_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    if not _holds_directly(role, holder):
        assign_perm("hold_role", holder, role)
        _log(actor, "role.granted", role.ref, holder=_ref_of(holder))


@transaction.atomic
def withdraw_role(*, actor: Account | None, role: Role, holder: Account | Group) -> None:
    if _holds_directly(role, holder):
        remove_perm("hold_role", holder, role)
        _log(actor, "role.withdrawn", role.ref, holder=_ref_of(holder))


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
    if not owner.is_active:
        raise ValidationError({"owner": f"{owner.member.ref} is deactivated."})
    secret = f"owi_{secrets.token_hex(32)}"
    key = ApiKey.objects.create(
        owner=owner,
        label=label,
        prefix=secret[:12],
        digest=callers.digest(secret),
        scopes=" ".join(wanted),
        workflows=" ".join(workflows),
        expires_at=expires_at,
    )
    _log(actor, "key.issued", f"key:{key.pk}", owner=owner.member.ref, scopes=wanted, workflows=key.workflows.split())
    if not is_person and "approvals:respond" in wanted:
        grant_role(actor=actor, role=Role.objects.get(key="approver"), holder=owner)
    return key, secret


@transaction.atomic
def revoke_key(*, actor: Account | None, key: ApiKey) -> None:
    if not ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        return
    owner = key.owner
    _log(actor, "key.revoked", f"key:{key.pk}", owner=owner.member.ref)
    responding = owner.api_keys.filter(revoked_at=None, scopes__contains="approvals:respond")
    if owner.kind == Account.Kind.SERVICE and "approvals:respond" in key.scopes and not responding.exists():
        withdraw_role(actor=actor, role=Role.objects.get(key="approver"), holder=owner)
