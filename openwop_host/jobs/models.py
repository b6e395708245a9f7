from django.db import models


class Job(models.Model):
    """Work to do later, written in the transaction that calls for it and deleted once it is done."""

    key = models.CharField(max_length=300, primary_key=True)
    kind = models.CharField(max_length=64)
    payload = models.TextField()
    # Milliseconds since 1970. A claim moves it to the end of the lease; null means that the job was given up.
    due_at = models.BigIntegerField(null=True, db_index=True)
    lease_ms = models.IntegerField()
    claim = models.CharField(max_length=32, default="")
    attempts = models.IntegerField(default=0)
    error = models.TextField(default="")
    # Only for an outbound request: see `sharing`. Null keeps every other job out of the index.
    line = models.CharField(max_length=120, null=True)  # noqa: DJ001
    sending = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["line", "due_at"], name="job_by_line", condition=models.Q(line__isnull=False)),
            models.Index(fields=["line"], name="job_sending", condition=models.Q(sending=True)),
        ]
