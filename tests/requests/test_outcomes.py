"""A request has one outcome, whatever its run's status."""

import pytest

from tests.client import path_of, refusal
from tests.fan_out.workflows import ITEM, children_of
from tests.requests.workflows import DRAFT, back, define, edge, gate, hand_in, joining, node, outcome, request_of

REFINE = {"refineFeedback": {"scope": "whole"}}
WAIT = node("wait", "delay", delayMs=1000)


def states(api, run_id):
    return [step["status"] for step in request_of(api.service, run_id)["steps"]]


def cancel(api, run_id):
    assert api.service.post(f"{path_of(run_id)}/cancel").status_code == 200


@pytest.mark.parametrize(
    ("end", "expected", "second"),
    [
        (lambda api, run_id, clock: api.analyst.vote(run_id, node="b"), "approved", "granted"),
        (lambda api, run_id, clock: api.analyst.vote(run_id, "reject", "b"), "rejected", "rejected"),
        (lambda api, run_id, clock: api.analyst.vote(run_id, "refine", "b", **REFINE), *["changes_requested"] * 2),
        (lambda api, run_id, clock: clock.wait(6000), "timed_out", "timeout"),
        (lambda api, run_id, clock: cancel(api, run_id), "withdrawn", "cancelled"),
    ],
)
def test_the_last_step_has_the_last_word(api, clock, end, expected, second):
    run_id = api.service.start(define(gate("a"), gate("b", timeoutMs=5000, actions=["accept", "reject", "refine"])))
    assert states(api, run_id) == ["pending", "not_started"]
    api.clerk.vote(run_id, node="a")
    assert outcome(api.service, run_id) == "pending"
    end(api, run_id, clock)
    assert (outcome(api.service, run_id), states(api, run_id)) == (expected, ["granted", second])


def test_a_completed_run_can_be_a_rejected_request(api):
    run_id = api.service.start(define(gate("a"), node("log"), edges=[edge("a", "log", "all_complete")]))
    assert api.clerk.vote(run_id, "reject", "a").json()["status"] == "completed"
    assert outcome(api.service, run_id) == "rejected"


@pytest.mark.parametrize(("action", "expected"), [("accept", "approved"), ("reject", "rejected")])
def test_an_appeal_can_make_a_refusal_good(api, action, expected):
    run_id = api.service.start(define(gate("a"), gate("appeal"), edges=[edge("a", "appeal", "any_failed")]))
    api.clerk.vote(run_id, "reject", "a")
    assert outcome(api.service, run_id) == "pending"
    api.analyst.vote(run_id, action, "appeal")
    assert outcome(api.service, run_id) == expected


def test_a_step_that_would_have_been_asked_anyway_is_no_appeal(api):
    run_id = api.service.start(define(gate("a"), gate("b"), edges=[edge("a", "b", "all_complete")]))
    api.clerk.vote(run_id, "reject", "a")
    api.analyst.vote(run_id, node="b")
    assert outcome(api.service, run_id) == "rejected"


def test_a_later_round_makes_a_refusal_good(api):
    nodes = DRAFT, gate("a", actions=["accept", "refine"])
    run_id = api.service.start(define(*nodes, edges=[edge("draft", "a"), back("a", "draft")]))
    hand_in(api, run_id)
    api.clerk.vote(run_id, "refine", "a", **REFINE)
    hand_in(api, run_id)
    api.clerk.vote(run_id, node="a", version=2)
    request = request_of(api.service, run_id)
    assert (request["outcome"], [vote["lapsed"] for vote in request["steps"][0]["votes"]]) == (
        "approved",
        [False, False],  # only approvals lapse
    )


@pytest.mark.parametrize(
    ("after", "is_cancelled", "expected"),
    [
        ([node("boom", "fail")], False, "approved"),
        ([WAIT], True, "approved"),
        ([node("boom", "fail"), gate("b")], False, "failed"),
        ([WAIT, gate("b")], True, "withdrawn"),
    ],
)
def test_what_happens_after_a_grant_counts_only_if_a_step_was_still_to_come(api, after, is_cancelled, expected):
    run_id = api.service.start(define(gate("a"), *after))
    api.clerk.vote(run_id, node="a")
    if is_cancelled:
        cancel(api, run_id)
    assert outcome(api.service, run_id) == expected


