"""Times are milliseconds since 1970."""

from django.db import models

from identity.encryption import EncryptedField


class Subscription(models.Model):
    id = models.CharField(max_length=32, primary_key=True)
    key = models.ForeignKey("identity.ApiKey", models.PROTECT, related_name="+")
    url = EncryptedField()
    secret = EncryptedField()
    events = models.TextField(help_text="Types as the log names them, separated by spaces.")
    tags = models.TextField(help_text="A JSON list. Empty means every run.")
    major = models.SmallIntegerField(default=2)
    created_at = models.BigIntegerField()
    # The row outlives its removal, since a run may be adding deliveries to it at that moment.
    removed_at = models.BigIntegerField(null=True)

    class Meta:
        verbose_name = "webhook"

    def __str__(self) -> str:
        return self.id


class Delivery(models.Model):
    """One event for one subscription. The body is made from the run's log at each attempt."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        DEAD = "dead", "Dead letter"
        DROPPED = "dropped"  # the subscription was removed, or may no longer see the run

    id = models.BigAutoField(primary_key=True)
    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="deliveries", db_index=False)
    run = models.ForeignKey("runs.Run", models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    sequence = models.IntegerField()
    type = models.CharField(max_length=256)
    lane = models.SmallIntegerField()
    state = models.CharField(max_length=16, choices=State)
    due_at = models.BigIntegerField(null=True)  # only while it is pending; 0 until the first attempt
    attempts = models.IntegerField(db_default=0)
    first_attempt_at = models.BigIntegerField(null=True)
    ended_at = models.BigIntegerField(null=True, db_index=True)
    last_status = models.IntegerField(null=True)
    error = models.TextField(db_default="")

    class Meta:
        verbose_name = "webhook delivery"
        verbose_name_plural = "webhook deliveries"
        constraints = [models.UniqueConstraint(fields=["subscription", "run", "sequence"], name="delivery_once")]
        indexes = [
            models.Index(fields=["subscription", "lane", "due_at", "id"], name="delivery_queue"),
            models.Index(fields=["subscription", "state", "ended_at"], name="delivery_by_state"),
        ]

    def __str__(self) -> str:
        return f"{self.type} for {self.subscription_id}"
