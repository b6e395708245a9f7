"""Authenticator apps and recovery codes, which guard sign-in by password."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.db import transaction

from identity import audit, encryption
from identity.models import Account


def is_on(person: Account) -> bool:
    return bool(Authenticator.objects.filter(user=person, type=Authenticator.Type.TOTP).exists())


@transaction.atomic
def reset(*, actor: Account | None, person: Account) -> None:
    """Remove the person's authenticator app and recovery codes, so that their password alone signs them in."""
    deleted, _ = Authenticator.objects.filter(user=person).delete()
    if deleted:
        audit.record(actor, "person.totp_reset", person.ref)


class Adapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text)

    def build_totp_svg(self, url: str) -> str:
        """To go inline, and on white, which a dark page would not give it."""
        import qrcode
        from qrcode.image.svg import SvgPathFillImage

        return str(qrcode.make(url, image_factory=SvgPathFillImage).to_string(encoding="unicode"))


CHANGES = {
    signals.authenticator_added: "added",
    signals.authenticator_removed: "removed",
    signals.authenticator_reset: "renewed",
}


@transaction.atomic
def audit_change(signal: Any, user: Account, authenticator: Authenticator, **kwargs: Any) -> None:
    audit.record(user.pk, f"person.{authenticator.type}_{CHANGES[signal]}", user.ref)
