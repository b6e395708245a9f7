"""What a user of openwop-client 1.8.0 does. `test_sdk.py` runs each function in a process that sees only that SDK."""

import json
import sys
from types import SimpleNamespace

import openwop_client as sdk

ASK = {"title": "Pay", "approverGroupRefs": ["finance"]}


def ask(api, **options):
    return api.service.runs_create(sdk.CreateRunRequest("approval", ASK, **options)).runId


def accept(client, run_id):
    return client.interrupts_resolve_by_run(run_id, "gate", sdk.ResolveInterruptRequest({"action": "accept"}))


def refused(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except sdk.WopError as error:
        return error.status, error.envelope.error
    raise AssertionError("it was not refused")


def discovers(api):
    found = api.service.discovery_capabilities()
    routing = found.interrupt.approverRouting
    assert found.protocolVersion == "1.1"
    assert (routing.supported, routing.refKinds, routing.audience) == (True, ["group", "role"], True)
    assert found.dispatch.fanOutSupported and "quorum" in found.dispatch.joinModes
    assert "/v1/runs" in api.service.discovery_openapi()["paths"]
    assert api.service.workflows_get("approval")["id"] == "approval"


def gets_an_approval(api):
    run_id = ask(api, configurable=sdk.RunConfigurable(recursionLimit=50, extras={"desk": "north"}))
    run = api.service.runs_get(run_id)
    assert (run.runId, run.status, run.engineVersion) == (run_id, "waiting-approval", "1")
    assert run.configurable == {"recursionLimit": 50, "desk": "north"}
    before = api.service.runs_poll_events(run_id)
    assert not before.isComplete
    stream = api.service.runs_events(run_id, stream_mode="debug")
    streamed = [next(stream)]
    assert refused(accept, api.outsider, run_id) == (403, "forbidden")
    assert accept(api.clerk, run_id).status == "completed"
    after = api.service.runs_poll_events(run_id, last_sequence=before.events[-1].sequence, timeout_seconds=1)
    assert after.isComplete
    assert [*streamed, *stream] == before.events + after.events
    assert list(api.service.runs_events(run_id, buffer_ms=10))[-1].type == "run.completed"


def repeats_a_request(api):
    request = sdk.CreateRunRequest("approval", ASK)
    first, second = (api.service.runs_create(request, idempotency_key="idem-1") for _ in range(2))
    assert first == second
    assert first.eventsUrl == f"/v1/runs/{first.runId}/events"


def avoids_a_duplicate(api):
    request = sdk.CreateRunRequest("approval", ASK, scopeId="order-7")
    api.service.runs_create(request, dedup=True)
    assert refused(api.service.runs_create, request, dedup=True) == (409, "run_already_active")


def subscribes(api, url):
    made = api.watcher.webhooks_register(sdk.RegisterWebhookRequest(url, ["run.started", "core.dispatch.join"]))
    run_id = api.watcher.runs_create(sdk.CreateRunRequest("paid")).runId
    print(made.subscriptionId, made.secret, run_id)


def unsubscribes(api, webhook_id, secret, headers, body):
    signature, timestamp, _ = sdk.read_webhook_headers(json.loads(headers))
    assert isinstance(sdk.verify_webhook_signature(secret, signature, timestamp, body), sdk.VerifyValid)
    assert refused(api.watcher.webhooks_unregister, webhook_id, "other") == (403, "forbidden")
    api.watcher.webhooks_unregister(webhook_id, "default")
    assert refused(api.watcher.webhooks_unregister, webhook_id, "default") == (404, "not_found")


def reads_an_artifact(api):
    run_id = api.watcher.runs_create(sdk.CreateRunRequest("approval", ASK)).runId
    assert api.watcher.runs_get_artifact(run_id, "gate")["title"] == "Pay"


def steers(api):
    first, second = ask(api), ask(api)
    assert api.service.runs_pause(first).status == "paused"
    assert api.service.runs_resume(first).status == "running"
    assert [api.service.runs_cancel(first).status for _ in range(2)] == ["cancelled", "cancelled"]
    results = api.service.runs_bulk_cancel(sdk.BulkCancelRunsRequest([first, second, "missing"])).results
    assert [(result.runId, result.ok) for result in results] == [(first, True), (second, True), ("missing", False)]
    assert results[2].error["code"] == "not_found"


def forks(api):
    run_id = ask(api)
    accept(api.clerk, run_id)
    replay = api.service.runs_fork(run_id, sdk.ForkRunRequest(0, "replay"))
    assert replay.sourceRunId == run_id
    assert api.service.runs_get(replay.runId).status == "completed"
    branch = api.service.runs_fork(ask(api), sdk.ForkRunRequest(1, "branch", {"configurable": {"recursionLimit": 9}}))
    assert api.service.runs_get(branch.runId).configurable == {"recursionLimit": 9}
    diff = api.service.runs_diff(run_id, branch.runId)
    assert (diff.a, diff.b, diff.eventDiffs[0].aEvent["runId"]) == (run_id, branch.runId, run_id)


def answers_by_token(api):
    run_id = api.service.runs_create(sdk.CreateRunRequest("paid")).runId
    token = api.service._request_json("POST", f"/api/runs/{run_id}/interrupts/gate/token", body={})["token"]
    assert api.service.interrupts_inspect_by_token(token).kind == "external-event"
    assert refused(api.service.interrupts_inspect_by_token, token + "x") == (404, "interrupt_not_found")
    event = sdk.ResolveInterruptRequest({"order": 7, "reference": "R-1"})
    assert api.service.interrupts_resolve_by_token(token, event) == {
        "runId": run_id,
        "nodeId": "gate",
        "status": "completed",
    }


def verifies_the_audit_log(api):
    assert api.watcher.audit_verify(0, 100).chainValid


def finds_other_families_absent(api):
    run_id, client = ask(api), api.service
    for read in (client.runs_ancestry, client.runs_debug_bundle, client.runs_eval_summary, client.list_annotations):
        assert read(run_id) is None
    for read in (client.agents_list, client.tools_list):
        assert read() is None


if __name__ == "__main__":
    name, url, keys, *rest = sys.argv[1:]
    clients = {job: sdk.OpenwopClient(url, key) for job, key in json.loads(keys).items()}
    globals()[name](SimpleNamespace(**clients), *rest)
