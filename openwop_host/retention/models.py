"""Times are milliseconds since 1970."""

from django.db import models

from identity.models import Account
from openwop_host.runs.models import Request

INSTALLATION = ""  # in place of a workflow's id


class Period(models.Model):
    """How long ended requests keep their content. Change it through `periods`."""

    workflow_id = models.CharField(max_length=128, unique=True, blank=True)
    days = models.PositiveIntegerField(null=True, help_text="Null keeps a workflow's requests for ever.")
    set_by = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    set_at = models.BigIntegerField()
    starts_at = models.BigIntegerField(help_text="After the last change to any period, with time to take that back.")


class Hold(models.Model):
    """Keeps a request, and the items of it, as they are. Change it through `holds`."""

    request = models.OneToOneField(Request, models.PROTECT, primary_key=True, related_name="hold")
    reason = models.TextField()
    placed_by = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    placed_at = models.BigIntegerField()

    class Meta:
        verbose_name = "legal hold"

    def __str__(self) -> str:
        return self.request.title


class Leftover(models.Model):
    """What is still to be emptied of a request that is too large for one transaction."""

    request = models.OneToOneField(Request, models.PROTECT, primary_key=True, related_name="+")
    cause_id = models.BigIntegerField(help_text="Its audit entry.")
    runs = models.JSONField()
    gates = models.JSONField()


class LooseFile(models.Model):
    """An attachment of an emptied request. It goes unless another request has it too."""

    id = models.CharField(max_length=32, primary_key=True)
    since = models.BigIntegerField()


class Erasure(models.Model):
    class State(models.TextChoices):
        ORDERED = "ordered"
        REFUSED = "refused"
        BEGUN = "begun"
        DONE = "done"

    person = models.OneToOneField(Account, models.PROTECT, primary_key=True, related_name="erasure")
    ordered_by = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    ordered_at = models.BigIntegerField()
    state = models.CharField(max_length=8, choices=State)
    cause_id = models.BigIntegerField(null=True, help_text="Its audit entry, once it has begun.")
    requests = models.JSONField(default=list, help_text="Those that stood in its way, or else that still mention them.")
    workflows = models.JSONField(default=list, help_text="Those that still mention them.")
    tables = models.JSONField(default=list)
