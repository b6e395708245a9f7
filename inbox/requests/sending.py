"""Starts a request from a form, once, however often the form is sent."""

import hashlib

from inbox.fields.files import FilesField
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


def send(form: RequestForm, token: str, *, another: bool = False) -> str:
    """Returns the request's id. The same page with the same content is one request; its files count by digest.

    Back loads a page with a new token, and without the files. So what looks like a recent request is asked about,
    until the person says that it is `another`.
    """
    inputs = form.inputs()
    files = {
        name: [(file.name, file.sha256) for file in form.cleaned_data[name]]
        for name, field in form.fields.items()
        if isinstance(field, FilesField)
    }
    key = hashlib.sha256(encode([form.caller.id, token, form.workflow.id, inputs | files])).hexdigest()
    claim, earlier = Claim(key, "new-request", None), None if another else _recent(form, inputs, set(files))
    if not (answer := claim.replay()):
        if earlier:
            raise SentBefore(earlier)
        admitted = actions.admit(form.caller, {"workflowId": form.workflow.id, "inputs": inputs})
        answer = claim.run(lambda: Response({"runId": actions.start_run(admitted).id}, 201))
    if "runId" not in answer.data:
        raise Refusal(answer.data["error"], answer.data["message"], **answer.data.get("details", {}))
    return answer.data["runId"]


def _recent(form: RequestForm, inputs: Json, files: set[str]) -> Request | None:
    """One that stands, and has the same title or the same inputs."""

    def telling(given: Json) -> Json:
        return {"title": given["title"]} if given.get("title") else {k: given[k] for k in given.keys() - files}

    latest = Run.objects.filter(owner=form.caller.id).order_by("-id").values_list("pk", flat=True)[:200]
    recent = Request.objects.filter(
        pk__in=list(latest),
        parent=None,
        workflow_id=form.workflow.id,
        created_at__gt=now_ms() - RECENT_MS,
        outcome__in=(outcomes.PENDING, outcomes.APPROVED),
    ).order_by("-pk")[:20]
    return next((each for each in recent if same(telling(corrections.inputs_of(each)), telling(inputs))), None)
