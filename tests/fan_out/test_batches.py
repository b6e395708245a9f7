import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from openwop_host.engine.errors import Refusal
from openwop_host.runs import children, tree
from openwop_host.runs.models import Dispatch, GroupGrant, Run
from tests.api.test_examples import example, group
from tests.client import Api, field_of, load, path_of, refusal
from tests.clock import run_jobs
from tests.fan_out.workflows import ITEM, children_of, looping, narrow, outputs_of, parent
from tests.receiver import Receiver

STEP = "{id: step, nodes: [{id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}}]}"
CALLS = "{id: %s, nodes: [{id: call, typeId: core.subWorkflow, config: {workflowId: %s}}]}"


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(tree, "REQUEST_BUDGET", 3)
    monkeypatch.setattr(children, "JOB_BUDGET", 2)


def test_a_batch_lists_each_outcome_in_item_order(api, clock):
    items = [ITEM | {"artifactData": {"n": number}, "timeoutMs": 1000 * (number == 2)} for number in range(4)]
    run_id = api.service.start("approval-batch", items=items)
    made = children_of(api.service, run_id)
    api.service.post(f"{path_of(made[3])}/cancel")
    api.analyst.vote(made[1], "reject")
    api.clerk.vote(made[0])
    clock.wait(1_001)
    run = api.service.run(run_id)
    results = run["variables"]["results"]
    assert (run["status"], [result["childRunId"] for result in results]) == ("completed", made)
    assert [(r["childStatus"], r.get("decision"), [vote["voter"]["name"] for vote in r["votes"]]) for r in results] == [
        ("completed", "granted", ["Clerk"]),
        ("failed", "rejected", ["Analyst"]),
        ("failed", "timeout", []),
        ("cancelled", None, []),
    ]
    assert results[0]["artifactData"] == {"n": 0}
    assert len(api.service.get(f"/api{path_of(run_id)}/updates").json()["approvals"]) == 4


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ("text", "inputs.items[1]"),
        ({"approverGroupRefs": ["finance"]}, "inputs.items[1].title"),
        (ITEM | {"approverGroupRefs": ["nobody"]}, "inputs.items[1].approverGroupRefs[0]"),
        (ITEM | {"requiredApprovals": 9}, "inputs.items[1].requiredApprovals"),
        (ITEM | {"amount": {"value": "1,5", "currency": "EUR"}}, "inputs.items[1].amount.value"),
        (ITEM | {"result": {}}, "inputs.items[1].result"),
    ],
)
def test_a_batch_with_a_bad_item_is_refused_whole(api, bad, field):
    assert field_of(api.service.create("approval-batch", items=[ITEM, bad, ITEM])) == field
    assert not Run.objects.exists()


def test_an_empty_list_ends_cleanly_and_too_long_a_one_is_refused(api):
    assert api.service.run(api.service.start("approval-batch", items=[]))["variables"]["results"] == []
    assert api.service.status(api.service.start(looping(), items=[])) == "completed"
    assert field_of(api.service.create("approval-batch", items=[{}] * 10_001)) == "inputs.items"


def test_children_inherit_their_requesters(api):
    items = [ITEM, ITEM | {"requestedBy": "analyst@example.com"}]
    run_id = api.service.start("approval-batch", items=items, requestedBy="clerk@example.com")
    first, second = children_of(api.service, run_id)
    assert (api.clerk.waiting(), api.analyst.waiting()) == ([], [first])
    assert refusal(api.clerk.vote(second))[2] == "own_request"


def test_a_dispatched_workflow_cannot_be_started_directly_or_through_a_batch(api):
    load(STEP)
    api.service.start("approval-batch", items=[{}], workflowId="step")
    load(CALLS % ("whole", "step"))
    assert refusal(api.service.create("step"))[2] == "not_startable"
    assert refusal(api.service.create("approval-batch", items=[{}], workflowId="step"))[2] == "not_startable"
    load(STEP.replace("{id: step,", "{id: step, startable: true,"))
    api.service.start("step")


def test_a_batch_is_no_way_round_a_keys_limits(api, cast):
    limited = Api(cast.service, workflows=["approval-batch"])
    assert limited.create("approval-batch", items=[{}], workflowId=load(STEP)).status_code == 403
    assert limited.status(children_of(limited, limited.start("approval-batch", items=[ITEM]))[0]) == "waiting-approval"


