"""Makes a store large by copying real rows in SQL. Runs inside the measured server's own settings."""

import json
from uuid import uuid4

from django.db import connection, models, transaction
from django.test import Client

from identity import sql
from identity.audit import sealing
from identity.models import Account, AuditEntry, Group
from inbox.audit import lines
from inbox.lists import summaries
from inbox.reports import index
from inbox.reports.models import Entry, Round, Words
from inbox.upkeep.models import OpenStep
from openwop_host.jobs.models import Job
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Event, Gate, GroupGrant, Request, RequestedGate, RoleGrant, Run, UserGrant, Vote
from openwop_host.runs.tree import new_run_id

# The tables that hold a run, each with the column that names it.
_RUN_TABLES: dict[type[models.Model], str] = {
    Run: "id",
    Event: "run_id",
    Gate: "id",
    UserGrant: "content_object_id",
    GroupGrant: "content_object_id",
    RoleGrant: "content_object_id",
    Request: "run_id",
    RequestedGate: "gate_id",
    OpenStep: "gate_id",
    Vote: "gate_id",
    Entry: "id",
    Words: "entry_id",
    Round: "entry_id",
}


def session(email: str) -> None:
    client = Client()
    client.force_login(Account.objects.get(email=email))
    print(client.cookies["sessionid"].value)


@transaction.atomic
def multiply(copies: dict[str, int], audited: bool = False) -> None:
    """Copies each run with its events, gates, grants, votes and timer. Starting as many would take minutes.

    With `audited` its audit entries are copied too, which a running server would then be busy sealing.
    """
    index.catch_up()
    for run_id, count in copies.items():
        _list_copies(ids := [new_run_id() for _ in range(count)])
        for model, column in (_RUN_TABLES | ({AuditEntry: "target"} if audited else {})).items():
            _copy(model, run_id, f"{column} LIKE %s", f"%{run_id}%")
        _copy(Job, run_id, "key LIKE %s AND due_at > %s", f"%{run_id}%", now_ms() + 86_400_000)
        sql.execute("DROP TABLE copies")
        summaries.refresh(ids)
    if connection.vendor == "postgresql":  # as autovacuum would have done meanwhile
        sql.execute("ANALYZE")


@transaction.atomic
def add_people(count: int, group_id: int) -> None:
    people = Account.objects.bulk_create(
        Account(email=f"staff{n}@example.com", name=f"Staff {n}", password=f"!{uuid4().hex}") for n in range(count)
    )
    joined = [(person.pk, group_id) for person in people]
    sql.execute_many("INSERT INTO identity_account_groups (account_id, group_id) VALUES (%s, %s)", joined)


def enlarge_group(key: str, count: int) -> None:
    add_people(count, Group.objects.get(key=key).pk)


def print_sizes() -> None:
    """The bytes of each table and index, once the audit log is sealed and the jobs' copies have caught up."""
    while sealing.seal():
        pass
    index.catch_up()
    lines.catch_up()
    if connection.vendor == "sqlite":
        select = "SELECT name, sum(pgsize) FROM dbstat GROUP BY name"
    else:
        select = """SELECT relname, pg_table_size(oid) FROM pg_class
            WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"""
    print(json.dumps(dict(sql.fetch(select))))


def _list_copies(ids: list[str]) -> None:
    sql.execute("CREATE TEMPORARY TABLE copies (new_id text)")
    sql.execute_many("INSERT INTO copies VALUES (%s)", [(new_id,) for new_id in ids])


def _copy(model: type[models.Model], run_id: str, condition: str, *params: object) -> None:
    """Each row that meets the condition, once for every row of `copies`, whose id takes the place of `run_id`."""
    table = model._meta.db_table
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, models.AutoField)]
    values = [
        f"replace({field.column}, '{run_id}', new_id)" if _is_text(field) else str(field.column) for field in fields
    ]
    sql.execute(
        f"""WITH original AS MATERIALIZED (SELECT * FROM {table} WHERE {condition})
        INSERT INTO {table} ({", ".join(str(field.column) for field in fields)})
        SELECT {", ".join(values)} FROM copies CROSS JOIN original""",
        params,
    )


def _is_text(field: models.Field) -> bool:
    return str(field.db_type(connection)).startswith(("varchar", "text"))
