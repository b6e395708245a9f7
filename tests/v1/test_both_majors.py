import json
import re
from functools import cache
from uuid import uuid4

import pytest
from django.test import Client
from jsonschema import Draft202012Validator

from tests import corpus
from tests.client import Api, field_of, load, refusal
from tests.clock import run_jobs

ASK = {"workflowId": "approval", "inputs": {"title": "Pay", "approverGroupRefs": ["finance"]}}
ACCEPT = {"resumeValue": {"action": "accept"}}
BATCH = """
id: batch
variables: [{name: items, type: array}]
nodes:
  - id: split
    typeId: core.orchestrator.supervisor
    config: {workflowId: approval}
    inputs: {items: {variableName: items}}
  - {id: each, typeId: core.dispatch, config: {fanOutPolicy: parallel, joinPolicy: {onChildFailure: fail-fast}}}
edges: [{sourceNodeId: split, targetNodeId: each}]
"""


@pytest.fixture(autouse=True)
def both_majors(settings):
    settings.INBOX_SERVE_V1 = True


@cache
def described():
    return Client().get("/v1/openapi.json").json()


def check_against_description(method, path, response):
    for route, operations in described()["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/:]+", route), path.partition("?")[0]):
            reply = operations[method.lower()]["responses"][str(response.status_code)]
            schema = reply["content"]["application/json"]["schema"] | {"components": described()["components"]}
            Draft202012Validator(schema).validate(response.json())
            return
    assert response.status_code == 404


def v1(client, path, body=None, **headers):
    headers = {"authorization": f"Bearer {client.secret}"} | {k.replace("_", "-"): v for k, v in headers.items()}
    method, content = ("GET", "") if body is None else ("POST", json.dumps(body))
    response = Client().generic(method, f"/v1{path}", content, "application/json", headers=headers)
    assert response["OpenWOP-Version"] == "1.1"
    check_against_description(method, f"/v1{path}", response)
    return response


def start(api, **members):
    response = v1(api.service, "/runs", ASK | members)
    assert response.status_code == 201, response.content
    return response.json()["runId"]


def test_with_the_setting_off_nothing_of_major_1_is_served(api, settings):
    run_id = start(api)
    settings.INBOX_SERVE_V1 = False
    assert refusal(api.service.get(f"/v1/runs/{run_id}"))[:2] == (404, "not_found")
    assert field_of(api.service.get(f"/runs/{run_id}")) == "runId"
    assert api.service.get("/.well-known/openwop").json()["protocolVersions"] == ["2.0"]
    assert api.service.get("/.well-known/openwop", openwop_version="1").status_code == 406


def test_the_header_picks_the_discovery_document(api):
    plain, second = Client().get("/.well-known/openwop"), api.service.get("/.well-known/openwop", openwop_version="2")
    for response, version in ((plain, "1.1"), (second, "2.0")):
        found = response.json()
        assert found["protocolVersion"] == response["OpenWOP-Version"] == version
        assert (found["protocolVersions"], found["preferredVersion"]) == (["1.1", "2.0"], "1.1")
    assert plain["ETag"] != second["ETag"]
    assert plain.json()["dispatch"].items() >= second.json()["agents"]["fanOut"].items()
    unknown = api.service.get("/.well-known/openwop", openwop_version="3")
    assert (unknown.status_code, unknown.json()["details"]["protocolVersions"]) == (406, ["1.1", "2.0"])


def test_a_path_and_a_header_of_different_majors_are_refused(api):
    for response in (v1(api.service, "/runs", openwop_version="2"), api.service.get("/runs", openwop_version="1")):
        assert refusal(response)[:2] == (400, "protocol_version_mismatch")
    assert v1(api.service, "/runs", openwop_version="1.0").status_code == 200
    assert refusal(v1(api.service, "/agents"))[:2] == (404, "not_found")


def test_a_run_made_under_major_1_is_decided_under_major_2(api):
    run_id = start(api, configurable={"runTimeoutMs": 60_000, "model": "any", "temperature": None})
    run = api.service.get(f"/runs/{run_id}").json()
    assert (run["runId"], run["configurable"]["run"]) == (f"default/{run_id}", {"runTimeoutMs": 60_000})
    assert api.clerk.vote(run["runId"]).json()["status"] == "completed"
    [listed] = v1(api.service, "/runs").json()["runs"]
    assert (listed["status"], listed["configurable"]) == ("completed", {"runTimeoutMs": 60_000, "model": "any"})
    assert listed["owner"] == {"tenant": "default", "principal": run["owner"]["subject"]["subjectId"]}


