"""Calls that fail after their request was approved: why, and how an admin has them made after all.

A run that has failed stays failed, as the protocol has it. So a retry is a branch that goes on from just before the
failure, with the approval in its history, as part of the same request.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from identity import audit
from inbox.upkeep.models import Retry
from openwop_host.effects import ledger
from openwop_host.effects.models import Attempt, Effect
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.http import CallsHttp
from openwop_host.engine.state import ACTIVE, TERMINAL, Event, fold
from openwop_host.engine.values import Json, loads, timestamp
from openwop_host.receipts.models import Use
from openwop_host.runs import catalogue, forks, models, outcomes, rows, wire
from openwop_host.runs.rows import RunRow
from openwop_host.runs.tree import drive


class Trouble(NamedTuple):
    """A run's call that has failed, or that waits for its next attempt."""

    node_id: str
    error: Json
    attempts: int
    next_attempt: int | None = None
    history: list[Event] = []


def request_id_of(run: RunRow | models.Run) -> str:
    return rows.load_origin(run.origin).request or run.root_id


def failing_run_ids() -> list[str]:
    """The runs of approved requests whose call has failed and was left at that, or is being tried again."""
    attempts = Attempt.objects.filter(effect=OuterRef("pk"), state=Attempt.State.COMPLETED)
    events = models.Event.objects.filter(run=OuterRef("run"), node_id=OuterRef("node_id"))
    gave_up, goes_on = (Exists(events.filter(type=type_)) for type_ in ("node.failed", "node.retried"))
    failed = Attempt.objects.filter(state__in=[Attempt.State.RELEASED, Attempt.State.ESCAPED]).values("effect")
    effects = Effect.objects.filter(~Exists(attempts), pk__in=failed).exclude(run__in=Retry.objects.values("failed"))
    effects = effects.filter(Q(gave_up, run__status="failed") | Q(goes_on, ~gave_up, ~Q(run__status__in=TERMINAL)))
    requests = {
        run_id: rows.load_origin(origin).request or root_id
        for run_id, root_id, origin in effects.values_list("run", "run__root_id", "run__origin")
    }
    approved = models.Request.objects.filter(outcome=outcomes.APPROVED).exclude(use__kind=Use.Kind.REVOKED)
    standing = approved.only("pk").in_bulk(set(requests.values()))
    return [run_id for run_id, request_id in requests.items() if request_id in standing]


def trouble_of(run: RunRow) -> Trouble | None:
    nodes = catalogue.compiled(run.definition_id).nodes
    if not Effect.objects.filter(run=run.id).exists():
        return None
    if run.status == "failed":
        record = rows.events_after(run.id, -1)
        *_before, last = (event for event in record if event.type not in ("node.cancelled", "run.failed"))
        is_the_cause = last.type == "node.failed" and last.node_id == record[-1].payload.get("failedNodeId")
        if last.node_id and is_the_cause and isinstance(nodes[last.node_id].type, CallsHttp):
            return Trouble(last.node_id, last.payload["error"], last.payload["attempts"], None, record[: last.sequence])
    elif run.status not in TERMINAL:
        for node_id, node in run.load_state().nodes.items():
            if node.retrying and isinstance(nodes[node_id].type, CallsHttp):
                told = models.Event.objects.filter(run=run.id, node_id=node_id, type="node.retried").latest("sequence")
                return Trouble(node_id, loads(told.payload)["lastError"], node.attempt + 1, node.due_at)
    return None


def in_words(error: Json) -> str:
    """What went wrong, and what would mend it."""
    details = error.get("details", {})
    status, reason = details.get("status", 0), details.get("reason")
    if error["code"] == "egress_denied":
        advice = _("This server may not call that address. List its host in INBOX_EGRESS_ALLOW, and restart.")
    elif reason in ("missing_secret", "invalid_secret"):
        advice = _("Set that secret in the server's environment, and restart.")
    elif reason == "network_error":
        advice = _("The receiver could not be reached, or did not answer in time.")
    elif status in (401, 403):
        advice = _("It did not accept our credentials. Check the secret that the workflow sends.")
    elif status in (408, 429) or status >= 500:
        advice = _("It is down or overloaded, which usually passes.")
    elif reason == "http_status":
        advice = _("It turned the request down, so something must change at its end first.")
    else:
        advice = ""
    return f"{error['message'].rstrip('.')}. {advice}".strip()


