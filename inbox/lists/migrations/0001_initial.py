import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0006_search_without_accents"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="BulkDecision",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("action", models.CharField(max_length=8)),
                ("comment", models.TextField(default="")),
                (
                    "sign_in",
                    models.JSONField(help_text="Of the voter as they confirmed it, with no usable key.", null=True),
                ),
                ("gone", models.IntegerField(help_text="How many of those selected no longer waited for the voter.")),
                ("queued", models.IntegerField(help_text="How many items of the selected batches had not started.")),
                ("total", models.IntegerField(help_text="How many votes were confirmed. Null until then.", null=True)),
                ("stopped", models.BooleanField(default=False)),
                ("lines", models.TextField(help_text="A list of `bulk.Line`, as JSON.")),
                (
                    "voter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BulkResult",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "decision", "position", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.IntegerField()),
                ("outcome", models.CharField(help_text="The request's, after the vote.", max_length=20)),
                ("problem", models.TextField(help_text="Why the vote was not recorded, or empty.")),
                (
                    "decision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="lists.bulkdecision",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Prompt",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "person", "gate", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("sort_key", models.CharField(max_length=64)),
                (
                    "batch",
                    models.CharField(
                        default="", help_text="Empty, so that no batch's row hides a question.", max_length=32
                    ),
                ),
                (
                    "gate",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "person", "request", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("at", models.BigIntegerField(help_text="Of the last thing that had happened by then.")),
                (
                    "earlier_at",
                    models.BigIntegerField(help_text="The same, for the visit before something last happened."),
                ),
                ("content", models.CharField(help_text="A gate's id and version.", max_length=64)),
                (
                    "earlier_content",
                    models.CharField(help_text="What they had read before that, or empty.", max_length=64),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.request"),
                ),
            ],
        ),
    ]
