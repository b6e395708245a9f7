import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("request_id", models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("workflow_id", models.CharField(max_length=128)),
                ("outcome", models.CharField(max_length=20)),
                ("created_at", models.BigIntegerField()),
                ("decided_at", models.BigIntegerField(null=True)),
                ("has_steps", models.BooleanField()),
                ("edited", models.BooleanField()),
                ("exceptions", models.IntegerField(help_text="One bit for each of `exceptions.KINDS`.")),
                ("currency", models.CharField(max_length=5)),
                ("whole", models.BigIntegerField(null=True)),
                ("millionths", models.IntegerField(null=True)),
                ("amount", models.CharField(max_length=50)),
                ("amount_key", models.CharField(max_length=49)),
                ("reference", models.CharField(max_length=200)),
                ("title", models.TextField()),
                (
                    "asker",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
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
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Words",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="words",
                        serialize=False,
                        to="reports.entry",
                    ),
                ),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("query", models.TextField()),
                ("time_zone", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=100)),
                ("total", models.IntegerField()),
                ("done", models.IntegerField(default=0)),
                ("size", models.BigIntegerField(help_text="Null until it is ready.", null=True)),
                ("attempt", models.CharField(default="", help_text="Of the job that is writing it.", max_length=32)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ExportPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "export",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="reports.export"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                ("id", models.CharField(max_length=48, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=256)),
                ("opened_at", models.BigIntegerField()),
                ("closed_at", models.BigIntegerField(null=True)),
                ("outcome", models.CharField(max_length=20)),
                ("version", models.IntegerField()),
                ("lapsed", models.BooleanField()),
                (
                    "asked",
                    models.JSONField(
                        help_text="For each moment at which that changed: the moment, and the refs asked from then."
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rounds", to="reports.entry"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Party",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "ref", "entry", "round", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("ref", models.CharField(help_text="A person goes by their id, as user:7.", max_length=110)),
                (
                    "entry",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="reports.entry",
                    ),
                ),
                (
                    "round",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parties", to="reports.round"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["currency", "whole", "millionths"], name="entry_totals"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("exceptions__gt", 0)), fields=["exceptions"], name="entry_exceptions"
            ),
        ),
    ]
