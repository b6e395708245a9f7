from django.db import migrations, models

FILL = """INSERT INTO lists_summary (is_first, is_unworded, vote_id, voter_id, on_behalf_of_id, asker, opened_at,
    closed_at, outcome, workflow_id, amount_key, later_amount_key, batch, request_id, gate_id, sort_key)
SELECT v.id IS NULL OR v.id = (SELECT min(id + 0) FROM runs_vote WHERE gate_id = g.id),
    g.kind != 'approval' AND replace(g.extras, '"isCorrection":true', '') != g.extras,
    v.id, v.voter_id, v.on_behalf_of_id, g.asker, g.opened_at, g.closed_at,
    (SELECT outcome FROM runs_request WHERE run_id = g.request_id), g.root_workflow_id, g.amount_key,
    CASE WHEN g.lapsed AND NOT (g.batch != '' AND g.request_id = g.root_id) THEN nullif(coalesce(
        (SELECT max(h.amount_key) FROM runs_gate h WHERE h.root_id = g.request_id AND h.request_id || '' = h.root_id
            AND h.node_id = g.node_id AND NOT h.lapsed),
        (SELECT max(h.amount_key) FROM runs_gate h WHERE NOT (h.request_id = h.root_id) AND h.request_id = g.request_id
            AND h.node_id = g.node_id AND NOT h.lapsed)
    ), g.amount_key) END,
    g.batch, g.request_id, g.id, CASE WHEN g.outcome = '' THEN g.sort_key END
FROM runs_gate g LEFT JOIN runs_vote v ON v.gate_id = g.id ORDER BY g.id"""


class Migration(migrations.Migration):
    dependencies = [("lists", "0002_waiting_questions"), ("runs", "0011_stubs")]

    operations = [
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_first", models.BooleanField(help_text="Of its gate's rows.")),
                ("is_unworded", models.BooleanField(help_text="The register's words leave out its gate's text.")),
                ("vote_id", models.BigIntegerField(null=True)),
                ("voter_id", models.BigIntegerField(null=True)),
                ("on_behalf_of_id", models.BigIntegerField(null=True)),
                ("asker", models.BigIntegerField()),
                ("opened_at", models.BigIntegerField()),
                ("closed_at", models.BigIntegerField(null=True)),
                ("outcome", models.CharField(help_text="Its request's.", max_length=20, null=True)),
                ("workflow_id", models.CharField(max_length=128)),
                ("amount_key", models.CharField(max_length=49)),
                ("later_amount_key", models.CharField(help_text="If a round changed it.", max_length=49, null=True)),
                ("batch", models.CharField(max_length=32)),
                ("request_id", models.CharField(max_length=32)),
                ("gate_id", models.CharField(max_length=48)),
                ("sort_key", models.CharField(help_text="While its gate is open.", max_length=64, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["request_id"], name="summary_by_request"),
                    models.Index(fields=["gate_id"], name="summary_by_gate"),
                    models.Index(fields=["amount_key", "gate_id"], name="summary_by_amount"),
                    models.Index(
                        condition=models.Q(("vote_id__isnull", False)), fields=["vote_id"], name="summary_by_vote"
                    ),
                    models.Index(
                        condition=models.Q(("sort_key__isnull", False)), fields=["sort_key"], name="summary_by_deadline"
                    ),
                    models.Index(
                        condition=models.Q(("is_unworded", True)), fields=["gate_id"], name="summary_unworded"
                    ),
                ],
            },
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]
