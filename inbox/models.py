from django.db import models

from identity.models import Account


class Snooze(models.Model):
    """Keeps an open gate out of one person's waiting list for a while. It changes nothing about who may decide."""

    person = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    sort_key = models.CharField(max_length=64, help_text="The gate's, since that is what a list's index holds.")
    until = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "sort_key"], name="one_snooze_each")]


class PeopleUpload(models.Model):
    """A file of people, kept from its preview until a week later. Change it through `inbox.people.uploads`."""

    class State(models.TextChoices):
        PREVIEW = "preview"
        RUNNING = "running"
        DONE = "done"

    name = models.CharField(max_length=255)
    state = models.CharField(max_length=8, choices=State, default=State.PREVIEW)
    report = models.JSONField(default=list, help_text="Lines that say what was imported, or why nothing was.")
    columns = models.JSONField(default=list, help_text="Each column's meaning, if the admin has chosen them.")
    left = models.JSONField(default=list, help_text="What is no longer in the file, and was not removed.")
    content = models.BinaryField()
