import pytest

from tests.client import Api, field_of, load, path_of, refusal

FINANCE = "typeId: core.approvalGate, config: {approverGroupRefs: [finance]}"


def graph(nodes, *edges, more=""):
    """Each edge is written "source target", optionally followed by further members."""
    parts = (edge.split(" ", 2) for edge in edges)
    listed = [", ".join([f"sourceNodeId: {source}, targetNodeId: {target}", *rest]) for source, target, *rest in parts]
    listed_nodes = ", ".join(f"{{id: {name}, {members or 'typeId: core.noop'}}}" for name, members in nodes.items())
    return load(f"id: w\nnodes: [{listed_nodes}]\nedges: [{', '.join(f'{{{edge}}}' for edge in listed)}]\n{more}")


def states(api, run_id):
    return {name: node["status"] for name, node in api.service.run(run_id)["nodeStates"].items()}


@pytest.mark.parametrize(
    ("rule", "first", "after_first", "second", "after_second"),
    [
        ("all_success", "accept", None, "accept", "completed"),
        ("all_success", "reject", "skipped", "accept", "skipped"),
        ("any_success", "accept", "completed", "reject", "completed"),
        ("any_success", "reject", None, "reject", "skipped"),
        ("all_complete", "reject", None, "reject", "completed"),
        ("none_failed", "accept", None, "accept", "completed"),
        ("none_failed", "accept", None, "reject", "skipped"),
        ("any_failed", "reject", "completed", "accept", "completed"),
        ("any_failed", "accept", None, "accept", "skipped"),
    ],
)
def test_two_open_gates_join_by_each_trigger_rule(api, rule, first, after_first, second, after_second):
    edges = [f"{gate} {to} triggerRule: {by}" for gate in "ab" for to, by in (("join", rule), ("log", "all_complete"))]
    run_id = api.service.start(graph({"a": FINANCE, "b": FINANCE, "join": "", "log": ""}, *edges))
    assert {item["nodeId"] for item in api.clerk.inbox()} == {"a", "b"}
    api.clerk.vote(run_id, first, "a")
    assert states(api, run_id).get("join") == after_first
    assert api.analyst.vote(run_id, second, "b").json()["status"] == "completed"
    assert states(api, run_id)["join"] == after_second


def test_a_rejection_on_one_branch_closes_the_gate_on_the_other(api):
    run_id = api.service.start(graph({"a": FINANCE, "b": FINANCE}))
    api.clerk.vote(run_id, "reject", "a")
    assert api.analyst.inbox() == []
    assert refusal(api.analyst.vote(run_id, node="b"))[2] == "not_needed"


@pytest.mark.parametrize("rule", ["all_success", "any_success", "none_failed"])
def test_a_skipped_gate_never_counts_as_passed(api, rule):
    edges = "a gate condition: {type: truthy, left: missing}", f"gate pay triggerRule: {rule}"
    run_id = api.service.start(graph({"a": "", "gate": FINANCE, "pay": ""}, *edges))
    assert api.service.payloads(run_id, "run.completed")[0]["skippedTerminals"] == ["pay"]


def test_a_disabled_step_does_not_skip_the_gate_behind_it(api):
    run_id = api.service.start(graph({"a": "typeId: core.fail, disabled: true", "gate": FINANCE}, "a gate"))
    assert api.service.status(run_id) == "waiting-approval"


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("type: equals, left: v.n, right: 1.0", True),
        ("type: equals, left: v.n, right: true", False),
        ("type: equals, left: v.none, right: null", False),
        ("type: notEquals, left: v.none.deeper, right: 1", True),
        ("type: contains, left: v.list, right: b", True),
        ("type: contains, left: v.text, right: aa!", True),
        ("type: regex, left: v.text, right: '^(a+)+$'", False),
        ("type: regex, left: v.list.0, right: '^a$'", True),
        ("type: truthy, left: v.empty", True),
        ("type: falsy, left: v.zero", True),
        ("type: expression, expression: 'v.n > `0` && length(v.list) == `2`'", True),
        ("type: expression, expression: v.empty", False),
    ],
)
def test_edge_conditions(api, condition, holds):
    nodes = {"a": "typeId: core.identity, inputs: {v: variables.v}", "b": ""}
    graph(nodes, f"a b condition: {{{condition}}}", more="variables: [{name: v, type: object}]")
    run_id = api.service.start("w", v={"n": 1, "list": ["a", "b"], "text": "a" * 9_000 + "!", "empty": [], "zero": 0})
    assert states(api, run_id)["b"] == ("completed" if holds else "skipped")


