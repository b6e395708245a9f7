from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                ("key", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=64)),
                ("payload", models.TextField()),
                ("due_at", models.BigIntegerField(db_index=True, null=True)),
                ("lease_ms", models.IntegerField()),
                ("claim", models.CharField(default="", max_length=32)),
                ("attempts", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
        ),
    ]
