"""Different steps need different people."""

from datetime import timedelta

import pytest
from django.utils import timezone

from identity import actions, cover
from openwop_host.jobs import outbox
from tests.client import Api, path_of, refusal
from tests.fan_out.workflows import children_of
from tests.requests.workflows import (
    CONTROLLER,
    DRAFT,
    EDITS,
    ORDER,
    THEN,
    back,
    check,
    define,
    edge,
    gate,
    hand_in,
    joining,
    node,
    outcome,
)

SPENT = (403, "forbidden", "approved_another_step")
KEPT = (403, "forbidden", "kept_for_another_step")


def away(absent, deputy):
    now = timezone.now()
    cover.arrange(actor=absent, absent=absent, deputy=deputy, starts_at=now, ends_at=now + timedelta(days=1))


@pytest.mark.parametrize("edges", [None, []], ids=["in turn", "side by side"])
def test_whoever_approved_one_step_cannot_approve_another(api, edges):
    run_id = api.service.start(define(gate("a"), gate("b"), edges=edges))
    api.clerk.vote(run_id, node="a")
    assert api.clerk.inbox() == []
    assert refusal(api.clerk.vote(run_id, node="b")) == SPENT
    assert outcome(api.service, run_id) == "pending"
    api.analyst.vote(run_id, node="b")
    assert outcome(api.service, run_id) == "approved"


def test_a_vote_by_cover_bars_both_people(api, cast):
    away(cast.clerk, cast.outsider)
    run_id = api.service.start(
        define(gate("a"), gate("b", approversList=["outsider@example.com"], **{"approverGroupRefs": ["finance"]}))
    )
    api.outsider.vote(run_id, node="a")
    assert [refusal(who.vote(run_id, node="b")) for who in (api.outsider, api.clerk)] == [SPENT] * 2


def test_nobody_covers_for_someone_who_approved_another_step(api, cast):
    away(cast.clerk, cast.outsider)
    run_id = api.service.start(define(gate("a"), gate("b")))
    api.clerk.vote(run_id, node="a")
    assert api.outsider.inbox() == []
    assert api.outsider.vote(run_id, node="b").status_code == 403


def test_an_override_is_an_approval_and_no_way_round(api):
    overridable = {"overrideRoleRefs": ["controller"]}
    run_id = api.service.start(define(gate("a", **overridable), gate("b", **overridable)))
    assert api.controller.vote(run_id, node="a", override=True, reason="Urgent").status_code == 200
    assert refusal(api.controller.vote(run_id, node="b", override=True, reason="Urgent")) == SPENT


def test_escalation_does_not_bring_an_earlier_approver_back(api, clock):
    later = {"escalation": {"afterMs": 10, "approverGroupRefs": ["finance"]}}
    run_id = api.service.start(define(gate("a"), gate("b", **CONTROLLER, **later)))
    api.clerk.vote(run_id, node="a")
    clock.wait(20)
    assert (api.analyst.waiting(), refusal(api.clerk.vote(run_id, node="b"))) == ([run_id], SPENT)


def test_a_lapsed_accept_frees_the_person(api):
    both = gate("a", ORDER, requiredApprovals=2, editableFields=["note"], **EDITS), gate("b", "variables.other")
    run_id = api.service.start(define(*both, edges=[]), order={"note": ""}, other={})
    api.clerk.vote(run_id, node="a")
    assert api.clerk.inbox() == []
    api.analyst.vote(run_id, "edit-accept", "a", editedArtifactData={"note": "x"})
    assert {item["nodeId"] for item in api.clerk.inbox()} == {"a", "b"}


def test_a_new_round_is_the_same_step_and_frees_the_others(api):
    nodes = DRAFT, gate("a"), gate("b"), gate("c", actions=["accept", "refine"])
    edges = [edge("draft", "a"), edge("a", "b"), edge("b", "c"), back("c", "draft")]
    run_id = api.service.start(define(*nodes, edges=edges))
    hand_in(api, run_id)
    api.clerk.vote(run_id, node="a")
    api.analyst.vote(run_id, node="b")
    api.treasurer.vote(run_id, "refine", "c", refineFeedback={"scope": "whole"})
    hand_in(api, run_id)
    assert api.clerk.waiting() == api.analyst.waiting() == [run_id]
    for who, step in ((api.analyst, "a"), (api.clerk, "b"), (api.treasurer, "c")):
        assert who.vote(run_id, node=step, version=2).status_code == 200
    assert outcome(api.service, run_id) == "approved"


def test_a_gate_can_allow_a_repeat_approver(api):
    run_id = api.service.start(define(gate("a"), gate("b", allowRepeatApprover=True), gate("c")))
    assert [api.clerk.vote(run_id, node=step).status_code for step in "abc"] == [200, 200, 403]


def test_the_rule_reaches_into_sub_workflows_and_out_again(api):
    define(gate("inner"), name="child")
    run_id = api.service.start(define(gate("a"), node("sub", "subWorkflow", workflowId="child"), gate("z")))
    api.clerk.vote(run_id, node="a")
    [child] = children_of(api.service, run_id)
    assert refusal(api.clerk.vote(child, node="inner")) == SPENT
    api.analyst.vote(child, node="inner")
    assert [refusal(who.vote(run_id, node="z")) for who in (api.clerk, api.analyst)] == [SPENT] * 2


@pytest.mark.parametrize(("join", "status"), [({}, 200), ({"mode": "quorum", "quorum": 2}, 403)])
def test_items_are_separate_requests_unless_a_join_counts_them(api, join, status):
    define(gate("gate"), name="line")
    run_id = api.service.start(define(*joining(**join)), items=[{}] * 3)
    first, second, _ = children_of(api.service, run_id)
    api.clerk.vote(first)
    assert api.clerk.vote(second).status_code == status


