from django.db import migrations


class Migration(migrations.Migration):
    """Apart from the change of schema, which PostgreSQL will not mix with rows whose keys are still to be checked."""

    dependencies = [("runs", "0003_requests")]

    operations = [
        migrations.RunSQL(
            """INSERT INTO runs_request (run_id, root_id, workflow_id, owner_id, asker_id, reference, outcome, created_at, title)
            SELECT id, id, workflow_id, owner_id, owner_id, '', '', 0, '' FROM runs_run WHERE id = root_id""",
            "DELETE FROM runs_request",
        ),
        migrations.RunSQL(
            """UPDATE runs_workflow SET opened_to = 'everyone', opened_by_upgrade = TRUE
            WHERE id NOT IN ('approval', 'approval-batch')""",
            migrations.RunSQL.noop,
        ),
    ]
