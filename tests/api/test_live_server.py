"""The official SDK against real server processes, with real parallel connections."""

import http.client
import json
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from openwop_client import (
    CreateRunRequest,
    OpenwopClient,
    ResolveInterruptRequest,
    RunConfigurable,
    WopError,
)

from tests.client import path_of
from tests.live import Site


def request(**inputs):
    return CreateRunRequest("approval", {"title": "Pay", "approverGroupRefs": ["finance"], **inputs})


def decide(client, run_id, action="accept"):
    try:
        return client.interrupts_resolve_by_run(run_id, "gate", ResolveInterruptRequest({"action": action})).status
    except WopError as error:
        return error.envelope.error


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Two processes on one database, each as SDK clients by job."""
    with Site(tmp_path_factory.mktemp("site")) as first, first.twin() as second:
        keys = second.keys = first.staff()
        first.start()
        second.start()
        yield [
            {job: OpenwopClient(site.url, key) for job, key in keys.items()} | {"site": site}
            for site in (first, second)
        ]
        assert "Traceback" not in first.log()


def test_the_sdk_drives_a_run(servers):
    sdk, clerk = servers[0]["service"], servers[0]["clerk"]
    assert "interrupt" in sdk.discovery_capabilities().families
    assert sdk.workflows_get("approval")["nodes"][0]["id"] == "gate"
    configured = CreateRunRequest("approval", request().inputs, configurable=RunConfigurable(run={"recursionLimit": 5}))
    run_id = sdk.runs_create(configured).runId
    assert sdk.runs_list(limit=1).runs[0].runId == run_id
    assert decide(servers[0]["outsider"], run_id) == "forbidden"
    assert decide(clerk, run_id) == "completed"
    assert sdk.runs_get(run_id).variables["result"]["votes"][0]["voter"]["name"] == "Clerk"
    assert sdk.runs_poll_events(run_id).isTerminal
    assert sdk.runs_cancel(sdk.runs_create(request()).runId).status == "cancelled"


@pytest.mark.parametrize("decider", [0, 1], ids=["same process", "other process"])
def test_a_long_poll_waits_for_the_decision(servers, decider):
    sdk = servers[0]["service"]
    run_id = sdk.runs_create(request()).runId
    assert sdk.runs_poll_events(run_id, after_sequence=3, timeout_seconds=1).events == []

    def approve():
        time.sleep(0.2)
        return decide(servers[decider]["clerk"], run_id)

    *polls, _ = at_once(*[lambda: sdk.runs_poll_events(run_id, after_sequence=3)] * 12, approve)
    assert {poll.events[-1].type for poll in polls} == {"run.completed"}


def test_one_long_poll_hears_a_question_and_then_the_decision(servers):
    sdk, clerk = servers[0]["service"], servers[1]["clerk"]
    run_id, after = sdk.runs_create(request(actions=["accept", "ask"])).runId, 0
    for value, status in (({"action": "ask", "question": "Why?"}, "pending"), ({"action": "accept"}, "granted")):

        def act(value=value):
            time.sleep(0.2)
            clerk.interrupts_resolve_by_run(run_id, "gate", ResolveInterruptRequest(value))

        heard, _ = at_once(partial(sdk._request_json, "GET", f"/api{path_of(run_id)}/updates?after={after}"), act)
        assert [item["status"] for item in heard["approvals"]] == [status]
        after = heard["after"]


def test_a_cancel_and_a_vote_cannot_both_win(servers):
    def cancel(run_id):
        with suppress(WopError):
            return servers[1]["service"].runs_cancel(run_id).status

    for _ in range(15):
        run_id = servers[0]["service"].runs_create(request()).runId
        answers = at_once(partial(cancel, run_id), partial(decide, servers[0]["clerk"], run_id))
        assert answers in (["cancelled", "interrupt_already_resolved"], [None, "completed"])


def test_of_racing_decisions_exactly_one_wins(servers):
    one, other = servers
    for _ in range(15):
        run_id = one["service"].runs_create(request()).runId
        answers = at_once(
            lambda run_id=run_id: decide(one["clerk"], run_id),
            lambda run_id=run_id: decide(other["analyst"], run_id, "reject"),
            lambda run_id=run_id: decide(one["treasurer"], run_id, "reject"),
            lambda run_id=run_id: decide(other["clerk"], run_id),
        )
        [won] = [answer for answer in answers if answer != "interrupt_already_resolved"]
        log = one["service"].runs_poll_events(run_id)
        assert (log.status, [event.type for event in log.events].count("interrupt.resolved")) == (won, 1)


def test_racing_votes_fill_a_quorum_with_one_vote_each(servers):
    for _ in range(8):
        run_id = servers[0]["service"].runs_create(request(requiredApprovals=3)).runId
        voters = [server[job] for server in servers for job in ("clerk", "analyst", "treasurer")]
        answers = at_once(*[lambda voter=voter, run_id=run_id: decide(voter, run_id) for voter in voters])
        assert Counter(answers)["completed"] == 1
        votes = servers[1]["service"].runs_get(run_id).variables["result"]["votes"]
        assert sorted(vote["voter"]["name"] for vote in votes) == ["Analyst", "Clerk", "Treasurer"]


def test_racing_creates_with_one_key_make_one_run(servers):
    calls = [lambda s=server: s["service"].runs_create(request(), idempotency_key="k" * 22).runId for server in servers]
    assert len(set(at_once(*calls * 5))) == 1


def test_requests_that_share_a_commit_succeed_or_fail_alone(servers):
    sdk = servers[0]["service"]
    runs = [sdk.runs_create(request()).runId for _ in range(24)]
    voters = [servers[0]["clerk" if number % 2 else "outsider"] for number in range(24)]
    at_once(*[lambda pair=pair: decide(*pair) for pair in zip(voters, runs, strict=True)])
    assert [sdk.runs_get(run_id).status for run_id in runs] == ["waiting-approval", "completed"] * 12


def test_a_chunked_body_past_the_limit_and_a_malformed_query_get_the_envelope(servers):
    headers = {"Authorization": f"Bearer {servers[0]['service']._api_key}", "Content-Type": "application/json"}
    for method, path, body, status in (
        ("POST", "/runs", iter([b" " * 2**20] * 9), 413),
        ("GET", "/runs?status=%ff", None, 400),
        ("GET", path_of("default/" + "%ff" * 20), None, 400),
    ):
        connection = http.client.HTTPConnection("127.0.0.1", servers[0]["site"].port)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        assert (response.status, "error" in json.load(response)) == (status, True)
        connection.close()


def test_stopping_the_server_answers_its_long_polls(site):
    sdk = OpenwopClient(site.url, site.staff()["service"])
    site.start()
    run_id = sdk.runs_create(request()).runId

    def stop():
        time.sleep(0.5)
        site.process.send_signal(signal.SIGTERM)
        return site.process.wait(8)

    poll, _ = at_once(lambda: sdk.runs_poll_events(run_id, after_sequence=3), stop)
    assert (poll.events, poll.status) == ([], "waiting-approval")


def test_two_bulk_cancels_of_the_same_runs_in_opposite_orders_both_answer(servers):
    runs = [servers[0]["service"].runs_create(request()).runId for _ in range(30)]

    def cancel(server, run_ids):
        headers = {"Idempotency-Key": f"bulk-cancel-that-starts-with-{run_ids[0][-8:]}"}
        reply = server["site"].call("service", "POST", "/runs:bulk-cancel", json={"runIds": run_ids}, headers=headers)
        assert [result["runId"] for result in reply["results"]] == run_ids
        return [result["runId"] for result in reply["results"] if result["ok"]]

    first, second = at_once(partial(cancel, servers[0], runs), partial(cancel, servers[1], runs[::-1]))
    assert sorted(first + second) == runs
