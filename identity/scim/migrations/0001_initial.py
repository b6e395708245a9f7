import django.db.models.deletion
from django.db import migrations, models

import identity.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("identity", "0001_initial"),
        ("sso", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "provider",
                    models.ForeignKey(
                        help_text="Its people sign in through this provider. It cannot be changed later.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="scim_connections",
                        to="sso.provider",
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=identity.models.new_subject_id, editable=False, max_length=24, unique=True
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=200)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("enabled", models.BooleanField(default=True, editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("last_used_at", models.DateTimeField(editable=False, help_text="To within five minutes.", null=True)),
            ],
            options={
                "verbose_name": "SCIM connection",
            },
        ),
        migrations.CreateModel(
            name="ScimUser",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scim.connection"
                    ),
                ),
                ("scim_id", models.CharField(default=identity.models.new_subject_id, max_length=24, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("modified_at", models.DateTimeField(auto_now=True)),
                (
                    "identity",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="scim_user", to="sso.identity"
                    ),
                ),
                ("document", models.JSONField(help_text="The attributes as the provider last sent them.")),
                ("active", models.BooleanField()),
                ("folded_user_name", models.TextField()),
                ("folded_display_name", models.TextField(null=True)),
                ("folded_given_name", models.TextField(null=True)),
                ("folded_family_name", models.TextField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("connection", "folded_user_name"), name="scim_one_user_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="ScimEmail",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="emails", to="scim.scimuser"
                    ),
                ),
                ("folded_value", models.TextField(db_index=True, null=True)),
                ("folded_type", models.TextField(null=True)),
                ("primary", models.BooleanField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ScimGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scim.connection"
                    ),
                ),
                ("scim_id", models.CharField(default=identity.models.new_subject_id, max_length=24, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("modified_at", models.DateTimeField(auto_now=True)),
                (
                    "group",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="scim_group", to="identity.group"
                    ),
                ),
                ("display_name", models.TextField()),
                ("folded_display_name", models.TextField()),
                ("external_id", models.TextField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("connection", "folded_display_name"), name="scim_one_group_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="ScimMember",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="scim.scimgroup",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to="scim.scimuser"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("group", "user"), name="scim_one_membership")],
            },
        ),
    ]
