"""Joins across real processes, and across a crash."""

from functools import partial

from openwop_client import CreateRunRequest, OpenwopClient

from tests.api.test_live_server import at_once, decide
from tests.fan_out.workflows import LINE
from tests.live import eventually

RACE = """
id: race
nodes:
  - {id: s, typeId: core.orchestrator.supervisor, config: {workflowId: line}, inputs: {items: variables.items}}
  - {id: d, typeId: core.dispatch, config: {fanOutPolicy: parallel, joinPolicy: {mode: quorum, quorum: 2}}}
variables: [{name: items, type: array}]
"""


def payloads(sdk, run_id, type_):
    return [event.payload for event in sdk.runs_poll_events(run_id).events if event.type == type_]


def crash(site):
    """Comes back once the leases of the jobs in hand have run out, without the wait."""
    site.kill()
    site.sql("UPDATE jobs_job SET due_at = 1 WHERE kind = 'dispatch'")
    site.start()


def test_a_join_fires_once_across_processes_and_a_crash(site):
    keys = site.staff()
    site.start()
    site.load("line", LINE)
    site.load("race", RACE)
    sdk = OpenwopClient(site.url, keys["service"])
    with site.twin() as other:
        other.start()
        clerks = [OpenwopClient(server.url, keys["clerk"]) for server in (site, other)] * 3
        for _ in range(8):
            run_id = sdk.runs_create(CreateRunRequest("race", {"items": [{}] * 6})).runId
            made = [payload["childRunId"] for payload in payloads(sdk, run_id, "node.dispatched")]
            answers = at_once(*map(partial, [decide] * 6, clerks, made))
            [joined] = payloads(sdk, run_id, "dispatch.joined")
            assert set(joined["mergeOrder"]) == {
                child for child, answer in zip(made, answers, strict=True) if answer == "completed"
            }
            assert sorted(answers) == ["completed"] * 2 + ["interrupt_already_resolved"] * 4

    run_id = sdk.runs_create(CreateRunRequest("race", {"items": [{}] * 900})).runId
    crash(site)  # while jobs are still starting children
    eventually(lambda: len(payloads(sdk, run_id, "node.dispatched")) >= 900)
    made = [payload["childRunId"] for payload in payloads(sdk, run_id, "node.dispatched")]
    assert [decide(clerks[0], child) for child in made[:2]] == ["completed"] * 2
    crash(site)  # while jobs are still cancelling the losers
    assert (len(set(made)), len(made), clerks[0]._request_json("GET", "/api/approvals")["results"]) == (900, 900, [])
    eventually(lambda: not sdk.runs_list(status="waiting-approval").runs)
    assert [joined["cancelledCount"] for joined in payloads(sdk, run_id, "dispatch.joined")] == [898]
