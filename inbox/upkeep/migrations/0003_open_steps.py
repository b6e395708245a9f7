import django.db.models.deletion
from django.db import migrations, models

PEOPLE_ONLY = """UPDATE runs_gate SET reach = substr(reach, 1, length(reach) - 1) || ',"people_only":true}'
    WHERE outcome = '' AND extras LIKE '%"confirmIdentity":true%'"""
# With no demand, a row is copied afresh by its first reader.
OPEN_STEPS = """INSERT INTO upkeep_openstep (gate_id, request_id, opened_at, deadline, lineage, barred, demand_id)
    SELECT id, request_id, opened_at, deadline, lineage, '', '' FROM runs_gate WHERE outcome = ''"""


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0011_stubs"),
        ("upkeep", "0002_retry"),
    ]

    operations = [
        migrations.CreateModel(
            name="Demand",
            fields=[
                (
                    "id",
                    models.CharField(
                        help_text="A digest of the rest.", max_length=20, primary_key=True, serialize=False
                    ),
                ),
                (
                    "reach",
                    models.TextField(
                        help_text="A `Reach`, as JSON, in which `needed` counts the approvals still missing."
                    ),
                ),
                ("barred", models.IntegerField(help_text="How many are barred at each of these steps.")),
            ],
        ),
        migrations.CreateModel(
            name="OpenStep",
            fields=[
                (
                    "gate",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="while_open",
                        serialize=False,
                        to="runs.gate",
                    ),
                ),
                ("request_id", models.CharField(max_length=32)),
                ("opened_at", models.BigIntegerField()),
                ("deadline", models.BigIntegerField(null=True)),
                ("lineage", models.TextField()),
                ("barred", models.TextField()),
                (
                    "demand",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="upkeep.demand",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workload",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.BigIntegerField()),
                ("groups", models.JSONField()),
            ],
        ),
        migrations.DeleteModel(
            name="Survey",
        ),
        migrations.DeleteModel(
            name="Suspect",
        ),
        migrations.AddIndex(
            model_name="openstep",
            index=models.Index(fields=["request_id"], name="open_step_by_request"),
        ),
        migrations.AddIndex(
            model_name="openstep",
            index=models.Index(fields=["demand"], name="open_step_by_demand"),
        ),
        migrations.RunSQL([PEOPLE_ONLY, OPEN_STEPS], migrations.RunSQL.noop),
    ]
