import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Effect",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="Also the Idempotency-Key that we make for it.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="effects", to="runs.run"
                    ),
                ),
                ("node_id", models.CharField(max_length=128)),
                ("keying", models.CharField(help_text="Empty when no key is sent.", max_length=20)),
                ("request", models.TextField(help_text="A `Request`, as JSON. Every attempt sends this one.")),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "effect",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="effects.effect",
                    ),
                ),
                ("number", models.IntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("claimed", "Claimed"),
                            ("completed", "Completed"),
                            ("released", "Released"),
                            ("escaped", "Escaped"),
                        ],
                        default="claimed",
                        max_length=10,
                    ),
                ),
                ("sends", models.IntegerField(default=0, help_text="More than one after a crash or a pause.")),
                ("at", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("effect", "number"), name="one_row_per_attempt")],
            },
        ),
    ]