def test_a_failure_route_can_tell_a_timeout_from_a_rejection(api, clock):
    nodes = {"gate": FINANCE.replace("]}", "], timeoutMs: 500}"), "escalate": FINANCE}
    condition = "condition: {type: equals, left: error.details.reason, right: timeout}"
    graph(nodes, f"gate escalate triggerRule: any_failed, {condition}")
    ignored, rejected = api.service.start("w"), api.service.start("w")
    api.clerk.vote(rejected, "reject")
    clock.wait(501)
    assert (states(api, ignored)["escalate"], api.service.status(rejected)) == ("suspended", "failed")


def test_the_four_port_types_an_edges_data_and_variables(api):
    ports = "s: {value: [1]}, v: {variableName: n}, c: {nodeId: a, outputKey: x}, e: 'abs(variables.n)'"
    nodes = {
        "a": "typeId: core.identity, inputs: {x: {value: 5}}",
        "set": "typeId: core.setVariable, config: {name: n}, inputs: {value: {value: -2.50}}",
        "b": f"typeId: core.identity, inputs: {{{ports}, o: {{variableName: unset, optional: true}}}}",
    }
    variables = "variables: [{name: n, type: number, defaultValue: 1}, {name: unset, type: string}]"
    run_id = api.service.start(graph(nodes, "a set", "set b", "a b sourceOutput: x, targetInput: d", more=variables))
    outputs = api.service.payloads(run_id, "run.completed")[0]["outputs"]["b"]
    assert outputs == {"s": [1], "v": -2.5, "c": 5, "e": 2.5, "d": 5}
    assert api.service.payloads(run_id, "variable.changed") == [
        {"nodeId": "set", "name": "n", "next": -2.5, "previous": 1}
    ]


def test_a_missing_value_fails_the_node_that_needs_it(api):
    graph({"a": "typeId: core.identity, inputs: {x: {variableName: n}}"}, more="variables: [{name: n, type: number}]")
    assert api.service.run(api.service.start("w"))["error"]["details"]["reason"] == "missing_input"


@pytest.mark.parametrize(
    ("predicate", "value", "branch"),
    [
        ("op: gte, value: 10000", "9.00", "else"),
        ("op: gte, value: '10000'", "9", "else"),
        ("op: gt, value: 10000", "10000.000000000000000001", "then"),
        ("op: lt, value: 2027-02-01", "2027-01-31", "then"),
        ("op: in, value: [EUR, USD]", "EUR", "then"),
        ("op: neq, value: 1", True, "then"),
        ("op: starts-with, value: INV", 5, "else"),
        ("op: not-exists", None, "then"),
        ("op: gte, value: 10000", "12,000", None),
        ("op: gte, value: 10000", None, None),
    ],
)
def test_if_compares_amounts_exactly_and_fails_on_what_it_cannot_compare(api, predicate, value, branch):
    node = f"typeId: core.flow.if, config: {{predicate: {{path: x, {predicate}}}}}, inputs: {{value: variables.v}}"
    run_id = api.service.start(graph({"a": node}, more="variables: [{name: v, type: object}]"), v={"x": value})
    branches = [payload["outputs"]["branch"] for payload in api.service.payloads(run_id, "node.completed")]
    assert (branches, api.service.status(run_id)) == (([branch], "completed") if branch else ([], "failed"))


def test_switch_takes_one_branch_and_fails_when_nothing_matches(api):
    nodes = {"s": "typeId: core.flow.switch, config: {cases: {EUR: eu, USD: us}}, inputs: {value: variables.c}"}
    edges = [f"s {label} condition: {{type: equals, left: label, right: {label}}}" for label in ("eu", "us")]
    graph(nodes | {"eu": "", "us": ""}, *edges, more="variables: [{name: c, type: string}]")
    assert states(api, api.service.start("w", c="USD")) == {"s": "completed", "eu": "skipped", "us": "completed"}
    assert api.service.run(api.service.start("w", c="JPY"))["error"]["details"]["reason"] == "no_matching_case"


