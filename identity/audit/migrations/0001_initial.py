from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("sealed", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("sequence", models.BigIntegerField(primary_key=True, serialize=False)),
                ("entry_id", models.BigIntegerField(unique=True)),
                ("target", models.CharField(db_index=True, max_length=300)),
                ("prev_hash", models.CharField(help_text="Empty for the first.", max_length=64)),
                ("hash", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("at_sequence", models.BigIntegerField(primary_key=True, serialize=False)),
                ("merkle_root", models.CharField(max_length=64)),
                ("signature", models.CharField(max_length=88)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_entry_id", models.BigIntegerField()),
                ("gaps", models.JSONField(help_text="Entry ids that were passed over: [first, last, when noticed].")),
            ],
        ),
    ]
