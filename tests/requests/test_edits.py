"""An edit keeps the amount true and the shape whole, and overtakes nothing that relied on the old data."""

import pytest

from openwop_host.engine.compiler import compile_workflow
from openwop_host.runs import catalogue
from tests.client import field_of, refusal
from tests.fan_out.workflows import children_of
from tests.requests.workflows import (
    EDITS,
    ELSE,
    ORDER,
    THEN,
    check,
    define,
    edge,
    gate,
    node,
    refused,
    request_of,
    when,
)

EUR = {"value": "1200.00", "currency": "EUR"}
NOTE = {"editableFields": ["note"], **EDITS}
EDITED = "nodes.a.artifactData"


def edit(who, run_id, data, node="gate"):
    return who.vote(run_id, "edit-accept", node, editedArtifactData=data)


def test_an_amount_beside_the_data_is_dropped_by_an_edit(api):
    run_id = api.service.ask(amount=EUR, artifactData={"amount": "1200.00"}, requiredApprovals=2, **EDITS)
    assert request_of(api.service, run_id)["amount"] == EUR
    edit(api.clerk, run_id, {"amount": "4500.50"})
    for shown in (request_of(api.service, run_id), *api.analyst.inbox()):
        assert (shown["amount"], shown["edited"]) == (None, True)


def test_later_steps_lose_it_too(api):
    beside = {"amount": "variables.amount"}
    workflow = define(gate("a", ORDER, beside, **EDITS), gate("b", EDITED, beside))
    run_id = api.service.start(workflow, order={"total": 1200}, amount=EUR)
    edit(api.clerk, run_id, {"total": 4500}, "a")
    assert [(item["amount"], item["edited"]) for item in api.analyst.inbox()] == [(None, True)]


@pytest.mark.parametrize(
    ("before", "given", "after"),
    [
        (EUR, {}, EUR | {"value": "4500.5"}),
        ("1200.00", {"amount": {"currency": "EUR"}}, "4500.5"),
        (1200, {"amount": EUR}, 4500.5),
    ],
)
def test_an_amount_in_the_data_follows_each_edit(api, before, given, after):
    run_id = api.service.ask(artifactData={"a": {"b": before}}, amountField="a.b", requiredApprovals=2, **given | EDITS)
    assert float(api.clerk.inbox()[0]["amount"]["value"]) == 1200
    edit(api.clerk, run_id, {"a": {"b": after}})
    for shown in (request_of(api.service, run_id), *api.analyst.inbox()):
        assert shown["amount"] == {"value": "4500.5", "currency": "EUR"}


@pytest.mark.parametrize(
    ("inputs", "field"),
    [
        ({"artifactData": {"total": 90_000}, "amountField": "total", "amount": EUR}, "inputs.amount.value"),
        (
            {"artifactData": {"total": EUR}, "amountField": "total", "amount": {"currency": "KWD"}},
            "inputs.amount.currency",
        ),
        ({"artifactData": {"total": 5}, "amountField": "total"}, "inputs.artifactData"),
        (
            {"artifactData": {"total": 1e300}, "amountField": "total", "amount": {"currency": "EUR"}},
            "inputs.artifactData",
        ),
        ({"amount": {"currency": "EUR"}}, "inputs.amount.value"),
        ({"artifactData": {"n": "x"}, "artifactSchema": {"required": ["m"]}}, "inputs.artifactData.m"),
        ({"artifactData": {}, "artifactSchema": {"$ref": "https://example.com/"}}, "inputs.artifactSchema.$ref"),
    ],
)
def test_content_that_contradicts_itself_is_refused(api, inputs, field):
    assert field_of(api.service.create(title="t", approverGroupRefs=["finance"], **inputs)) == field


def test_an_edit_must_leave_a_valid_amount(api):
    run_id = api.service.ask(artifactData={"total": EUR}, amountField="total", **EDITS)
    assert refusal(edit(api.clerk, run_id, {"total": EUR | {"currency": "euros"}}))[2] == "invalid_amount"


DATA = {"order": "1", "amount": 250, "price": "9.50", "note": None, "rows": [{"n": 1, "of": "a"}, {"n": 2, "of": "b"}]}


