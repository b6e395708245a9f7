"""What was given to whom directly, as querysets. `directory` says who holds a ref in the end."""

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import QuerySet

from identity.models import Account, Group, Role


def direct_holders(row: Group | Role) -> QuerySet[Account]:
    """A group's members, or the accounts that hold a role other than through a group."""
    if isinstance(row, Group):
        return Account.objects.filter(groups=row.pk)
    return Account.objects.filter(roleusergrant__content_object=row)


def invitable(accounts: QuerySet[Account]) -> QuerySet[Account]:
    """The active people among them who have no password."""
    return accounts.filter(kind=Account.Kind.PERSON, is_active=True, password__startswith=UNUSABLE_PASSWORD_PREFIX)


def groups_holding(role: Role) -> QuerySet[Group]:
    return Group.objects.filter(rolegroupgrant__content_object=role)


def roles_of(holder: Account | Group) -> QuerySet[Role]:
    """The roles given to the holder itself."""
    if isinstance(holder, Group):
        return Role.objects.filter(group_grants__group=holder.pk)
    return Role.objects.filter(user_grants__user=holder.pk)
