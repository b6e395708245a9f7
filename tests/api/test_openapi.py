"""The OpenAPI document says what is served, and what is served keeps to it."""

import os
import re
import socket
from types import SimpleNamespace

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from django.test import Client
from django.urls import get_resolver
from hypothesis import HealthCheck, Phase, given, seed
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from identity.callers import SCOPES
from openwop_host.api import openapi
from openwop_host.engine.nodes.approval import ACTIONS
from tests.client import Api, load, path_of

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))  # for each operation and each of valid and invalid input
SEED = int(os.environ.get("FUZZ_SEED", "1"))
DOCUMENT = openapi.document()
OPERATIONS = {
    described["operationId"]: SimpleNamespace(
        id=described["operationId"],
        path=path,
        method=method.upper(),
        needs_key="security" in described,
        example=next(
            (
                example["value"]
                for content in described.get("requestBody", {}).get("content", {}).values()
                for example in content.get("examples", {}).values()
            ),
            None,
        ),
    )
    for path, methods in DOCUMENT["paths"].items()
    for method, described in methods.items()
}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
HOOK = OPERATIONS["registerWebhook"].example
PAID = {
    "id": "paid",
    "nodes": [{"id": "gate", "typeId": "core.interrupt", "config": {"kind": "custom", "data": {"customKind": "paid"}}}],
}


def test_every_route_is_described_and_every_description_is_served(settings):
    resolver = get_resolver(settings.API_URLCONF)
    served = {
        (route.callback, method.upper())
        for route in resolver.url_patterns
        if hasattr(route, "lookup_str")  # not the include of major 1
        for method in ("get", "post", "put", "delete")
        if hasattr(route.callback.view_class, method)
    }
    described = set()
    for operation in OPERATIONS.values():
        found = resolver.resolve(re.sub(r"{\w+}", "a" * 32, operation.path)).func
        assert found.view_class.operations[operation.method].id == operation.id
        described.add((found, operation.method))
    assert {(view.view_class.__name__, method) for view, method in served ^ described} == set()


def test_anyone_can_read_the_document_and_it_is_valid_openapi():
    response = Client().get("/openapi.json")
    assert response.json()["paths"].keys() == DOCUMENT["paths"].keys()
    schemathesis.openapi.from_dict(response.json()).validate()


@pytest.fixture
def schema(cast, monkeypatch):
    """In process, with no job runner and no name lookups, so that no invented address is ever contacted."""

    def no_lookups(*args, **kwargs):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", no_lookups)
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)  # keeps the test's transaction
    loaded = schemathesis.openapi.from_dict(DOCUMENT | {"servers": [{"url": "/"}]})
    loaded.app = WSGIHandler()
    return loaded


