import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from identity import actions
from openwop_host.jobs.models import Job
from openwop_host.runs.models import Event, Gate, Run
from tests.api.test_graphs import FINANCE, graph
from tests.client import Api, field_of, load, path_of, refusal
from tests.clock import run_jobs
from tests.fan_out.test_batches import CALLS, STEP
from tests.fan_out.workflows import ITEM, children_of
from tests.receiver import Receiver


def fork(client, run_id, mode="replay", **members):
    return client.post(f"{path_of(run_id)}:fork", {"mode": mode, **members})


def diff(client, first, second):
    return client.get(f"{path_of(first)}:diff?against={second.replace('/', '~2F')}").json()


@pytest.fixture
def paid(api, settings):
    """A run that was approved and then made its call, with the receiver of that call."""
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1"]
    with Receiver() as bank:
        call = f"typeId: core.openwop.http.fetch, config: {{url: '{bank.url}', method: POST}}"
        graph({"first": "", "gate": FINANCE, "pay": call, "last": ""}, "first gate", "gate pay", "pay last")
        run_id = api.service.start("w")
        api.clerk.vote(run_id)
        run_jobs()
        yield run_id, bank


def test_a_replay_from_any_point_asks_nobody_and_sends_nothing(api, cast, paid):
    run_id, bank = paid
    actions.delete_keyed(actor=None, row=cast.finance)
    jobs = Job.objects.count()
    events = api.service.events(run_id)
    for point in range(len(events)):
        with CaptureQueriesContext(connection) as queries:
            replay = fork(api.service, run_id, fromSeq=point).json()["runId"]
        assert not any("identity_account_groups" in query["sql"] for query in queries)
        run = api.service.run(replay)
        assert (run["status"], run["parentRunId"]) == ("completed", run_id)
        expected = [(event["type"], event["payload"]) for event in events]
        if point and events[point - 1]["payload"].get("typeId") == "core.noop":  # in flight, so it starts afresh
            expected.insert(point, expected[point - 1])
        else:
            assert diff(api.service, run_id, replay)["divergedAtSeq"] is None
        assert [(event["type"], event["payload"]) for event in api.service.events(replay)] == expected
    assert (Job.objects.count(), Gate.objects.count(), len(bank.requests)) == (jobs, 1, 1)


def test_a_service_that_must_name_its_requester_cannot_branch_a_run_that_names_none(api, cast):
    unnamed, named = api.service.ask(), api.service.ask(requestedBy="requester@example.com")
    cast.service.must_name_requester = True
    cast.service.save()
    assert field_of(fork(api.service, unnamed, "branch", fromSeq=0)) == "inputs.requestedBy"
    assert fork(api.service, unnamed).status_code == 201
    assert fork(api.service, named, "branch", fromSeq=0).status_code == 201


def test_a_replay_starts_no_child_again(api):
    run_id = api.service.start("approval-batch", items=[ITEM] * 2)
    for child in children_of(api.service, run_id):
        api.clerk.vote(child)
    replay = fork(api.service, run_id).json()["runId"]
    assert (diff(api.service, run_id, replay)["eventDiffs"], Run.objects.count()) == ([], 4)


def test_a_replay_of_a_waiting_run_fails_and_is_no_way_to_its_gate(api):
    run_id = api.service.ask()
    replay = fork(api.service, run_id).json()["runId"]
    assert api.service.run(replay)["error"]["code"] == "replay_source_missing"
    assert api.clerk.vote(replay).status_code == 409
    assert api.clerk.waiting() == [run_id]
    assert diff(api.service, run_id, replay)["truncated"] is True


def test_a_replay_reports_where_the_log_does_not_follow_from_the_definition(api):
    run_id = api.service.start(graph({"a": "typeId: core.identity, inputs: {n: {value: 1}}", "b": ""}, "a b"))
    Event.objects.filter(sequence=2).update(payload=Event.objects.get(sequence=2).payload.replace('"n":1', '"n":2'))
    replay = fork(api.service, run_id).json()["runId"]
    [diverged] = api.service.payloads(replay, "replay.diverged")
    assert (diverged["atSequence"], diverged["divergenceKind"], api.service.status(replay)) == (
        2,
        "output",
        "completed",
    )


@pytest.mark.parametrize("ending", ["waiting", "reject", "cancel"])
def test_a_branch_from_any_point_never_gets_past_a_gate_that_did_not_grant(api, ending):
    run_id = api.service.start(graph({"gate": FINANCE, "pay": ""}, "gate pay"))
    if ending != "waiting":
        api.clerk.vote(run_id, "reject") if ending == "reject" else api.service.post(f"{path_of(run_id)}/cancel")
    source = api.service.events(run_id)
    for point, _ in enumerate(source):
        branch = fork(api.service, run_id, "branch", fromSeq=point, runOptionsOverlay={"tags": ["again"]}).json()[
            "runId"
        ]
        run, rejected = api.service.run(branch), any(event["type"] == "node.failed" for event in source[:point])
        assert (run["status"], run["tags"]) == ("failed" if rejected else "waiting-approval", ["again"])
        assert [event["payload"] for event in api.service.events(branch)[:point]] == [
            e["payload"] for e in source[:point]
        ]
        assert api.clerk.vote(branch).status_code == (409 if rejected else 200)


def test_a_branch_of_an_approved_history_needs_runs_admin(api, cast, paid):
    run_id, bank = paid
    point = api.service.events(run_id, "node.started")[2]["sequence"]
    for source in (run_id, fork(api.service, run_id).json()["runId"]):
        assert refusal(fork(api.service, source, "branch", fromSeq=point))[2] == "history_holds_grant"
    assert (
        fork(Api(cast.admin, "runs:create", "runs:read", "runs:admin"), run_id, "branch", fromSeq=point).status_code
        == 201
    )
    run_jobs()
    assert len({call.headers["Idempotency-Key"] for call in bank.requests}) == 2


def test_a_branch_is_no_way_to_start_a_step_or_an_old_version(api):
    load(STEP)
    whole = api.service.start(load(CALLS % ("whole", "step")))
    assert refusal(fork(api.service, children_of(api.service, whole)[0], "branch", fromSeq=0))[2] == "not_startable"
    load(STEP.replace("id: step", "id: whole"))
    assert refusal(fork(api.service, whole, "branch", fromSeq=0))[2] == "workflow_replaced"


def test_whoever_forks_is_a_requester(api, cast):
    actions.add_member(actor=None, group=cast.finance, account=cast.admin)
    admin = Api(cast.admin, "runs:create", "runs:read", "runs:admin", "approvals:respond")
    branch = fork(admin, api.service.ask(requestedBy="clerk@example.com"), "branch", fromSeq=0).json()["runId"]
    assert [refusal(client.vote(branch))[2] for client in (admin, api.clerk)] == ["own_request"] * 2


def test_bad_forks_and_diffs(api, cast):
    run_id = api.service.ask()
    assert refusal(fork(api.service, run_id, fromSeq=4))[:2] == (422, "fork_point_invalid")
    assert field_of(fork(api.service, run_id, fromSeq=-1)) == field_of(fork(api.service, run_id, "branch")) == "fromSeq"
    assert field_of(fork(api.service, run_id, runOptionsOverlay={"tags": ["a"]})) == "runOptionsOverlay"
    assert fork(Api(cast.clerk, "runs:create", "runs:read"), run_id).status_code == 404
    assert fork(Api(cast.service, "runs:create"), run_id).status_code == 403
    assert field_of(api.service.get(f"{path_of(run_id)}:diff")) == "against"
    assert diff(api.service, run_id, Api(cast.clerk, "runs:create").ask())["error"] == "not_found"
