"""Every change that a connection makes to its groups. Bad input raises Django's `ValidationError`."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from identity import actions, audit
from identity.models import Group
from identity.scim.models import Connection, ScimGroup, ScimMember, ScimUser
from identity.sso.models import Identity


def _log(row: ScimGroup, action: str, **details: Any) -> None:
    audit.record(None, f"scim.{action}", row.group.ref, connection=row.connection.ref, **details)


def _check_name(connection: Connection, name: str, own_id: str = "") -> None:
    if not 0 < len(name.strip()) <= len(name) <= 200:
        raise ValidationError("displayName must have 1 to 200 characters.")
    if (
        ScimGroup.objects.filter(connection=connection, folded_display_name=name.lower())
        .exclude(scim_id=own_id)
        .exists()
    ):
        raise ValidationError(f"There is already a group named {name}.", code="unique")


def create(connection: Connection, *, name: str, external_id: str | None) -> ScimGroup:
    _check_name(connection, name)
    row = ScimGroup.objects.create(
        connection=connection,
        group=actions.create_keyed(Group, actor=None, key=actions.free_key(Group, name), label=name),
        display_name=name,
        folded_display_name=name.lower(),
        external_id=external_id,
    )
    _log(row, "group_created", displayName=name, externalId=external_id)
    return row


def update(row: ScimGroup, *, name: str, external_id: str | None) -> None:
    if (name, external_id) == (row.display_name, row.external_id):
        return
    if name != row.display_name:
        _check_name(row.connection, name, row.scim_id)
        actions.relabel(actor=None, row=row.group, label=name)
    row.display_name, row.folded_display_name, row.external_id = name, name.lower(), external_id
    row.save()
    _log(row, "group_changed", displayName=name, externalId=external_id)


def delete(row: ScimGroup) -> None:
    _log(row, "group_deleted")
    actions.delete_keyed(actor=None, row=row.group)


def _name_in_log(user: ScimUser) -> str:
    return (user.identity.account or user.identity).ref


def add_members(row: ScimGroup, ids: Iterable[str]) -> None:
    wanted = set(ids)
    # Asked by id alone, since with the connection in the query SQLite walks all of that connection's users.
    found = ScimUser.objects.filter(scim_id__in=wanted).select_related("identity__account").defer("document")
    users = [user for user in found if user.connection_id == row.connection_id]
    if unknown := wanted - {user.scim_id for user in users}:
        raise ValidationError(f"This connection has no user with the id {min(unknown)}. Only users can be members.")
    present = set(row.members.filter(user__in=users).values_list("user_id", flat=True))
    if not (new := [user for user in users if user.pk not in present]):
        return
    ScimMember.objects.bulk_create([ScimMember(group=row, user=user) for user in new], batch_size=1000)
    accounts = filter(None, (user.identity.account for user in new))
    actions.add_members(actor=None, memberships=[(row.group, account) for account in accounts])
    row.save(update_fields=["modified_at"])
    _log(row, "members_added", members=[_name_in_log(user) for user in new])


def remove_members(row: ScimGroup, memberships: QuerySet[ScimMember]) -> None:
    if not (leaving := list(memberships.select_related("user__identity__account").defer("user__document"))):
        return
    accounts = filter(None, (membership.user.identity.account for membership in leaving))
    actions.remove_members(actor=None, group=row.group, accounts=accounts)
    memberships.delete()
    row.save(update_fields=["modified_at"])
    _log(row, "members_removed", members=[_name_in_log(membership.user) for membership in leaving])


def memberships_of(row: ScimGroup, ids: Iterable[str]) -> QuerySet[ScimMember]:
    return row.members.filter(user__in=ScimUser.objects.filter(scim_id__in=ids))


def set_members(row: ScimGroup, ids: Iterable[str]) -> None:
    wanted, present = set(ids), set(row.members.values_list("user__scim_id", flat=True))
    add_members(row, wanted - present)  # first, so that one admin can take over from another
    remove_members(row, memberships_of(row, present - wanted))


def apply_waiting_memberships(identity: Identity, **signal: Any) -> None:
    """Runs when an admin confirms whose account a pending identity is."""
    assert identity.account
    for row in ScimGroup.objects.filter(members__user__identity=identity).select_related("group", "connection"):
        actions.add_member(actor=None, group=row.group, account=identity.account)
        _log(row, "members_added", members=[identity.account.ref])
