import pytest

from identity import actions
from tests.client import Api, field_of, load, path_of, refusal

STEPS = """
id: steps
variables: [{name: note, type: string, defaultValue: hello}]
nodes:
  - {id: echo, typeId: core.identity, inputs: {said: variables.note}}
  - {id: done, typeId: core.identity, inputs: {heard: {nodeId: echo, outputKey: said}}}
"""


def test_a_run_waits_at_its_gate_and_goes_on_once_approved(api, cast):
    created = api.service.create(title="Pay", approverGroupRefs=["finance"], artifactData={"total": 12}).json()
    run_id = created["runId"]
    assert created["status"] == "waiting-approval"
    assert api.service.get(created["statusUrl"]).json()["currentNodeId"] == "gate"

    answer = api.clerk.vote(run_id, feedback="Matches the order").json()

    assert answer == {"runId": run_id, "nodeId": "gate", "status": "completed"}
    result = api.service.run(run_id)["variables"]["result"]
    assert (result["decision"], result["artifactData"]) == ("granted", {"total": 12})
    [vote] = result["votes"]
    assert (vote["voter"]["ref"], vote["through"]) == ("user:clerk@example.com", "group:finance")
    assert (vote["comment"], vote["route"], vote["version"]) == ("Matches the order", "api-key", 1)
    events = api.service.events(run_id)
    assert [event["sequence"] for event in events] == list(range(9))
    assert [event["type"] for event in events] == [
        *["run.started", "node.started", "interrupt.requested", "node.suspended", "interrupt.resolved"],
        *["node.resumed", "variable.changed", "node.completed", "run.completed"],
    ]
    assert events[4]["payload"]["resolvedBy"]["subjectId"] == cast.clerk.subject_id


def test_a_rejection_fails_the_run_with_the_reason_and_the_votes(api):
    run_id = api.service.ask()
    assert api.clerk.vote(run_id, "reject", feedback="No order").json()["status"] == "failed"
    run = api.service.run(run_id)
    assert (run["error"]["code"], run["error"]["details"]["reason"]) == ("approval_rejected", "rejected")
    assert run["error"]["details"]["votes"][0]["comment"] == "No order"
    assert "result" not in run["variables"]


def test_a_run_that_ends_at_once_is_created_as_running(api):
    created = api.service.create(load(STEPS)).json()
    assert created["status"] == "running"
    assert api.service.payloads(created["runId"], "run.completed")[0]["outputs"] == {"done": {"heard": "hello"}}


def test_a_failing_node_stops_the_steps_behind_it(api):
    load("{id: broken, nodes: [{id: a, typeId: core.fail, config: {code: no_stock}}, {id: b, typeId: core.noop}]}")
    run = api.service.run(api.service.start("broken"))
    assert (run["status"], run["error"]["details"]["reason"]) == ("failed", "no_stock")
    assert "b" not in run["nodeStates"]


def test_numbers_come_back_exactly_as_sent(api):
    data = b'{"z":10.50,"big":123456789012345678901234567890,"fine":0.1000000000000000055,"e":1E3}'
    body = b'{"workflowId":"approval","inputs":{"title":"t","approverGroupRefs":["finance"],"artifactData":%b}}'
    run_id = api.service.post("/runs", body % data).json()["runId"]
    api.clerk.vote(run_id)
    assert api.service.get(path_of(run_id)).content.count(data) == 3  # inputs, variables and the result


def test_tags_metadata_and_configurable_come_back(api):
    options = {"tags": ["a b"], "metadata": {"k": [1]}, "configurable": {"version": 1, "run": {"recursionLimit": 9}}}
    run = api.service.run(api.service.post("/runs", {"workflowId": load(STEPS), **options}).json()["runId"])
    assert {key: run[key] for key in options} == options


def test_the_etag_changes_only_when_the_run_does(api):
    run_id = api.service.ask()
    etag = api.service.get(path_of(run_id))["ETag"]
    unchanged = api.service.get(path_of(run_id), if_none_match=etag)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    api.clerk.vote(run_id)
    assert api.service.get(path_of(run_id), if_none_match=etag).status_code == 200


@pytest.mark.parametrize("slash", ["~2F", "%2F"])
def test_ids_work_in_both_path_forms(api, slash):
    run = "/runs/" + api.service.ask().replace("/", slash)
    assert api.service.get(f"{run}/events/poll").status_code == 200
    assert api.clerk.post(f"{run}/interrupts/gate", {"resumeValue": {"action": "accept"}}).status_code == 200
    assert api.service.get(run).json()["status"] == "completed"


