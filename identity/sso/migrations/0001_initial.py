import django.core.validators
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
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(
                        help_text="Part of our URLs. It never changes.",
                        max_length=50,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z0-9][a-z0-9._-]*\\Z",
                                "Use lower-case letters, digits, dots, hyphens and underscores.",
                            )
                        ],
                    ),
                ),
                ("label", models.CharField(help_text="Shown on the sign-in button.", max_length=200)),
                (
                    "protocol",
                    models.CharField(
                        choices=[("saml", "SAML 2.0"), ("oidc", "OpenID Connect")], default="saml", max_length=4
                    ),
                ),
                (
                    "issuer",
                    models.CharField(
                        help_text="The SAML entityID, or the OpenID Connect issuer URL. Fixed once anyone is linked.",
                        max_length=1024,
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "creates_people",
                    models.BooleanField(
                        default=False,
                        help_text="For anyone the provider lets in. SCIM overrules it.",
                        verbose_name="create people at first sign-in",
                    ),
                ),
                ("sign_in_url", models.CharField(blank=True, max_length=1024, verbose_name="sign-in URL")),
                (
                    "certificates",
                    models.TextField(blank=True, help_text="The signing certificates, in PEM. List two to roll over."),
                ),
                (
                    "key_attribute",
                    models.CharField(
                        blank=True,
                        help_text="The attribute with the directory's object id, if INBOX_SUBJECT_LINK_KEY is configured-immutable.",
                        max_length=300,
                    ),
                ),
                (
                    "email_attribute",
                    models.CharField(blank=True, help_text="Empty tries the usual names.", max_length=300),
                ),
                (
                    "name_attribute",
                    models.CharField(blank=True, help_text="Empty tries the usual names.", max_length=300),
                ),
                ("client_id", models.CharField(blank=True, max_length=191, verbose_name="client ID")),
                ("client_secret", models.CharField(blank=True, max_length=1024)),
            ],
            options={
                "verbose_name": "identity provider",
                "ordering": ["key"],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="identities", to="sso.provider"
                    ),
                ),
                ("key", models.CharField(max_length=256)),
                (
                    "account",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("email", models.EmailField(db_index=True, max_length=254)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("provisioned", models.BooleanField(default=False, verbose_name="from SCIM")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("denied_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name_plural": "identities",
                "constraints": [models.UniqueConstraint(fields=("provider", "key"), name="identity_key_per_provider")],
            },
        ),
        migrations.CreateModel(
            name="RecoveryLink",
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
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
    ]