@pytest.mark.parametrize(
    ("after", "field"),
    [
        ({"amount": "lots"}, "order"),
        (DATA | {"amount": "250"}, "amount"),
        (DATA | {"amount": None}, "amount"),
        (DATA | {"price": "9,50"}, "price"),
        (DATA | {"rows": [{"n": 1}]}, "rows[0].of"),
        (DATA | {"rows": [*DATA["rows"], {"n": "3", "of": "c"}]}, "rows[2].n"),
    ],
)
def test_an_edit_cannot_change_the_shape(api, after, field):
    answer = edit(api.clerk, api.service.ask(artifactData=DATA, **EDITS), after)
    assert (field_of(answer), refusal(answer)[2]) == (f"resumeValue.editedArtifactData.{field}", "shape_changed")


@pytest.mark.parametrize("change", [{"note": ["x"]}, {"rows": []}, {"rows": DATA["rows"][::-1] * 2}, {"more": 1}])
def test_rows_come_and_go_and_null_becomes_anything(api, change):
    assert edit(api.clerk, api.service.ask(artifactData=DATA, **EDITS), DATA | change).json()["status"] == "completed"


def test_a_schema_says_what_an_edit_may_do(api):
    schema = {"properties": {"amount": {"maximum": 500}}, "required": ["amount"]}
    run_id = api.service.ask(artifactData=DATA, artifactSchema=schema, **EDITS)
    assert field_of(edit(api.clerk, run_id, DATA | {"amount": 501})) == "resumeValue.editedArtifactData.amount"
    assert edit(api.clerk, run_id, {"amount": 100}).status_code == 200


SIZE = check("size", ORDER, "gt", 10_000, "total")
BY_SIZE = [edge("size", "a"), edge("a", "b"), edge("size", "b", **THEN)]
PAY = node("pay", "identity", {"body": ORDER})


@pytest.mark.parametrize(
    ("nodes", "edges", "said"),
    [
        ([SIZE, gate("a", ORDER, **EDITS), gate("b", EDITED)], BY_SIZE, "to choose the approvers"),
        ([SIZE, gate("a", "nodes.size.value", **EDITS), gate("b", EDITED)], BY_SIZE, "to choose the approvers"),
        ([SIZE, gate("a", ORDER, editableFields=["total"], **EDITS), gate("b", EDITED)], BY_SIZE, "already read total"),
        (
            [check("size", "to_number(variables.order.total)", "gt", 9), gate("a", ORDER, **NOTE), gate("b", EDITED)],
            BY_SIZE,
            "already read note",
        ),
        (
            [
                check("size", "variables.amount.value", "gt", 9),
                gate("a", ORDER, {"amount": "variables.amount"}, **EDITS),
                gate("b", EDITED),
            ],
            BY_SIZE,
            "to choose the approvers",
        ),
        ([gate("a", ORDER, {"approversList": "variables.order.owners"}, **EDITS)], None, "to choose the approvers"),
        ([gate("a", ORDER), gate("b", EDITED, **EDITS)], None, "what was approved at a"),
        ([gate("a", ORDER), gate("b", "variables.order.lines", **EDITS)], [], "what was approved at a"),
        ([gate("a"), gate("b", ORDER, {"actions": "variables.items"})], None, "what was approved at a"),
        (
            [gate("a", ORDER, amountField="total"), gate("b", EDITED, editableFields=["total.value"], **EDITS)],
            None,
            "is the amount that a grants",
        ),
        ([gate("a", ORDER, **EDITS), PAY], None, "Read nodes.a.artifactData instead"),
        ([gate("a", ORDER, **EDITS), gate("b", ORDER)], None, "Read nodes.a.artifactData instead"),
        ([gate("a", ORDER, amountField="total", editableFields=["total"], **EDITS), PAY], None, "as it was before"),
        (
            [node("copy", "setVariable", {"value": ORDER}, name="other"), gate("a", "variables.other", **EDITS), PAY],
            None,
            "as it was before",
        ),
    ],
)
def test_a_definition_in_which_an_edit_overtakes_something_is_refused(db, nodes, edges, said):
    assert said in refused(*nodes, edges=edges)


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ([SIZE, gate("a", ORDER, **NOTE), gate("b", EDITED, **NOTE)], BY_SIZE),
        ([gate("a", ORDER, **NOTE), gate("b", ORDER, **NOTE)], []),
        ([gate("a", "variables.other"), gate("b", ORDER, **EDITS)], None),
        (
            [gate("a", ORDER, **EDITS), gate("b", EDITED), node("pay", "identity", {"body": "nodes.b.artifactData"})],
            None,
        ),
        ([gate("a", ORDER, **EDITS), gate("b", EDITED)], [edge("a", "b", **when("artifactData.total > `9`"))]),
        ([gate("a", ORDER), gate("appeal", ORDER, **EDITS)], [edge("a", "appeal", "any_failed")]),
        (
            [check("size", "variables.other.n", "gt", 9), gate("a", ORDER, **EDITS), gate("b", ORDER, **EDITS)],
            [edge("size", "a", **THEN), edge("size", "b", **ELSE)],
        ),
    ],
)
def test_edits_that_overtake_nothing_are_allowed(db, nodes, edges):
    assert define(*nodes, edges=edges) == "w"


