from django.db import migrations

import identity.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="subscription",
            name="secret",
            field=identity.encryption.EncryptedField(),
        ),
        migrations.AlterField(
            model_name="subscription",
            name="url",
            field=identity.encryption.EncryptedField(),
        ),
    ]
