from django.db import models

from identity.models import Account
from openwop_host.runs.models import Gate, Request


class Visit(models.Model):
    """What one person last saw of one request. Change it through `inbox.lists.visits`."""

    pk = models.CompositePrimaryKey("person", "request")
    person = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    request = models.ForeignKey(Request, models.CASCADE, related_name="+")
    at = models.BigIntegerField(help_text="Of the last thing that had happened by then.")
    earlier_at = models.BigIntegerField(help_text="The same, for the visit before something last happened.")
    content = models.CharField(max_length=64, help_text="A gate's id and version.")
    earlier_content = models.CharField(max_length=64, help_text="What they had read before that, or empty.")


class Prompt(models.Model):
    """Puts a request in its requester's "For me", while it waits for their reply."""

    pk = models.CompositePrimaryKey("person", "gate")
    person = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    gate = models.ForeignKey(Gate, models.CASCADE, related_name="+")
    sort_key = models.CharField(max_length=64)
    batch = models.CharField(max_length=32, default="", help_text="Empty, so that no batch's row hides a question.")


class BulkDecision(models.Model):
    """A selection, from its confirmation page until a week later. Change it through `inbox.lists.bulk`."""

    id = models.CharField(max_length=32, primary_key=True)
    voter = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    action = models.CharField(max_length=8)
    comment = models.TextField(default="")
    sign_in = models.JSONField(null=True, help_text="Of the voter as they confirmed it, with no usable key.")
    gone = models.IntegerField(help_text="How many of those selected no longer waited for the voter.")
    queued = models.IntegerField(help_text="How many items of the selected batches had not started.")
    total = models.IntegerField(null=True, help_text="How many votes were confirmed. Null until then.")
    stopped = models.BooleanField(default=False)
    lines = models.TextField(help_text="A list of `bulk.Line`, as JSON.")


class BulkResult(models.Model):
    """Written with the vote, so that a job which is run twice casts and counts each once."""

    pk = models.CompositePrimaryKey("decision", "position")
    decision = models.ForeignKey(BulkDecision, models.CASCADE, related_name="results", db_index=False)
    position = models.IntegerField()
    outcome = models.CharField(max_length=20, help_text="The request's, after the vote.")
    problem = models.TextField(help_text="Why the vote was not recorded, or empty.")
