from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("lists", "0001_initial"), ("approvals", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """INSERT INTO lists_prompt (person_id, gate_id, sort_key, batch)
            SELECT a.id, g.id, g.sort_key, '' FROM approvals_message m JOIN runs_gate g ON g.id = m.gate_id
            JOIN identity_account a ON a.id = g.asker AND a.id != m.author_id AND a.email IS NOT NULL
            WHERE m.id IN (SELECT max(id) FROM approvals_message GROUP BY gate_id) AND m.kind = 'question' AND g.outcome = ''""",
            migrations.RunSQL.noop,
        ),
    ]