def test_a_run_made_under_major_2_is_decided_under_major_1_by_an_approver_only(api, cast):
    bound = api.service.ask(requestedBy="requester@example.com")
    path = f"/runs/{bound.partition('/')[2]}"
    for client in (api.outsider, api.requester):
        assert v1(client, f"{path}/interrupts/gate", ACCEPT).status_code == 403
    reader = Api(cast.outsider, "runs:read")
    assert v1(reader, path).status_code == v1(reader, f"{path}/events").status_code == 404
    assert refusal(v1(api.clerk, f"{path}/interrupts/other", ACCEPT))[:2] == (404, "interrupt_not_found")
    assert v1(api.clerk, f"{path}/interrupts/gate", ACCEPT).json()["status"] == "completed"
    [stored] = api.service.payloads(bound, "interrupt.resolved")
    events = v1(api.service, f"{path}/events").json()["events"]
    [shown] = (event["payload"] for event in events if event["type"] == "interrupt.resolved")
    assert shown["resolvedBy"] == stored["resolvedBy"]["subjectId"]
    assert f"default/{shown['interruptId']}" == stored["interruptId"]
    assert v1(api.service, f"{path}/cancel", {}).json()["status"] == "completed"


@pytest.mark.parametrize("action", ["accept", "reject"])
def test_a_batch_has_the_names_and_ids_of_major_1(api, action):
    load(BATCH)
    run_id = start(api, workflowId="batch", inputs={"items": [ASK["inputs"]] * 2})
    run_jobs()
    children = [child["runId"] for child in v1(api.service, f"/runs/{run_id}").json()["childRuns"]]
    assert len(children) == 2
    for child in children:
        run = v1(api.service, f"/runs/{child}").json()
        assert (run["parentRunId"], run["parentNodeId"]) == (run_id, "each")
        v1(api.clerk, f"/runs/{child}/interrupts/gate", {"resumeValue": {"action": action, "feedback": "Seen"}})
    run_jobs()
    assert api.service.status(f"default/{run_id}") == ("completed" if action == "accept" else "failed")
    payloads = {event["type"]: event["payload"] for event in v1(api.service, f"/runs/{run_id}/events").json()["events"]}
    assert {"runOrchestrator.decided", "core.dispatch.fanOut"} <= payloads.keys()
    assert payloads["core.dispatch.join"]["mergeOrder"][0] == children[0]
    for each in (run_id, *children):
        assert b"default/" not in v1(api.service, f"/runs/{each}/events").content
    assert b"default/" not in v1(api.service, f"/runs/{run_id}").content


def test_users_data_that_looks_like_ours_is_left_alone(api):
    load(
        "{id: echo, nodes: [{id: echo, typeId: core.identity, inputs: {childRunId: {variableName: childRunId}}}]"
        ", variables: [{name: childRunId, type: string}]}"
    )
    data = {"childRunId": api.service.ask()}
    run_id = start(api, workflowId="echo", inputs=data, metadata=data | {"owner": 1, "engineVersion": 2})
    run = v1(api.service, f"/runs/{run_id}").json()
    assert (run["inputs"], run["metadata"]) == (data, data | {"owner": 1, "engineVersion": 2})
    events = v1(api.service, f"/runs/{run_id}/events").json()["events"]
    assert [event["payload"]["outputs"] for event in events if event["type"] == "node.completed"] == [data]


def test_each_major_has_its_own_idempotency_keys(api):
    key = "k" * 30
    first, again = (v1(api.service, "/runs", ASK, idempotency_key=key) for _ in range(2))
    assert (again.json(), again["OpenWOP-Idempotent-Replay"]) == (first.json(), "true")
    assert first.json()["runId"] not in api.service.post("/runs", ASK, idempotency_key=key).json()["runId"]
    assert v1(api.service, "/runs", ASK, idempotency_key="k" * 256).status_code == 400
    assert api.service.post("/runs", ASK, idempotency_key="short").status_code == 400


