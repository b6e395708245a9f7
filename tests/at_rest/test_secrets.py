import hashlib
import io
import logging
from pathlib import Path

import pytest
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.core.management import call_command

from identity import actions, encryption, failed_sign_ins, totp
from identity.audit import keys
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.parsing import parse_yaml
from openwop_host.runs import catalogue
from openwop_host.runs.models import Definition
from openwop_host.webhooks.models import Subscription
from tests.client import Api, load, path_of, refusal
from tests.identity.conftest import is_signed_in, logged, sign_in

WORKFLOWS = Path(__file__).parents[1] / "upgrade" / "workflows"
OTHER_KEY = "another secret, just as long as the settings would want it to be"
TWO_STEPS = """
id: two-steps
variables: [{name: second, type: array, sensitive: true}]
nodes:
  - {id: first, typeId: core.approvalGate, config: {title: First, approverGroupRefs: [finance]}}
  - {id: second, typeId: core.approvalGate, config: {title: Second}, inputs: {approversList: variables.second}}
"""


def store_payroll():
    workflows = [compile_workflow(parse_yaml((WORKFLOWS / f"{n}.yaml").read_bytes())) for n in ("payslip", "payroll")]
    return catalogue.store(workflows, actor_id=None)[1]


def test_a_run_with_no_secret_meets_no_cipher(api, monkeypatch):
    monkeypatch.setattr(encryption, "cipher", None)
    inputs = {"items": [{"title": "Pay", "approverGroupRefs": ["finance"]}]}
    created = api.service.post("/runs", {"workflowId": "approval-batch", "inputs": inputs}, idempotency_key="k" * 30)
    api.clerk.vote(api.clerk.waiting()[0])
    assert api.service.status(created.json()["runId"]) == "completed"


def test_a_sensitive_default_cannot_be_tried_out_against_the_digest(db, settings):
    assert store_payroll() == "created"
    stored = Definition.objects.get(workflow_id="payroll")
    assert stored.digest != hashlib.sha256(f"False:{encryption.reveal(stored.document)}".encode()).hexdigest()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = OTHER_KEY, [settings.SECRET_KEY]
    assert store_payroll() == "unchanged"


@pytest.mark.parametrize("forked", [False, True])
def test_a_sensitive_address_keeps_its_person(api, cast, forked):
    run_id = api.service.start(load(TWO_STEPS), second=["controller@example.com"])
    actions.update_person(actor=None, person=cast.controller, email="moved@example.com", name="Controller")
    actions.update_person(actor=None, person=cast.outsider, email="controller@example.com", name="Outsider")
    if forked:
        run_id = api.service.post(f"{path_of(run_id)}:fork", {"mode": "branch", "fromSeq": 0}).json()["runId"]
    api.clerk.vote(run_id, node="first")
    assert (api.controller.waiting(), api.outsider.waiting()) == ([run_id], [])


def test_work_goes_on_after_the_secret_is_lost(api, cast, settings):
    keys.private_key()
    store_payroll()
    settings.INBOX_EGRESS_ALLOW = ["127.0.0.1:9"]
    hook = {"url": "http://127.0.0.1:9/", "events": ["run.failed"]}
    assert Api(cast.service, "webhooks:manage").post("/webhooks", hook).status_code == 201
    TOTP.activate(cast.analyst, generate_totp_secret())
    browser, secret = sign_in(cast.clerk.email), api.service.start("payroll", slips=["one", "two", "three"])
    api.clerk.vote(api.clerk.waiting()[0])
    inputs = {"title": "Pay", "approverGroupRefs": ["finance"]}
    plain = api.service.post("/runs", {"workflowId": "approval", "inputs": inputs, "callbackUrl": hook["url"]})

    settings.SECRET_KEY = OTHER_KEY
    catalogue.compiled.cache_clear()
    call_command("replace_signing_key", stdout=(said := io.StringIO()))

    assert "analyst@example.com" in said.getvalue() and "Switched off payroll" in said.getvalue()
    assert api.service.get(path_of(secret)).json()["status"] == "cancelled"
    assert api.clerk.waiting() == [plain.json()["runId"]]
    assert api.clerk.vote(plain.json()["runId"]).json()["status"] == "completed"
    assert not is_signed_in(browser) and not totp.is_on(cast.analyst) and is_signed_in(sign_in(cast.analyst.email))
    assert Subscription.objects.get().removed_at
    assert api.service.create("payroll", slips=["one"]).status_code in (400, 403)
    assert store_payroll() == "updated"


def test_a_password_reset_revokes_the_persons_keys(api, cast):
    actions.reset_password(actor=cast.admin, person=cast.clerk)
    assert refusal(api.clerk.get("/api/approvals"))[:2] == (401, "credential_revoked")
    assert [actor for actor, *_ in logged("key.revoked")] == [cast.admin]
    assert api.analyst.inbox() == []


def test_failed_sign_ins_are_logged_up_to_a_bound(cast, caplog, monkeypatch):
    monkeypatch.setattr(failed_sign_ins, "LINES_PER_MINUTE", 4)
    monkeypatch.setattr(failed_sign_ins, "time", type("Still", (), {"monotonic": lambda: -60}))
    TOTP.activate(cast.analyst, generate_totp_secret())
    with caplog.at_level(logging.WARNING, failed_sign_ins.logger.name):
        sign_in(cast.analyst.email).post("/accounts/two-step/code/", {"code": "wrong"})
        for email in ["Clerk@example.com", "hunter2@example.com", *["clerk@example.com"] * 3, "other@example.com"]:
            sign_in(email, "hunter2")
    assert caplog.messages == [
        "Failed sign-in from 127.0.0.1: wrong code for user:analyst@example.com",
        "Failed sign-in from 127.0.0.1: wrong password for user:clerk@example.com",
        "Failed sign-in from 127.0.0.1: wrong password for an unknown account",
        "Failed sign-in from 127.0.0.1: wrong password for user:clerk@example.com",
        "Further failed sign-ins in this minute are not logged",
    ]
    assert logged("person.sign_in_failed") == [
        (None, "user:analyst@example.com", {"address": "127.0.0.1", "wrong": "code"}),
        (None, "user:clerk@example.com", {"address": "127.0.0.1", "wrong": "password"}),
    ]
