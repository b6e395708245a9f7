import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("identity", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
            name="Dispatch",
            fields=[
                ("id", models.CharField(max_length=48, primary_key=True, serialize=False)),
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
                (
                    "dispatch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="runs.dispatch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("workflow_id", models.CharField(max_length=128)),
                ("root_id", models.CharField(max_length=32)),
                ("root_workflow_id", models.CharField(max_length=128)),
                (
                    "lineage",
                    models.TextField(help_text="The dispatches above a child, from the root down, each followed by /."),
                ),
                ("origin", models.TextField(help_text="An `Origin`, as JSON.")),
                ("status", models.CharField(max_length=20)),
                ("sequence", models.IntegerField(help_text="Of the last event that the state has taken in.")),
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
                ("state", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                ("id", models.CharField(max_length=48, primary_key=True, serialize=False)),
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
                ("extras", models.TextField()),
                ("eligible_then", models.TextField(help_text="The ids of those who could decide when it was decided.")),
                ("edited", models.TextField(help_text="The data after the last edit, or empty.")),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="gates", to="runs.run"
                    ),
                ),
                ("request", models.TextField()),
            ],
            options={
                "verbose_name": "approval",
                "permissions": [("decide_gate", "May decide the gate"), ("watch_gate", "Is kept informed of the gate")],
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
                ("sequence", models.IntegerField()),
                ("type", models.CharField(max_length=64)),
                ("at", models.BigIntegerField()),
                ("node_id", models.CharField(max_length=128, null=True)),
                ("cause", models.IntegerField(null=True)),
                ("payload", models.TextField()),
                ("private", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="dispatch",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="dispatches", to="runs.run"
            ),
        ),
        migrations.CreateModel(
            name="UserGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sort_key", models.CharField(max_length=64)),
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
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.IntegerField()),
                ("override", models.BooleanField()),
                ("record", models.TextField()),
                ("edited", models.TextField(help_text="The data that an edit-accept put forward, or empty.")),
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
            ],
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("id", models.CharField(max_length=128, primary_key=True, serialize=False)),
                (
                    "dispatched",
                    models.BooleanField(default=False, help_text="Another workflow has named it as a child."),
                ),
                (
                    "current",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.definition"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GroupGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sort_key", models.CharField(max_length=64)),
                (
                    "content_object",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.gate"
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="auth.group"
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
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("group", "permission", "sort_key"), name="group_inbox")
                ],
            },
        ),
        migrations.CreateModel(
            name="RoleGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sort_key", models.CharField(max_length=64)),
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
                "constraints": [models.UniqueConstraint(fields=("role", "permission", "sort_key"), name="role_inbox")],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["owner", "id"], name="run_by_owner"),
        ),
        migrations.AddIndex(
            model_name="gate",
            index=models.Index(fields=["root_id", "revision"], name="gate_by_tree"),
        ),
        migrations.AddIndex(
            model_name="dispatch",
            index=models.Index(condition=models.Q(("abandoned__gt", "")), fields=["id"], name="abandoned_dispatches"),
        ),
        migrations.AddConstraint(
            model_name="usergrant",
            constraint=models.UniqueConstraint(fields=("user", "permission", "sort_key"), name="user_inbox"),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.UniqueConstraint(fields=("gate", "voter", "version", "override"), name="one_vote_each"),
        ),
    ]
