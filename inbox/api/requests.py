"""`/api/requests`: one thing asked for, with its one outcome."""

from collections.abc import Sequence

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from rest_framework.request import Request

from identity import directory
from identity.callers import Caller
from inbox import items
from inbox.api.shapes import OUTCOME, REQUEST
from inbox.requests import corrections
from inbox.upkeep import calls
from openwop_host.api import run_requests
from openwop_host.api.base import ApiView
from openwop_host.api.operations import JSON, Number, Reply, operation, query
from openwop_host.api.responses import Response
from openwop_host.api.runs import CREATE_EXAMPLE, DEDUP, start_in_scope
from openwop_host.engine import comparing, tally
from openwop_host.engine.errors import invalid
from openwop_host.engine.schemas import ID, OBJECT, STRING, Schema, closed
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import ABSENT, Json, timestamp
from openwop_host.receipts import claims, uses
from openwop_host.receipts.models import Use
from openwop_host.runs import actions, catalogue, finding, models, outcomes, rows, story, wire
from openwop_host.runs.story import Step, Story
from openwop_host.server import waiting

_WAIT = Number("wait", 0, 60, 0, "Seconds to hold the reply while the request is pending, 60 at most.")
_MOMENT = STRING | {"maxLength": 40}
_FILTERS = {
    "outcome": (OUTCOME, "Only those with this outcome."),
    "workflowId": (ID, "Only those of this workflow."),
    "reference": (STRING | {"minLength": 1, "maxLength": 200, "pattern": r"^[^\x00]*$"}, "Only those of this name."),
    "since": (_MOMENT, "Only those made at or after this ISO date or time."),
    "until": (_MOMENT, "Only those made before this ISO date or time."),
}
_FILTERS_SCHEMA = Schema(closed(**{name: schema for name, (schema, _) in _FILTERS.items()}))
_PRIVATE = ("comment", "refineFeedback", "contentDigest")  # a digest would confirm a guess at the data


class Requests(ApiView):
    @operation(
        "createRequest",
        "runs:create",
        Reply(201, "Made, with its first step already open.", REQUEST),
        Reply(200, "Made earlier, with the same `reference` and inputs.", REQUEST),
        parameters=[DEDUP],
        request={JSON: run_requests.SCHEMA.source},
        example=CREATE_EXAMPLE,
        refusals=f"run_already_active run_state_conflict {run_requests.REFUSALS}",
    )
    def post(self, request: Request) -> Response:
        """Ask for an approval.

        It takes the body of `POST /runs`. Give `inputs.reference` to find the same request again after a restart.
        """
        body = run_requests.read(self.data())

        def create(admitted: actions.Admitted) -> Response:
            run = start_in_scope(request, admitted)
            told = story.of(self.caller, rows.load_origin(run.origin).corrects or run.id)
            return Response(describe(self.caller, [told])[0], 200 if admitted.existing else 201)

        return self.once(body, create, prepare=lambda: [actions.admit(self.caller, body)])

    @operation(
        "listRequests",
        "runs:read or audit:read",
        Reply(200, "Newest first.", REQUEST),
        parameters=[query(name, *described) for name, described in _FILTERS.items()],
        paged=True,
    )
    def get(self, request: Request) -> Response:
        """List requests.

        A key lists its owner's. With `audit:read` or `runs:admin` it lists everyone's.
        """
        given = {name: request.GET[name] for name in _FILTERS if name in request.GET}
        _FILTERS_SCHEMA.check(given)
        self.paginator.position = lambda row: row.pk
        page = self.paginator.paginate_queryset(self._matching(given), request)
        return self.paginator.get_paginated_response(describe(self.caller, story.of_many(self.caller, page)))

    def _matching(self, given: dict[str, str]) -> QuerySet[models.Request]:
        caller = self.caller
        tests = {
            "run__lt": self.paginator.after or None,
            "outcome": given.get("outcome"),
            "workflow_id": given.get("workflowId"),
            "created_at__gte": _moment(given, "since"),
            "created_at__lt": _moment(given, "until"),
            "run__root_workflow_id__in": caller.workflows or None,
        }
        found = models.Request.objects.filter(**{test: value for test, value in tests.items() if value is not None})
        found = found.named(given["reference"]) if "reference" in given else found
        if not story.sees_everyones(caller):
            if not (given and finding.has_many_runs(caller.id)):
                # The runs have an index by owner. The ORM would turn `run__id` into the request's column, and sort.
                return found.filter(run__owner=caller.id).order_by(RawSQL("runs_run.id", []).desc())
            found = found.filter(owner=caller.id)
        return models.Request.objects.filter(pk__in=finding.newest(found, self.paginator.limit + 1)).order_by("-run")


