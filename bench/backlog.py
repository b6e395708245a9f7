"""Runs inside the measured server's own settings, by `manage.py shell`."""

from dataclasses import replace

from django.db import transaction
from django.test import Client

from identity import sql
from identity.models import Account
from openwop_host.runs import gates, rows
from openwop_host.runs.models import Gate
from openwop_host.runs.tree import new_run_id


def session(email: str) -> None:
    client = Client()
    client.force_login(Account.objects.get(email=email))
    print(client.cookies["sessionid"].value)


@transaction.atomic
def multiply(run_id: str, copies: int) -> None:
    """Copies a run's gate, with its grants and votes. Lists read no run, and making as many would take minutes."""
    gate = rows.get_gate(Gate.objects.get(root_id=run_id).pk)
    assert gate
    columns = "voter_id, version, override, record, edited"
    copy_votes = f"INSERT INTO runs_vote (gate_id, {columns}) SELECT %s, {columns} FROM runs_vote WHERE gate_id = %s"
    for start in range(0, copies, 1_000):
        roots = [new_run_id() for _ in range(min(1_000, copies - start))]
        made = [replace(gate, id=f"{root}-2", root_id=root, sort_key=f"{gate.sort_key[:14]}{root}-2") for root in roots]
        gates.insert(made)
        if gate.outcome:
            gates.close(made)
        sql.execute_many(copy_votes, [(copy.id, gate.id) for copy in made])
