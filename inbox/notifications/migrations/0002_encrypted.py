from django.db import migrations

import identity.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("notices", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="chataddress",
            name="address",
            field=identity.encryption.EncryptedField(help_text="A credential: never log it, audit it or show it."),
        ),
    ]
