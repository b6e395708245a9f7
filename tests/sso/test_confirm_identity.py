"""`confirmIdentity`, by every way of confirming and every route of deciding."""

import base64
import json
import re
import time
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client
from playwright.sync_api import expect

from identity import confirmation
from identity.sso.models import Identity, Provider
from openwop_host.runs.models import Gate, Vote
from tests.cast import PASSWORD
from tests.client import refusal
from tests.clock import run_jobs
from tests.identity.conftest import sign_in
from tests.live import eventually
from tests.pages.test_bulk import confirm as confirm_all
from tests.pages.test_bulk import select
from tests.requests.workflows import FINANCE, define, gate, node
from tests.sso import idp
from tests.sso.test_oidc import issuer, way_back  # noqa: F401
from tests.sso.test_passkeys import add_passkey, office, plug_in  # noqa: F401

# ruff: noqa: F811
APPROVE = {"action": "accept", "version": 1, "comment": "Checked against the order"}
ACTIONS = ["accept", "reject", "edit-accept", "ask"]
LET_IT_LAPSE = """
from django.contrib.sessions.models import Session
from identity.sessions import SessionStore
for row in Session.objects.all():
    row.session_data = SessionStore().encode(SessionStore().decode(row.session_data) | {"confirmed": ["password", 0]})
    row.save()
"""


@pytest.fixture
def ask(api):
    def ask(first=None):
        define(first or gate("gate", confirmIdentity=True, actions=ACTIONS, artifactData={"iban": "DE01"}))
        run = api.service.start("w")
        gate_id = Gate.objects.get(run_id=run.rpartition("/")[2]).pk
        return SimpleNamespace(run=run, id=gate_id, page=f"/inbox/{gate_id}/")

    return ask


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        monkeypatch.setattr(confirmation, "time", SimpleNamespace(time=lambda: time.time() + seconds))

    return wait


def confirmed_by():
    return [json.loads(vote.record).get("confirmedBy") for vote in Vote.objects.order_by("pk")]


def test_a_key_can_ask_but_neither_vote_nor_answer(api, ask):
    run = ask().run
    for action in ("accept", "reject"):
        assert refusal(api.clerk.vote(run, action)) == (403, "forbidden", "key_cannot_confirm")
    assert api.clerk.vote(run, "ask", question="Why?").status_code == 200
    questions = [{"id": "q", "question": "Which?"}]
    run = ask(node("gate", "clarificationGate", questions=questions, confirmIdentity=True, **FINANCE)).run
    assert refusal(api.clerk.resolve(run, {"answers": {"q": "This"}})) == (403, "forbidden", "key_cannot_confirm")
    assert confirmed_by() == []


def test_a_sign_in_counts_for_five_minutes_and_only_where_it_is_needed(cast, ask, wait):
    browser = sign_in(cast.clerk.email)
    wait(290)
    browser.post(ask().page, APPROVE)
    wait(301)
    assert "/confirm/" in browser.post(ask().page, APPROVE).url
    browser.post(ask(gate("gate")).page, APPROVE)
    assert confirmed_by() == ["password", None]


def test_the_confirmation_leads_back_to_what_was_typed(cast, ask, client_for):
    browser, item = client_for(cast.clerk), ask()
    edit = APPROVE | {"action": "edit-accept", "as_json": "1"}
    field = browser.get(item.page, {"edit": "json"}).context["form"].controls[0].name
    edit[field] = '{"iban": "DE02"}'
    there = browser.post(item.page, edit).url
    gave_up = browser.get(browser.get(there).context["back"]).text
    assert all(text in gave_up for text in ("Nothing is decided.", "DE02", APPROVE["comment"]))
    assert browser.post(there, {"password": "wrong"}).status_code == 200
    assert browser.post(item.page, edit).url.startswith("/accounts/")
    there = browser.post(item.page, edit).url
    back = browser.post(there, {"password": PASSWORD}, follow=True).text
    assert all(text in back for text in ("You are confirmed", "DE02", APPROVE["comment"]))
    assert (confirmed_by(), Gate.objects.get().version) == ([], 1)
    browser.post(item.page, edit)
    assert confirmed_by() == ["password"]
    assert not browser.session["held"]