class OneRequest(ApiView):
    @operation("getRequest", "runs:read or audit:read", Reply(200, "The request.", REQUEST), parameters=[_WAIT])
    def get(self, request: Request, request_id: str) -> Response:
        """Read a request, or wait for its outcome."""
        seconds = _WAIT.read(request)
        corrected_by = models.Request.objects.filter(pk=request_id).values_list("corrected_by", flat=True)
        run_id = (seconds and corrected_by.first()) or request_id
        mark = waiting.marks([run_id]).get(run_id) if seconds else None
        found = story.of(self.caller, request_id)
        response = Response(describe(self.caller, [found])[0])
        if mark and found.request.outcome == outcomes.PENDING:
            # What settles it may happen in a child run or a correction, and leave no mark on this one.
            run = rows.get_run(run_id, with_state=False)
            elsewhere = not run or run.status in TERMINAL or catalogue.compiled(run.definition_id).has_children
            waiting.hold(response, run_id, mark, seconds, look_again=2 if elsewhere else seconds)
        return response


class Resubmit(ApiView):
    @operation(
        "resubmitRequest",
        "runs:create",
        Reply(200, "The same request, pending again.", REQUEST),
        body=Schema(closed("inputs", inputs=OBJECT)),
        example={"inputs": {"description": "Now with the second quote."}},
        refusals="run_state_conflict",
    )
    def post(self, request: Request, request_id: str) -> Response:
        """Correct a request that was sent back.

        The inputs that are named replace the earlier ones, `null` removes one, and the rest are kept.
        """
        body = self.body()

        def resubmit() -> Response:
            corrections.resubmit(self.caller, request_id, body["inputs"])
            return Response(describe(self.caller, [story.of(self.caller, request_id)])[0])

        return self.once(body, resubmit)


def _moment(given: dict[str, str], name: str) -> int | None:
    if name not in given:
        return None
    if not (moment := comparing.iso_moment(given[name])):
        raise invalid(name, "must be an ISO date or time, such as 2030-01-31 or 2030-01-31T09:00:00Z")
    return round(moment.timestamp() * 1000)


def describe(caller: Caller, stories: Sequence[Story]) -> list[Json]:
    people = directory.members({key for each in stories for key in (each.request.owner_id, each.request.asker_id)})
    votes = items.votes_by_gate([gate.id for each in stories for step in each.steps for gate in step.rounds])
    used = uses.of_many([each.request.pk for each in stories if each.request.outcome == outcomes.APPROVED])
    revoked = {key for key, use in used.items() if use.kind == Use.Kind.REVOKED}
    receipts = claims.receipts(caller, [each for each in stories if each.request.pk not in revoked])
    executions = calls.executions([each.request for each in stories])
    return [
        _request(each, people, votes)
        | {"execution": executions.get(each.request.pk)}
        | {"receipt": receipts.get(each.request.pk)}
        | _use(used.get(each.request.pk))
        for each in stories
    ]


def _use(use: Use | None) -> Json:
    return {kind: uses.describe(use) if use and use.kind == kind else None for kind in Use.Kind.values}


def _request(told: Story, people: dict[int, directory.Member], votes: dict[str, list[Json]]) -> Json:
    request, content = told.request, told.content
    return {
        "id": request.pk,
        "runId": wire.wire_id(request.current_run_id),
        "url": f"{settings.INBOX_BASE_URL}/inbox/requests/{request.pk}/",
        "workflowId": request.workflow_id,
        "reference": request.reference or None,
        "title": request.title,
        "owner": people[request.owner_id].describe(),
        "requester": people[request.asker_id].describe(),
        "outcome": request.outcome,
        "createdAt": timestamp(request.created_at),
        "decidedAt": timestamp(request.decided_at) if request.decided_at else None,
        "contentDeletedAt": timestamp(request.purged_at) if request.purged_at else None,
        "amount": told.amount,
        "edited": told.was_edited,
        "artifactData": None if not content or content.content is ABSENT else content.content,
        "attachments": content.settings.attachments if content else [],
        "steps": [_step(step, votes) for step in told.steps],
    }


def _step(step: Step, votes: dict[str, list[Json]]) -> Json:
    return {
        "name": step.name,
        "runId": wire.wire_id(step.run_id),
        "nodeId": step.node_id,
        "approvalId": step.gate.id if step.gate else None,
        "status": step.state,
        "because": step.because or None,
        "fallback": step.fallback or None,
        "rule": step.rule or None,
        "votes": [
            {name: value for name, value in vote.items() if step.readable or name not in _PRIVATE}
            | {"approvalId": gate.id, "lapsed": not tally.counts(vote, gate.version, bool(gate.lapsed))}
            for gate in step.rounds
            for vote in votes[gate.id]
        ],
    }
