"""Small definitions, written as briefly as a test can bear."""

import pytest

from openwop_host.engine.errors import Refusal
from tests.client import load, path_of

FINANCE = {"approverGroupRefs": ["finance"]}
CONTROLLER = {"approverRoleRefs": ["controller"]}
EDITS = {"actions": ["accept", "reject", "edit-accept"]}
ORDER = "variables.order"


def gate(name, data=None, inputs=None, **config):
    asked = {} if any(key.startswith("approver") for key in [*config, *(inputs or ())]) else FINANCE
    ports = ({"artifactData": data} if data else {}) | (inputs or {})
    return {"id": name, "typeId": "core.approvalGate", "config": asked | config, "inputs": ports}


def node(name, kind="noop", inputs=None, /, **config):
    return {"id": name, "typeId": f"core.{kind}", "config": config, "inputs": inputs or {}}


def check(name, value, op, wanted=None, path=""):
    return node(name, "flow.if", {"value": value}, predicate={"op": op, "value": wanted, "path": path})


def edge(source, target, rule="all_success", **more):
    return {"sourceNodeId": source, "targetNodeId": target, "triggerRule": rule, **more}


def back(source, target):
    return {"sourceNodeId": source, "targetNodeId": target, "loopback": {"on": "refine", "maxIterations": 3}}


DRAFT = node("draft", "interrupt", kind="custom", data={"customKind": "draft"})  # `hand_in` moves it on


def hand_in(api, run_id):
    issued = api.service.post(f"/api{path_of(run_id)}/interrupts/draft/token").json()
    assert api.service.post(f"/interrupts/{issued['token']}", {"resumeValue": {}}).status_code == 200


def when(expression):
    return {"condition": {"type": "expression", "expression": expression}}


THEN = {"condition": {"type": "equals", "left": "branch", "right": "then"}}
ELSE = {"condition": {"type": "equals", "left": "branch", "right": "else"}}


def define(*nodes, edges=None, name="w", **more):
    variables = [{"name": each, "type": kind} for each, kind in VARIABLES.items()]
    written = {"id": name, "variables": variables, "nodes": list(nodes), **more}
    return load(written | ({} if edges is None else {"edges": edges}))


VARIABLES = {"order": "object", "other": "object", "amount": "object", "items": "array"}


def refused(*nodes, **more):
    with pytest.raises(Refusal) as caught:
        define(*nodes, **more)
    return caught.value.message


def request_of(client, run_id, query=""):
    response = client.get(f"/api/requests/{run_id.rpartition('/')[2]}{query}")
    assert response.status_code == 200, response.content
    return response.json()


def outcome(client, run_id):
    return request_of(client, run_id)["outcome"]


def joining(mode="wait-all", **policy):
    """A supervisor and its dispatch, which run `line` for each of the items."""
    return [
        node("split", "orchestrator.supervisor", {"items": "variables.items"}, workflowId="line"),
        node("lines", "dispatch", fanOutPolicy="parallel", joinPolicy={"mode": mode, **policy}),
    ]
