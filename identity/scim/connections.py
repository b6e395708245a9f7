"""Making, rotating, revoking and checking the credentials of SCIM connections."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from identity import audit, callers
from identity.models import Account
from identity.scim.models import Connection
from identity.sso.models import Provider

_LAST_USE = timedelta(minutes=5)  # noting every use would make every read a write


def _new_secret() -> str:
    return f"owi_scim_{secrets.token_hex(32)}"


@transaction.atomic
def create(*, actor: Account | None, provider: Provider, label: str = "") -> tuple[Connection, str]:
    """Returns the row and its bearer secret, which is stored only as a digest and cannot be shown again."""
    secret = _new_secret()
    connection = Connection(provider=provider, label=label.strip(), digest=callers.digest(secret))
    connection.full_clean()
    connection.save()
    audit.record(actor, "scim.connection_created", connection.ref, provider=str(provider), label=label)
    return connection, secret


@transaction.atomic
def rotate(*, actor: Account | None, connection: Connection) -> str:
    """Returns a secret that replaces the old one at once. It also brings a revoked connection back."""
    secret = _new_secret()
    connection.digest, connection.enabled = callers.digest(secret), True
    connection.save(update_fields=["digest", "enabled"])
    audit.record(actor, "scim.connection_rotated", connection.ref)
    return secret


@transaction.atomic
def revoke(*, actor: Account | None, connection: Connection) -> None:
    """Refuses the secret from now on. The connection's people and groups stay as they are."""
    if Connection.objects.filter(pk=connection.pk, enabled=True).update(enabled=False):
        audit.record(actor, "scim.connection_revoked", connection.ref)
    connection.enabled = False


def authenticate(secret: str) -> Connection | None:
    enabled = Connection.objects.filter(digest=callers.digest(secret), enabled=True)
    connection = enabled.select_related("provider").first()
    now = timezone.now()
    if connection and (connection.last_used_at is None or connection.last_used_at < now - _LAST_USE):
        enabled.update(last_used_at=now)
    return connection