def test_neither_an_input_nor_an_item_replaces_the_approvers_that_a_parent_sets(api):
    parent(
        "{inputMapping: {approverRoleRefs: roles}}", variables="{name: roles, type: array, defaultValue: [controller]}"
    )
    assert field_of(api.service.create("parent", items=[], roles=["approver"])) == "inputs.roles"
    item = {"title": "t", "approverRoleRefs": ["controller"]}
    assert field_of(api.service.create("parent", items=[item])) == "inputs.items[0].approverRoleRefs"


def test_a_sequential_dispatch_stops_at_a_rejection(api):
    run_id = api.service.start(parent("{}"), items=[ITEM] * 3)
    for action in ("accept", "reject"):
        [waiting] = api.clerk.waiting()
        api.clerk.vote(waiting, action)
    assert (api.service.run(run_id)["error"]["code"], len(children_of(api.service, run_id))) == ("approval_rejected", 2)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("{fanOutPolicy: reject}", "fan_out_unsupported"),
        ("{fanOutPolicy: parallel, joinPolicy: {mode: quorum, quorum: 3}}", "quorum_too_large"),
        ("{iterationCap: 1}", "loop-iterations"),
    ],
)
def test_a_dispatch_that_cannot_go_ahead_starts_no_child(api, config, reason):
    run_id = api.service.start(parent(config), items=[ITEM] * 2)
    assert (api.service.run(run_id)["error"]["details"]["reason"], Run.objects.count()) == (reason, 1)


def test_one_item_is_joined_like_many_but_without_the_fan_out_events(api):
    run_id = api.service.start(parent(), items=[ITEM])
    api.clerk.vote(api.clerk.waiting()[0], "reject")
    assert outputs_of(api.service, run_id)["joinOutcome"] == "partial"
    assert not [event for event in api.service.events(run_id) if event["type"].startswith("dispatch.")]


def test_parallel_outputs_are_merged_in_the_order_of_ending(api):
    parent("{fanOutPolicy: parallel, outputMapping: {last: title}}")
    run_id = api.service.start("parent", items=[ITEM | {"title": title} for title in "abc"])
    a, b, c = children_of(api.service, run_id)
    for child, action in ((c, "accept"), (a, "accept"), (b, "reject")):
        api.clerk.vote(child, action)
    assert api.service.run(run_id)["variables"]["last"] == "a"


def test_a_large_dispatch_starts_in_steps(api, small_steps):
    run_id = api.service.start("approval-batch", items=[ITEM] * 10)
    assert len(api.clerk.inbox()) == 3
    assert run_jobs() == 4
    assert api.clerk.waiting() == children_of(api.service, run_id) and len(api.clerk.inbox()) == 10


def test_a_cancel_hides_every_gate_below_at_once_and_jobs_tidy_up(api, small_steps):
    load(STEP)
    load(CALLS % ("middle", "step"))
    run_id = api.service.start("approval-batch", items=[{}] * 8, workflowId="middle")
    run_jobs()
    last = api.clerk.inbox()[7]

    api.service.post(f"{path_of(run_id)}/cancel")

    assert api.service.status(last["runId"]) == "waiting-approval"  # not yet tidied
    assert (api.clerk.inbox(), api.clerk.get(f"/api/approvals/{last['id']}").json()["status"]) == ([], "cancelled")
    assert refusal(api.clerk.vote(last["runId"])) == (409, "interrupt_already_resolved", "cancelled")
    run_jobs()
    assert set(Run.objects.values_list("status", flat=True)) == {"cancelled"}
    assert not GroupGrant.objects.exists() and not Dispatch.objects.exclude(abandoned="").exists()


def test_a_childs_end_never_reads_or_writes_its_parents_state(api, settings):
    narrow(settings, max_fan_out=2)
    costs = []
    api.clerk.inbox()  # a key's first use is noted
    for size in (4, 60):
        run_id = api.service.start("approval-batch", items=[ITEM] * size)
        with CaptureQueriesContext(connection) as queries:
            assert api.clerk.vote(children_of(api.service, run_id)[0]).status_code == 200
        statements = [query["sql"] for query in queries][-32:]
        costs.append(len(queries))
        on_parent = [text for text in statements if f"WHERE id = '{run_id.split('/')[1]}'" in text]
        assert on_parent and not any("state" in text for text in on_parent)
    assert costs[0] == costs[1]


def test_a_paused_parent_starts_no_further_child(api):
    run_id = api.service.start(parent("{}"), items=[ITEM] * 2)
    api.service.post(f"{path_of(run_id)}:pause", {"drainPolicy": "immediate"})
    api.clerk.vote(api.clerk.waiting()[0])
    assert api.clerk.inbox() == []
    api.service.post(f"{path_of(run_id)}:resume")
    api.clerk.vote(api.clerk.waiting()[0])
    assert api.service.status(run_id) == "completed"


