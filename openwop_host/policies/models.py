from django.db import models

from openwop_host.runs.models import Run


class Table(models.Model):
    """A small spreadsheet whose first column is the key. `tables.store` writes it."""

    name = models.CharField(max_length=128, primary_key=True)
    columns = models.JSONField()
    digest = models.CharField(
        max_length=64, help_text="Of its content, so that an editor can tell that it has changed."
    )
    updated_at = models.DateTimeField(auto_now=True)


class TableRow(models.Model):
    pk = models.CompositePrimaryKey("table", "key")
    table = models.ForeignKey(Table, models.CASCADE, related_name="rows", db_index=False)
    key = models.TextField(help_text="The first cell, folded.")
    position = models.IntegerField()
    cells = models.TextField(help_text="A JSON list, in the order of the table's columns.")
    search = models.TextField(help_text="The key and the row's name, folded.")


class Fingerprint(models.Model):
    """The values by which `unique` knows a request, as a digest."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    request_id = models.CharField(max_length=32)
    digest = models.CharField(max_length=64, db_index=True)
