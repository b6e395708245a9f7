"""A receipt is not stored: it is made from its request whenever that is read. Times are milliseconds since 1970."""

from django.db import models

from identity.encryption import EncryptedField
from identity.models import Account
from openwop_host.runs.models import Request


class ReceiptKey(models.Model):
    """An Ed25519 key. The newest signs, and each earlier one was retired when the next was made."""

    number = models.IntegerField(primary_key=True)
    public = models.CharField(max_length=43, help_text="The JWK's x.")
    private = EncryptedField(help_text="Empty once the key is retired, or lost with SECRET_KEY.")
    created_at = models.BigIntegerField()


class Use(models.Model):
    """What became of an approval. The primary key settles a race between redemptions, or with revoking."""

    class Kind(models.TextChoices):
        REDEEMED = "redeemed"
        REVOKED = "revoked"

    request = models.OneToOneField(Request, models.PROTECT, primary_key=True, related_name="use")
    kind = models.CharField(max_length=8, choices=Kind)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    at = models.BigIntegerField()
