from django.db import models

from identity.models import Account
from openwop_host.runs.models import Gate


class Message(models.Model):
    """A question from an approver, or a requester's answer."""

    gate = models.ForeignKey(Gate, models.PROTECT, related_name="messages")
    author = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=8, choices=[("question", "Question"), ("answer", "Answer")])
    text = models.TextField()
    at = models.BigIntegerField()

    class Meta:
        ordering = ["id"]
