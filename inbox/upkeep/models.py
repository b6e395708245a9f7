from django.db import models


class Suspect(models.Model):
    """An open step that was seen to be stuck. Every stuck step is among these, unless a `Survey` is due."""

    gate_id = models.CharField(max_length=48, primary_key=True)


class Survey(models.Model):
    """One row. A look at every open step is due while `covered` is behind `changes`."""

    changes = models.BigIntegerField(default=1, help_text="Counts the changes to who holds which refs.")
    covered = models.BigIntegerField(default=0)


class Rotation(models.Model):
    old = models.OneToOneField("identity.ApiKey", models.PROTECT, primary_key=True, related_name="+")
    new = models.OneToOneField("identity.ApiKey", models.PROTECT, related_name="+")


class Retry(models.Model):
    """What an admin did about a run that ended on a failed call. Without a `run`, they dismissed it."""

    failed = models.OneToOneField("runs.Run", models.PROTECT, primary_key=True, related_name="+")
    run = models.OneToOneField("runs.Run", models.PROTECT, null=True, related_name="+")
    request = models.ForeignKey("runs.Request", models.PROTECT, related_name="+")
    at = models.BigIntegerField()
