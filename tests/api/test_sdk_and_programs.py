"""The rest of the official SDK, against a real server."""

from urllib.request import Request, urlopen

import openwop_client as wop
import pytest

from tests.api.test_live_server import at_once, decide, request
from tests.client import path_of
from tests.live import Site, eventually
from tests.receiver import Receiver

SCOPES = "runs:create runs:read runs:cancel artifacts:read audit:read webhooks:manage"
PROTOCOL_HEADERS = """accept-language authorization content-type idempotency-key if-none-match last-event-id
    openwop-client-version openwop-dedup openwop-force-engine-version openwop-version x-dedup x-force-engine-version"""
WAIT = "{id: wait, nodes: [{id: gate, typeId: core.interrupt, config: {kind: custom, data: {customKind: ping}}}]}"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Site(folder, INBOX_EGRESS_ALLOW="127.0.0.1", INBOX_CORS_ORIGINS="https://app.example.com/") as site:
        site.clerk = wop.OpenwopClient(site.url, site.staff()["clerk"])
        site.key = site.manage("create_key", "service:billing", *(f"--scope={scope}" for scope in SCOPES.split()))
        site.sdk = wop.OpenwopClient(site.url, site.key)
        site.start()
        site.load("wait", WAIT)
        yield site
        assert "Traceback" not in site.log()


def test_the_sdk_steers_forks_and_reads(live):
    sdk = live.sdk
    run_id = sdk.runs_create(request(artifactData={"n": 1})).runId
    assert (sdk.runs_pause(run_id).status, sdk.runs_resume(run_id).status) == ("paused", "running")
    branch = sdk.runs_fork(run_id, wop.ForkRunRequest(mode="branch", fromSeq=1)).runId
    assert [result.ok for result in sdk.runs_bulk_cancel(wop.BulkCancelRunsRequest([branch] * 2)).results] == [
        True,
        False,
    ]
    decide(live.clerk, run_id)
    replay = sdk.runs_fork(run_id, wop.ForkRunRequest(mode="replay", fromSeq=0)).runId
    assert (sdk.runs_diff(run_id, replay).divergedAtSeq, sdk.runs_diff(run_id, branch).divergedAtSeq) == (None, 1)
    assert [event.type for event in sdk.runs_events(run_id, buffer_ms=50)][-1] == "run.completed"
    assert (sdk.runs_get_artifact(run_id, "gate")["data"], sdk.runs_effects(run_id).effects) == ({"n": 1}, [])
    assert (sdk.runs_ancestry(run_id), sdk.agents_list()) == (None, None)
    assert sdk.host_effect_seams().seams and sdk.audit_verify(0, 1000).chainValid
    assert "/runs" in sdk.discovery_openapi()["paths"]


def test_the_sdk_uses_tokens_and_webhooks(live):
    sdk = live.sdk
    with Receiver() as receiver:
        hook = sdk.webhooks_register(wop.RegisterWebhookRequest(url=receiver.url, events=["run.completed"]))
        run_id = sdk.runs_create(wop.CreateRunRequest("wait")).runId
        token = sdk._request_json("POST", f"/api{path_of(run_id)}/interrupts/gate/token", body={})["token"]
        assert sdk.interrupts_inspect_by_token(token).kind == "custom"
        assert sdk.interrupts_resolve_by_token(token, wop.ResolveInterruptRequest("pong"))["status"] == "completed"
        assert run_id.encode() in eventually(lambda: receiver.requests)[0].body
        assert sdk.webhooks_dead_letters(hook.subscriptionId).deliveries == []
        sdk.webhooks_unregister(hook.subscriptionId)


def test_of_racing_creates_in_one_scope_one_wins(live):
    def create():
        try:
            return live.sdk.runs_create(wop.CreateRunRequest("wait", scopeId="once"), dedup=True).status
        except wop.WopError as error:
            return error.envelope.error

    assert sorted(at_once(*[create] * 8)) == ["run_already_active"] * 7 + ["waiting-external"]


@pytest.mark.parametrize(
    ("origin", "path", "granted"),
    [
        ("https://app.example.com", "/runs", True),
        ("https://other.example.com", "/runs", False),
        ("https://app.example.com", "/accounts/login/", False),
    ],
)
def test_cors_is_for_listed_origins_and_the_api_alone(live, origin, path, granted):
    asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    with urlopen(Request(live.url + path, headers=asking, method="OPTIONS")) as reply:
        allowed = reply.headers.get("Access-Control-Allow-Headers", "")
        assert (reply.headers["Access-Control-Allow-Origin"] == origin) == ("authorization" in allowed) == granted
        assert (set(allowed.split(", ")) >= set(PROTOCOL_HEADERS.split())) == granted
        assert "Access-Control-Allow-Credentials" not in reply.headers
