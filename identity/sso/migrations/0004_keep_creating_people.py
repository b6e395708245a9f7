"""A provider that created people goes on doing so. Google does not until its domains are listed: it admits anybody."""

from django.db import migrations


def allow_any(apps, schema_editor):
    providers = apps.get_model("sso", "Provider").objects.filter(protocol="oidc", creates_people=True)
    providers.exclude(issuer="https://accounts.google.com").update(allowed_domains="*")


class Migration(migrations.Migration):
    dependencies = [("sso", "0003_allowed_domains")]

    operations = [migrations.RunPython(allow_any, migrations.RunPython.noop)]
