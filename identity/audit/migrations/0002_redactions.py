from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("proof", "0001_initial"), ("identity", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(  # the column and its index stay as they are
            state_operations=[
                migrations.RemoveField(model_name="link", name="entry_id"),
                migrations.AddField(
                    model_name="link",
                    name="entry",
                    field=models.OneToOneField(
                        db_constraint=False, on_delete=models.DO_NOTHING, related_name="link", to="identity.auditentry"
                    ),
                ),
            ]
        ),
        migrations.AddField(
            model_name="link",
            name="salt",
            field=models.CharField(
                db_default="", help_text="Empty if the entry was signed with its body.", max_length=22
            ),
        ),
        migrations.CreateModel(
            name="Redaction",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=models.DO_NOTHING,
                        primary_key=True,
                        related_name="redaction",
                        serialize=False,
                        to="identity.auditentry",
                    ),
                ),
                (
                    "original",
                    models.TextField(help_text="The signed ids and digests, or empty if the body was signed itself."),
                ),
                ("cause_id", models.BigIntegerField(help_text="The entry that says why, and who ordered it.")),
                ("signature", models.CharField(max_length=88)),
            ],
        ),
    ]
