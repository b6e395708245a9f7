"""Which account, if any, a provider's verified word signs in."""

from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from identity import emails
from identity.models import Account
from identity.sso import links
from identity.sso.models import GOOGLE, Identity, Provider

CLOCK_SLACK_SECONDS = 60


class Unverified(Exception):
    """The provider's answer cannot be trusted or used. The message is for admins and the server's log."""


class Refused(Exception):
    """The answer is sound, but this person may not come in. The message is for them, and `cause` for an admin."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Claims:
    request_id: str
    key: str
    email: str
    name: str
    ends_at: float | None = None
    signed_in_at: float | None = None  # when the provider last made them prove who they are
    hosted_domain: str = ""  # the Google organisation that manages the account


def admit(provider: Provider, claims: Claims) -> Account:
    identity = provider.identities.filter(key=claims.key).first()
    scim = Provider.objects.filter(scim_connections__enabled=True)
    own_scim = scim.contains(provider)
    if own_scim or (provider.protocol == Provider.Protocol.SAML and scim.exists()):
        # Anyone whom SCIM does not know under this provider could never be made to leave.
        if not (own_scim and identity and identity.provisioned):
            raise Refused(_("Your organisation's directory has not set you up here. Ask an admin to assign you."))
    elif identity is None:
        identity = _first_visit(provider, claims)
    if identity.denied_at or (identity.account and not identity.account.is_active):
        raise Refused(_("This account is deactivated."))
    if identity.account is None:
        raise Refused(_("An account with your email exists already. Ask an admin to confirm that it is yours."))
    return identity.account


def _why_not_created(provider: Provider, claims: Claims) -> str:
    # An OpenID Connect provider may be a public one, where anybody can have an account.
    allowed = provider.domains or (["*"] if provider.protocol == Provider.Protocol.SAML else [])
    domain = emails.canonical(claims.email).rpartition("@")[2]
    if not provider.creates_people:
        return _("This provider is not set to create people.")
    if provider.issuer == GOOGLE and claims.hosted_domain.lower() not in allowed:
        # A private Google account can carry a company's address, and outlive the job.
        return _("No Google organisation among the allowed domains manages this account.")
    return "" if {"*", domain} & set(allowed) else _("%s is not among the allowed domains.") % domain


def _first_visit(provider: Provider, claims: Claims) -> Identity:
    if not claims.email:
        raise Refused(_("Your identity provider sent no verified email. Ask an admin to add it."))
    if (cause := _why_not_created(provider, claims)) and not Account.objects.with_email(claims.email):
        raise Refused(_("You have no account here. Ask an admin to add you."), cause)
    try:
        return links.create(provider=provider, key=claims.key, email=claims.email, name=claims.name[:200])
    except ValidationError as error:
        raise Unverified(str(error)) from error
