"""The register: a narrow copy of what auditors filter and count by. `index` keeps it, and can build it again."""

from django.db import models

from identity.models import Account


class Change(models.Model):
    """A request whose entry is out of date. Only ever added and deleted, so writers never wait for each other."""

    request_id = models.CharField(max_length=32)


class Version(models.Model):
    """The one row that counts the changes to the register."""

    number = models.BigIntegerField(default=0)


class Entry(models.Model):
    id = models.CharField(max_length=32, primary_key=True)  # its request's
    workflow_id = models.CharField(max_length=128)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asker = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    outcome = models.CharField(max_length=20)
    created_at = models.BigIntegerField()
    decided_at = models.BigIntegerField(null=True)
    has_steps = models.BooleanField()
    edited = models.BooleanField()
    exceptions = models.IntegerField(help_text="One bit for each of `exceptions.KINDS`.")
    currency = models.CharField(max_length=5)
    # Whole numbers, which both databases add up exactly. Null if the amount has too many digits for them.
    whole = models.BigIntegerField(null=True)
    millionths = models.IntegerField(null=True)
    amount = models.CharField(max_length=50)
    amount_key = models.CharField(max_length=49)
    reference = models.CharField(max_length=200)
    title = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["currency", "whole", "millionths"], name="entry_totals"),
            models.Index(fields=["exceptions"], condition=models.Q(exceptions__gt=0), name="entry_exceptions"),
        ]


class Words(models.Model):
    """Every word of every version, once. Apart from the entry, so that a count does not read them."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="words")
    text = models.TextField()


class Round(models.Model):
    """One time that a step was asked."""

    id = models.CharField(max_length=48, primary_key=True)  # its gate's
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="rounds")
    name = models.CharField(max_length=256)
    opened_at = models.BigIntegerField()
    closed_at = models.BigIntegerField(null=True)
    outcome = models.CharField(max_length=20)
    version = models.IntegerField()
    lapsed = models.BooleanField()
    asked = models.JSONField(
        help_text="For each moment at which that changed: the moment, and the refs asked from then."
    )


class Party(models.Model):
    """Someone who voted in a round or had a deputy vote, or a group or role that was asked there."""

    pk = models.CompositePrimaryKey("ref", "entry", "round")
    ref = models.CharField(max_length=110, help_text="A person goes by their id, as user:7.")
    entry = models.ForeignKey(Entry, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    round = models.ForeignKey(Round, models.CASCADE, related_name="parties")


class Export(models.Model):
    """A file too large to make while its browser waits."""

    id = models.CharField(max_length=32, primary_key=True)
    person = models.ForeignKey(Account, models.CASCADE, related_name="+")
    query = models.TextField()
    time_zone = models.CharField(max_length=64)
    name = models.CharField(max_length=100)
    total = models.IntegerField()
    done = models.IntegerField(default=0)
    size = models.BigIntegerField(null=True, help_text="Null until it is ready.")
    attempt = models.CharField(max_length=32, default="", help_text="Of the job that is writing it.")


class ExportPart(models.Model):
    """In the database, since the worker that writes it and the server that sends it may share no disk."""

    export = models.ForeignKey(Export, models.CASCADE, related_name="parts")
    data = models.BinaryField()
