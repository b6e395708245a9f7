from django.db import migrations

import identity.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("sso", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="provider",
            name="client_secret",
            field=identity.encryption.EncryptedField(blank=True),
        ),
    ]