def test_the_runs_own_deadline_times_an_open_step_out(api, clock):
    run_id = api.service.start(define(gate("a"), settings={"timeout": 100}))
    clock.wait(200)
    assert outcome(api.service, run_id) == "timed_out"


def test_a_batch_decides_nothing_and_each_item_is_a_request(api):
    run_id = api.service.start("approval-batch", title="March", items=[ITEM] * 2)
    first, second = children_of(api.service, run_id)
    api.clerk.vote(first)
    assert [outcome(api.service, each) for each in (run_id, first, second)] == ["pending", "approved", "pending"]
    api.clerk.vote(second, "reject")
    assert [outcome(api.service, each) for each in (run_id, first, second)] == ["no_decision", "approved", "rejected"]


def test_a_replay_decides_nothing(api):
    run_id = api.service.ask()
    api.clerk.vote(run_id)
    replay = api.service.post(f"{path_of(run_id)}:fork", {"mode": "replay"}).json()["runId"]
    assert outcome(api.service, replay) == "no_decision"


@pytest.mark.parametrize(("action", "expected"), [("accept", "approved"), ("reject", "rejected")])
def test_a_sub_workflows_step_is_its_parents(api, action, expected):
    define(gate("inner"), WAIT, name="child")
    run_id = api.service.start(
        define(gate("a"), node("sub", "subWorkflow", workflowId="child", onChildFailure="absorb"))
    )
    api.clerk.vote(run_id, node="a")
    [child] = children_of(api.service, run_id)
    assert states(api, run_id) == ["granted", "pending"]
    api.analyst.vote(child, action, "inner")
    assert outcome(api.service, run_id) == expected
    assert api.service.get(f"/api/requests/{child.partition('/')[2]}").status_code == 404


@pytest.mark.parametrize(("routed", "expected"), [(False, "approved"), (True, "rejected")])
def test_a_quorum_counts_approved_children_and_not_completed_ones(api, routed, expected):
    define(
        gate("gate"), node("log"), edges=[edge("gate", "log", "all_complete" if routed else "all_success")], name="line"
    )
    run_id = api.service.start(define(*joining("quorum", quorum=2)), items=[{}] * 3)
    votes = zip(
        [api.clerk, api.analyst, api.treasurer],
        children_of(api.service, run_id),
        ["reject", "accept", "accept"],
        strict=True,
    )
    for who, child, action in votes:
        who.vote(child, action)
    assert (api.service.status(run_id), outcome(api.service, run_id)) == ("completed", expected)


def test_a_step_that_the_run_has_gone_on_without_closes(api, clock):
    edges = [edge("a", "wait", "any_success"), edge("b", "c"), edge("c", "wait", "any_success")]
    run_id = api.service.start(define(gate("a"), gate("b"), gate("c"), WAIT, edges=edges))
    api.clerk.vote(run_id, node="a")
    assert refusal(api.analyst.vote(run_id, "reject", "b"))[2] == "not_needed"
    assert (outcome(api.service, run_id), states(api, run_id)) == ("approved", ["granted", "not_needed", "skipped"])
    clock.wait(2000)
    assert api.service.status(run_id) == "completed"


def test_so_does_one_in_a_sub_workflow(api):
    define(gate("inner"), name="child")
    edges = [edge("a", "pay", "any_success"), edge("sub", "pay", "any_success")]
    run_id = api.service.start(
        define(gate("a"), node("sub", "subWorkflow", workflowId="child"), node("pay"), edges=edges)
    )
    assert api.clerk.vote(run_id, node="a").json()["status"] == "completed"
    assert (api.analyst.inbox(), outcome(api.service, run_id)) == ([], "approved")


def test_so_does_one_whose_request_is_already_lost(api):
    edges = [edge("a", "pay"), edge("b", "pay"), edge("a", "log", "any_failed")]
    run_id = api.service.start(define(gate("a"), gate("b"), node("pay"), node("log"), edges=edges))
    api.clerk.vote(run_id, "reject", "a")
    assert (outcome(api.service, run_id), states(api, run_id)) == ("rejected", ["rejected", "not_needed"])
