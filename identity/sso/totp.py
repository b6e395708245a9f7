"""Authenticator apps and recovery codes, which guard sign-in by password."""

from allauth.mfa.models import Authenticator
from django.db import transaction

from identity import audit
from identity.models import Account


def is_on(person: Account) -> bool:
    return bool(Authenticator.objects.filter(user=person, type=Authenticator.Type.TOTP).exists())


@transaction.atomic
def reset(*, actor: Account | None, person: Account) -> None:
    """Remove the person's authenticator app and recovery codes, so that their password alone signs them in."""
    deleted, _ = Authenticator.objects.filter(user=person).delete()
    if deleted:
        audit.record(actor.pk if actor else None, "person.totp_reset", person.ref)
