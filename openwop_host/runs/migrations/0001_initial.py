import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Definition",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("workflow_id", models.CharField(max_length=128)),
                ("fixture", models.BooleanField()),
                ("document", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("id", models.CharField(max_length=128, primary_key=True, serialize=False)),
                (
                    "current",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.definition"
                    ),
                ),
                (
                    "dispatched",
                    models.BooleanField(default=False, help_text="Another workflow has named it as a child."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("workflow_id", models.CharField(max_length=128)),
                (
                    "definition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.definition",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("root_id", models.CharField(max_length=32)),
                ("root_workflow_id", models.CharField(max_length=128)),
                (
                    "lineage",
                    models.TextField(help_text="The dispatches above a child, from the root down, each followed by /."),
                ),
                ("origin", models.TextField(help_text="An `Origin`, as JSON.")),
                ("status", models.CharField(max_length=20)),
                ("sequence", models.IntegerField(help_text="Of the last event that the state has taken in.")),
                ("state", models.TextField()),
            ],
            options={
                "indexes": [models.Index(fields=["owner", "id"], name="run_by_owner")],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "sequence", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="runs.run",
                    ),
                ),
                ("sequence", models.IntegerField()),
                ("type", models.CharField(max_length=64)),
                ("at", models.BigIntegerField()),
                ("node_id", models.CharField(max_length=128, null=True)),
                ("cause", models.IntegerField(null=True)),
                ("payload", models.TextField()),
                ("private", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Dispatch",
            fields=[
                ("id", models.CharField(max_length=48, primary_key=True, serialize=False)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="dispatches", to="runs.run"
                    ),
                ),
                ("node_id", models.CharField(max_length=128)),
                ("activation", models.IntegerField()),
                ("total", models.IntegerField()),
                ("started", models.IntegerField()),
                ("completed", models.IntegerField()),
                ("bad", models.IntegerField()),
                ("closed", models.BooleanField()),
                (
                    "abandoned",
                    models.CharField(help_text="An outcome, while running children await cancelling.", max_length=20),
                ),
                ("brief", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("abandoned__gt", "")), fields=["id"], name="abandoned_dispatches")
                ],
            },
        ),
        migrations.CreateModel(
            name="Child",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "dispatch", "position", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "dispatch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="runs.dispatch",
                    ),
                ),
                ("position", models.IntegerField()),
                ("workflow_id", models.CharField(max_length=128)),
                ("run_id", models.CharField(help_text="Empty while it is queued.", max_length=32)),
                (
                    "ended",
                    models.IntegerField(
                        help_text="Its place in the order of endings; 0 until then, -1 if after the join."
                    ),
                ),
                ("item", models.TextField()),
                ("report", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                ("id", models.CharField(max_length=48, primary_key=True, serialize=False)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="gates", to="runs.run"
                    ),
                ),
                ("root_id", models.CharField(max_length=32)),
                ("root_workflow_id", models.CharField(max_length=128)),
                ("lineage", models.TextField()),
                ("node_id", models.CharField(max_length=128)),
                ("kind", models.CharField(max_length=20)),
                ("title", models.TextField()),
                ("opened_at", models.BigIntegerField()),
                ("deadline", models.BigIntegerField(null=True)),
                ("sort_key", models.CharField(help_text="Soonest deadline first, then oldest first.", max_length=64)),
                ("reach", models.TextField(help_text="A `Reach`, as JSON.")),
                ("barred", models.TextField(help_text="Requesters and those whose vote stands, as ,id,id,")),
                ("version", models.IntegerField()),
                ("accepts", models.IntegerField()),
                ("outcome", models.CharField(help_text="Empty while the gate is open.", max_length=20)),
                ("closed_at", models.BigIntegerField(null=True)),
                ("revision", models.IntegerField(help_text="Orders the questions and decisions of one run tree.")),
                (
                    "batch",
                    models.CharField(
                        db_default="", help_text="Its root's id, if it is one child of several.", max_length=32
                    ),
                ),
                (
                    "asker",
                    models.BigIntegerField(
                        db_default=0, help_text="The account in requestedBy, or else the run's owner."
                    ),
                ),
                ("amount_key", models.CharField(db_default="", help_text="See `searching`.", max_length=49)),
                ("search", models.TextField(db_default="", help_text="See `searching`.")),
                ("extras", models.TextField()),
                ("eligible_then", models.TextField(help_text="The ids of those who could decide when it was decided.")),
                ("edited", models.TextField(help_text="The data after the last edit, or empty.")),
                ("request", models.TextField()),
            ],
            options={
                "verbose_name": "approval",
                "permissions": [
                    ("decide_gate", "May decide the gate"),
                    ("watch_gate", "Is kept informed of the gate"),
                    ("await_gate", "Has voted, and waits for others"),
                ],
                "indexes": [
                    models.Index(fields=["root_id", "revision"], name="gate_by_tree"),
                    models.Index(
                        condition=models.Q(("amount_key__gt", ""), ("outcome", "")),
                        fields=["amount_key", "id"],
                        name="open_by_amount",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("title", models.TextField()),
                ("search", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "person", "gate", blank=True, editable=False, primary_key=True, serialize=False
                    ),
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
                    "gate",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"
                    ),
                ),
                ("batch", models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="UserGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "content_object",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"
                    ),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.permission",
                    ),
                ),
                ("sort_key", models.CharField(max_length=64)),
                ("batch", models.CharField(db_default="", max_length=32)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "permission", "sort_key", "batch"), name="user_inbox")
                ],
            },
        ),
        migrations.CreateModel(
            name="GroupGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "content_object",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"
                    ),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.permission",
                    ),
                ),
                ("sort_key", models.CharField(max_length=64)),
                ("batch", models.CharField(db_default="", max_length=32)),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="auth.group"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("group", "permission", "sort_key", "batch"), name="group_inbox")
                ],
            },
        ),
        migrations.CreateModel(
            name="RoleGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "content_object",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"
                    ),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.permission",
                    ),
                ),
                ("sort_key", models.CharField(max_length=64)),
                ("batch", models.CharField(db_default="", max_length=32)),
                (
                    "role",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="identity.role",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("role", "permission", "sort_key", "batch"), name="role_inbox")
                ],
            },
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "gate",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="votes",
                        to="runs.gate",
                    ),
                ),
                (
                    "voter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "on_behalf_of",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("version", models.IntegerField()),
                ("override", models.BooleanField()),
                ("record", models.TextField()),
                ("edited", models.TextField(help_text="The data that an edit-accept put forward, or empty.")),
            ],
            options={
                "indexes": [models.Index(fields=["voter", "id"], name="vote_by_voter")],
                "constraints": [
                    models.UniqueConstraint(fields=("gate", "voter", "version", "override"), name="one_vote_each")
                ],
            },
        ),
    ]
