"""A request that is sent back is corrected, and stays one request."""

import jwt
import pytest

from identity.models import Account
from openwop_host.runs.models import Gate, Run
from tests.client import Api, field_of, refusal
from tests.requests.workflows import CONTROLLER, THEN, back, check, define, edge, gate, node, request_of

SHORTER = {"refineFeedback": {"scope": "whole", "text": "Less, please"}}
ASK = {"title": "Pay", "approverGroupRefs": ["finance"], "actions": ["accept", "reject", "refine", "edit-accept"]}
REFINES = {"actions": ["accept", "reject", "refine"]}
TOTAL = [{"name": "total", "type": "number"}]


def euros(value):
    return {"value": value, "currency": "EUR"}


def sent_back(api, who=None, **inputs):
    run_id = (who or api.service).start("approval", **ASK | inputs)
    assert api.clerk.vote(run_id, "refine", **SHORTER).status_code == 200
    return run_id


def resubmit(who, run_id, **inputs):
    return who.post(f"/api/requests/{run_id.partition('/')[2]}/resubmit", {"inputs": inputs})


def test_a_correction_carries_the_same_request_to_a_receipt(api):
    first = api.service.start(
        "approval", **ASK, amount=euros("900"), requiredApprovals=2, reference="r", description="x"
    )
    api.analyst.vote(first)
    api.clerk.vote(first, "refine", **SHORTER)
    before = request_of(api.service, first)
    assert (before["outcome"], api.service.status(first)) == ("changes_requested", "failed")

    again = resubmit(api.service, first, title="Pay less", amount=euros("500"), description=None).json()
    assert (again["id"], again["outcome"], again["title"]) == (before["id"], "pending", "Pay less")
    assert (again["amount"], again["reference"], again["decidedAt"]) == (euros("500"), "r", None)
    assert "description" not in api.service.run(again["runId"])["variables"]
    assert refusal(api.analyst.vote(again["runId"]))[2] == "version_required"
    api.analyst.vote(again["runId"], version=2)
    assert request_of(api.service, first)["outcome"] == "pending"
    api.treasurer.vote(again["runId"], version=2)

    [done] = api.service.get("/api/requests").json()["results"]
    [step] = done["steps"]
    assert (done["outcome"], [vote["lapsed"] for vote in step["votes"]]) == ("approved", [True, False, False, False])
    assert [vote["approvalId"] == step["approvalId"] for vote in step["votes"]] == [False, False, True, True]
    claims = jwt.decode(done["receipt"], options={"verify_signature": False})
    assert (claims["jti"], claims["amount"], len(claims["steps"][0]["voters"])) == (done["id"], euros("500"), 2)
    assert claims["steps"][0]["refusals"][0]["outcome"] == "changes_requested"
    assert api.service.post("/api/redemptions", {"receipt": done["receipt"], "workflow": "approval"}).status_code == 201


def test_a_restarted_program_finds_the_request_and_repeats_its_correction_harmlessly(api):
    first = sent_back(api, reference="r")
    request = resubmit(api.service, first, title="Less").json()
    for title in ("Pay", "Less"):
        found = api.service.post(
            "/api/requests", {"workflowId": "approval", "inputs": ASK | {"reference": "r", "title": title}}
        )
        assert (found.status_code, found.json()) == (200, request)
    assert resubmit(api.service, first, title="Less", reference="r").json() == request
    assert refusal(resubmit(api.service, first, title="Other")) == (409, "run_state_conflict", "not_sent_back")
    api.clerk.vote(request["runId"], "refine", version=2, **SHORTER)
    assert refusal(resubmit(api.service, first, title="Less"))[2] == "unchanged"
    assert Run.objects.count() == 2


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"requestedBy": "outsider@example.com"}, "inputs.requestedBy"),
        ({"requestedBy": None}, "inputs.requestedBy"),
        ({"reference": "other"}, "inputs.reference"),
        ({"artifactData": {"total": 90_000}}, "inputs.amount"),
        ({"title": None}, "inputs.title"),
        ({"approverGroupRefs": ["nobody"]}, "inputs.approverGroupRefs[0]"),
    ],
)
def test_a_refused_correction_changes_nothing(api, cast, change, field):
    given = {"requestedBy": cast.requester.email, "reference": "r", "amount": euros("9"), "artifactData": {"total": 9}}
    first = sent_back(api, **given)
    before = request_of(api.service, first)
    assert field_of(resubmit(api.service, first, **change)) == field
    assert request_of(api.service, first) == before


def test_only_the_owner_corrects_and_only_what_was_sent_back(api, cast):
    first, rejected = sent_back(api, requestedBy=cast.requester.email), api.service.ask()
    for account, status in ((cast.requester, 403), (cast.clerk, 403), (cast.admin, 403), (cast.outsider, 404)):
        assert resubmit(Api(account, "runs:create"), first, title="Mine").status_code == status
    assert refusal(resubmit(api.service, rejected, title="Open"))[2] == "not_sent_back"
    api.clerk.vote(rejected, "reject")
    assert refusal(resubmit(api.service, rejected, title="Please"))[2] == "not_sent_back"
    second = resubmit(api.service, first, title="Less").json()["runId"]
    assert refusal(api.requester.vote(second, version=2))[2] == "own_request"


