"""A one-time link that signs an admin in when their password, authenticator or identity provider fails them."""

import secrets
from datetime import timedelta
from urllib.parse import urljoin

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from identity import audit, callers, directory
from identity.models import Account
from identity.sso import links
from identity.sso.models import RecoveryLink

LIFE = timedelta(minutes=15)


def _may_recover(person: Account) -> bool:
    return person.is_active and directory.holds_role(person.pk, "admin") and not links.has_left(person)


def _digest(person: Account, token: str) -> str:
    return callers.digest(f"{token}:{person.times_deactivated}")  # so that no link outlives a deactivation


@transaction.atomic
def issue(person: Account) -> str:
    if not _may_recover(person):
        raise ValidationError(f"{person.ref} is not an active admin. For an active person, add --make-admin.")
    token, expires_at = secrets.token_hex(32), timezone.now() + LIFE
    RecoveryLink.objects.update_or_create(
        person=person, defaults={"digest": _digest(person, token), "expires_at": expires_at}
    )
    audit.record(None, "person.recovery_link_issued", person.ref, expiresAt=expires_at)
    return urljoin(settings.INBOX_BASE_URL, f"{reverse('sso_recover')}?token={token}")


def holder(token: str) -> Account | None:
    for link in RecoveryLink.objects.filter(expires_at__gt=timezone.now()).select_related("person"):
        if link.digest == _digest(link.person, token) and _may_recover(link.person):
            return link.person
    return None


def use(token: str) -> Account | None:
    person = holder(token)
    # Of two requests with the same link, only one deletes it.
    return person if person and RecoveryLink.objects.filter(digest=_digest(person, token)).delete()[0] else None
