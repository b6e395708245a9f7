import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def view(kind, target):
    """A grant to a role is a grant to each person and group that holds the role."""
    to = {"on_delete": django.db.models.deletion.DO_NOTHING}
    return [
        migrations.RunSQL(
            f"""CREATE VIEW runs_{kind}permission AS
            SELECT {kind}_id, permission_id, content_object_id FROM runs_{kind}grant
            UNION ALL SELECT h.{kind}_id, x.permission_id, x.content_object_id
            FROM runs_rolegrant x JOIN identity_role{kind}grant h ON h.content_object_id = x.role_id""",
            f"DROP VIEW runs_{kind}permission",
        ),
        migrations.CreateModel(
            name=f"{kind.title()}Permission",
            fields=[
                ("pk", models.CompositePrimaryKey(kind, "permission", "content_object", primary_key=True)),
                (kind, models.ForeignKey(to=target, **to)),
                ("permission", models.ForeignKey(to="auth.permission", **to)),
                ("content_object", models.ForeignKey(to="runs.gate", **to)),
            ],
            options={"managed": False},
        ),
    ]


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial"), ("identity", "0001_initial")]

    operations = [*view("user", settings.AUTH_USER_MODEL), *view("group", "auth.group")]