def test_by_a_code(cast, ask, wait):
    browser = sign_in(cast.clerk.email)
    browser.post("/accounts/password/confirm/", {"password": PASSWORD})
    app = TOTP(base64.b32decode(browser.get("/accounts/two-step/on/").context["form"].secret), 6, SHA1(), 30)
    browser.post("/accounts/two-step/on/", {"code": app.generate(time.time()).decode()})
    browser.post("/accounts/password/confirm/", {"code": app.generate(time.time() + 30).decode()})
    browser.post(ask().page, APPROVE)
    assert confirmed_by() == ["code"]


def test_a_bulk_decision_confirms_once(cast, ask, client_for, wait, monkeypatch):
    monkeypatch.setattr("inbox.lists.bulk.AT_ONCE", 0)
    browser, items = client_for(cast.clerk), [ask(gate("gate")), ask(), ask()]
    page = select(browser, [item.id for item in items])
    there = confirm_all(browser, page, comment="All checked").redirect_chain[-1][0]
    back = browser.post(there, {"password": PASSWORD}, follow=True)
    assert (confirmed_by(), "All checked</textarea>" in back.text) == ([], True)
    confirm_all(browser, back, comment="All checked")
    wait(600)  # a long one outlasts the five minutes
    run_jobs()
    assert sorted(confirmed_by(), key=str) == [None, "password", "password"]


def test_by_saml_only_as_oneself_and_afresh(cast, ask, provider, settings):
    def confirm(**assertion):
        request_id = idp.begin(browser, provider, start="confirm/")
        idp.deliver(browser, provider, idp.response(provider, request_id, **assertion))
        browser.post(page, APPROVE)
        return confirmed_by()

    def long_ago(xml):
        return re.sub(r'AuthnInstant="[^"]+"', f'AuthnInstant="{idp._at(-600)}"', xml)

    settings.INBOX_PASSWORD_SIGN_IN = False
    Identity.objects.create(provider=provider, key="clerk", account=cast.clerk, email=cast.clerk.email)
    browser, page = Client(), ask().page
    idp.sign_in(browser, provider, key="clerk", before=long_ago)
    there = browser.post(page, APPROVE).url
    assert "Confirm with Corp" in browser.get(there).text
    assert browser.post(there, {"password": PASSWORD}).status_code == 200
    assert confirm(key="clerk", before=long_ago) == confirm(key="another") == []
    assert confirm(key="clerk") == ["sso"]


def test_by_openid_connect(cast, ask, client_for, issuer):
    asked = []
    Identity.objects.create(provider=Provider.objects.get(), key="u1", account=cast.clerk, email=cast.clerk.email)
    browser = client_for(cast.clerk)
    browser.get(way_back(browser, issuer, lambda url: asked.append(url) or url, start="confirm/"))
    browser.post(ask().page, APPROVE)
    assert confirmed_by() == ["sso"]
    assert "prompt=login&max_age=0" in asked[0]


def test_by_a_passkey_in_a_browser(office, site):
    site.load("w", json.dumps({"id": "w", "nodes": [gate("gate", confirmIdentity=True, title="Pay the supplier")]}))
    run = office.start("w")
    page = office.sign_in("clerk")
    plug_in(page)
    add_passkey(office, page)
    site.manage("shell", "-c", LET_IT_LAPSE)
    page.goto(f"{office.url}/inbox/")
    page.get_by_role("link", name="Pay the supplier").click()
    page.locator("textarea[name=comment]").fill("Checked against the order")
    page.locator("button[value=accept]").click()
    expect(page.get_by_role("heading", name="Confirm that it is you")).to_be_visible()
    page.get_by_label("Password").fill("not the password")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Incorrect password")).to_be_visible()
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.locator("textarea[name=comment]")).to_have_value("Checked against the order")
    page.locator("button[value=accept]").click()
    eventually(lambda: office.status(run) == "completed")
    assert json.loads(site.sql("SELECT record FROM runs_vote")[0][0])["confirmedBy"] == "passkey"
