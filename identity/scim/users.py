"""Every change that a connection makes to its users. Bad input raises Django's `ValidationError`."""

from typing import Any

from django.core.exceptions import ValidationError

from identity import audit
from identity.models import new_subject_id
from identity.scim import groups, managers
from identity.scim.models import Connection, ScimEmail, ScimGroup, ScimUser
from identity.scim.quirks import ENTERPRISE
from identity.sso import links

MAX_NAME = 255
MAX_EMAILS = 20

Document = dict[str, Any]


def _log(row: ScimUser, action: str, **details: Any) -> None:
    identity = row.identity
    target = identity.account.ref if identity.account else identity.ref
    audit.record(None, f"scim.{action}", target, connection=row.connection.ref, externalId=identity.key, **details)


def _fold(text: str | None) -> str | None:
    return text.lower() if text else None


def _email(row: ScimUser, document: Document) -> str:
    """The primary address, else the work one, else any, else the user name if that is one."""
    entries = [entry for entry in document.get("emails", []) if entry.get("value")]
    entries.sort(key=lambda entry: (not entry.get("primary"), _fold(entry.get("type")) != "work"))
    if entries:
        return entries[0]["value"]
    # Every person needs an address, and .invalid is reserved for ones that receive nothing.
    return document["userName"] if "@" in document["userName"] else f"{row.scim_id}@scim.invalid"


def _name(document: Document) -> str:
    parts = document.get("name", {})
    joined = " ".join(filter(None, [parts.get("givenName"), parts.get("familyName")]))
    return (document.get("displayName") or parts.get("formatted") or joined)[:200]


def _manager(document: Document) -> str | None:
    return document.get(ENTERPRISE, {}).get("manager", {}).get("value") or None


def _check(row: ScimUser, document: Document) -> None:
    user_name, emails = document["userName"], document.get("emails", [])
    if not user_name.strip() or len(user_name) > MAX_NAME:
        raise ValidationError(f"userName must have 1 to {MAX_NAME} characters.")
    if len(emails) > MAX_EMAILS or any(len(entry.get("value", "")) > MAX_NAME for entry in emails):
        raise ValidationError(f"A user may have {MAX_EMAILS} emails, of {MAX_NAME} characters each at most.")
    if len(_manager(document) or "") > MAX_NAME:
        raise ValidationError(f"A manager's value may have {MAX_NAME} characters at most.")
    namesakes = ScimUser.objects.filter(connection=row.connection, folded_user_name=user_name.lower())
    if namesakes.exclude(pk=row.pk).exists():
        raise ValidationError(f"There is already a user with the userName {user_name}.", code="unique")


def _store(row: ScimUser, document: Document) -> None:
    old_emails, emails = (row.document or {}).get("emails", []), document.get("emails", [])
    row.document, row.active = document, document["active"]
    row.folded_user_name = document["userName"].lower()
    row.folded_display_name = _fold(document.get("displayName"))
    row.folded_given_name = _fold(document.get("name", {}).get("givenName"))
    row.folded_family_name = _fold(document.get("name", {}).get("familyName"))
    old_manager, row.manager_value = row.manager_value, _manager(document)
    row.save()
    if row.manager_value != old_manager:  # so a directory that sends none leaves an admin's choice alone
        managers.follow(row)
    if emails != old_emails:
        row.emails.all().delete()
        ScimEmail.objects.bulk_create(
            ScimEmail(
                user=row,
                folded_value=_fold(entry.get("value")),
                folded_type=_fold(entry.get("type")),
                primary=entry.get("primary"),
            )
            for entry in emails
        )


def create(connection: Connection, document: Document) -> ScimUser:
    key = document["externalId"]
    if not key.strip() or len(key) > MAX_NAME or "@" in key:
        raise ValidationError(
            f"externalId must be the provider's opaque, permanent id for the person, of 1 to {MAX_NAME} characters, "
            "and never an email address. In Entra ID, map objectId to it."
        )
    same = ScimUser.objects.filter(identity__provider=connection.provider, identity__key=key).first()
    if same and same.connection_id == connection.pk and not same.active:  # a returner
        update(same, document)
        return same
    row = ScimUser(connection=connection, scim_id=new_subject_id())
    _check(row, document)
    if same:
        raise ValidationError(f"There is already a user with the externalId {key}.", code="unique")
    row.identity = links.provision(
        provider=connection.provider,
        key=key,
        email=_email(row, document),
        name=_name(document),
        active=document["active"],
    )
    _store(row, document)
    managers.gather_reports(row)
    _log(row, "user_created", active=row.active)
    return row


def update(row: ScimUser, document: Document) -> None:
    old = row.document
    if document.get("externalId") != old["externalId"]:
        raise ValidationError("externalId links this user to their sign-in, and cannot change.", code="fixed")
    if not (changed := sorted(name for name in old | document if old.get(name) != document.get(name))):
        return
    _check(row, document)
    links.set_active(row.identity, active=document["active"])
    try:
        links.update(row.identity, email=_email(row, document), name=_name(document))
    except ValidationError:
        # Directories often rename a leaver as they go. An address we cannot take must not keep them active.
        if document["active"]:
            raise
        row.identity.refresh_from_db()
    _store(row, document)
    _log(row, "user_changed", attributes=changed, active=row.active)


def deactivate(row: ScimUser, *, despite: str) -> None:
    """The one part of a request that counts even when the rest is refused."""
    links.set_active(row.identity, active=False)
    _store(row, row.document | {"active": False})
    _log(row, "user_changed", attributes=["active"], active=False, restRefused=despite[:500])


def delete(row: ScimUser) -> None:
    """The person is deactivated and keeps their history. Creating the same externalId again brings them back."""
    links.set_active(row.identity, active=False)
    for group in ScimGroup.objects.filter(members__user=row):
        groups.remove_members(group, group.members.filter(user=row))
    _log(row, "user_deleted")
    row.delete()
