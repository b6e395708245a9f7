"""Upstream's test workflows that start child runs, with what its scenarios look for."""

import pytest

from openwop_host.engine.compiler import compile_workflow
from openwop_host.runs import catalogue
from tests import corpus, replaying
from tests.client import Api, load, path_of
from tests.fan_out.workflows import children_of, narrow, outputs_of

pytestmark = corpus.needs_corpus


@pytest.fixture
def suite(cast):
    return replaying.then(_load_the_suite, cast)


def _load_the_suite(cast):
    names = (path.stem.removeprefix("conformance-") for path in (corpus.FOLDER / "fixtures").glob("*.json"))
    catalogue.store([compile_workflow(corpus.fixture(name), fixture=True) for name in names], actor_id=None)
    return Api(cast.service, "runs:create", "runs:read", "runs:cancel", "approvals:respond")


def kinds(suite, run_id):
    return [payload["decision"]["kind"] for payload in suite.payloads(run_id, "orchestrator.decided")]


@pytest.mark.parametrize(
    ("name", "inputs", "variables"),
    [
        ("dispatch-input-mapping", [{"childGreeting": "Alice"}], {}),
        ("dispatch-input-mapping-no-default", [{}], {}),
        ("dispatch-output-mapping", [{}], {"parentResult": "done"}),
        ("dispatch-cross-worker-handoff", [{}, {"input": "hello"}], {"sharedVar": "hello"}),
        ("dispatch-per-worker-override", [{"input": "default-x-value"}, {"input": "shared-value"}], {}),
        ("dispatch-per-item", [{"childGreeting": "item-a"}, {"childGreeting": "item-b"}], {}),
        ("multi-agent-handoff", [{}], {"parentResult": "handoff-complete"}),
        ("dispatch-fanout-race", [{}], {}),
        ("subworkflow-parent", [{}], {"childOutcome": "child-completed"}),
        ("subworkflow-input-mapping", [{"receivedPrdId": "prd-1"}], {}),
        ("subworkflow-input-mapping-no-default", [{}], {}),
    ],
)
def test_what_children_are_given_and_what_comes_back(suite, name, inputs, variables):
    run_id = suite.start(f"conformance-{name}")
    run = suite.run(run_id)
    assert run["status"] == "completed" and run["variables"].items() >= variables.items()
    assert [suite.run(child)["inputs"] for child in children_of(suite, run_id)] == inputs


@pytest.mark.parametrize(
    ("name", "turns"), [("dispatch-loop", 1), ("orchestrator-dispatch", 1), ("orchestrator-terminate", 0)]
)
def test_the_loop_ends_with_terminate(suite, name, turns):
    run_id = suite.start(f"conformance-{name}")
    run = suite.run(run_id)
    assert (run["status"], kinds(suite, run_id)) == ("completed", ["next-worker"] * turns + ["terminate"])
    assert {p["agentId"] for p in suite.payloads(run_id, "orchestrator.decided")} == {run["runOrchestrator"]["agentId"]}


def test_low_confidence_holds_the_decision(suite):
    run_id = suite.start("conformance-orchestrator-low-confidence")
    assert (suite.status(run_id), kinds(suite, run_id)) == ("waiting-approval", [])
    assert suite.payloads(run_id, "node.suspended")[0]["reason"] == "low-confidence"
    assert suite.vote(run_id, node="supervisor").json()["status"] == "completed"
    assert kinds(suite, run_id) == ["next-worker", "terminate"]


def test_waves(suite, clock):
    run_id = suite.start("conformance-dispatch-fanout-waves")
    assert len(children_of(suite, run_id)) == 2
    for _ in range(2):
        clock.wait(1_001)
    made = [suite.run(child) for child in children_of(suite, run_id)]
    assert [run["status"] for run in (suite.run(run_id), *made)] == ["completed"] * 4
    assert made[2]["startedAt"] >= min(run["completedAt"] for run in made[:2])
    caused = [event for event in suite.events(run_id) if "causationId" in event]
    assert [event["type"] for event in caused] == ["dispatch.fanned-out", *["node.dispatched"] * 3, "dispatch.joined"]
    decision = suite.events(run_id, "orchestrator.decided")[0]["eventId"]
    assert {(event["causationId"], event["nodeId"]) for event in caused} == {(decision, "dispatch")}
    assert (caused[0]["payload"]["childCount"], caused[-1]["payload"]["completedCount"]) == (3, 3)


def test_a2_the_race_fixture_is_refused_when_race_is_not_admitted(suite, settings):
    narrow(settings, join_modes=("wait-all",))
    details = suite.create("conformance-dispatch-fanout-race").json()["details"]
    assert details["requiredCapability"] == "agents.fanOut.joinModes"


@pytest.mark.parametrize(("name", "per_item_input"), [("per-item-mismatch", True), ("per-item", False)])
def test_a4_the_dispatch_fails_and_starts_no_child(suite, settings, name, per_item_input):
    narrow(settings, per_item_input=per_item_input)
    run_id = suite.start(f"conformance-dispatch-{name}")
    [failed] = suite.payloads(run_id, "node.failed")
    assert (failed["nodeId"], failed["error"]["code"], children_of(suite, run_id)) == (
        "dispatch",
        "validation_error",
        [],
    )
    assert suite.status(run_id) == "failed"


@pytest.mark.parametrize("child", ["deterministic-fail-child", "cancellable-child"])
def test_nothing_is_copied_from_a_bad_child(suite, child):
    definition = corpus.fixture("dispatch-output-mapping")
    definition["nodes"][0]["config"]["mockDispatchPlan"][0]["nextWorkerIds"] = [f"conformance-dispatch-{child}"]
    run_id = suite.start(load(definition, fixture=True))
    suite.post(f"{path_of(children_of(suite, run_id)[0])}/cancel")
    run = suite.run(run_id)
    assert (run["status"], run["variables"]["parentResult"]) == ("failed", "")


def test_a_sub_workflow_reports_its_childs_skipped_terminals(suite):
    run_id = suite.start("conformance-subworkflow-skip-parent")
    outputs = outputs_of(suite, run_id, "subwf-call")
    assert (outputs["childStatus"], outputs["childSkippedTerminals"]) == ("completed", ["on-fail"])
    assert [outputs["childRunId"]] == children_of(suite, run_id)


def test_a_child_is_seeded_once_and_its_parent_waits(suite):
    run_id = suite.start("conformance-subworkflow-mid-run-mutation")
    [child] = children_of(suite, run_id)
    assert (suite.status(run_id), suite.run(child)["variables"]) == ("running", {"receivedPrdId": "seeded-id"})
    suite.vote(child, node="child-gate")
    assert suite.status(run_id) == "completed"


@pytest.mark.parametrize(
    ("propagate", "status", "answer"), [(True, "cancelled", 409), (False, "waiting-approval", 200)]
)
def test_cancelling_the_parent_cancels_the_child(suite, propagate, status, answer):
    definition = corpus.fixture("interrupt-parent-child-cancel")
    definition["nodes"][0]["config"]["propagateCancellation"] = propagate
    run_id = suite.start(load(definition, fixture=True))
    [child] = children_of(suite, run_id)
    suite.post(f"{path_of(run_id)}/cancel")
    assert (suite.status(child), suite.vote(child, node="child-gate").status_code) == (status, answer)
    assert suite.events(run_id)[-1]["type"] == "run.cancelled"
