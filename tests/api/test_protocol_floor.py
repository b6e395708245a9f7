"""What the core-standard scenarios ask for and no other test shows, and the smaller protocol features."""

import re
from pathlib import Path

import pytest

from identity.callers import SERVICE_SCOPES
from openwop_host.api import rate_limit
from tests.client import Api, field_of, load, path_of, refusal
from tests.clock import run_jobs
from tests.fan_out.workflows import ITEM, children_of
from tests.notifications.conftest import _forget_chat, pages, smtp  # noqa: F401
from tests.notifications.test_chat import TOKEN, channel  # noqa: F401

ROOT = Path(__file__).parents[2]
BODY = {"workflowId": "approval", "inputs": ITEM}


def test_every_run_is_stamped_with_the_era_that_discovery_names(api):
    batch = api.service.start("approval-batch", items=[ITEM])
    forks = [api.service.post(f"{path_of(batch)}:fork", {"mode": mode, "fromSeq": 0}) for mode in ("replay", "branch")]
    runs = [batch, *children_of(api.service, batch), *(fork.json()["runId"] for fork in forks)]
    advertised = api.service.get("/.well-known/openwop").json()["eventLogSchemaVersion"]
    assert {api.service.run(run_id)["eventLogSchemaVersion"] for run_id in runs} == {advertised} == {3}


def test_the_effect_seams_are_listed_and_guarded(api, cast, clock, smtp, channel):  # noqa: F811
    """What the manifest says of each seam is what a replay and a branch really send through it."""
    program = Api(cast.service, *SERVICE_SCOPES, "webhooks:manage", "runs:admin")
    program.post("/webhooks", {"url": f"{channel.url}/webhook", "events": ["run.completed"]})
    gate = {"id": "gate", "typeId": "core.approvalGate", "config": {"title": "Pay", "approverGroupRefs": ["finance"]}}
    call = {"id": "pay", "typeId": "core.openwop.http.fetch", "config": {"url": f"{channel.url}/node"}}
    create = {"workflowId": load({"id": "pay", "nodes": [gate, call]}), "callbackUrl": f"{channel.url}/callback"}
    seams = {
        "/node": "node.http",
        "/callback": "interrupt.callback",
        f"/hooks/{TOKEN}": "notice.chat",
        "/webhook": "webhook.delivery",
    }

    def sent_by(created):
        run_id = created.json()["runId"]
        run_jobs()
        clock.wait(60_000)
        if run_id in api.clerk.waiting():
            api.clerk.vote(run_id)
        clock.wait(60_000)
        assert program.status(run_id) == "completed"
        used = {seams[sent.path] for sent in channel.requests} | ({"notice.mail"} if smtp.mails else set())
        channel.requests.clear()
        smtp.mails.clear()
        return used

    source = program.post("/runs", create)
    used, fork = sent_by(source), f"{path_of(source.json()['runId'])}:fork"
    by_replay = sent_by(program.post(fork, {"mode": "replay"}))
    by_branch = sent_by(program.post(fork, {"mode": "branch", "fromSeq": 0}))

    manifest = api.clerk.get(api.clerk.get("/.well-known/openwop").json()["replay"]["effectSeamsManifest"]).json()
    said = {seam["seam"]: (seam["guarded"], seam["branchReFires"]) for seam in manifest["seams"]}
    assert said == {seam: (seam not in by_replay, seam in by_branch) for seam in used}
    assert not by_replay and all(seam["guardedBy"] for seam in manifest["seams"])
    assert {seam["kind"] for seam in manifest["seams"]} == {"http", "smtp", "webhook-fanout"}
    assert Api().get("/host/effect-seams").status_code == 401


@pytest.mark.parametrize("limits", [{"runTimeoutMs": 0}, {"runTimeoutMs": 10**15}, {"recursionLimit": 0}, {"other": 1}])
def test_run_limits_out_of_range_are_refused(api, limits):
    refused = api.service.post("/runs", BODY | {"configurable": {"version": 1, "run": limits}})
    assert field_of(refused) == f"configurable.run.{next(iter(limits))}"


def test_a_workflows_configurable_schema_binds_its_runs(api):
    schema = "{properties: {run: {properties: {recursionLimit: {maximum: 5}}}}}"
    body = {"workflowId": load(f"{{id: w, configurableSchema: {schema}, nodes: [{{id: a, typeId: core.noop}}]}}")}
    answers = [
        api.service.post("/runs", body | {"configurable": {"version": 1, "run": {"recursionLimit": n}}}) for n in (5, 6)
    ]
    assert (answers[0].status_code, field_of(answers[1])) == (201, "configurable.run.recursionLimit")


def test_an_artifact_is_the_data_after_edits(api, cast):
    run_id, reader = (
        api.service.ask(artifactData={"n": 1}, actions=["edit-accept"]),
        Api(cast.service, "artifacts:read"),
    )
    api.clerk.vote(run_id, "edit-accept", editedArtifactData={"n": 2})
    path = f"{path_of(run_id)}/artifacts/{api.service.payloads(run_id, 'interrupt.requested')[0]['data']['artifactId']}"
    assert reader.get(path).json().items() >= {"data": {"n": 2}, "version": "2"}.items()
    assert [reader.get(f"{path}x").status_code, Api(cast.clerk, "artifacts:read").get(path).status_code] == [404, 404]


def test_dedup_refuses_a_second_run_of_a_scope_until_the_first_has_ended(api):
    body, headers = BODY | {"scopeId": "invoice-42"}, {"openwop_dedup": "enforce", "idempotency_key": "k" * 22}
    first = api.service.post("/runs", body).json()["runId"]
    refused = api.service.post("/runs", body, **headers)
    assert (refusal(refused)[:2], refused["Retry-After"]) == ((409, "run_already_active"), "1")
    assert api.service.post("/runs", body | {"scopeId": "other"}, openwop_dedup="enforce").status_code == 201
    api.clerk.vote(first)
    assert api.service.post("/runs", body, **headers).status_code == 201
    assert field_of(api.service.post("/runs", BODY, openwop_dedup="enforce")) == "scopeId"


def test_a_key_past_its_rate_is_told_when_to_return_and_others_go_on(api, settings, monkeypatch):
    settings.INBOX_REQUESTS_PER_MINUTE = 2
    monkeypatch.setattr(rate_limit, "_windows", {})
    answers = [api.service.get("/runs") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 1 <= int(answers[2]["Retry-After"]) <= 60 and "details" not in answers[2].json()
    assert api.clerk.get("/api/approvals").status_code == 200


@pytest.mark.parametrize(
    "path", ["/agents", "/tools", "/prompts", "/host/events", "/runs/default~2F%s/ancestry" % ("0" * 32)]
)
def test_families_that_are_not_offered_are_not_found(api, path):
    assert refusal(api.service.get(path))[:2] == (404, "not_found")


def test_every_test_that_the_table_of_rules_names_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "tests" / "README.md").read_text()))
    written = {
        name for file in ROOT.glob("tests/**/test_*.py") for name in re.findall(r"def (test_\w+)", file.read_text())
    }
    assert named and named <= written