def may_repeat(run: RunRow, trouble: Trouble) -> bool:
    """Whether the receiver may have acted, with no key by which to tell a repeat."""
    return Effect.objects.filter(run=run.id, node_id=trouble.node_id, keying="", attempts__state="escaped").exists()


def why_no_retry(run: RunRow, trouble: Trouble | None) -> str:
    request = models.Request.objects.filter(pk=request_id_of(run))
    if not trouble or trouble.next_attempt:
        return _("This run did not end on a failed call.")
    if Retry.objects.filter(failed=run.id, run__isnull=False).exists():
        return _("It has been retried already.")
    if not request.filter(outcome=outcomes.APPROVED).exists():
        return _("Its request was not approved, so it must be asked for again.")
    if request.filter(use__kind=Use.Kind.REVOKED).exists():
        return _("Its approval was revoked.")
    nodes = catalogue.compiled(run.definition_id).nodes
    beside = (nodes[node_id] for node_id, node in fold(trouble.history).nodes.items() if node.status in ACTIVE)
    if any(node.type.has_children for node in beside):
        return _("Child runs were under way beside the call, and a retry would start them a second time.")
    return ""


def retry(*, actor_id: int, run_id: str) -> str:
    """Makes the same call, with the same key, in a new run that then does the rest. Returns that run's id."""
    with drive(run_id) as tree:  # of two admins, the second finds the first one's row
        source = tree.peek(run_id).row
        trouble = trouble_of(source)
        if (obstacle := why_no_retry(source, trouble)) or not trouble:
            raise Refusal("run_state_conflict", obstacle)
        request_id = request_id_of(source)
        new = forks.carry_on(tree, source, trouble.history, request_id)
        in_flight = {name: node.visits for name, node in fold(trouble.history).nodes.items() if node.status in ACTIVE}
        ledger.take_over(source.id, new.row.id, in_flight)
        facts = {"request_id": request_id, "run_id": new.row.id, "at": tree.now}
        Retry.objects.update_or_create(failed_id=run_id, defaults=facts)
        audit.record(actor_id, "run.retried", f"run:{run_id}", node=trouble.node_id, retry=new.row.id)
    return new.row.id


def dismiss(*, actor_id: int, run_id: str) -> None:
    """Takes a failed call off the admins' list. It can still be retried."""
    with drive(run_id) as tree:
        source = tree.peek(run_id).row
        facts = {"request_id": request_id_of(source), "at": tree.now}
        if source.status == "failed" and Retry.objects.get_or_create(failed_id=run_id, defaults=facts)[1]:
            audit.record(actor_id, "run.failure_dismissed", f"run:{run_id}")


def try_now(*, actor_id: int, run_id: str) -> None:
    with drive(run_id) as tree:
        tree.load(run_id).machine.hurry()
        audit.record(actor_id, "run.hurried", f"run:{run_id}")


def executions(requests: Collection[models.Request]) -> dict[str, Json]:
    """How each approved request is being carried out, by its id."""
    heads = {each.pk: each.current_run_id for each in requests if each.outcome == outcomes.APPROVED}
    if not heads:
        return {}
    retries = defaultdict(list)
    for each in Retry.objects.filter(request__in=heads, run__isnull=False).order_by("run"):
        retries[each.request_id].append(each)
        if heads[each.request_id] == each.failed_id:
            heads[each.request_id] = str(each.run_id)
    ids = [*heads.values(), *(each.run_id for listed in retries.values() for each in listed)]
    found = models.Run.objects.filter(pk__in=ids).values_list("pk", "status")
    runs = {run_id: _how_it_stands(run_id, status) for run_id, status in found}
    return {
        request_id: runs[head]
        | {
            "retries": [
                runs[str(each.run_id)] | {"retryOf": wire.wire_id(each.failed_id), "at": timestamp(each.at)}
                for each in retries[request_id]
            ]
        }
        for request_id, head in heads.items()
    }


def _how_it_stands(run_id: str, status: str) -> Json:
    error = None
    if status == "failed":
        whole = loads(models.Event.objects.filter(run=run_id, type="run.failed").get().payload)["error"]
        error = {"code": whole["code"], "message": whole["message"]}  # its details may quote the receiver's reply
    return {"runId": wire.wire_id(run_id), "status": status, "error": error}
