"""Mails a person a link when they have forgotten their password, and tells them of changes to their sign-in."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from identity import actions
from identity.models import Account
from inbox.people import invitations
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

RESET_LINK_LIFE = timedelta(hours=1)
_CHANGES = {
    "password_changed": _("Your password was changed"),
    "email_changed": _("The email that you sign in with was changed"),
    "totp_added": _("An authenticator app was added"),
    "totp_removed": _("Your authenticator app was removed"),
    "totp_reset": _("An admin reset your two-step sign-in"),
    "webauthn_added": _("A passkey was added"),
    "webauthn_removed": _("A passkey was removed"),
    "recovery_codes_renewed": _("New recovery codes were made"),
}


def password_forgotten(person: Account, **signal: Any) -> None:
    payload = {"person": person.pk, "email": person.email, "state": person.get_session_auth_hash()[:16]}
    outbox.schedule("password-reset", str(person.pk), payload, lease_ms=invitations.LEASE_MS)


def send_reset(payload: Json) -> None:
    """The link is made only now, so no job row holds a token. A new password or a deactivation voids the wish."""
    same = Account.objects.filter(pk=payload["person"], email=payload["email"])
    person = same.first()
    if not (settings.INBOX_MAIL_IS_ON and person and person.get_session_auth_hash().startswith(payload["state"])):
        return
    for link in actions.issue_password_links(actor=None, people=same, life=RESET_LINK_LIFE).values():
        text = render_to_string("people/reset.txt", {"person": person, "link": link})
        invitations.mail(payload["email"], _("Reset your password for OpenWOP Inbox"), text)


def sign_in_changed(person: Account, change: str, email: str | None = None, **signal: Any) -> None:
    if settings.INBOX_MAIL_IS_ON and change in _CHANGES:
        payload = {"email": email or person.email, "change": change, "at": outbox.now_ms()}
        outbox.schedule("sign-in-notice", secrets.token_hex(8), payload, lease_ms=invitations.LEASE_MS)


def send_notice(payload: Json) -> None:
    if settings.INBOX_MAIL_IS_ON:
        change, at = _CHANGES[payload["change"]], datetime.fromtimestamp(payload["at"] / 1000, UTC)
        context = {"change": change, "at": f"{at:%Y-%m-%d %H:%M} UTC", "site": settings.INBOX_BASE_URL}
        text = render_to_string("people/sign_in_changed.txt", context | {"email": payload["email"]})
        invitations.mail(payload["email"], f"OpenWOP Inbox: {change}", text)
