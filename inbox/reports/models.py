"""The register: a narrow copy of what auditors filter and count by. `index` keeps it, and can build it again."""

from django.db import models

from identity.models import Account
from openwop_host.runs import searching


class Change(models.Model):
    """A request whose entry is out of date. Only ever added and deleted, so writers never wait for each other."""

    request_id = models.CharField(max_length=32)


class Version(models.Model):
    """The one row that counts the changes to the register."""

    number = models.BigIntegerField(default=0)


class Shape(models.Model):
    """What many requests have in common. There are few, so a total or a report is one pass over entries by shape."""

    id = models.BigIntegerField(primary_key=True, help_text="A digest of the rest.")
    workflow_id = models.CharField(max_length=128)
    outcome = models.CharField(max_length=20)
    currency = models.CharField(max_length=5)
    exceptions = models.IntegerField()
    has_steps = models.BooleanField()
    is_timed = models.BooleanField(help_text="People decided it, so the time that it took counts.")
    stages = models.TextField(help_text="A `shapes.Stage` for each round, as JSON.")


class Seat(models.Model):
    """A panel is the people who voted on a request, or had a deputy vote. It goes by a digest of their ids."""

    pk = models.CompositePrimaryKey("person", "panel")
    person = models.BigIntegerField()
    panel = models.BigIntegerField()


_FILTERED_BY = ["created_at", "decided_at", "owner", "asker", "panel", "amount_key"]


class Entry(models.Model):
    id = models.CharField(max_length=32, primary_key=True)  # its request's
    shape = models.ForeignKey(Shape, models.DO_NOTHING, related_name="entries", db_index=False, db_constraint=False)
    panel = models.BigIntegerField(null=True, help_text="See `Seat`.")
    workflow_id = models.CharField(max_length=128)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asker = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    outcome = models.CharField(max_length=20)
    created_at = models.BigIntegerField()
    decided_at = models.BigIntegerField(null=True)
    waits = models.TextField(null=True, help_text="The milliseconds that each timed round took, with commas.")  # noqa: DJ001
    edited = models.BooleanField()
    exceptions = models.IntegerField(help_text="One bit for each of `exceptions.KINDS`.")
    currency = models.CharField(max_length=5)
    # Whole numbers, which both databases add up exactly. Null if the amount has too many digits for them.
    whole = models.BigIntegerField(null=True)
    millionths = models.IntegerField(null=True)
    amount = models.CharField(max_length=50)
    amount_key = models.CharField(max_length=49, help_text="See `amount_key`.")
    reference = models.CharField(max_length=200)
    title = models.TextField()

    class Meta:
        # Each holds all that its queries read, since going to the table for each entry takes several times as long.
        indexes = [
            models.Index(fields=["shape", *_FILTERED_BY, "whole", "millionths", "waits"], name="entry_figures"),
            models.Index(fields=["id", "shape", *_FILTERED_BY], name="entry_pages"),
        ]


def amount_key(value: str) -> str:
    """`searching.amount_key`, in the same order, with a count of digits in place of the zeros around them."""
    key = searching.amount_key(value)
    digits = key[1:].lstrip("0")
    return f"1{len(digits):02}{digits.rstrip('0')}" if key[0] == "1" else key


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


class Gist(models.Model):
    """What entries of the audit log say, apart from when and about which item. Many say the same."""

    id = models.BigIntegerField(primary_key=True, help_text="A digest of its text.")
    text = models.TextField()


class Mention(models.Model):
    pk = models.CompositePrimaryKey("ref", "gist")
    ref = models.CharField(max_length=300, help_text="A person's or a service's, or their subject id.")
    gist = models.ForeignKey(Gist, models.CASCADE, related_name="+")


class Line(models.Model):
    """An entry of the audit log, under the same id. `inbox.audit.lines` keeps these."""

    at = models.BigIntegerField()
    actor = models.BigIntegerField(null=True)
    action = models.CharField(max_length=64)
    gist = models.ForeignKey(Gist, models.DO_NOTHING, related_name="+", db_constraint=False)
    item = models.CharField(max_length=300, help_text="Its target, if that is a gate or a run.")


class Copied(models.Model):
    """The one row says up to which link of its chain the log has lines."""

    sequence = models.BigIntegerField()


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