class Scene:
    """Real things for a generated request to act on."""

    def __init__(self, cast):
        self.owner, self.clerk = Api(cast.service, *SCOPES), Api(cast.clerk)
        self.file = self.owner.post("/api/attachments?filename=a.txt", b"text").json()["id"]
        self.webhook = None
        load(PAID)

    def new_webhook(self):
        if self.webhook:  # an owner may have only so many
            self.owner.call("DELETE", f"/webhooks/{self.webhook}")
        self.webhook = self.owner.post("/webhooks", HOOK).json()["webhookId"].replace("/", "~2F")
        return self.webhook

    def working_request(self, operation):
        """The key and the parts of a request that succeeds, on a new run."""
        owner, name = self.owner, operation.id
        if "ByToken" in name:
            run_id = owner.start("paid")
        else:
            run_id = owner.ask(
                attachments=[self.file], actions=list(ACTIONS), amount={"value": "10.50", "currency": "EUR"}
            )
            assert self.clerk.vote(run_id, "ask", question="Which order?").status_code == 200
        run = path_of(run_id)
        values = {
            "runId": lambda: run.removeprefix("/runs/"),
            "nodeId": lambda: "gate",
            "artifactId": lambda: "gate",
            "workflowId": lambda: "approval" if operation.method == "GET" else "stored",
            "attachmentId": lambda: self.file,
            "requestId": lambda: run.rpartition("~2F")[2],
            "approvalId": lambda: owner.get(f"/api{run}/approvals").json()["results"][0]["id"],
            "webhookId": self.new_webhook,
            "token": lambda: owner.post(f"/api{run}/interrupts/gate/token").json()["token"],
        }
        path = {key: values[key]() for key in re.findall(r"{(\w+)}", operation.path)}
        query = {
            "verifyAuditLog": {"fromSeq": 0, "toSeq": 1000},
            "diffRun": {"against": owner.start("paid")} if name == "diffRun" else {},
        }.get(name, {})
        body = {
            "bulkCancelRuns": {"runIds": [run_id, run_id]},
            "resolveInterruptByToken": {"resumeValue": 1},
            "uploadAttachment": {"file": b"text"},
        }.get(name, operation.example)
        if name in ("previewPolicy", "deleteWorkflow"):
            fields = {"supplier": {"type": "text"}, "total": {"type": "money", "currency": "EUR"}}
            load({"policy": "stored", "fields": fields, "steps": [{"name": "Finance", "by": "group:finance"}]})
        if name == "resubmitRequest":
            self.clerk.vote(run_id, "refine", refineFeedback={"scope": "whole"})
        if name == "resumeRun":
            owner.post(f"{run}:pause")
        if name in ("getApproval", "listRunApprovals", "waitForUpdates", "listRuns", "forkRun", "pollRunEvents"):
            self.clerk.vote(run_id, feedback="Matches the order")
        if name in ("revokeRequest", "redeemReceipt"):
            self.clerk.vote(run_id)
        if name == "redeemReceipt":
            receipt = owner.get(f"/api/requests/{run_id.rpartition('/')[2]}").json()["receipt"]
            body = {"receipt": receipt, "workflow": "approval"}
        caller = self.clerk if name in ("resolveInterruptByRun", "listApprovals") else owner
        return caller.secret, {"path_parameters": path, "query": query} | ({"body": body} if body else {})


def ground(case, operation, real):
    """Mends what a schema cannot say, so that invented values get past the first refusal and into the product."""
    case.query = (case.query or {}) | real["query"]
    if not isinstance(body := case.body, dict):
        return
    match operation.id:
        case "createRun":
            kept = {name: body[name] for name in ("tags", "metadata", "scopeId") if name in body}
            inputs = real["body"]["inputs"] | {"artifactData": body.get("inputs", {})}
            case.body = kept | real["body"] | {"inputs": inputs}
        case "resolveInterruptByRun":
            value = body.get("resumeValue")
            case.body = {"resumeValue": {"action": "edit-accept", "editedArtifactData": value}}
            if isinstance(value, dict) and value.get("action") in ("accept", "reject"):
                case.body = {"resumeValue": {name: value[name] for name in ("action", "feedback") if name in value}}
        case "storeWorkflow":
            case.body = {name: body[name] for name in body if name not in ("id", "edges")} | real["body"]
        case "registerWebhook":
            case.body = body | HOOK


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_no_request_gets_a_500_or_a_reply_that_breaks_its_schema(schema, cast, operation):
    scene, described = Scene(cast), schema[operation.path][operation.method]

    def send(case, key):
        response = case.call(headers={"Authorization": f"Bearer {key}"})
        case.validate_response(response, checks=CHECKS)
        return response

    key, parts = scene.working_request(operation)
    media_type = next(iter(described.definition.raw["requestBody"]["content"])) if "body" in parts else None
    case = described.Case(**parts, media_type=media_type)
    if operation.needs_key:
        assert send(case, "unknown").status_code == 401
    assert (response := send(case, key)).status_code < 300, response.text

    takes_input = described.definition.raw.get("parameters")  # without any, no request is invalid
    for mode in schemathesis.GenerationMode if takes_input else ():

        @seed(SEED)
        @hypothesis_settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(described.as_strategy(generation_mode=mode), st.integers(0, 3))
        def fuzz(case, dice):
            # A change may use up its run or its gate.
            its_key, real = (key, parts) if operation.method == "GET" else scene.working_request(operation)
            if dice < 3:  # an invented id would never get past the 404
                case.path_parameters = real["path_parameters"]
            if dice < 2:
                ground(case, operation, real)
            send(case, its_key)

        fuzz()
