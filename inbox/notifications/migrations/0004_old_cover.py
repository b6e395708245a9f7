from django.db import migrations
from django.utils import timezone


def remember_zones(apps, schema_editor):
    period = apps.get_model("notices", "CoverPeriod")
    for cover in apps.get_model("identity", "Cover").objects.filter(ends_at__gt=timezone.now()):
        period.objects.create(
            cover=cover,
            absent=cover.absent,
            deputy=cover.deputy,
            zone=cover.absent.time_zone or "UTC",
            starts_at=int(cover.starts_at.timestamp() * 1000),
            ends_at=int(cover.ends_at.timestamp() * 1000),
        )


class Migration(migrations.Migration):
    dependencies = [("notices", "0003_outcomes_and_cover")]

    operations = [migrations.RunPython(remember_zones, migrations.RunPython.noop)]
