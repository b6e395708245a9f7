"""A supervisor that asks an outside agent for each decision."""

import json

import pytest

from tests.client import load
from tests.clock import run_jobs
from tests.fan_out.workflows import ITEM, children_of, looping, narrow, outputs_of
from tests.receiver import Receiver

ASK = {"kind": "next-worker", "nextWorkerIds": ["approval"], "nextWorkerInputs": [ITEM]}
STOP = {"kind": "terminate"}


@pytest.fixture
def agent(api, settings):
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1"]
    with Receiver() as receiver:

        def start(*decisions, threshold=0):
            receiver.replies += [(200, json.dumps(decision).encode()) for decision in decisions]
            config = (
                f"{{url: '{receiver.url}', workers: [approval], approverRoleRefs: [controller], context: {{a: 1}}}}"
            )
            options = {"version": 1, "run": {"escalationThreshold": threshold}}
            created = api.service.post("/runs", {"workflowId": looping(supervisor=config), "configurable": options})
            run_jobs()
            return created.json()["runId"]

        receiver.start_run = start
        yield receiver


def test_the_agent_dispatches_asks_a_person_and_ends(api, agent):
    run_id = agent.start_run(ASK, {"kind": "ask-user", "prompt": "Anything else?"}, STOP)
    api.clerk.vote(api.clerk.waiting()[0])
    run_jobs()
    assert [(item["kind"], item["title"]) for item in api.controller.inbox()] == [("clarification", "Anything else?")]
    assert api.clerk.resolve(run_id, {"answers": {"answer": "No"}}, "dispatch").status_code == 403
    api.controller.resolve(run_id, {"answers": {"answer": "No"}}, "dispatch")
    run_jobs()

    told = [json.loads(call.body) for call in agent.requests]
    assert [(brief["iteration"], brief["context"]) for brief in told] == [(1, {"a": 1}), (2, {"a": 1}), (3, {"a": 1})]
    assert (told[1]["previous"]["children"][0]["decision"], told[2]["previous"]) == ("granted", {"answer": "No"})
    decided = api.service.payloads(run_id, "orchestrator.decided")
    assert [payload["decision"]["kind"] for payload in decided] == ["next-worker", "ask-user", "terminate"]
    assert api.service.status(run_id) == "completed"


@pytest.mark.parametrize(("action", "status", "started"), [("accept", "running", 1), ("reject", "failed", 0)])
def test_an_unsure_decision_is_held_for_a_person_whatever_the_caller_asks(api, agent, action, status, started):
    run_id = agent.start_run(ASK | {"confidence": 0.4}, threshold=0.1)
    assert (api.service.status(run_id), api.service.events(run_id, "orchestrator.decided")) == ("waiting-approval", [])
    assert api.clerk.vote(run_id, node="supervisor").status_code == 403
    assert api.controller.vote(run_id, action, "supervisor").json()["status"] == status
    assert len(children_of(api.service, run_id)) == started


def test_the_hold_can_be_decided_in_the_browser(api, agent, cast, client):
    run_id = agent.start_run(ASK | {"confidence": 0.8}, threshold=0.9)
    client.force_login(cast.controller)
    page = f"/inbox/{api.controller.inbox()[0]['id']}/"
    assert b"next-worker" in client.get(page).content
    client.post(page, {"action": "accept", "version": 1})
    assert len(children_of(api.service, run_id)) == 1


@pytest.mark.parametrize(
    ("decision", "field"),
    [
        ("go on", "decision"),
        ({"kind": "escalate"}, "decision.kind"),
        (ASK | {"nextWorkerIds": []}, "decision.nextWorkerIds"),
        (ASK | {"nextWorkerIds": ["approval-batch"]}, "decision.nextWorkerIds"),
        (ASK | {"nextWorkerIds": ["approval"] * 2}, "nextWorkerInputs"),
    ],
)
def test_a_bad_decision_fails_the_run_and_starts_nothing(api, agent, decision, field):
    run_id = agent.start_run(decision)
    assert (api.service.run(run_id)["error"]["details"]["field"], children_of(api.service, run_id)) == (field, [])


def test_a4_per_item_input_is_refused_when_switched_off(api, agent, settings):
    narrow(settings, per_item_input=False)
    run_id = agent.start_run(ASK)
    assert (api.service.run(run_id)["error"]["code"], children_of(api.service, run_id)) == ("validation_error", [])


def test_a_child_with_bad_inputs_fails_and_says_why(api, agent):
    run_id = agent.start_run(ASK | {"nextWorkerInputs": [{"approverGroupRefs": ["finance"]}]}, STOP)
    assert outputs_of(api.service, run_id)["children"][0]["error"]["message"] == "inputs.title: is required"


def test_after_terminate_the_steps_that_follow_run_and_then_the_run_ends(api):
    load("{id: nothing, nodes: [{id: a, typeId: core.noop}]}")
    run_id = api.service.start(
        load("""
id: whole
nodes:
  - {id: aside, typeId: core.delay, config: {delayMs: 999999}}
  - {id: dispatch, typeId: core.dispatch}
  - {id: supervisor, typeId: core.orchestrator.supervisor, config: {workers: [nothing, nothing]}}
  - id: gate
    typeId: core.approvalGate
    config: {approverGroupRefs: [finance]}
    inputs: {artifactData: "nodes.dispatch.children[].childStatus"}
edges:
  - {sourceNodeId: supervisor, targetNodeId: dispatch}
  - {sourceNodeId: dispatch, targetNodeId: supervisor}
  - {sourceNodeId: dispatch, targetNodeId: gate}
""")
    )
    [asked] = api.service.payloads(run_id, "interrupt.requested")
    assert asked["data"]["artifactData"] == ["completed", "completed"]
    assert api.clerk.vote(run_id).json()["status"] == "completed"
    assert api.service.run(run_id)["nodeStates"]["aside"]["status"] == "cancelled"