def test_an_address_keeps_its_person_through_corrections(api, cast):
    first = sent_back(api, approverGroupRefs=["finance"], approversList=["controller@example.com"])
    Account.objects.filter(pk=cast.controller.pk).update(email="moved@example.com")
    Account.objects.filter(pk=cast.outsider.pk).update(email="controller@example.com")
    for version in (2, 3):
        run_id = resubmit(api.service, first, title=f"Try {version}").json()["runId"]
        assert api.outsider.waiting() == []
        assert api.controller.vote(run_id, "refine", version=version, **SHORTER).status_code == 200


def test_a_correction_states_the_amount_afresh_after_an_edit(api):
    first = api.service.start("approval", **ASK, amount=euros("9"), artifactData={"n": 9}, requiredApprovals=2)
    api.analyst.vote(first, "edit-accept", editedArtifactData={"n": 7})
    api.clerk.vote(first, "refine", version=2, **SHORTER)
    again = resubmit(api.service, first, artifactData={"n": 5}, amount=euros("5")).json()
    assert (again["amount"], again["edited"], again["artifactData"]) == (euros("5"), False, {"n": 5})


def test_a_correction_is_routed_from_the_start_and_frees_earlier_approvers(api):
    nodes = gate("a"), gate("b", **REFINES), check("large", "variables.total", "gt", 100), gate("c", **CONTROLLER)
    edges = [edge("a", "b"), edge("b", "large"), edge("large", "c", **THEN)]
    first = api.service.start(define(*nodes, edges=edges, variables=TOTAL), total=50)
    api.clerk.vote(first, node="a")
    api.analyst.vote(first, "refine", node="b", **SHORTER)
    again = resubmit(api.service, first, total=5_000).json()
    assert [step["status"] for step in again["steps"]] == ["pending", "not_started", "not_started"]
    api.analyst.vote(again["runId"], node="a", version=2)
    assert refusal(api.analyst.vote(again["runId"], node="b", version=2))[2] == "approved_another_step"
    api.clerk.vote(again["runId"], node="b", version=2)
    assert request_of(api.service, first)["outcome"] == "pending"
    api.controller.vote(again["runId"], node="c")
    assert request_of(api.service, first)["outcome"] == "approved"


def test_steps_in_child_runs_keep_their_rounds(api):
    define(gate("gate", **REFINES), name="inner")
    outer = define(node("call", "subWorkflow", workflowId="inner"), variables=TOTAL, name="outer")
    first = api.service.start(outer, total=1)
    api.clerk.vote(api.clerk.waiting()[0], "refine", **SHORTER)
    assert resubmit(api.service, first, total=2).status_code == 200
    api.clerk.vote(api.clerk.waiting()[0])
    done = request_of(api.service, first)
    assert (done["outcome"], [len(step["votes"]) for step in done["steps"]]) == ("approved", [2])
    assert done["receipt"]


@pytest.mark.parametrize("route", [back("a", "draft"), edge("a", "draft", "any_failed")])
def test_a_loop_that_can_change_nothing_does_not_ask_again(api, route):
    nodes = node("start", "noop"), node("draft", "noop"), gate("a", **REFINES)
    edges = [edge("start", "draft"), edge("draft", "a"), route]
    first = api.service.start(define(*nodes, edges=edges, variables=TOTAL), total=1)
    api.clerk.vote(first, "refine", node="a", **SHORTER)
    assert (api.clerk.waiting(), request_of(api.service, first)["outcome"]) == ([], "changes_requested")
    assert api.service.run(first)["error"]["details"]["reason"] == "changes_requested"
    again = resubmit(api.service, first, total=2).json()
    assert api.clerk.waiting() == [again["runId"]]


@pytest.mark.parametrize("at_the_end", ["withdraw", "fail"])
def test_corrections_count_toward_the_loop_s_limit(api, at_the_end):
    route = back("a", "draft")
    route["loopback"] |= {"maxIterations": 1, "onExhausted": at_the_end}
    workflow = define(node("draft", "noop"), gate("a", **REFINES), edges=[edge("draft", "a"), route], variables=TOTAL)
    first = api.service.start(workflow, total=1)
    api.clerk.vote(first, "refine", node="a", **SHORTER)
    last = api.clerk.vote(resubmit(api.service, first, total=2).json()["runId"], "refine", "a", version=2, **SHORTER)
    assert last.status_code == (400 if at_the_end == "withdraw" else 200)
    assert refusal(resubmit(api.service, first, total=3))[2] == "not_sent_back"


def test_another_step_s_rejection_is_not_corrected_away(api):
    nodes = gate("a", **REFINES), gate("b", **CONTROLLER), node("end", "noop")
    edges = [edge("a", "end", "all_complete"), edge("b", "end", "all_complete")]
    first = api.service.start(define(*nodes, edges=edges, variables=TOTAL), total=1)
    api.clerk.vote(first, "refine", node="a", **SHORTER)
    api.controller.vote(first, "reject", node="b")
    assert refusal(resubmit(api.service, first, total=2))[2] == "not_sent_back"


def test_an_item_of_a_batch_says_how_to_go_on(api):
    api.service.start("approval-batch", items=[ASK])
    [item] = api.clerk.waiting()
    api.clerk.vote(item, "refine", **SHORTER)
    assert "Send it again as a new request" in resubmit(api.service, item, title="Less").json()["message"]
    assert Gate.objects.count() == 1
