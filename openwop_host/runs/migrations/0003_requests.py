import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

PROTECT = django.db.models.deletion.PROTECT

# SQLite must page through a large column to reach any later one, so these go after the new ones.
LARGE = {
    "search": models.TextField(db_default="", help_text="See `searching`."),
    "extras": models.TextField(),
    "eligible_then": models.TextField(help_text="The ids of those who could decide when it was decided."),
    "edited": models.TextField(help_text="The data after the last edit, or empty."),
    "interrupt": models.TextField(help_text="The protocol's payload."),
}


def account():
    return models.ForeignKey(settings.AUTH_USER_MODEL, PROTECT, related_name="+", db_index=False)


def request(**options):
    return models.ForeignKey(
        "runs.request", models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False, **options
    )


class Migration(migrations.Migration):
    """The next migration gives each root run a request with no outcome, and `runs.upgrading` does the rest."""

    dependencies = [("runs", "0002_guardian_views")]

    operations = [
        migrations.RenameModel("Request", "RequestedGate"),
        migrations.RenameField("gate", "request", "interrupt"),
        migrations.AddField(
            "workflow",
            "switched_off",
            models.BooleanField(db_default=False, help_text="It cannot be started directly."),
        ),
        migrations.AddField(
            "workflow",
            "opened_to",
            models.TextField(db_default="", help_text="Refs that an admin set in place of its startableBy."),
        ),
        migrations.AddField(
            "workflow",
            "opened_by_upgrade",
            models.BooleanField(db_default=False, help_text="To everyone, and no admin has looked since."),
        ),
        migrations.CreateModel(
            "Request",
            [
                (
                    "run",
                    models.OneToOneField(
                        "runs.run", PROTECT, primary_key=True, related_name="as_request", serialize=False
                    ),
                ),
                ("root_id", models.CharField(max_length=32)),
                ("parent", models.ForeignKey("runs.request", PROTECT, null=True, related_name="items", db_index=False)),
                ("workflow_id", models.CharField(max_length=128)),
                ("owner", account()),
                ("asker", account()),
                ("reference", models.CharField(max_length=200, help_text="The owner's own name for it, or empty.")),
                ("outcome", models.CharField(max_length=20)),
                ("created_at", models.BigIntegerField()),
                ("decided_at", models.BigIntegerField(null=True)),
                ("title", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["parent"], condition=models.Q(parent__isnull=False), name="request_items")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=["reference", "owner", "workflow_id"],
                        condition=~models.Q(reference=""),
                        name="one_reference",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            "PinnedRef",
            [
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run", "email", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("run", models.ForeignKey("runs.run", PROTECT, related_name="+", db_index=False)),
                ("email", models.CharField(max_length=254)),
                ("person", account()),
            ],
        ),
        migrations.AddField("gate", "request", request(null=True)),
        migrations.AddField(
            "gate", "lapsed", models.BooleanField(db_default=False, help_text="A later round has taken its place.")
        ),
        migrations.RunSQL("UPDATE runs_gate SET request_id = root_id", migrations.RunSQL.noop),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                operation
                for name, field in LARGE.items()
                for operation in (migrations.RemoveField("gate", name), migrations.AddField("gate", name, field))
            ]
        ),
        migrations.AlterField("gate", "request", request()),
        migrations.AddIndex(
            "gate",
            models.Index(fields=["request"], condition=~models.Q(request=models.F("root_id")), name="gate_by_item"),
        ),
    ]