def test_a_branch_remembers_who_approved_the_steps_that_it_copied(api, cast):
    run_id = api.service.start(define(gate("a"), gate("b")))
    api.clerk.vote(run_id, node="a")
    api.analyst.vote(run_id, node="b")
    point = api.service.events(run_id, "node.completed")[0]["sequence"] + 1
    admin = Api(cast.service, "runs:create", "runs:read", "runs:admin")
    branch = admin.post(f"{path_of(run_id)}:fork", {"mode": "branch", "fromSeq": point}).json()["runId"]
    assert refusal(api.clerk.vote(branch, node="b")) == SPENT
    api.analyst.vote(branch, node="b")
    assert outcome(api.service, branch) == "approved"


@pytest.mark.parametrize("in_a_child", [False, True])
@pytest.mark.parametrize("copied_round", [0, 1])
def test_a_branch_remembers_them_though_its_source_went_round_again(api, cast, in_a_child, copied_round):
    actions.add_member(actor=None, group=cast.finance, account=cast.controller)
    define(gate("a"), name="child")
    first = node("a", "subWorkflow", workflowId="child") if in_a_child else gate("a")
    edges = [edge("draft", "a"), edge("a", "b"), back("b", "draft")]
    run_id = api.service.start(define(DRAFT, first, gate("b", actions=["accept", "refine"]), edges=edges))
    approvers = [api.clerk, api.analyst]
    for version, approver in enumerate(approvers, 1):
        hand_in(api, run_id)
        asking = children_of(api.service, run_id)[-1] if in_a_child else run_id
        assert approver.vote(asking, node="a", version=1 if in_a_child else version).status_code == 200
        wish = {"scope": "whole", "text": "Again"}
        assert api.controller.vote(run_id, "refine", "b", version=version, refineFeedback=wish).status_code == 200
    granted = [event for event in api.service.events(run_id, "node.completed") if event["nodeId"] == "a"]
    admin = Api(cast.service, "runs:create", "runs:read", "runs:admin")
    fork = {"mode": "branch", "fromSeq": granted[copied_round]["sequence"] + 1}
    branch = admin.post(f"{path_of(run_id)}:fork", fork).json()["runId"]
    assert refusal(approvers[copied_round].vote(branch, node="b", version=1)) == SPENT
    assert approvers[1 - copied_round].vote(branch, node="b", version=1).status_code == 200


def test_a_branch_bars_nobody_for_a_round_that_a_copied_child_had_left_behind(api, cast):
    edges = [edge("draft", "a"), edge("a", "b"), back("b", "draft")]
    define(DRAFT, gate("a"), gate("b", actions=["accept", "refine"], **CONTROLLER), edges=edges, name="child")
    run_id = api.service.start(define(node("sub", "subWorkflow", workflowId="child"), gate("z")))
    [child] = children_of(api.service, run_id)
    hand_in(api, child)
    api.clerk.vote(child, node="a")
    api.controller.vote(child, "refine", "b", refineFeedback={"scope": "whole", "text": "Again"})
    hand_in(api, child)
    api.analyst.vote(child, node="a", version=2)
    api.controller.vote(child, node="b", version=2)
    fork = {"mode": "branch", "fromSeq": api.service.events(run_id, "node.completed")[0]["sequence"] + 1}
    admin = Api(cast.service, "runs:create", "runs:read", "runs:admin")
    branch = admin.post(f"{path_of(run_id)}:fork", fork).json()["runId"]
    assert refusal(api.analyst.vote(branch, node="z")) == SPENT
    assert api.clerk.vote(branch, node="z").status_code == 200


@pytest.mark.parametrize(("total", "is_kept"), [(50_000, True), (50, False)])
def test_the_only_controller_is_kept_for_the_step_that_will_need_them(api, cast, total, is_kept):
    actions.add_member(actor=None, group=cast.finance, account=cast.controller)
    nodes = check("size", ORDER, "gt", 10_000, "total"), gate("a"), gate("b", title="Release", **CONTROLLER)
    edges = [edge("size", "a"), edge("a", "b"), edge("size", "b", **THEN)]
    run_id = api.service.start(define(*nodes, edges=edges), order={"total": total})
    assert api.controller.waiting() == [run_id] * (not is_kept)
    answer = api.controller.vote(run_id, node="a")
    assert (refusal(answer) == KEPT and "Release" in answer.json()["message"]) if is_kept else answer.status_code == 200


def test_a_second_controller_frees_the_first(api, cast, clock):
    actions.add_member(actor=None, group=cast.finance, account=cast.controller)
    define(gate("inner", **CONTROLLER), name="child")
    runs = [api.service.start(define(gate("a"), node("sub", "subWorkflow", workflowId="child"))) for _ in range(2)]
    assert api.controller.inbox() == []
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.outsider)
    assert api.controller.vote(runs[0], node="a").status_code == 200  # a vote does not wait for the job
    clock.skip(5_000)
    assert outbox.run("recheck-steps:kept")
    assert api.controller.waiting() == runs[1:]


def test_steps_that_need_the_same_only_person_refuse_the_run(api):
    answer = api.service.create(define(gate("a", **CONTROLLER), gate("b", **CONTROLLER)))
    assert refusal(answer) == (400, "validation_error", "too_few_approvers")
    assert "allowRepeatApprover" in answer.json()["message"]
    assert api.service.get("/runs").json()["runs"] == []
    api.service.start(define(gate("a", **CONTROLLER), gate("b", allowRepeatApprover=True, **CONTROLLER)))
