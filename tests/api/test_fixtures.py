"""Upstream's test workflows that need no child run."""

import pytest

from identity import actions
from identity.models import Role
from tests import corpus
from tests.client import Api, field_of, load, path_of, refusal

pytestmark = corpus.needs_corpus
FEEDBACK = {"scope": "whole", "text": "Again"}


@pytest.fixture
def suite(cast):
    """One key that both starts and decides, as upstream's suite has."""
    return Api(cast.service, "runs:create", "runs:read", "runs:cancel", "manifest:read", "approvals:respond")


def start(suite, name, limits=None, **inputs):
    body = {"workflowId": load(corpus.fixture(name), fixture=True), "inputs": inputs}
    response = suite.post("/runs", body | ({"configurable": {"version": 1, "run": limits}} if limits else {}))
    assert response.status_code == 201, response.content
    assert suite.get(f"/workflows/conformance-{name}").status_code == 200
    return response.json()["runId"]


def ending(suite, run_id):
    run = suite.run(run_id)
    return run.get("error", {}).get("code", run["status"])


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("noop", {}, "completed"),
        ("multi-node", {}, "completed"),
        ("idempotent", {"nonce": "n"}, "completed"),
        ("identity", {"payload": {"a": [1]}}, "completed"),
        ("configurable-schema", {}, "completed"),
        ("cap-breach", {}, "completed"),
        ("failure", {}, "internal_error"),
        ("capability-missing", {}, "capability_not_provided"),
    ],
)
def test_those_that_end_at_once(suite, name, inputs, expected):
    run_id = start(suite, name, **inputs)
    assert (ending(suite, run_id), suite.run(run_id)["variables"]) == (expected, inputs)
    assert suite.get("/.well-known/openwop").json()["fixtures"] == [f"conformance-{name}"]


@pytest.mark.parametrize(
    ("name", "inputs", "skipped"),
    [
        ("all-terminals-skipped", {"payload": {"ok": False}}, ["act"]),
        ("all-terminals-skipped", {"payload": {"ok": True}}, None),
        ("error-route-only", {}, ["on-fail"]),
    ],
)
def test_skipped_terminals(suite, name, inputs, skipped):
    assert suite.payloads(start(suite, name, **inputs), "run.completed")[0].get("skippedTerminals") == skipped


def test_delays_limits_and_cancelling(suite, clock):
    delay, cancellable = start(suite, "delay"), start(suite, "cancellable")
    slow, long = (
        start(suite, "run-duration-breach", {"runTimeoutMs": 1000}),
        start(suite, "cap-breach", {"recursionLimit": 3}),
    )
    assert ending(suite, delay) == "running"
    clock.wait(1_001)
    suite.post(f"{path_of(cancellable)}/cancel")
    endings = [ending(suite, run_id) for run_id in (delay, cancellable, slow, long)]
    assert endings == ["completed", "cancelled", "run_timeout", "recursion_limit_exceeded"]
    assert (len(suite.events(long, "node.started")), suite.payloads(long, "cap.breached")[0]["nodeId"]) == (3, "n4")


def test_the_configurable_schema_is_enforced(suite):
    workflow_id = load(corpus.fixture("configurable-schema"), fixture=True)
    refused = suite.post("/runs", {"workflowId": workflow_id, "configurable": {"version": 1}})
    assert field_of(refused) == "configurable.version"


