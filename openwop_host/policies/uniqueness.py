"""`unique`: no two requests under one policy that are pending, or approved and not revoked, have the same values."""

from django.conf import settings
from django.db import connection

from identity import callers, directory, sql
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy.fields import fingerprint
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.policies.models import Fingerprint
from openwop_host.runs import catalogue, rows, story
from openwop_host.runs.models import Request, Run
from openwop_host.runs.tree import LiveRun

# A holder that this transaction has started has no row yet, and counts as pending.
_HOLDERS = """SELECT f.run_id, f.request_id, r.status FROM policies_fingerprint f
    LEFT JOIN runs_run r ON r.id = f.run_id LEFT JOIN runs_request q ON q.run_id = f.request_id
    WHERE f.digest = %s AND coalesce(q.outcome, 'pending') IN ('pending', 'approved')
    AND NOT EXISTS (SELECT 1 FROM receipts_use u WHERE u.request_id = f.request_id AND u.kind = 'revoked')"""
_KEEP = """INSERT INTO policies_fingerprint (run_id, request_id, digest) VALUES (%s, %s, %s)
    ON CONFLICT (run_id) DO UPDATE SET digest = excluded.digest"""


def claim(run: LiveRun, values: Json, actor_id: int, place: str) -> None:
    """Make these values the run's, or refuse them. It goes by today's `unique`, whichever version the run has."""
    current = catalogue.current(run.row.workflow_id)
    if not (current and (policy := current.workflow.policy) and policy.unique):
        return
    digest = fingerprint(policy, values)
    if digest and connection.vendor == "postgresql":  # on SQLite the transaction is the only writer
        sql.fetch("SELECT pg_advisory_xact_lock(%s)", [int(digest[:15], 16)])
    holders = sql.fetch(_HOLDERS, [digest]) if digest else []
    if any(run_id == run.row.id for run_id, _, _ in holders):
        return
    for _, request_id, status in holders:
        if request_id != run.request_id or status not in TERMINAL:  # a parent's loop may ask the same thing again
            raise duplicate(policy, request_id, actor_id, place)
    sql.execute(_KEEP, [run.row.id, run.request_id, digest])


def holder(policy: Policy, values: Json) -> str | None:
    """The id of a request that has these values now. Only a `claim` settles a race."""
    holders = sql.fetch(_HOLDERS, [digest]) if (digest := fingerprint(policy, values)) else []
    return holders[0][1] if holders else None


def duplicate(policy: Policy, request_id: str | None, actor_id: int, place: str) -> Refusal:
    """It names the other request only to someone who may see it."""
    labels = " and ".join(policy.fields[name].label for name in policy.unique)
    details = {"reason": "duplicate", "field": join_path(place, policy.unique[-1:]), "runStatus": "waiting-approval"}
    viewer = callers.from_session(directory.members([actor_id])[actor_id])
    for seen in story.of_many(viewer, list(Request.objects.filter(pk=request_id or ""))):
        details["requestId"], details["runStatus"] = seen.request.pk, seen.request.run.status
        details["url"] = f"{settings.INBOX_BASE_URL}/inbox/requests/{seen.request.pk}/"
    return Refusal("run_state_conflict", f"Another request with the same {labels} is pending or approved.", **details)


def take_fingerprints_again(policy: Policy) -> None:
    """When `unique` changes, the requests that were made before count too."""
    runs = Run.objects.filter(workflow_id=policy.id)
    Fingerprint.objects.filter(run__in=runs.values("pk")).delete()
    made = []
    standing = runs.exclude(status__in=("failed", "cancelled")).values_list(*rows.RUNS.names)
    for run in (rows.RunRow(*columns) for columns in standing.iterator()) if policy.unique else ():
        state, origin = run.load_state(), rows.load_origin(run.origin)
        if not origin.replay and (digest := fingerprint(policy, state.variables)):
            made.append(Fingerprint(run_id=run.id, request_id=origin.request or run.root_id, digest=digest))
    Fingerprint.objects.bulk_create(made, batch_size=300)
