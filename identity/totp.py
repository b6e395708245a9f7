"""Authenticator apps, passkeys and recovery codes, which guard sign-in by password."""

from typing import Any
from urllib.parse import urlsplit

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from identity import audit, encryption
from identity.models import Account
from identity.signals import sign_in_changed


def is_on(person: Account) -> bool:
    return bool(Authenticator.objects.filter(user=person).exists())


@transaction.atomic
def reset(*, actor: Account | None, person: Account) -> None:
    """Remove the person's authenticator app, passkeys and recovery codes, so that their password is enough."""
    deleted, _by_table = Authenticator.objects.filter(user=person).delete()
    if deleted:
        audit.record(actor, "person.totp_reset", person.ref)
        sign_in_changed.send(None, person=person, change="totp_reset")


def remove_passkeys(*, actor: Account | None, person: Account) -> None:
    own = Authenticator.objects.filter(user=person)
    deleted, _by_table = own.filter(type=Authenticator.Type.WEBAUTHN).delete()
    if deleted:
        if not own.filter(type=Authenticator.Type.TOTP).exists():
            own.delete()  # the recovery codes, which have nothing left to stand in for
        audit.record(actor, "person.webauthn_removed", person.ref)


class Adapter(DefaultMFAAdapter):
    error_messages = {
        **DefaultMFAAdapter.error_messages,
        "incorrect_code": _("That code or passkey was not accepted."),
    }

    def get_public_key_credential_rp_entity(self) -> dict[str, str]:
        """A passkey is bound to this name, which a proxy's Host header may not give. Browsers take no IP address."""
        host = urlsplit(settings.INBOX_BASE_URL).hostname or ""
        return {"id": "localhost" if host in ("127.0.0.1", "::1") else host, "name": settings.MFA_TOTP_ISSUER}

    def generate_authenticator_name(self, user: Account, type: str) -> str:
        return _("Passkey %d") % (Authenticator.objects.filter(user=user, type=type).count() + 1)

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
    change = f"{authenticator.type}_{CHANGES[signal]}"
    audit.record(user.pk, f"person.{change}", user.ref)
    sign_in_changed.send(None, person=user, change=change)