def test_bad_requests_are_refused_in_the_terms_of_major_1(api):
    assert (
        field_of(v1(api.service, "/runs", ASK | {"configurable": {"runTimeoutMs": 0}})) == "configurable.runTimeoutMs"
    )
    assert field_of(v1(api.service, "/runs", ASK | {"configurable": []})) == "configurable"
    assert v1(api.service, "/runs", []).status_code == 400
    assert refusal(v1(api.service, "/runs", ASK, x_force_engine_version="2"))[1] == "force_engine_version_forbidden"
    assert field_of(v1(api.service, f"/runs/{start(api)}/events/poll?lastSequence=x")) == "lastSequence"
    assert refusal(v1(api.service, f"/runs/{start(api)}/events?streamMode=x"))[1] == "unsupported_stream_mode"


def test_every_operation_of_major_2_is_described_for_major_1(api):
    second = api.service.get("/openapi.json").json()["paths"]
    expected = {f"/v1{path}" for path in second if not path.startswith(("/api/", "/healthz", "/.well-known/"))}
    assert described()["paths"].keys() == expected | {"/.well-known/openwop", "/v1/runs/{runId}/approvals/{nodeId}"}
    run_id = start(api)
    for path in ("/host/effect-seams", f"/runs/{run_id}/effects", f"/runs/{run_id}/events/poll"):
        assert v1(api.service, path).status_code == 200
    assert v1(api.service, "/runs:bulk-cancel", {"runIds": [run_id, "missing"]}).status_code == 200


def test_a_webhook_with_its_own_secret_gets_only_a_fingerprint_back(cast, settings, receiver):
    settings.INBOX_EGRESS_ALLOW = [receiver.host]
    client = Api(cast.service, "webhooks:manage")
    body = {"url": receiver.url, "events": ["core.dispatch.join"], "secret": "abc", "tenantId": "default"}
    made = v1(client, "/webhooks", body).json()
    assert (made["secretFingerprint"], made["eventTypes"], "secret" in made) == ("ba7816bf", body["events"], False)
    assert v1(client, f"/webhooks/{made['webhookId']}/dead-letters").json() == {"deliveries": []}
    assert v1(client, "/webhooks", body | {"tenantId": "other"}).status_code == 403


def test_an_id_that_was_escaped_twice_names_no_run(api, settings):
    twice = "/runs/" + api.service.ask().replace("/", "~7E2F")
    assert [api.service.get(path).status_code for path in (twice, "/runs/default~2")] == [404, 400]
    settings.INBOX_SERVE_V1 = False
    assert api.service.get(twice).status_code == 400


def test_major_1_lists_only_the_fixtures_whose_scenarios_can_pass(api):
    for name in ("noop", "interrupt-quorum", "interrupt-external-event"):
        load({"id": f"conformance-{name}", "nodes": [{"id": "a", "typeId": "core.noop"}]}, fixture=True)
    assert Client().get("/.well-known/openwop").json()["fixtures"] == ["conformance-noop"]


@corpus.needs_corpus
def test_the_calls_of_upstreams_example_client(cast):
    assert "clarification.request" in Client().get("/.well-known/openwop").json()["supportedEnvelopes"]
    client = Api(cast.service, "runs:create", "runs:read", "approvals:respond")
    body = {"workflowId": load(corpus.fixture("approval"), fixture=True)}
    run = f"/runs/{v1(client, '/runs', body, idempotency_key=f'openwop-example-approval-{uuid4()}').json()['runId']}"
    waiting = v1(client, run).json()
    assert waiting["status"] == "waiting-approval"
    assert v1(client, f"{run}/approvals/{waiting['currentNodeId']}", {"action": "accept"}).status_code == 200
    assert v1(client, run).json()["status"] == "completed"


def test_the_examples_route_is_no_way_round_a_gate(api):
    run_id = start(api)
    path = f"/runs/{run_id}/approvals/{v1(api.service, f'/runs/{run_id}').json()['currentNodeId']}"
    assert v1(api.outsider, path, {"action": "accept"}).status_code == 403
    assert v1(api.clerk, path, {"action": "accept"}).json()["status"] == "completed"
