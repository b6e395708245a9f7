import json

import pytest

from identity import actions
from tests.client import Api, field_of, load, path_of, refusal
from tests.clock import run_jobs
from tests.receiver import Receiver

QUESTIONS = """
id: ask
nodes:
  - id: gate
    typeId: core.clarificationGate
    config:
      title: Which cost centre?
      approverGroupRefs: [finance]
      timeoutMs: 60000
      questions:
        - {id: centre, question: "Cost centre?", schema: {type: string, pattern: "^(a+)+$"}}
        - {id: share, question: "Share?", schema: {type: number}}
"""
PAID = """
id: paid
nodes:
  - id: gate
    typeId: core.interrupt
    config:
      kind: external-event
      data: {eventType: bank.paid, correlation: {order: 7}}
      resumeSchema: {type: object, required: [reference]}
"""
EVENT = {"order": 7, "reference": "R-1"}


def token_for(api, run_id, **body):
    return api.service.post(f"/api{path_of(run_id)}/interrupts/gate/token", body).json()


@pytest.mark.parametrize(
    "answers", [{"centre": "aa", "share": 0.5}, [{"id": "share", "answer": 0.5}, {"id": "centre", "answer": "aa"}]]
)
def test_a_clarification_is_routed_like_an_approval(api, answers):
    run_id = api.service.start(load(QUESTIONS), requestedBy="requester@example.com")
    assert api.service.status(run_id) == "waiting-input"
    assert [(item["kind"], item["title"]) for item in api.clerk.inbox()] == [("clarification", "Which cost centre?")]
    for client in (api.outsider, api.requester):
        assert client.resolve(run_id, {"answers": answers}).status_code == 403
    assert api.clerk.resolve(run_id, {"answers": answers}).json()["status"] == "completed"
    assert api.service.payloads(run_id, "node.completed")[0]["outputs"]["answers"] == {"centre": "aa", "share": 0.5}


@pytest.mark.parametrize(
    ("answers", "field"),
    [
        ({"centre": "a"}, "share"),
        ({"centre": "a", "share": "half"}, "share"),
        ({"centre": "a", "share": 1, "other": 2}, "other"),
        ({"centre": "a" * 5_000 + "!", "share": 1}, "centre"),  # would hang a backtracking regex engine
    ],
)
def test_a_bad_answer_names_its_question(api, answers, field):
    run_id = api.service.start(load(QUESTIONS))
    assert field_of(api.clerk.resolve(run_id, {"answers": answers})) == f"resumeValue.answers.{field}"


def test_an_unanswered_clarification_times_out(api, clock):
    run_id = api.service.start(load(QUESTIONS))
    clock.wait(60_001)
    assert api.service.run(run_id)["error"]["details"]["reason"] == "timeout"


@pytest.mark.parametrize("value", [EVENT, {"eventPayload": EVENT}])
def test_a_token_resolves_an_external_event_once(api, value):
    run_id = api.service.start(load(PAID))
    assert api.service.status(run_id) == "waiting-external"
    path, anyone = f"/interrupts/{token_for(api, run_id)['token']}", Api()
    assert anyone.get(path).json()["data"]["eventType"] == "bank.paid"
    assert field_of(anyone.post(path, {"resumeValue": EVENT | {"order": "7"}})) == "resumeValue.order"
    assert field_of(anyone.post(path, {"resumeValue": {"order": 7}})) == "resumeValue.reference"
    assert anyone.post(path, {"resumeValue": value}).json()["status"] == "completed"
    resolved = api.service.payloads(run_id, "interrupt.resolved")[0]
    assert resolved["resumeValue"] == EVENT and "resolvedBy" not in resolved
    assert anyone.post(path, {"resumeValue": value}).status_code == anyone.get(path).status_code == 409


def test_with_a_key_only_the_runs_owner_sends_the_event(api, cast):
    run_id = api.service.start(load(PAID))
    assert api.clerk.resolve(run_id, EVENT).status_code == 403
    stranger = Api(actions.create_service(actor=None, service_name="other"))
    assert stranger.post(f"/api{path_of(run_id)}/interrupts/gate/token").status_code == 404
    assert Api(cast.service, "approvals:respond").resolve(run_id, EVENT).json()["status"] == "completed"


@pytest.mark.parametrize("kind", ["approval", "clarification"])
def test_a_token_only_inspects_what_a_person_must_decide(api, kind):
    token = token_for(api, api.service.ask() if kind == "approval" else api.service.start(load(QUESTIONS)))
    path = f"/interrupts/{token['token']}"
    assert (token["intent"], Api().get(path).json()["kind"]) == ("inspect", kind)
    assert refusal(Api().post(path, {"resumeValue": {"action": "accept"}}))[2] == "inspect_only"


def test_tokens_that_are_forged_expired_or_signed_by_a_retired_key(api, clock, settings):
    token = token_for(api, api.service.start(load(PAID)), expiresInMs=60_000)["token"]
    head, claims, mac = token.rsplit(".", 2)
    for forged in ("x", "ow2.hs256.kid.e30.é", f"{head}.{claims}A.{mac}", token.replace("hs256", "none")):
        assert refusal(Api().get(f"/interrupts/{forged}"))[:2] == (401, "interrupt_token_invalid")
    old, settings.SECRET_KEY = settings.SECRET_KEY, "the next secret"
    assert Api().get(f"/interrupts/{token}").status_code == 401
    settings.SECRET_KEY_FALLBACKS = [old]
    assert Api().get(f"/interrupts/{token}").status_code == 200
    clock.skip(60_001)
    assert refusal(Api().get(f"/interrupts/{token}"))[:2] == (410, "interrupt_expired")


def test_the_callback_gets_a_working_token_and_is_retried(api, clock, settings):
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1"]
    with Receiver() as receiver:
        receiver.replies.append((503, b""))
        run_id = api.service.post("/runs", {"workflowId": load(PAID), "callbackUrl": receiver.url}).json()["runId"]
        run_jobs()
        clock.wait(1_001)
    assert len(receiver.requests) == 2
    notice = json.loads(receiver.requests[1].body)
    assert (notice["runId"], notice["interrupt"]["kind"]) == (run_id, "external-event")
    assert Api().post(f"/interrupts/{notice['token']}", {"resumeValue": EVENT}).status_code == 200


@pytest.mark.parametrize(
    "url", ["https://127.0.0.1/", "https://[::ffff:127.0.0.1]/", "http://example.com/", "nonsense"]
)
def test_a_callback_to_a_private_or_plain_address_is_refused(api, url):
    assert field_of(api.service.post("/runs", {"workflowId": load(PAID), "callbackUrl": url})) == "callbackUrl"
