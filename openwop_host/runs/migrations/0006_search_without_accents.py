from django.db import migrations

from openwop_host.runs.searching import fold


def fold_again(apps, schema_editor):
    for name in ("Gate", "Batch"):
        stored = apps.get_model("runs", name).objects.using(schema_editor.connection.alias)
        texts = stored.values_list("pk", "search").iterator(chunk_size=100)
        for key in [key for key, text in texts if not text.isascii()]:
            row = stored.filter(pk=key)
            row.update(search=fold(row.values_list("search", flat=True).get()))


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_votes_by_cover")]

    operations = [migrations.RunPython(fold_again, migrations.RunPython.noop)]