def test_a_parents_timeout_is_its_childrens_deadline(api, clock):
    run_id = api.service.start(parent(more="settings: {timeout: 5000}"), items=[ITEM] * 2)
    item = api.clerk.inbox()[0]
    clock.skip(5_001)
    assert item["deadline"] and api.clerk.vote(item["runId"]).status_code == 409
    clock.wait(0)
    assert (api.service.run(run_id)["error"]["code"], api.service.status(item["runId"])) == ("run_timeout", "cancelled")


def test_a_workflow_that_calls_itself_stops_at_the_depth_limit(api):
    run_id = api.service.start(
        load((CALLS % ("again", "again")).replace("{id: again,", "{id: again, startable: true,"))
    )
    assert (api.service.run(run_id)["error"]["code"], Run.objects.count()) == ("recursion_limit_exceeded", 17)


def test_sensitive_items_stay_masked_in_children_and_results(api):
    supervisor = "{workflowId: approval, itemInput: artifactData}, inputs: {items: {variableName: accounts}}"
    variables = "{name: accounts, type: array, sensitive: true}, {name: t, type: string}, {name: g, type: array}"
    parent("{fanOutPolicy: parallel, inputMapping: {title: t, approverGroupRefs: g}}", supervisor, variables)
    run_id = api.service.start("parent", accounts=[{"iban": "SECRET"}] * 2, t="Pay", g=["finance"])
    made = children_of(api.service, run_id)
    for child, action in zip(made, ("accept", "reject"), strict=True):
        api.clerk.vote(child, action)
    assert api.service.status(run_id) == "completed"
    for seen in (run_id, *made):
        shown = [
            api.service.run(seen),
            api.service.events(seen),
            api.service.get(f"/api{path_of(seen)}/approvals").json(),
        ]
        assert "SECRET" not in json.dumps(shown)


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"dispatch": "{joinPolicy: {mode: race}}"}, "goes only with fanOutPolicy: parallel"),
        ({"dispatch": "{fanOutPolicy: parallel, joinPolicy: {mode: quorum}}"}, "is required with the mode quorum"),
        ({"dispatch": "{askUserRouting: conversation}"}, "must be one of auto, clarification"),
        ({"dispatch": "{inputMapping: {title: itms}}"}, "did you mean items?"),
        ({"supervisor": "{workers: [aproval]}"}, "did you mean approval?"),
        ({"supervisor": "{}"}, "needs workers, or items"),
        ({"supervisor": "{mockDecisions: []}"}, "is not a known key"),
        ({"more": "edges: []"}, "needs an edge from exactly one"),
    ],
)
def test_a_bad_dispatch_is_refused_at_load(db, members, said):
    with pytest.raises(Refusal) as refused:
        parent(**members)
    assert said in refused.value.message


def test_the_example_posts_only_the_approved_lines(api, cast, settings):
    group("sales", cast.outsider)
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1"]
    amount = {"value": "10.00", "currency": "EUR"}
    lines = [
        {"text": f"Line {n}", "amount": amount, "costCentre": key} for n, key in enumerate(["finance", "sales"] * 2)
    ]
    with Receiver() as ledger:
        load(example("invoice-line"))
        load(example("invoice-lines").replace("https://ledger.example.com", ledger.url))
        assert api.service.create("invoice-lines", title="t", lines=[lines[0] | {"costCentre": "x"}]).status_code == 400
        run_id = api.service.start("invoice-lines", title="INV-7", lines=lines)
        for waiting in api.outsider.waiting():
            api.outsider.vote(waiting, "reject")
        for waiting in reversed(api.clerk.waiting()):
            api.clerk.vote(waiting)
        run_jobs()
    assert [json.loads(call.body) for call in ledger.requests] == [{"invoice": "INV-7", "lines": lines[::2]}]
    assert api.service.status(run_id) == "completed"


def test_a_bulk_cancel_of_batches_stops_no_more_children_itself_than_one_cancel_would(api):
    runs = [api.service.start("approval-batch", items=[ITEM] * 50) for _ in range(4)]
    api.service.post("/runs:bulk-cancel", {"runIds": runs})
    assert (Run.objects.filter(status="cancelled").count(), api.clerk.waiting()) == (4 + 128, [])
    run_jobs()
    assert not Run.objects.exclude(status="cancelled").exists()
