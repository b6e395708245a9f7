"""Times are milliseconds since 1970, as they are for jobs and gates."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from identity.encryption import EncryptedField
from identity.models import Account, Cover, Group


class Pace(models.TextChoices):
    IMMEDIATE = "immediate", _("As things happen")
    DAILY = "daily", _("Once a day")
    NONE = "none", _("No mail")


class Preference(models.Model):
    """Someone who has none gets mail as things happen."""

    person = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    pace = models.CharField(max_length=10, choices=Pace)


class Notice(models.Model):
    """Something to tell one person. It holds no words: those are chosen when it is sent, from how things stand then."""

    class Kind(models.TextChoices):  # in the order that a mail gives them
        LAPSED = "lapsed"
        DEADLINE = "deadline"
        ASKED = "asked"
        MESSAGE = "message"
        SENT_BACK = "sent_back"
        REMINDER = "reminder"
        OUTCOME = "outcome"
        ITEMS = "items"
        EDITED = "edited"
        COVER = "cover"
        COVER_OVER = "cover_over"
        INFORMED = "informed"

    person = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    topic = models.CharField(max_length=250)
    about = models.CharField(
        max_length=48, help_text="The id of a gate, message, request or cover, as the kind has it."
    )
    cover = models.ForeignKey(Cover, models.CASCADE, null=True, related_name="+")
    created_at = models.BigIntegerField(db_index=True)
    useless_after = models.BigIntegerField(null=True, help_text="If this is before the daily mail, it goes at once.")
    due_at = models.BigIntegerField(null=True, db_index=True, help_text="Null once it is sent or given up.")
    sent_at = models.BigIntegerField(null=True)
    message_id = models.CharField(max_length=300, default="", help_text="Of its mail, from the first attempt on.")
    attempts = models.IntegerField(default=0)
    error = models.TextField(default="")

    class Meta:
        # This is what makes a batch one mail, and a job that runs twice harmless.
        constraints = [models.UniqueConstraint(fields=["person", "kind", "topic"], name="told_once")]


class CoverPeriod(models.Model):
    """The zone whose days a cover was given in, and what must outlive it to tell of its end."""

    cover = models.OneToOneField(Cover, models.SET_NULL, null=True, related_name="period")  # null once ended early
    absent = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    deputy = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    zone = models.CharField(max_length=64)
    starts_at = models.BigIntegerField()
    ends_at = models.BigIntegerField()
    ended_by = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="+", db_index=False)
    is_over = models.BooleanField(default=False, help_text="And its notices are in line.")


class MailServer(models.Model):
    """One row. Whoever moves `free_at` forward has the mail server to themselves until then."""

    free_at = models.BigIntegerField(default=0)
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")

    class Meta:
        verbose_name = verbose_name_plural = _("mail")


class ChatAddress(models.Model):
    group = models.OneToOneField(Group, models.CASCADE, related_name="+")
    address = EncryptedField(help_text="A credential: never log it, audit it or show it.")
    service = models.CharField(max_length=40)
    error = models.TextField(default="", help_text="Why the last message failed, if it did.")

    class Meta:
        verbose_name = _("chat address")
        verbose_name_plural = _("chat addresses")

    def __str__(self) -> str:
        return f"{self.group} ({self.service})"


class ChatTopic(models.Model):
    """Something that a group's chat has been told, or has a job to tell it."""

    group_id = models.IntegerField()
    root_id = models.CharField(max_length=32, default="", db_index=True, help_text="Of the run that it announced.")
    topic = models.CharField(max_length=250)
    created_at = models.BigIntegerField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group_id", "topic"], name="posted_once")]
