from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from identity import actions
from identity.models import Role
from openwop_host.api.errors import STATUS
from tests import corpus
from tests.client import Api, field_of, path_of, refusal

GOOD = {"title": "t", "approverGroupRefs": ["finance"]}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"{", "body"),
        (b"[]", "body"),
        (b"\xff\xfe", "body"),
        (b"[" * 100_000, "body"),
        (b"1" * 5_000, "body"),
        (b"", "workflowId"),
        (b'{"workflowId": "a", "workflowId": "b"}', "workflowId"),
        (b'{"workflowId": "approval", "inputs": {"title": "a\\u0000"}}', "inputs.title"),
        (b'{"workflowId": "approval", "inputs": {"title": "\\ud800"}}', "inputs.title"),
        (b'{"workflowId": "approval", "metadata": {"n": [NaN]}}', "metadata.n[0]"),
        (b'{"workflowId": "approval", "metadata": {"n": 1e999}}', "metadata.n"),
        ({"workflowId": "nothing"}, "workflowId"),
        ({"workflowId": "approval", "input": {}}, "input"),
        ({"workflowId": "approval", "inputs": {}}, "inputs.title"),
        ({"workflowId": "approval", "inputs": GOOD | {"title": ""}}, "inputs.title"),
        ({"workflowId": "approval", "inputs": GOOD | {"actions": ["approve"]}}, "inputs.actions[0]"),
        ({"workflowId": "approval", "inputs": GOOD | {"timeoutMs": 10**30}}, "inputs.timeoutMs"),
        ({"workflowId": "approval", "inputs": GOOD | {"requiredApprovals": 1.5}}, "inputs.requiredApprovals"),
        (
            {"workflowId": "approval", "inputs": GOOD | {"amount": {"value": 5, "currency": "EUR"}}},
            "inputs.amount.value",
        ),
        ({"workflowId": "approval", "tags": ["t"] * 101}, "tags"),
        ({"workflowId": "approval", "configurable": {"version": 1, "run.x": 1}}, "configurable.run.x"),
        (
            {"workflowId": "approval", "configurable": {"version": 1, "ai": {"provider": "x"}}},
            "configurable.ai.provider",
        ),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_bad_create_names_the_field(api, body, field):
    assert field_of(api.service.post("/runs", body)) == field


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "resumeValue"),
        ({"resumeValue": "yes"}, "resumeValue"),
        ({"resumeValue": {}}, "resumeValue.action"),
        ({"resumeValue": {"action": "timeout"}}, "resumeValue.action"),
        ({"resumeValue": {"action": "ask", "question": "?"}}, "resumeValue.action"),
        ({"resumeValue": {"action": "accept", "editedArtifactData": {}}}, "resumeValue.editedArtifactData"),
    ],
)
def test_a_bad_decision_names_the_field_and_the_run_keeps_waiting(api, body, field):
    run_id = api.service.ask()
    assert field_of(api.clerk.post(f"{path_of(run_id)}/interrupts/gate", body)) == field
    assert api.service.status(run_id) == "waiting-approval"


@pytest.mark.parametrize("query", ["limit=x", "limit=0", "cursor=made-up", "status=done", "workflowId=%00"])
def test_a_bad_query_names_the_parameter(api, query):
    assert field_of(api.service.get(f"/runs?{query}")) == query.partition("=")[0]


@pytest.mark.parametrize("path", ["/runs/", "/agents", "/v1/runs", "/workflows/%00", "/runs/a/b/c/d", "/api/nothing"])
def test_an_unknown_path_gets_the_envelope(api, path):
    assert refusal(api.service.get(path, accept="text/html"))[:2] == (404, "not_found")


def test_wrong_methods_types_sizes_and_versions(api):
    assert api.service.call("PATCH", "/runs").status_code == 405
    assert api.service.post("/runs", b"a=1", content_type="text/plain").status_code == 415
    assert api.service.post("/runs", b" " * 9_000_000).status_code == 413
    assert api.service.get("/runs", openwop_version="2.7").status_code == 200
    assert api.service.get("/runs", openwop_version="1").json()["details"] == {"protocolVersions": ["2.0"]}
    assert api.clerk.vote(api.service.ask(), node="elsewhere").status_code == 404


def test_keys_that_are_missing_revoked_expired_or_out_of_scope(api, cast):
    missing = Api().get("/runs")
    assert (refusal(missing)[:2], missing["WWW-Authenticate"]) == ((401, "unauthenticated"), "Bearer")
    assert api.clerk.get("/runs").json()["details"] == {"requiredScope": "runs:read"}
    assert api.service.vote(api.service.ask()).status_code == 403
    actions.revoke_key(actor=None, key=api.service.key)
    api.clerk.key.expires_at = timezone.now() - timedelta(seconds=1)
    api.clerk.key.save()
    for client in (api.service, api.clerk):
        assert refusal(client.get("/api/approvals"))[:2] == (401, "credential_revoked")


def test_a_personal_key_loses_runs_admin_with_its_owners_role(api, cast):
    admin = Role.objects.get(key="admin")
    actions.grant_role(actor=None, role=admin, holder=cast.outsider)
    overseer, run = Api(cast.outsider, "runs:read", "runs:admin"), path_of(api.service.ask())
    assert overseer.get(run).status_code == 200
    actions.withdraw_role(actor=None, role=admin, holder=cast.outsider)
    assert overseer.get(run).status_code == 404


def test_a_cookie_does_not_open_the_api(cast, client):
    client.force_login(cast.clerk)
    assert client.get("/api/approvals").status_code == 401


def test_discovery_needs_no_key_and_honours_its_etag(db):
    first = Api().get("/.well-known/openwop")
    assert first.json()["fixtures"] == []
    assert Api().get("/.well-known/openwop", if_none_match=first["ETag"]).status_code == 304


@corpus.needs_corpus
def test_each_code_has_upstreams_status():
    assert {code: corpus.status_of(code) for code in STATUS} == STATUS


WORDS = st.sampled_from(["finance", "accept", "reject", "value", "groups", "action", "run", "version", "", "é\n"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
INPUTS = ["title", "amount", "audience", "actions", "approversList", "timeoutMs", "requestedBy", "artifactData"]
MEMBERS = ["action", "version", "override", "reason", "refineFeedback", "editedArtifactData", "question"]


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    inputs=st.dictionaries(st.sampled_from(INPUTS), JUNK, max_size=2),
    options=st.dictionaries(st.sampled_from(["configurable", "tags", "mode", "callbackUrl"]), JUNK, max_size=1),
    decision=st.dictionaries(st.sampled_from(MEMBERS), JUNK, max_size=2),
)
def test_no_body_makes_the_server_fail(api, inputs, options, decision):
    created = api.service.post("/runs", {"workflowId": "approval", "inputs": GOOD | inputs, **options})
    assert created.status_code in (201, 400)
    run_id = api.service.ask(actions=["accept", "edit-accept", "refine", "ask"])
    assert api.clerk.resolve(run_id, {"action": "accept"} | decision).status_code in (200, 400, 403, 409)


@pytest.mark.parametrize(
    "path",
    [
        "/runs?workflowId=a%00",
        "/runs?cursor=%00",
        "/runs?%00=a",
        "/api/approvals?cursor=%00",
        "/api/requests?reference=%00",
        "/runs/default~2F0123456789abcdef/artifacts/a%00",
    ],
)
def test_a_nul_in_an_address_is_refused(cast, path):
    response = Api(cast.clerk, "runs:read", "artifacts:read", "approvals:respond").get(path)
    assert (response.status_code, "NUL" in response.json()["message"]) == (400, True)
