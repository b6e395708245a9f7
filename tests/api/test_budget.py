"""A run's budget of work and data: above what people bring, and enforced before the cost is paid."""

import pytest

from openwop_host.engine import budget, limits
from openwop_host.engine.errors import Refusal
from openwop_host.engine.expressions import Expression
from openwop_host.engine.schemas import Schema, schema_faults
from openwop_host.runs.models import Event, Run
from tests.api.test_graphs import graph
from tests.client import field_of, refusal
from tests.clock import run_jobs

ASK = {"title": "Pay", "approverGroupRefs": ["finance"]}
DATA = "variables: [{name: data, type: object}]"
PASS_ON = "typeId: core.identity, inputs: {data: {variableName: data}}"
DOUBLED = "(@" + " | [@,@]" * 40 + ")"
ROW = {"name": "Paper", "price": 10.5, "count": 3, "unit": "box", "code": "A-100", "note": "a" * 600}
COLUMNS = {"name": {"type": "string", "maxLength": 80}, "price": {"type": "number", "minimum": 0}}
COLUMNS |= {"count": {"type": "integer"}, "unit": {"enum": ["box", "kg"]}, "code": {"pattern": "^A-[0-9]+$"}}
TABLE = {"properties": {"rows": {"items": {"type": "object", "properties": COLUMNS, "required": [*COLUMNS]}}}}


