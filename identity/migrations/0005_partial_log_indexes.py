from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("identity", "0004_folded_name"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("action", "person.changed")), fields=["id"], name="entry_person_changed"
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("action", "gate.reassigned"), ("action", "gate.escalated"), _connector="OR"),
                fields=["target"],
                name="entry_reroutings",
            ),
        ),
    ]
