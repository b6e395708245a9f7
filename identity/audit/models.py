"""What makes the audit log provable. Writers never touch these rows; `sealing` adds them a few seconds later."""

from django.db import models


class SigningKey(models.Model):
    """The one row holds the checkpoints' private key, encrypted with SECRET_KEY."""

    id = models.SmallIntegerField(primary_key=True, default=1)
    sealed = models.TextField()


class Link(models.Model):
    """An audit entry's place in the chain."""

    sequence = models.BigIntegerField(primary_key=True)
    entry_id = models.BigIntegerField(unique=True)  # not a foreign key: a link must outlive a removed entry
    target = models.CharField(max_length=300, db_index=True)  # here, an index costs writers nothing
    prev_hash = models.CharField(max_length=64, help_text="Empty for the first.")
    hash = models.CharField(max_length=64)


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