@pytest.mark.parametrize(
    ("name", "node", "value", "expected"),
    [
        ("approval", "gate", {"action": "accept"}, "completed"),
        ("approval", "gate", {"action": "reject"}, "approval_rejected"),
        ("interrupt-auth-required", "gate", {"action": "accept"}, "completed"),
        ("approval-edit-accept", "gate", {"action": "edit-accept", "editedArtifactData": {"a": 1}}, "completed"),
        ("approval-refine", "gate", {"action": "refine", "refineFeedback": FEEDBACK}, "approval_rejected"),
        ("approval-reject-routed", "gate", {"action": "reject"}, "completed"),
        ("clarification", "ask", {"answers": [{"id": "q1", "answer": "blue"}]}, "completed"),
        (
            "interrupt-external-event",
            "wait-for-external",
            {"orderId": "fixture-order-1", "status": "completed"},
            "completed",
        ),
    ],
)
def test_those_with_one_interrupt(suite, name, node, value, expected):
    run_id = start(suite, name)
    assert suite.resolve(run_id, value, node).status_code == 200
    assert ending(suite, run_id) == expected
    [resolved] = suite.payloads(run_id, "interrupt.resolved")
    assert (resolved if "action" in value else resolved["resumeValue"]).items() >= value.items()


def test_an_unlisted_approver_is_refused(suite):
    assert refusal(suite.vote(start(suite, "approval-approvers")))[:2] == (403, "forbidden")


@pytest.mark.parametrize("name", ["approval-timeout", "approval-timeout-approve"])
def test_a_timeout_never_grants(suite, clock, name):
    run_id = start(suite, name)
    clock.wait(1_501)
    [resolved] = suite.payloads(run_id, "interrupt.resolved")
    assert (resolved["action"], resolved["decision"], resolved["reason"]) == ("timeout", "rejected", "timeout")
    assert ending(suite, run_id) == "approval_rejected"


@pytest.mark.parametrize(
    ("action", "voters", "expected"), [("accept", 3, "completed"), ("reject", 2, "approval_rejected")]
)
def test_the_quorum_needs_different_people(suite, api, cast, action, voters, expected):
    actions.grant_role(actor=None, role=Role.objects.get(key="approver"), holder=cast.finance)
    run_id = start(suite, "interrupt-quorum")
    for client in [api.clerk, api.analyst, api.treasurer][:voters]:
        assert ending(suite, run_id) == "waiting-approval"
        for name in ("approver-1", "approver-2", "approver-3"):
            client.vote(run_id, action, voter=name)
    assert ending(suite, run_id) == expected


def test_a_rejection_loops_back_under_a_new_key(suite):
    run_id = start(suite, "approval-reject-loopback")
    assert [suite.vote(run_id, action).json()["status"] for action in ("reject", "accept")] == [
        "waiting-approval",
        "completed",
    ]
    assert len({request["key"] for request in suite.payloads(run_id, "interrupt.requested")}) == 2


def test_a_declared_loopback_withdraws_refine_when_exhausted(suite):
    run_id = start(suite, "loopback-refine")
    assert [suite.vote(run_id, "refine", refineFeedback=FEEDBACK).status_code for _ in range(3)] == [200, 200, 400]
    assert suite.vote(run_id).json()["status"] == "completed"
    asked = [request["data"] for request in suite.payloads(run_id, "interrupt.requested")]
    assert [(data["loopback"]["round"], "refine" in data["actions"]) for data in asked] == [
        (0, True),
        (1, True),
        (2, False),
    ]
    completed = suite.payloads(run_id, "node.completed")
    assert [payload["nodeId"] for payload in completed] == ["draft", "gate"] * 3 + ["apply"]
    assert (completed[1]["loopback"]["round"], completed[1]["loopback"]["rearmed"]) == (1, ["draft", "gate"])
    assert completed[2]["outputs"]["rounds"] == [{"round": 1, "outputs": {"rounds": []}, "refineFeedback": FEEDBACK}]
    assert ending(suite, run_id) == "completed"


def test_a_declared_loopback_can_fail_when_exhausted(suite):
    run_id = start(suite, "loopback-refine-fail")
    for _ in range(2):
        suite.vote(run_id, "refine", refineFeedback=FEEDBACK)
    assert ending(suite, run_id) == "loop_limit_exceeded"
    types = [event["type"] for event in suite.events(run_id)]
    assert types.index("workflow.loopback-limit") + 1 == types.index("cap.breached")
    assert suite.payloads(run_id, "cap.breached")[0]["observed"] == 2
