from django.db import models

from openwop_host.runs.models import Run


class Effect(models.Model):
    """What one visit to a node does to the world outside, however often it is tried."""

    id = models.CharField(max_length=64, primary_key=True, help_text="Also the Idempotency-Key that we make for it.")
    taken_over = models.CharField(max_length=64, db_default="", help_text="In a retry, the key of the failed run.")
    run = models.ForeignKey(Run, models.PROTECT, related_name="effects")
    node_id = models.CharField(max_length=128)
    keying = models.CharField(max_length=20, help_text="Empty when no key is sent.")
    request = models.TextField(help_text="A `Request`, as JSON. Every attempt sends this one.")

    @property
    def key(self) -> str:
        return self.taken_over or self.id


class Attempt(models.Model):
    class State(models.TextChoices):
        CLAIMED = "claimed"  # waiting to be sent, or for the reply
        COMPLETED = "completed"  # the receiver answered 2xx
        RELEASED = "released"  # it was never sent, or the receiver turned it down
        ESCAPED = "escaped"  # it was sent, and nothing says whether the receiver acted

    effect = models.ForeignKey(Effect, models.PROTECT, related_name="attempts", db_index=False)
    number = models.IntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.CLAIMED)
    sends = models.IntegerField(default=0, help_text="More than one after a crash or a pause.")
    at = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["effect", "number"], name="one_row_per_attempt")]