def doubling(level, last=None, **more):
    defs = {f"d{n}": level({"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)}
    return {"$defs": defs | {"d40": last or {}}, "$ref": "#/$defs/d0", **more}


@pytest.fixture
def little_work():
    """The whole allowance takes a while to use up, and a tenth shows the same."""
    with budget.Allowance(limits.WORK // 10):
        yield


def recorded():
    return sum(len(payload) for payload in Event.objects.values_list("payload", flat=True))


@pytest.mark.parametrize(
    "text",
    [
        DOUBLED,
        f"length({DOUBLED}{'[]' * 40})",
        f"length(to_string({DOUBLED}))",
        f"{DOUBLED} == {DOUBLED}",
        f"contains([{DOUBLED}], {DOUBLED})",
        f"length({DOUBLED}{'[*]' * 40})",
        "length(text" + " | join('', [@,@])" * 40 + ")",
        "length(join(text, words))",
        "length(@" + " | [@,@]" * 11 + " | " + "[]" * 10 + ".words[::-1])",
    ],
)
@pytest.mark.parametrize("careful", [False, True])
def test_no_expression_gets_round_the_budget(little_work, text, careful):
    expression = Expression(text)
    expression.careful = careful
    with pytest.raises(Refusal) as refused:
        expression.evaluate({"text": "a" * 100_000, "words": ["a"] * 10_000})
    assert refused.value.reason in ("too_much_work", "value_too_large")


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (doubling(lambda ref: {"allOf": [ref, ref]}), {}),
        (doubling(lambda ref: {"anyOf": [ref, ref]}, {"maxLength": 1}), "a" * 1_000_000),
        (doubling(lambda ref: {"if": ref, "then": ref}, {"not": False}), "a" * 1_000_000),
        ({"unevaluatedProperties": False} | doubling(lambda ref: ref | {"$dynamicRef": ref["$ref"]}), {}),
        ({"items": {"enum": list(range(5_000))}}, [4_999] * 5_000),
        ({"contains": {}, "unevaluatedItems": False}, [0] * 100_000),
        ({"pattern": "[ab]{900}[ab]{900}c"}, "a" * 5_000_000),
    ],
    ids=range(7),
)
def test_no_schema_gets_round_the_budget(little_work, schema, value):
    with pytest.raises(Refusal) as refused:
        Schema(schema).check(value, "data")
    assert (refused.value.reason, refused.value.field) == ("too_much_work", "data")


def test_checking_a_schema_itself_is_on_the_budget(little_work):
    assert schema_faults({"required": [*range(5_000), "a"]}, "schema")
    assert not schema_faults(TABLE | {"minLength": 1.0}, "schema")
    assert schema_faults({"items": {"items": {"type": 1}}}, "schema")[0].field == "schema.items.items.type"
    with pytest.raises(Refusal, match="steps of work"):
        schema_faults({"allOf": [{}] * 100_000}, "schema")


def test_so_is_compiling_its_patterns(little_work):
    with pytest.raises(Refusal, match="steps of work"):
        schema_faults({"allOf": [{"pattern": rf"\pL{{50}}{n}"} for n in range(20)]}, "schema")


def test_a_costly_schema_is_refused_at_once_alone_or_in_a_batch(api):
    item = ASK | {"artifactData": {}, "artifactSchema": doubling(lambda ref: {"allOf": [ref, ref]})}
    assert refusal(api.service.create(**item)) == (400, "validation_error", "too_much_work")
    assert field_of(api.service.create("approval-batch", items=[ASK, item])) == "inputs.items[1].artifactData"
    assert not Run.objects.exists()


def test_a_runs_nodes_share_one_allowance_until_it_waits(api):
    total = "typeId: core.identity, inputs: {n: 'length(to_string(variables.data))'}"
    graph({f"n{n}": total for n in range(100)}, more=DATA)
    run = api.service.run(api.service.start("w", data={"text": "a" * 4_000_000}))
    assert (run["error"]["details"]["reason"], run["nodeStates"]["n0"]["status"]) == ("too_much_work", "completed")


def test_a_table_of_ten_thousand_rows_is_checked_approved_and_totalled(api):
    data = {"rows": [ROW] * 10_000}
    run_id = api.service.ask(artifactData=data, artifactSchema=TABLE)
    assert api.clerk.vote(run_id).json()["status"] == "completed"
    assert Expression("sum(rows[?unit == 'box'].{n: name, p: price, c: count}[].p)").evaluate(data) == 105_000


@pytest.mark.parametrize(
    "nodes",
    [
        {f"n{n}": PASS_ON for n in range(100)},
        {"n": "typeId: core.identity, inputs: {%s}" % ", ".join(f"p{n}: variables.data" for n in range(100))},  # noqa: UP031
    ],
    ids=["many nodes", "many ports"],
)
def test_a_value_cannot_be_copied_without_end(api, monkeypatch, nodes):
    monkeypatch.setattr(limits, "MOVE_BYTES", 1_000_000)
    graph(nodes, more=DATA)
    run = api.service.run(api.service.start("w", data={"text": "a" * 100_000}))
    assert run["error"]["details"]["reason"] == "too_much_data" and recorded() < 1_000_000


def test_nor_can_it_by_waiting_in_a_loop(api, monkeypatch, clock):
    monkeypatch.setattr(limits, "RUN_BYTES", 1_000_000)
    graph({"a": PASS_ON, "b": "typeId: core.delay, config: {delayMs: 1000}"}, "a b", "b a", more=DATA)
    run_id = api.service.start("w", data={"text": "a" * 100_000})
    for _ in range(10):
        clock.wait(1_000)
    assert api.service.run(run_id)["error"]["details"]["reason"] == "too_much_data" and recorded() < 1_000_000


def test_nor_by_handing_it_to_every_child(api):
    graph(
        {
            "split": "typeId: core.orchestrator.supervisor, config: {workflowId: approval}, "
            "inputs: {items: variables.items}",
            "each": "typeId: core.dispatch, config: {fanOutPolicy: parallel, inputMapping: {artifactData: data}}",
        },
        "split each",
        more="variables: [{name: data, type: object}, {name: items, type: array}]",
    )
    run = api.service.run(api.service.start("w", data={"text": "a" * 1_000_000}, items=[ASK] * 200))
    assert (run["error"]["details"]["reason"], Run.objects.count()) == ("too_much_data", 1)


def test_heavy_children_start_a_few_at_a_time(api):
    api.service.start("approval-batch", items=[ASK | {"artifactData": {"text": "a" * 300_000}}] * 12)
    assert Run.objects.count() < 10
    run_jobs()
    assert Run.objects.count() == 13


def test_a_vote_is_never_refused_for_the_budget(api, monkeypatch):
    run_id = api.service.ask(artifactData={"text": "a" * 100_000})
    monkeypatch.setattr(limits, "MOVE_BYTES", 1)
    assert api.clerk.vote(run_id).json()["status"] == "completed"


def test_a_large_value_stands_once_in_the_state_however_many_nodes_hold_it(api):
    gate = "typeId: core.approvalGate, config: {approverGroupRefs: [finance]}, inputs: {artifactData: nodes.a.data}"
    graph({"a": PASS_ON, "b": PASS_ON, "gate": gate}, "a b", "b gate", more=DATA)
    data = {"text": "a" * 100_000, "price": 1.5}
    run_id = api.service.start("w", data=data)
    assert api.service.run(run_id)["variables"] == {"data": data}
    assert Run.objects.get().state.count(data["text"]) == 2  # and once as it was sent
    api.clerk.vote(run_id)
    assert api.service.payloads(run_id, "run.completed")[0]["outputs"]["gate"]["artifactData"] == data
