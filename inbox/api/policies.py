"""`POST /api/policies/{id}/preview`."""

from rest_framework.request import Request

from openwop_host.api.base import ApiView
from openwop_host.api.operations import JSON, Reply, operation
from openwop_host.api.responses import Response
from openwop_host.api.shapes import INTEGER, listed, or_null, record, told
from openwop_host.engine.schemas import BOOLEAN, OBJECT, STRING, Schema, closed
from openwop_host.policies import submitting

_BODY = Schema(closed("inputs", inputs=OBJECT))
_STEP = record(
    name=STRING,
    nodeId=STRING,
    refs=listed(STRING),
    people=told(listed(record(subjectId=STRING, ref=STRING, name=STRING)), "Who could approve it now; 50 at most."),
    count=told(INTEGER, "How many must."),
    because=told(or_null(STRING), "Why the step applies, if it has a condition."),
    fallback=told(or_null(STRING), "Why it goes to others than it names."),
    sameAs=told(or_null(STRING), "The node of an earlier step whose approval counts here too."),
)
_PREVIEW = record(
    title=STRING,
    autoApprove=BOOLEAN,
    rule=told(or_null(STRING), "By which it would be approved at once."),
    steps=listed(_STEP),
)


class PolicyPreview(ApiView):
    @operation(
        "previewPolicy",
        "runs:create",
        Reply(200, "Who would be asked.", _PREVIEW),
        request={JSON: _BODY.source},
        example={"inputs": {"supplier": "Example Ltd", "total": {"value": "1250.00", "currency": "EUR"}}},
        refusals="run_state_conflict",
    )
    def post(self, request: Request, workflow_id: str) -> Response:
        """Try a policy.

        It routes the inputs as a real request would be routed, refuses what would be refused, and stores nothing.
        """
        _BODY.check(body := self.data())
        found = submitting.preview(self.caller, workflow_id, body["inputs"])
        if found.duplicate:
            raise found.duplicate
        steps = [
            {
                "name": step.name,
                "nodeId": step.id,
                "refs": [party.ref for party in step.parties],
                "people": [member.describe() for member in found.people[step.id]],
                "count": step.count,
                "because": step.because or None,
                "fallback": step.fallback or None,
                "sameAs": step.same_as or None,
            }
            for step in found.route.steps
        ]
        rule = found.route.rule
        return Response({"title": found.route.title, "autoApprove": bool(rule), "rule": rule or None, "steps": steps})
