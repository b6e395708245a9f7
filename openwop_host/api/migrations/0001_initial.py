from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="IdempotencyRecord",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="A digest of the operation and the key.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("request_digest", models.CharField(max_length=64)),
                ("status", models.IntegerField()),
                ("body", models.TextField()),
                ("created_at", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="ScopedRun",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "scope_id", "run_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("scope_id", models.CharField(max_length=256)),
                ("run_id", models.CharField(max_length=32)),
            ],
        ),
    ]
