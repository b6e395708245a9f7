import django.db.models.deletion
from django.db import migrations, models

from openwop_host.runs.large_values import MarkedTextField


class Migration(migrations.Migration):
    dependencies = [("runs", "0009_eligible_sets")]

    operations = [
        migrations.CreateModel(
            name="LargeValue",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="large_values",
                        to="runs.run",
                    ),
                ),
                ("number", models.IntegerField()),
                ("size", models.IntegerField(help_text="The length of its text.")),
                ("text", models.TextField()),
            ],
        ),
        # The columns stay as they are. SQLite would copy each of these tables.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("event", "payload", MarkedTextField()),
                migrations.AlterField("event", "private", MarkedTextField()),
                migrations.AlterField("gate", "interrupt", MarkedTextField(help_text="The protocol's payload.")),
                migrations.AlterField("run", "state", MarkedTextField()),
            ]
        ),
    ]
