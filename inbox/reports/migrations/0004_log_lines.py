import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0003_shapes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Copied",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sequence", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Gist",
            fields=[
                ("id", models.BigIntegerField(help_text="A digest of its text.", primary_key=True, serialize=False)),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.BigIntegerField()),
                ("actor", models.BigIntegerField(null=True)),
                ("action", models.CharField(max_length=64)),
                ("item", models.CharField(help_text="Its target, if that is a gate or a run.", max_length=300)),
                (
                    "gist",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="reports.gist",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mention",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "ref", "gist", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("ref", models.CharField(help_text="A person's or a service's, or their subject id.", max_length=300)),
                (
                    "gist",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="reports.gist"),
                ),
            ],
        ),
    ]
