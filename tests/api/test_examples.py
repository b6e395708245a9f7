import json
from pathlib import Path

import pytest

from identity import actions
from identity.models import Group
from tests.client import Api, field_of, load, path_of
from tests.clock import run_jobs
from tests.receiver import Receiver

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return (EXAMPLES / f"{name}.yaml").read_text()


def group(key, *members):
    made = actions.create_keyed(Group, actor=None, key=key)
    for member in members:
        actions.add_member(actor=None, group=made, account=member)


@pytest.mark.parametrize(("value", "needs_controller"), [("9999.99", False), ("10000.00", True)])
def test_an_invoice_is_routed_by_its_amount(api, cast, value, needs_controller):
    group("managers", cast.clerk)
    amount = {"value": value, "currency": "EUR"}
    run_id = api.service.start(load(example("invoice")), title="INV-1", invoice={"number": 1, "total": amount})
    assert api.controller.inbox() == []
    api.clerk.vote(run_id, node="manager")
    assert [item["amount"] for item in api.controller.inbox()] == [amount] * needs_controller
    api.controller.vote(run_id, node="controller")
    assert api.service.status(run_id) == "completed"
    assert len(api.service.events(run_id, "interrupt.resolved")) == 1 + needs_controller


def test_the_controller_can_submit_a_small_invoice(api, cast):
    group("managers", cast.clerk)
    inputs = {"title": "t", "invoice": {"total": {"value": "5", "currency": "EUR"}}}
    assert (
        api.service.create(load(example("invoice")), requestedBy="controller@example.com", **inputs).status_code == 201
    )


@pytest.mark.parametrize(("value", "currency", "field"), [("9000", "KWD", "currency"), ("-90000", "EUR", "value")])
def test_an_invoice_that_the_threshold_cannot_judge_is_refused(api, cast, value, currency, field):
    group("managers", cast.clerk)
    invoice = {"total": {"value": value, "currency": currency}}
    answer = api.service.create(load(example("invoice")), title="t", invoice=invoice)
    assert field_of(answer).endswith(f"total.{field}")


def test_a_deploy_starts_only_after_two_approvals(api, cast, settings, monkeypatch):
    group("on-call", cast.clerk, cast.analyst)
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1"]
    monkeypatch.setenv("INBOX_SECRET_DEPLOY_TOKEN", "a-deploy-token")
    with Receiver() as receiver:
        load(example("deploy").replace("https://deploy.example.com", receiver.url))
        run_id = api.service.start("deploy", release={"version": "1.4"})
        for approver, calls in ((api.clerk, 0), (api.analyst, 1)):
            approver.vote(run_id)
            run_jobs()
            assert len(receiver.requests) == calls
    [call] = receiver.requests
    assert (json.loads(call.body), call.headers["Authorization"]) == ({"version": "1.4"}, "Bearer a-deploy-token")
    assert api.service.status(run_id) == "completed"


def test_a_draft_is_sent_back_and_then_edited(api, cast):
    group("support", cast.clerk)
    run_id, draft = api.service.start(load(example("agent-draft"))), {"to": "customer@example.com", "text": "No."}

    def hand_in(text):
        token = api.service.post(f"/api{path_of(run_id)}/interrupts/draft/token").json()["token"]
        assert Api().post(f"/interrupts/{token}", {"resumeValue": draft | {"text": text}}).status_code == 200

    hand_in("No.")
    api.clerk.vote(run_id, "refine", "review", refineFeedback={"scope": "whole", "text": "Be kinder"})
    sent_back = api.service.get(f"/api{path_of(run_id)}/updates").json()["approvals"][-1]
    assert sent_back["votes"][0]["refineFeedback"]["text"] == "Be kinder"
    hand_in("Sorry, no.")
    final = draft | {"text": "We are sorry, but no."}
    api.clerk.vote(run_id, "edit-accept", "review", editedArtifactData=final, version=2)
    assert api.service.run(run_id)["variables"]["result"]["artifactData"] == final
