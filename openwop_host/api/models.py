from django.db import models


class IdempotencyRecord(models.Model):
    id = models.CharField(max_length=64, primary_key=True, help_text="A digest of the operation and the key.")
    request_digest = models.CharField(max_length=64)
    status = models.IntegerField()
    body = models.TextField()
    created_at = models.BigIntegerField(db_index=True)


class ScopedRun(models.Model):
    """A run that was created with a `scopeId`, and that may not have ended."""

    pk = models.CompositePrimaryKey("scope_id", "run_id")
    scope_id = models.CharField(max_length=256)
    run_id = models.CharField(max_length=32)
