"""What makes the audit log provable. Writers never touch these rows; `sealing` adds them a few seconds later."""

from django.db import models


class SigningKey(models.Model):
    """The one row holds the checkpoints' private key, encrypted with SECRET_KEY."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    sealed = models.TextField()


class Link(models.Model):
    """An audit entry's place in the chain."""

    sequence = models.BigIntegerField(primary_key=True)
    # With no constraint: a link must outlive a removed entry.
    entry = models.OneToOneField("identity.AuditEntry", models.DO_NOTHING, db_constraint=False, related_name="link")
    # Here, an index costs writers nothing. With a salt, a person is user:<subject id>.
    target = models.CharField(max_length=300, db_index=True)
    prev_hash = models.CharField(max_length=64, help_text="Empty for the first.")
    hash = models.CharField(max_length=64)
    salt = models.CharField(max_length=22, db_default="", help_text="Empty if the entry was signed with its body.")


class Redaction(models.Model):
    """Vouches for an entry whose body has been replaced. It takes the signing key, so the database alone makes none."""

    entry = models.OneToOneField(
        "identity.AuditEntry", models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="redaction"
    )
    original = models.TextField(help_text="The signed ids and digests, or empty if the body was signed itself.")
    cause_id = models.BigIntegerField(help_text="The entry that says why, and who ordered it.")
    signature = models.CharField(max_length=88)


class Checkpoint(models.Model):
    """Signs the entries since the checkpoint before it."""

    at_sequence = models.BigIntegerField(primary_key=True)
    merkle_root = models.CharField(max_length=64)
    signature = models.CharField(max_length=88)
    created_at = models.DateTimeField(auto_now_add=True)
    last_entry_id = models.BigIntegerField()
    gaps = models.JSONField(help_text="Entry ids that were passed over: [first, last, when noticed].")

    @property
    def name(self) -> str:
        return f"cp-{self.at_sequence}"
