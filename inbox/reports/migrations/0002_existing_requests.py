from django.db import migrations


class Migration(migrations.Migration):
    """A request has the id of its first run. The job that keeps the register passes over the other runs."""

    dependencies = [("reports", "0001_initial"), ("runs", "0004_old_requests")]

    operations = [
        migrations.RunSQL("INSERT INTO reports_change (request_id) SELECT id FROM runs_run", migrations.RunSQL.noop)
    ]
