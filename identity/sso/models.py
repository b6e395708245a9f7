"""Identity providers and the people they vouch for. Change these rows through `providers` and `links`, which audit."""

from urllib.parse import urljoin

from django.conf import settings
from django.db import models
from django.urls import reverse

from identity import emails
from identity.encryption import EncryptedField
from identity.models import Account, validate_key

GOOGLE = "https://accounts.google.com"


class Provider(models.Model):
    class Protocol(models.TextChoices):
        SAML = "saml", "SAML 2.0"
        OIDC = "oidc", "OpenID Connect"

    key = models.CharField(
        max_length=50, unique=True, validators=[validate_key], help_text="Part of our URLs. It never changes."
    )
    label = models.CharField(max_length=200, help_text="Shown on the sign-in button.")
    protocol = models.CharField(max_length=4, choices=Protocol, default=Protocol.SAML)
    issuer = models.CharField(max_length=1024, help_text="The SAML entityID, or the OpenID Connect issuer URL.")
    enabled = models.BooleanField(default=True)
    creates_people = models.BooleanField(
        "create people at first sign-in", default=False, help_text="SCIM overrules it."
    )
    allowed_domains = models.CharField(
        max_length=2000,
        blank=True,
        help_text="People are created only with an email in these, such as example.com, example.org. * means any.",
    )
    sign_in_url = models.CharField("sign-in URL", max_length=1024, blank=True)
    certificates = models.TextField(blank=True, help_text="The signing certificates, in PEM. List two to roll over.")
    key_attribute = models.CharField(
        max_length=300,
        blank=True,
        help_text="The attribute with the directory's object id, if INBOX_SUBJECT_LINK_KEY is configured-immutable.",
    )
    email_attribute = models.CharField(max_length=300, blank=True, help_text="Empty tries the usual names.")
    name_attribute = models.CharField(max_length=300, blank=True, help_text="Empty tries the usual names.")
    client_id = models.CharField("client ID", max_length=191, blank=True)
    client_secret = EncryptedField(blank=True)

    class Meta:
        verbose_name = "identity provider"
        ordering = ["key"]

    def __str__(self) -> str:
        return self.label

    @property
    def ref(self) -> str:
        return f"provider:{self.key}"

    @property
    def domains(self) -> list[str]:
        return [emails.canonical(f"@{each.lstrip('@')}")[1:] for each in self.allowed_domains.replace(",", " ").split()]

    def our_url(self, page: str) -> str:
        """`page` is begin, test, metadata (also our entityID), acs or callback."""
        return urljoin(settings.INBOX_BASE_URL, reverse(f"sso_{page}", args=[self.key]))


class Identity(models.Model):
    """One person at one provider. SAML and SCIM meet in this row by the opaque `key`, never by email."""

    provider = models.ForeignKey(Provider, models.PROTECT, related_name="identities")
    key = models.CharField(max_length=256)
    # Empty while the email belongs to an existing account and no admin has confirmed the match.
    account = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="identities")
    email = emails.Field(db_index=True)
    name = models.CharField(max_length=200, blank=True)
    provisioned = models.BooleanField("from SCIM", default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    denied_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["provider", "key"], name="identity_key_per_provider")]

    def __str__(self) -> str:
        return self.email

    @property
    def ref(self) -> str:
        return f"identity:{self.pk}"


class RecoveryLink(models.Model):
    """An admin's one outstanding link that signs them in. Only the digest of its token is kept."""

    person = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Recovery link for {self.person}"