def test_ids_that_are_bare_foreign_or_unknown(api):
    opaque = api.service.ask().split("/")[1]
    assert field_of(api.service.get(f"/runs/{opaque}")) == "runId"
    assert refusal(api.service.get(f"/runs/other~2F{opaque}"))[:2] == (403, "id_tenant_mismatch")
    assert refusal(api.service.get(f"/runs/default~2F{'0' * 32}"))[:2] == (404, "not_found")


def test_the_list_is_newest_first_paged_and_filtered(api):
    made = [api.service.ask() for _ in range(5)]
    other = api.service.start(load(STEPS))
    api.clerk.vote(made[0])
    seen, query = [], "limit=2&workflowId=approval"
    while query:
        page = api.service.get(f"/runs?{query}").json()
        seen += [run["runId"] for run in page["runs"]]
        query = "nextCursor" in page and f"limit=2&workflowId=approval&cursor={page['nextCursor']}"
    assert seen == made[::-1]
    assert [run["runId"] for run in api.service.get("/runs?status=completed").json()["runs"]] == [other, made[0]]


def test_a_key_reaches_only_its_owners_runs_unless_it_has_runs_admin(api):
    run_id = api.service.ask()
    owner = actions.create_service(actor=None, service_name="other")
    stranger, overseer = Api(owner), Api(owner, "runs:read", "runs:admin")
    api.service.post(f"{path_of(cancelled := api.service.ask())}/cancel")
    for query in ("", "status=cancelled", "status=waiting-approval", "workflowId=approval"):
        assert stranger.get(f"/runs?{query}").json()["runs"] == []
    for who in (api.service, overseer):
        assert [run["runId"] for run in who.get("/runs?status=cancelled").json()["runs"]] == [cancelled]
    for response in (
        stranger.get(path_of(run_id)),
        stranger.get(f"{path_of(run_id)}/events/poll"),
        stranger.post(f"{path_of(run_id)}/cancel"),
    ):
        assert response.status_code == 404
    assert overseer.status(run_id) == "waiting-approval"


def test_a_key_can_be_limited_to_named_workflows(api, cast):
    run_id = api.service.ask()
    limited, approver = Api(cast.service, workflows=[load(STEPS)]), Api(cast.clerk, workflows=["steps"])
    own = limited.start("steps")
    assert limited.create(title="t").status_code == 403
    assert limited.get(path_of(run_id)).status_code == limited.get("/workflows/approval").status_code == 404
    assert [run["runId"] for run in limited.get("/runs").json()["runs"]] == [own]
    assert approver.inbox() == []
    assert approver.vote(run_id).status_code == 403


def test_cancelling_closes_the_gate(api):
    run_id = api.service.ask()
    assert api.service.post(f"{path_of(run_id)}/cancel", {"reason": "Duplicate"}).json()["status"] == "cancelled"
    assert api.service.payloads(run_id, "run.cancelled")[0]["reason"] == "Duplicate"
    assert api.clerk.inbox() == []
    assert refusal(api.clerk.vote(run_id)) == (409, "interrupt_already_resolved", "cancelled")
    assert refusal(api.service.post(f"{path_of(run_id)}/cancel"))[:2] == (409, "run_terminal")


def test_polling_from_a_cursor(api):
    poll = f"{path_of(api.service.ask())}/events/poll"
    later = api.service.get(f"{poll}?afterSequence=1&streamMode=debug").json()
    assert ([event["sequence"] for event in later["events"]], later["isTerminal"]) == ([2, 3], False)
    past = api.service.get(f"{poll}?afterSequence=99").json()
    assert (past["events"], past["lastSequence"]) == ([], 3)
    assert len(api.service.get(f"{poll}?afterSequence=-1").json()["events"]) == 4


def test_a_run_keeps_the_definition_that_it_started_with(api):
    gate = "{id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}}"
    run_id = api.service.start(load(f"{{id: pay, nodes: [{gate}]}}"))
    load(f"{{id: pay, version: 2, nodes: [{gate}, {{id: stop, typeId: core.fail}}]}}")
    assert api.clerk.vote(run_id).json()["status"] == "completed"
    assert api.service.get("/workflows/pay").json()["version"] == "2"
    assert api.clerk.vote(api.service.start("pay")).json()["status"] == "failed"