def test_a_cycle_asks_again_and_what_follows_it_runs_once(api):
    edges = "start gate", "gate fix triggerRule: any_failed", "fix gate", "gate pay triggerRule: all_complete"
    run_id = api.service.start(graph({"start": "", "gate": FINANCE, "fix": "", "pay": ""}, *edges))
    api.clerk.vote(run_id, "reject")
    assert refusal(api.analyst.vote(run_id))[2] == "version_required"  # it may have been meant for the first round
    assert api.clerk.vote(run_id, version=2).json()["status"] == "completed"
    assert [started["nodeId"] for started in api.service.payloads(run_id, "node.started")].count("pay") == 1


@pytest.mark.parametrize(
    ("limits", "kind", "limit", "code"),
    [
        ({}, "loop-iterations", 100, "loop_limit_exceeded"),
        ({"maxLoopIterations": 10**6}, "loop-iterations", 100, "loop_limit_exceeded"),
        ({"recursionLimit": 7}, "node-executions", 7, "recursion_limit_exceeded"),
    ],
)
def test_an_endless_cycle_hits_a_limit(api, limits, kind, limit, code):
    body = {"workflowId": graph({"a": "", "b": ""}, "a b", "b a"), "configurable": {"version": 1, "run": limits}}
    run_id = api.service.post("/runs", body).json()["runId"]
    [breach] = api.service.payloads(run_id, "cap.breached")
    assert (breach["kind"], breach["limit"], breach["observed"]) == (kind, limit, limit + 1)
    assert api.service.run(run_id)["error"]["code"] == code


def test_a_runs_own_timeout_closes_its_gate(api, clock):
    run_id = api.service.start(graph({"gate": FINANCE}, more="settings: {timeout: 5000}"))
    clock.skip(5_001)
    assert (api.clerk.inbox(), api.clerk.vote(run_id).status_code) == ([], 409)
    clock.wait(0)
    assert api.service.run(run_id)["error"]["code"] == "run_timeout"


def test_a_failing_node_is_retried_and_a_rejected_gate_is_not(api, clock):
    graph({"gate": FINANCE, "a": "typeId: core.fail"}, "gate a", more="settings: {maxRetries: 2}")
    failing, rejected = api.service.start("w"), api.service.start("w")
    api.clerk.vote(failing)
    assert api.clerk.vote(rejected, "reject").json()["status"] == "failed"
    for _ in range(2):
        assert api.service.status(failing) == "running"
        clock.wait(1_001)
    assert [(r["attempt"], r["delayMs"]) for r in api.service.payloads(failing, "node.retried")] == [
        (1, 500),
        (2, 1000),
    ]
    assert api.service.payloads(failing, "node.failed")[0]["attempts"] == 3


@pytest.mark.parametrize(("policy", "starts"), [("drain-current-node", 1), ("immediate", 2)])
def test_pausing_holds_the_run_until_it_is_resumed(api, clock, policy, starts):
    run_id = api.service.start(graph({"wait": "typeId: core.delay, config: {delayMs: 9000}", "next": ""}, "wait next"))
    assert refusal(api.service.post(f"{path_of(run_id)}:resume"))[1] == "run_state_conflict"
    assert api.service.post(f"{path_of(run_id)}:pause", {"drainPolicy": policy}).status_code == 202
    assert api.service.post(f"{path_of(run_id)}:pause").json()["details"] == {"runStatus": "paused"}
    clock.wait(9_001)
    assert api.service.status(run_id) == "paused" and "next" not in states(api, run_id)
    assert api.service.post(f"{path_of(run_id)}:resume").status_code == 202
    clock.wait(9_001)
    assert [event["nodeId"] for event in api.service.events(run_id, "node.started")] == ["wait"] * starts + ["next"]
    assert refusal(api.service.post(f"{path_of(run_id)}:pause"))[1] == "run_terminal"


def test_a_vote_counts_during_a_pause_but_releases_nothing(api):
    run_id = api.service.start(graph({"gate": FINANCE, "pay": ""}, "gate pay"))
    api.service.post(f"{path_of(run_id)}:pause")
    assert api.clerk.vote(run_id).json()["status"] == "paused"
    assert states(api, run_id) == {"gate": "completed"}
    api.service.post(f"{path_of(run_id)}:resume")
    assert api.service.status(run_id) == "completed"


