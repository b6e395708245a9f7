import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("identity", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Subscription",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "key",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="identity.apikey"
                    ),
                ),
                ("url", models.TextField()),
                ("secret", models.TextField()),
                ("events", models.TextField(help_text="Types as the log names them, separated by spaces.")),
                ("tags", models.TextField(help_text="A JSON list. Empty means every run.")),
                ("major", models.SmallIntegerField(default=2)),
                ("created_at", models.BigIntegerField()),
                ("removed_at", models.BigIntegerField(null=True)),
            ],
            options={
                "verbose_name": "webhook",
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="webhooks.subscription",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                ("sequence", models.IntegerField()),
                ("type", models.CharField(max_length=256)),
                ("lane", models.SmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("dead", "Dead letter"),
                            ("dropped", "Dropped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("due_at", models.BigIntegerField(null=True)),
                ("attempts", models.IntegerField(db_default=0)),
                ("first_attempt_at", models.BigIntegerField(null=True)),
                ("ended_at", models.BigIntegerField(db_index=True, null=True)),
                ("last_status", models.IntegerField(null=True)),
                ("error", models.TextField(db_default="")),
            ],
            options={
                "verbose_name": "webhook delivery",
                "verbose_name_plural": "webhook deliveries",
                "indexes": [
                    models.Index(fields=["subscription", "lane", "due_at", "id"], name="delivery_queue"),
                    models.Index(fields=["subscription", "state", "ended_at"], name="delivery_by_state"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("subscription", "run", "sequence"), name="delivery_once")
                ],
            },
        ),
    ]
