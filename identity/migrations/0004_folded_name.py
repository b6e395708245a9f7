from django.db import migrations, models

from identity.folding import fold


def fold_names(apps, schema_editor):
    stored = apps.get_model("identity", "Account").objects.using(schema_editor.connection.alias)
    rows = stored.values_list("name", "email", "service_name", "pk")
    folded = [(fold(f"{name}\n{email or service_name}"), pk) for name, email, service_name, pk in rows]
    with schema_editor.connection.cursor() as cursor:
        cursor.executemany("UPDATE identity_account SET folded = %s WHERE id = %s", folded)


class Migration(migrations.Migration):
    dependencies = [("identity", "0003_manager")]

    operations = [
        migrations.AddField("account", "folded", models.TextField(db_default="", editable=False)),
        migrations.RunPython(fold_names, migrations.RunPython.noop),
    ]
