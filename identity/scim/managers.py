"""Turns the enterprise attribute `manager` into a person's manager, once both of them have accounts."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError

from identity import actions
from identity.scim.models import ScimUser
from identity.sso.models import Identity


def follow(row: ScimUser) -> None:
    """A manager who is not known yet counts as none, so that the former one is no longer asked."""
    if person := row.identity.account:
        manager = _named_by(row)
        actions.set_manager(actor=None, person=person, manager=manager.identity.account if manager else None)


def _named_by(row: ScimUser) -> ScimUser | None:
    """The standard asks for the manager's id. Okta sends whatever its `managerId` holds."""
    if not (value := row.manager_value):
        return None
    users = ScimUser.objects.filter(connection=row.connection_id, identity__provider=row.identity.provider_id)
    ways = ({"scim_id": value}, {"identity__key": value}, {"folded_user_name": value.lower()})
    return next(filter(None, (users.filter(**way).first() for way in ways)), None)


def gather_reports(row: ScimUser) -> None:
    """Gives this user to those who named them before they had an account."""
    names = [row.scim_id, row.identity.key, row.document["userName"], row.folded_user_name]
    for report in ScimUser.objects.filter(manager_value__in=names).select_related("identity__account"):
        if report.connection_id == row.connection_id:
            with suppress(ValidationError):  # a circle that someone else's attribute makes must not keep this user out
                follow(report)


def apply_waiting(identity: Identity, **signal: Any) -> None:
    """Runs when a pending identity gets its account."""
    for row in ScimUser.objects.filter(identity=identity):
        if row.manager_value:
            with suppress(ValidationError):
                follow(row)
        gather_reports(row)