def test_the_request_has_an_edit_that_a_later_step_did_not_read(api):
    run_id = api.service.start(define(gate("a", ORDER, **NOTE), gate("b", ORDER)), order={"note": ""})
    edit(api.clerk, run_id, {"note": "Checked"}, "a")
    api.analyst.vote(run_id, node="b")
    assert request_of(api.service, run_id)["artifactData"] == {"note": "Checked"}


def test_a_child_behind_a_gate_gets_no_free_edits(api):
    define(gate("inner", ORDER, **EDITS), name="child")
    below = node("sub", "subWorkflow", workflowId="child", inputMapping={"order": "order"})
    assert "an edit at child.inner could change what was approved at a" in refused(gate("a", ORDER), below)

    split = node("split", "orchestrator.supervisor", {"items": "variables.items"}, workflowId="approval")
    item = {"title": "t", "approverGroupRefs": ["finance"], "artifactData": {"note": ""}}
    workflow = define(gate("a"), split, node("lines", "dispatch", fanOutPolicy="parallel"))
    run_id = api.service.start(workflow, items=[item | EDITS, item | NOTE])
    api.clerk.vote(run_id, node="a")
    answers = [edit(api.analyst, child, {"note": "x"}).status_code for child in children_of(api.service, run_id)]
    assert answers == [400, 200]


def test_an_unsafe_workflow_from_an_earlier_release_cannot_start_and_is_listed(api):
    nodes = [gate("a", ORDER), gate("b", EDITED, **EDITS)]
    catalogue._put(compile_workflow({"id": "old", "variables": [{"name": "order", "type": "object"}], "nodes": nodes}))
    answer = api.service.create("old", order={})
    assert refusal(answer) == (400, "validation_error", "unsafe_workflow")
    assert "editableFields" in answer.json()["message"]
    assert list(catalogue.unsafe()) == ["old"]


@pytest.mark.parametrize("needed", [1, 2])
def test_a_title_with_a_format_follows_each_edit_and_the_record_still_checks(api, cast, client, needed):
    wording = {"title": "Refund 250 EUR on 250", "titleFormat": "Refund {total} on {order.id}{{}} {gone}"}
    data = {"order": {"id": 250}, "total": {"value": "250", "currency": "EUR"}}
    run_id = api.service.ask(artifactData=data, requiredApprovals=needed, **wording | EDITS)
    for version, (voter, value) in enumerate([(api.clerk, "90"), (api.analyst, "100")][-needed:], 1):
        edited = data | {"total": {"value": value, "currency": "EUR"}}
        assert voter.vote(run_id, "edit-accept", editedArtifactData=edited, version=version).status_code == 200
    [request] = api.service.get("/api/requests").json()["results"]
    assert request["title"] == "Refund 100 EUR on 250{} …"
    client.force_login(cast.analyst)
    listed = client.get("/inbox/?view=decided")
    assert request["title"] in listed.text and "Refund 250" not in listed.text
    client.force_login(cast.admin)
    record = client.get(f"/inbox/requests/{request['id']}/record/")
    assert record.context["verified"] and wording["title"] in record.text
