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


class Attachment(models.Model):
    """An uploaded file. Nothing but `used` ever changes."""

    id = models.CharField(max_length=32, primary_key=True)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=255)
    size = models.IntegerField()
    sha256 = models.CharField(max_length=64)
    media_type = models.CharField(max_length=32, help_text="Judged from the content, whatever the uploader said.")
    used = models.BooleanField(default=False, help_text="A gate has shown it, so it is kept for good.")


class AttachmentContent(models.Model):
    """In a row of its own, so that checking or marking an attachment never touches its bytes."""

    attachment = models.OneToOneField(Attachment, models.CASCADE, primary_key=True, related_name="+")
    data = models.BinaryField()
