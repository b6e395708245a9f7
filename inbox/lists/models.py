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


class Summary(models.Model):
    """A narrow copy of what lists filter and sort by: a row for each vote, or for a gate with none. See `summaries`."""

    # SQLite reads a row from its start, so the short columns come first.
    is_first = models.BooleanField(help_text="Of its gate's rows.")
    is_unworded = models.BooleanField(help_text="The register's words leave out its gate's text.")
    vote_id = models.BigIntegerField(null=True)
    voter_id = models.BigIntegerField(null=True)
    on_behalf_of_id = models.BigIntegerField(null=True)
    asker = models.BigIntegerField()
    opened_at = models.BigIntegerField()
    closed_at = models.BigIntegerField(null=True)
    outcome = models.CharField(max_length=20, null=True, help_text="Its request's.")  # noqa: DJ001
    workflow_id = models.CharField(max_length=128)
    amount_key = models.CharField(max_length=49)
    later_amount_key = models.CharField(max_length=49, null=True, help_text="If a round changed it.")  # noqa: DJ001
    batch = models.CharField(max_length=32)
    request_id = models.CharField(max_length=32)
    gate_id = models.CharField(max_length=48)
    sort_key = models.CharField(max_length=64, null=True, help_text="While its gate is open.")  # noqa: DJ001

    class Meta:
        indexes = [
            models.Index(fields=["request_id"], name="summary_by_request"),
            models.Index(fields=["gate_id"], name="summary_by_gate"),
            models.Index(fields=["amount_key", "gate_id"], name="summary_by_amount"),
            models.Index(fields=["vote_id"], condition=models.Q(vote_id__isnull=False), name="summary_by_vote"),
            models.Index(fields=["sort_key"], condition=models.Q(sort_key__isnull=False), name="summary_by_deadline"),
            models.Index(fields=["gate_id"], condition=models.Q(is_unworded=True), name="summary_unworded"),
        ]
