import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("identity", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "person",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "pace",
                    models.CharField(
                        choices=[("immediate", "As things happen"), ("daily", "Once a day"), ("none", "No mail")],
                        max_length=10,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                    "kind",
                    models.CharField(
                        choices=[
                            ("deadline", "Deadline"),
                            ("asked", "Asked"),
                            ("message", "Message"),
                            ("sent_back", "Sent Back"),
                            ("reminder", "Reminder"),
                            ("outcome", "Outcome"),
                            ("cover", "Cover"),
                            ("informed", "Informed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("topic", models.CharField(max_length=250)),
                (
                    "about",
                    models.CharField(
                        help_text="The id of a gate, a message or a run, as the kind has it.", max_length=48
                    ),
                ),
                (
                    "cover",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="identity.cover"
                    ),
                ),
                ("created_at", models.BigIntegerField(db_index=True)),
                (
                    "useless_after",
                    models.BigIntegerField(help_text="If this is before the daily mail, it goes at once.", null=True),
                ),
                (
                    "due_at",
                    models.BigIntegerField(db_index=True, help_text="Null once it is sent or given up.", null=True),
                ),
                ("sent_at", models.BigIntegerField(null=True)),
                (
                    "message_id",
                    models.CharField(default="", help_text="Of its mail, from the first attempt on.", max_length=300),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("person", "kind", "topic"), name="told_once")],
            },
        ),
        migrations.CreateModel(
            name="MailServer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("free_at", models.BigIntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
            options={
                "verbose_name": "mail",
                "verbose_name_plural": "mail",
            },
        ),
        migrations.CreateModel(
            name="ChatAddress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "group",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="identity.group"
                    ),
                ),
                ("address", models.TextField(help_text="A credential: never log it, audit it or show it.")),
                ("service", models.CharField(max_length=40)),
                ("error", models.TextField(default="", help_text="Why the last message failed, if it did.")),
            ],
            options={
                "verbose_name": "chat address",
                "verbose_name_plural": "chat addresses",
            },
        ),
        migrations.CreateModel(
            name="ChatTopic",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("group_id", models.IntegerField()),
                ("topic", models.CharField(max_length=250)),
                ("created_at", models.BigIntegerField(db_index=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("group_id", "topic"), name="posted_once")],
            },
        ),
    ]