def test_bulk_cancel_reports_each_run(api, cast):
    mine, theirs = api.service.ask(), Api(cast.requester, "runs:create").ask()
    run_ids = [mine, mine, theirs, "other/" + "0" * 32, "nonsense"]
    results = api.service.post("/runs:bulk-cancel", {"runIds": run_ids}).json()["results"]
    assert [result.get("status") or result["error"]["error"] for result in results] == [
        *["cancelled", "run_terminal", "not_found", "id_tenant_mismatch", "validation_error"]
    ]
    assert api.clerk.waiting() == [theirs]
    assert api.service.post("/runs:bulk-cancel", {"runIds": [mine] * 101}).json()["details"]["maxRunIds"] == 100


SECRET = """
id: w
variables:
  - {name: iban, type: string, sensitive: true}
  - {name: pin, type: string, sensitive: true, defaultValue: SECRET-default}
  - {name: copy, type: string}
  - {name: result, type: object}
nodes:
  - {id: echo, typeId: core.identity, inputs: {joined: "join('-', [variables.iban, variables.pin])"}}
  - {id: set, typeId: core.setVariable, config: {name: copy}, inputs: {value: nodes.echo.joined}}
  - id: gate
    typeId: core.approvalGate
    config: {approverGroupRefs: [finance], actions: [edit-accept, reject], resultVariable: result}
    inputs: {artifactData: "{to: variables.copy, total: `5`}"}
  - id: check
    typeId: core.flow.if
    config: {predicate: {path: to, op: eq, value: SECRET-iban-SECRET-default}}
    inputs: {value: nodes.gate.artifactData}
  - {id: pay, typeId: core.noop}
edges:
  - {sourceNodeId: echo, targetNodeId: set}
  - {sourceNodeId: set, targetNodeId: gate}
  - {sourceNodeId: gate, targetNodeId: check}
  - {sourceNodeId: check, targetNodeId: pay, condition: {type: truthy, left: matched}}
"""


@pytest.mark.parametrize("action", ["edit-accept", "reject"])
def test_sensitive_values_reach_nodes_but_are_masked_wherever_they_travel(api, cast, client, action):
    run_id = api.service.start(load(SECRET), iban="SECRET-iban")
    item = api.clerk.get(f"/api/approvals/{api.clerk.inbox()[0]['id']}").json()
    assert item["artifactData"] == {"to": "[redacted]", "total": 5}
    edit = {"editedArtifactData": item["artifactData"] | {"total": 4}} if action == "edit-accept" else {}
    api.clerk.vote(run_id, action, **edit)

    assert states(api, run_id).get("pay") == ("completed" if edit else None)
    run = path_of(run_id)
    for path in (run, f"{run}/events/poll", "/runs", f"/api{run}/updates", f"/api{run}/approvals"):
        assert b"SECRET" not in api.service.get(path).content
    assert api.service.get("/workflows/w").json()["variables"][1]["defaultValue"] == "[redacted]"
    client.force_login(cast.clerk)
    page = client.get(f"/inbox/{item['id']}/")
    assert page.status_code == 200 and b"SECRET" not in page.content


def test_rows_that_hold_a_sensitive_value_cannot_be_moved(api):
    rows = '"{rows: [{n: `1`, to: variables.iban}, {n: `2`, to: variables.pin}]}"'
    run_id = api.service.start(load(SECRET.replace('"{to: variables.copy, total: `5`}"', rows)), iban="SECRET-iban")
    refused = api.clerk.vote(run_id, "edit-accept", editedArtifactData={"rows": [{"n": 2, "to": "[redacted]"}]})
    assert field_of(refused) == "resumeValue.editedArtifactData.rows"


def test_workflows_can_be_stored_over_the_api(api, cast):
    author, text = Api(cast.service, "workflows:manage"), b"nodes: [{id: a, typeId: core.noop}]"
    put = {"content_type": "application/yaml"}
    assert api.service.call("PUT", "/api/workflows/new", text, **put).status_code == 403
    assert [author.call("PUT", "/api/workflows/new", text, **put).status_code for _ in range(2)] == [201, 200]
    stored = api.service.get("/workflows/new").json()
    assert author.call("PUT", "/api/workflows/new", stored).json()["change"] == "unchanged"
    assert field_of(author.call("PUT", "/api/workflows/other", stored)) == "id"
    assert field_of(author.call("PUT", "/api/workflows/new", stored | {"node": []})) == "node"
