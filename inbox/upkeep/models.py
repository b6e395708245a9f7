from django.db import models


class Demand(models.Model):
    """What some open steps need, and from whom. It names people, groups and roles by id alone."""

    id = models.CharField(max_length=20, primary_key=True, help_text="A digest of the rest.")
    reach = models.TextField(help_text="A `Reach`, as JSON, in which `needed` counts the approvals still missing.")
    barred = models.IntegerField(help_text="How many are barred at each of these steps.")


class OpenStep(models.Model):
    """Read it through `open_steps.current`."""

    gate = models.OneToOneField(
        "runs.Gate", models.DO_NOTHING, primary_key=True, related_name="while_open", db_constraint=False
    )
    request_id = models.CharField(max_length=32)
    opened_at = models.BigIntegerField()
    deadline = models.BigIntegerField(null=True)
    lineage = models.TextField()
    barred = models.TextField()
    demand = models.ForeignKey(Demand, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)

    class Meta:
        indexes = [
            models.Index(fields=["request_id"], name="open_step_by_request"),
            models.Index(fields=["demand"], name="open_step_by_demand"),
        ]


class Workload(models.Model):
    """One row: what the front page's charts show in a large store."""

    at = models.BigIntegerField()
    groups = models.JSONField()


class Rotation(models.Model):
    old = models.OneToOneField("identity.ApiKey", models.PROTECT, primary_key=True, related_name="+")
    new = models.OneToOneField("identity.ApiKey", models.PROTECT, related_name="+")


class Retry(models.Model):
    """What an admin did about a run that ended on a failed call. Without a `run`, they dismissed it."""

    failed = models.OneToOneField("runs.Run", models.PROTECT, primary_key=True, related_name="+")
    run = models.OneToOneField("runs.Run", models.PROTECT, null=True, related_name="+")
    request = models.ForeignKey("runs.Request", models.PROTECT, related_name="+")
    at = models.BigIntegerField()
