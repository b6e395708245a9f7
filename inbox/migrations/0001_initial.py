import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Snooze",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                    "sort_key",
                    models.CharField(help_text="The gate's, since that is what a list's index holds.", max_length=64),
                ),
                ("until", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("person", "sort_key"), name="one_snooze_each")],
            },
        ),
        migrations.CreateModel(
            name="PeopleUpload",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                (
                    "state",
                    models.CharField(
                        choices=[("preview", "Preview"), ("running", "Running"), ("done", "Done")],
                        default="preview",
                        max_length=8,
                    ),
                ),
                (
                    "report",
                    models.JSONField(default=list, help_text="Lines that say what was imported, or why nothing was."),
                ),
                ("content", models.BinaryField()),
            ],
        ),
    ]
