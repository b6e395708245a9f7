"""`OpenWOP-Dedup: enforce`: no second run with a `scopeId` while an earlier one has not ended."""

from collections.abc import Callable

from django.db import transaction

from identity import sql
from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import TERMINAL
from openwop_host.runs.rows import RunRow


@transaction.atomic
def start_in_scope(scope_id: str, start: Callable[[], RunRow], *, alone: bool) -> RunRow:
    insert = "INSERT INTO api_scopedrun (scope_id, run_id) VALUES (%s, %s)"
    if alone:
        # Racing creates queue on the row with no run, so the second sees the first.
        sql.execute(f"{insert} ON CONFLICT (scope_id, run_id) DO UPDATE SET run_id = ''", [scope_id, ""])
        ended = f"EXISTS (SELECT 1 FROM runs_run WHERE id = run_id AND status IN ({sql.slots(TERMINAL)}))"
        sql.execute(f"DELETE FROM api_scopedrun WHERE scope_id = %s AND {ended}", [scope_id, *TERMINAL])
        if sql.fetch("SELECT 1 FROM api_scopedrun WHERE scope_id = %s AND run_id > '' LIMIT 1", [scope_id]):
            raise Refusal("run_already_active", "A run with this scopeId has not ended yet.", field="scopeId")
    run = start()
    sql.execute(insert, [scope_id, run.id])
    return run
