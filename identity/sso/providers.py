"""Adding and changing identity providers. Bad input raises Django's `ValidationError`."""

from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.forms.models import model_to_dict

from identity import audit, emails
from identity.models import Account
from identity.sso.models import GOOGLE, Provider


def _check_url(provider: Provider, field: str) -> None:
    url = getattr(provider, field)
    try:
        URLValidator(schemes=["https", "http"])(url)
    except ValidationError as error:
        raise ValidationError({field: "Give a full https:// address."}) from error
    if urlsplit(url).scheme == "http" and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        raise ValidationError({field: "Use https://. Plain HTTP is only for this machine."})


def _check_domains(provider: Provider) -> None:
    for domain in provider.domains:
        if domain == "*" and provider.issuer == GOOGLE:
            raise ValidationError({"allowed_domains": "Anybody can have a Google account. List your own domains."})
        if domain != "*" and not emails.validate.validate_domain_part(domain):
            raise ValidationError({"allowed_domains": f"{domain} is not a domain, such as example.com."})
    if provider.creates_people and provider.protocol == Provider.Protocol.OIDC and not provider.domains:
        raise ValidationError({"allowed_domains": "List the domains whose people may get an account."})


def check(provider: Provider, *, same_directory: bool = False) -> None:
    if provider.issuer.split() != [provider.issuer]:
        raise ValidationError({"issuer": "Give the issuer, without spaces."})
    stored = Provider.objects.filter(pk=provider.pk).first()
    if stored and (stored.key, stored.protocol) != (provider.key, provider.protocol):
        raise ValidationError("A provider's key and protocol never change.")
    if stored and stored.issuer != provider.issuer and stored.identities.exists() and not same_directory:
        # Another directory could give the same keys to other people.
        message = "People are linked to the old issuer. Say that this is the same directory, or add another provider."
        raise ValidationError({"issuer": message})
    _check_domains(provider)
    if provider.protocol == Provider.Protocol.OIDC:
        _check_url(provider, "issuer")
        for field in ("client_id", "client_secret"):
            if not getattr(provider, field):
                raise ValidationError({field: "OpenID Connect needs this."})
        return
    from identity.sso import saml

    _check_url(provider, "sign_in_url")
    saml.check_certificates(provider.certificates)
    if bool(provider.key_attribute) != (settings.INBOX_SUBJECT_LINK_KEY == "configured-immutable"):
        message = "Give this exactly when the setting INBOX_SUBJECT_LINK_KEY is configured-immutable."
        raise ValidationError({"key_attribute": message})


@transaction.atomic
def save(*, actor: Account | None, provider: Provider, same_directory: bool = False) -> Provider:
    stored = Provider.objects.select_for_update().filter(pk=provider.pk).first()
    provider.full_clean()
    check(provider, same_directory=same_directory)
    provider.save()
    old = model_to_dict(stored) if stored else {}
    after = {
        field: value for field, value in model_to_dict(provider, exclude=["id"]).items() if old.get(field, "") != value
    }
    if after:
        new_secret = after.pop("client_secret", None) is not None
        audit.record(
            actor,
            "provider.changed" if stored else "provider.created",
            provider.ref,
            before={field: old[field] for field in after if stored},
            after=after,
            secretChanged=new_secret,
        )
    return provider
