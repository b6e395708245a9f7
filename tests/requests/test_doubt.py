"""Doubt never skips a gate."""

import pytest

from tests.requests.workflows import ORDER, THEN, check, define, edge, gate, node, outcome, refused, when

ASKS, SKIPS, FAILS = "pending", "no_decision", "failed"
DATA = {
    "total": "12000.00",
    "count": 3,
    "kind": "goods",
    "due": "2030-02-01",
    "odd": "12,000",
    "rows": [{"n": "900"}, {"n": "10000"}],
    "gaps": [{"n": 1}, {"m": 90_000}],
}


def through_expression(api, expression):
    nodes = node("data", "identity", {"order": ORDER}), gate("gate")
    return api.service.start(define(*nodes, edges=[edge("data", "gate", **when(expression))]), order=DATA)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("order.total > `5000`", ASKS),
        ("order.total > '50000'", SKIPS),
        ("order.total == `12000`", ASKS),
        ("order.due < '2030-10-01T00:00:00Z'", ASKS),
        ("order.Total > `5000`", FAILS),
        ("order.Kind == 'goods'", FAILS),
        ("order.Kind != 'goods'", FAILS),
        ("order.kind == `true`", FAILS),
        ("order.odd > `5000`", FAILS),
        ("to_number(order.odd) > `5000`", FAILS),
        ("order.kind > order.odd", FAILS),
        ("order.due > `5`", FAILS),
        ("order.Rows[?n > `5000`]", FAILS),
        ("order.rows[?n > `5000`]", ASKS),
        ("order.gaps[?n > `5000`]", FAILS),
        ("sum(order.gaps[*].n) > `5000`", FAILS),
        ("max(order.rows[*].n) > `5000`", FAILS),
        ("max(order.rows[*].to_number(n)) > `5000`", ASKS),
        ("contains(['goods'], order.Kind)", FAILS),
        ("order.Total", SKIPS),
        ("order.Total == null", FAILS),  # a bare null is a field's name
        ("order.Total == `null`", ASKS),
        ("order.Total && order.Total > `5`", SKIPS),
        ("(order.Total || `0`) > `5`", SKIPS),
    ],
)
def test_an_expression_on_an_edge(api, expression, expected):
    assert outcome(api.service, through_expression(api, expression)) == expected


@pytest.mark.parametrize(
    ("value", "op", "wanted", "expected"),
    [
        ("variables.order.total", "gt", 5000, ASKS),
        ("variables.order.due", "lt", "2030-01-31", SKIPS),
        ("variables.order.kind", "lt", "2030-01-31", FAILS),
        ("variables.order.Kind", "eq", "goods", FAILS),
        ("variables.order.count", "eq", "three", FAILS),
        ("variables.order.count", "in", ["3", "x"], ASKS),
        ("variables.order.Kind", "in", ["goods"], FAILS),
        ("variables.order.count", "starts-with", "3", FAILS),
        ("variables.order.Kind", "regex", "g", FAILS),
        ("variables.order.Kind", "exists", None, SKIPS),
        ("variables.order.Kind", "falsy", None, ASKS),
        ("variables.order.Total > `5`", "truthy", None, FAILS),
    ],
)
def test_an_if(api, value, op, wanted, expected):
    workflow = define(check("test", value, op, wanted), gate("gate"), edges=[edge("test", "gate", **THEN)])
    assert outcome(api.service, api.service.start(workflow, order=DATA)) == expected


@pytest.mark.parametrize(
    ("kind", "left", "expected"),
    [("equals", "kind", ASKS), ("equals", "Kind", FAILS), ("contains", "count", FAILS), ("truthy", "Kind", SKIPS)],
)
def test_a_plain_condition(api, kind, left, expected):
    condition = {"type": kind, "left": f"order.{left}", "right": "goods"}
    nodes = node("data", "identity", {"order": ORDER}), gate("gate")
    workflow = define(*nodes, edges=[edge("data", "gate", condition=condition)])
    assert outcome(api.service, api.service.start(workflow, order=DATA)) == expected


def test_a_way_round_a_gate_is_as_careful_as_a_way_to_it(api):
    small = {"type": "notEquals", "left": "order.Kind", "right": "goods"}
    edges = [edge("data", "pay", "any_success", condition=small), edge("gate", "pay", "any_success")]
    workflow = define(node("data", "identity", {"order": ORDER}), gate("gate"), node("pay"), edges=edges)
    run = api.service.run(api.service.start(workflow, order=DATA))
    assert (run["status"], "pay" in run["nodeStates"]) == ("failed", False)


def test_a_switch_takes_no_default_for_what_is_missing(api):
    switch = node("kind", "flow.switch", {"value": "variables.order.Kind"}, cases={"goods": "ask"}, default="pass")
    asks = edge("kind", "gate", condition={"type": "equals", "left": "label", "right": "ask"})
    assert outcome(api.service, api.service.start(define(switch, gate("gate"), edges=[asks]), order=DATA)) == FAILS


def test_an_expression_that_picks_the_approvers_is_careful_too(api):
    picks = {"approverRoleRefs": "variables.order.Total > `5` && ['controller'] || ['admin']"}
    answer = api.service.create(define(gate("gate", inputs=picks)), order=DATA)
    assert answer.status_code == 400 and "is missing" in answer.json()["message"]


def test_a_failure_route_does_not_turn_a_skipped_gate_into_a_yes(api):
    nodes = gate("a"), check("size", "variables.order.Total", "gt", 5), gate("b"), node("log")
    edges = [edge("a", "size"), edge("size", "b", **THEN), edge("size", "log", "any_failed")]
    run_id = api.service.start(define(*nodes, edges=edges), order=DATA)
    assert api.clerk.vote(run_id, node="a").json()["status"] == "completed"
    assert outcome(api.service, run_id) == FAILS


def test_a_threshold_that_is_no_number_or_date_is_refused_at_load(db):
    edges = [edge("test", "gate", **THEN)]
    assert "no separators" in refused(check("test", ORDER, "gt", "5,000", "total"), gate("gate"), edges=edges)
    edges = [edge("a", "gate", **when("artifactData.total > '5,000'"))]
    assert "no separators" in refused(gate("a", ORDER), gate("gate"), edges=edges)
