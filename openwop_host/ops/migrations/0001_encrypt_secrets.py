"""Encrypts or hashes the secrets that 0.1.0 stored as plain text. It uses SQL, since the fields would decrypt."""

import json

from django.db import migrations

from identity.encryption import encrypt, encrypt_beside, keyed_digest
from identity.sessions import stored_key
from openwop_host.engine.values import dumps, loads

MASKED = "LIKE '%%[redacted]%%'"  # wherever a real form is packed, its shown form stands beside it
REAL_FORMS = " OR ".join(f"""private LIKE '%%"{name}":%%'""" for name in ("masked", "next", "outputs", "decision"))
SECRET_RUNS = f"(SELECT run_id FROM runs_event WHERE {REAL_FORMS})"


def state(text):
    shown = loads(text)
    shown["variables"] = shown.get("variables", {}) | shown.get("masked", {})
    kept = ("status", "activation", "interrupt_id", "waiting_for")
    shown["nodes"] = {name: {k: node[k] for k in kept if k in node} for name, node in shown.get("nodes", {}).items()}
    return encrypt_beside(text, dumps(shown))


def definition(text):
    shown = loads(text)
    sensitive = [spec for spec in shown["variables"] if spec.get("sensitive") and "defaultValue" in spec]
    for spec in sensitive:
        del spec["defaultValue"]
    return encrypt_beside(text, dumps(shown)) if sensitive else text


def member(*path):
    def change(text):
        whole = holder = loads(text)
        for name in path[:-1]:
            holder = holder[name]
        if holder.get(path[-1]):
            holder[path[-1]] = encrypt(holder[path[-1]])
        return dumps(whole)

    return change


def brief(text):
    shown = loads(text := member("origin", "callback_url")(text))
    workers = shown["plan"]["workers"].values()
    if all(len(worker["inputs"]) < 2 for worker in workers):
        return text
    for worker in workers:
        worker["inputs"] = worker["inputs"][-1:]
    return encrypt_beside(text, dumps(shown))


def seeds(value):
    data = json.loads(value) if isinstance(value, str) else value
    return json.dumps(data | {name: encrypt(data[name]) for name in ("secret", "seed") if name in data})


# A table, its key, the column, which rows, and the change.
CHANGES = [
    ("runs_run", "id", "state", f"id IN {SECRET_RUNS}", state),  # before the events that tell which
    ("runs_event", "run_id, sequence", "private", f"private != '{{}}' AND run_id IN {SECRET_RUNS}", encrypt),
    ("runs_run", "id", "origin", "origin LIKE '%%callback_url%%'", member("callback_url")),
    ("runs_definition", "digest", "document", "document LIKE '%%sensitive%%'", definition),
    ("runs_dispatch", "id", "brief", f"brief LIKE '%%callback_url%%' OR brief {MASKED}", brief),
    ("runs_child", "dispatch_id, position", "item", f"item {MASKED}", encrypt),
    ("runs_child", "dispatch_id, position", "report", f"report {MASKED}", encrypt),
    ("effects_effect", "id", "request", """request LIKE '%%"sensitive":true}'""", encrypt),
    ("jobs_job", "key", "payload", "kind = 'callback'", member("url")),
    ("api_idempotencyrecord", "id", "request_digest", "1 = 1", keyed_digest),
    ("api_idempotencyrecord", "id", "body", """body LIKE '%%"subscriptionId":%%'""", encrypt),
    ("webhooks_subscription", "id", "url", "url != ''", encrypt),
    ("webhooks_subscription", "id", "secret", "secret != ''", encrypt),
    ("notices_chataddress", "id", "address", "address != ''", encrypt),
    ("sso_provider", "id", "client_secret", "client_secret != ''", encrypt),
    ("mfa_authenticator", "id", "data", "1 = 1", seeds),
    ("django_session", "session_key", "session_data", "1 = 1", encrypt),
    ("django_session", "session_key", "session_key", "1 = 1", stored_key),
]


def encrypt_secrets(apps, editor):
    with editor.connection.cursor() as cursor:
        for table, key, column, wanted, change in CHANGES:
            cursor.execute(f"SELECT {key} FROM {table} WHERE {wanted}", [])
            one = " AND ".join(f"{name} = %s" for name in key.split(", "))
            for row in cursor.fetchall():
                cursor.execute(f"SELECT {column} FROM {table} WHERE {one}", row)
                cursor.execute(f"UPDATE {table} SET {column} = %s WHERE {one}", [change(cursor.fetchone()[0]), *row])


class Migration(migrations.Migration):
    dependencies = [
        ("api", "0001_initial"),
        ("effects", "0001_initial"),
        ("jobs", "0002_lines"),
        ("mfa", "0001_initial"),
        ("notices", "0002_encrypted"),
        ("runs", "0004_old_requests"),
        ("sessions", "0001_initial"),
        ("sso", "0002_encrypted"),
        ("webhooks", "0002_encrypted"),
    ]
    operations = [migrations.RunPython(encrypt_secrets)]
