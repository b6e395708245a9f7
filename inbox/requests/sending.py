"""Starts a request from a form, once, however often the form is sent."""

import hashlib

from django.db import transaction

from identity.callers import Caller
from inbox.policy_forms.forms import PolicyForm
from inbox.requests import corrections
from inbox.requests.forms import RequestForm
from openwop_host.api.idempotency import Claim
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json, encode, same
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import actions, outcomes
from openwop_host.runs.models import Request, Run

RECENT_MS = 3_600_000


class SentBefore(Exception):
    def __init__(self, earlier: Request) -> None:
        self.earlier = earlier


def send(form: RequestForm | PolicyForm, workflow_id: str, token: str, *, another: bool = False) -> str:
    """Returns the request's id. The same page with the same content is one request; its files count by digest.

    Back loads a page with a new token, and without the files. So what looks like a recent request is asked about,
    until the person says that it is `another`.
    """
    inputs, once = form.inputs(), [token, workflow_id, form.content()]
    earlier = None if another else _recent(form, workflow_id, inputs)
    if sent := sent_before(form.caller, once):
        return sent
    if earlier:
        raise SentBefore(earlier)
    return start(form.caller, once, workflow_id, inputs)


def _claim(caller: Caller, once: object) -> Claim:
    return Claim(hashlib.sha256(encode([caller.id, once])).hexdigest(), "new-request", None)


def sent_before(caller: Caller, once: object) -> str | None:
    return answer.data["runId"] if (answer := _claim(caller, once).replay()) else None


def start(caller: Caller, once: object, workflow_id: str, inputs: Json) -> str:
    """Returns the id of the one request that is made for each value of `once`."""
    admitted = actions.admit(caller, {"workflowId": workflow_id, "inputs": inputs})
    with transaction.atomic():  # a refusal takes its claim with it, since the form may be sent again once it is mended
        answer = _claim(caller, once).run(lambda: Response({"runId": actions.start_run(admitted).id}, 201))
        if "runId" not in answer.data:
            raise Refusal(answer.data["error"], answer.data["message"], **answer.data.get("details", {}))
    return answer.data["runId"]


def _recent(form: RequestForm | PolicyForm, workflow_id: str, inputs: Json) -> Request | None:
    """One that stands, and that the form takes for the same."""
    if (telling := form.telling(inputs)) is None:
        return None
    latest = Run.objects.filter(owner=form.caller.id).order_by("-id").values_list("pk", flat=True)[:200]
    recent = Request.objects.filter(
        pk__in=list(latest),
        parent=None,
        workflow_id=workflow_id,
        created_at__gt=now_ms() - RECENT_MS,
        outcome__in=(outcomes.PENDING, outcomes.APPROVED),
    ).order_by("-pk")[:20]
    return next((each for each in recent if same(form.telling(corrections.inputs_of(each)), telling)), None)
