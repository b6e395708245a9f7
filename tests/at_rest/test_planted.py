"""A secret of every kind, on a real server: none can be read from outside, and all outlive a change of SECRET_KEY."""

import hmac
import secrets
from pathlib import Path

import pytest
import requests

from identity import encryption
from tests.at_rest.copies import leaks, rows_of
from tests.live import Site, eventually
from tests.receiver import Receiver
from tests.upgrade.clients import PASSWORD, Browser, Program, Repeatable, authenticator_code

WORKFLOWS = Path(__file__).parents[1] / "upgrade" / "workflows"
SLIPS = ["planted-slip-one", "planted-slip-two", "planted-slip-three"]
OLD_KEY, NEW_KEY, METRICS_TOKEN = (secrets.token_hex(32) for _ in range(3))
SET_UP = """
from django.core.management import call_command
from identity import actions
from identity.audit import keys
from identity.models import Account, Group
from identity.sso.models import Provider
from inbox.notifications import chat
keys.private_key()
call_command("load_workflows", {payslip!r}, {payroll!r}, {pay!r})
chat.set_address(actor=None, group=Group.objects.get(key="finance"), address="mmost://{host}/plantedchattoken")
Provider.objects.create(key="corp", label="Corp", protocol="oidc", issuer="x", client_secret="planted-oidc")
scopes = ["runs:create", "runs:read", "webhooks:manage"]
print(actions.issue_key(actor=None, owner=Account.objects.get(service_name="billing"), scopes=scopes)[1])
"""
READ_BACK = """
from allauth.mfa.models import Authenticator
from identity.sso.models import Provider
print(Provider.objects.get().client_secret, Authenticator.objects.get(type="recovery_codes").wrap().generate_codes()[0])
from identity.encryption import decrypt
print(decrypt(Authenticator.objects.get(type="recovery_codes").data["seed"]))
"""


@pytest.fixture
def office(tmp_path):
    with Receiver() as outside, Site(tmp_path) as site:
        site.staff()
        (tmp_path / "data" / "secret-key").write_text(OLD_KEY)
        site.sql("DELETE FROM proof_signingkey")  # the cast's, under the secret that was just replaced
        site.env |= {
            "INBOX_EGRESS_ALLOW": outside.host,
            "INBOX_SECRET_PAYROLL_URL": f"{outside.url}/payroll",
            "INBOX_SECRET_BANK_URL": f"{outside.url}/bank",
            "INBOX_SECRET_BANK_TOKEN": "planted-bank-token",
            "INBOX_METRICS_TOKEN": METRICS_TOKEN,
            "INBOX_LOG_REQUESTS": "true",
        }
        files = {name: str(WORKFLOWS / f"{name}.yaml") for name in ("payslip", "payroll", "pay")}
        key = site.manage("shell", "-v0", "-c", SET_UP.format(host=outside.host, **files)).split()[-1]
        site.start()
        yield site, outside, Program(site.url, key)


def test_no_secret_can_be_read_and_all_outlive_a_rotation(office, settings):
    site, outside, service = office
    clerk = Program(site.url, site.keys["clerk"])

    def sent_to(path):
        return [sent for sent in outside.requests if sent.path == path]

    def approve_next_slip():
        [item] = eventually(lambda: service.items(payroll, "pending"))
        clerk.vote(item["runId"])

    browser = Browser(site.url).sign_in("clerk")
    seed = browser.open("/accounts/two-step/on/").submit(password=PASSWORD).page.findtext(".//code")
    assert not leaks(site, {"the seed during set-up": seed})
    recovery_code = browser.submit(code=authenticator_code(seed)).page.findtext(".//pre").split()[0]
    mistyped = Browser(site.url).open("/accounts/login/").session
    form = {"login": "planted@example.com", "password": "planted", "csrfmiddlewaretoken": mistyped.cookies["csrftoken"]}
    assert "do not match" in mistyped.post(f"{site.url}/accounts/login/", form).text
    hook = {"url": f"{outside.url}/planted-hook", "events": ["run.completed"], "secret": "planted-signing-secret"}
    registered = Repeatable(service, "POST", "/webhooks", hook)

    paid = service.start("pay", {"iban": "planted-iban"})
    eventually(lambda: sent_to("/hooks/plantedchattoken"))
    clerk.vote(paid)
    service.wait_for("completed", paid)
    eventually(lambda: sent_to("/planted-hook"))

    outside.replies = [(503, {})] * 1000  # so that the callback's job stays
    inputs = {"slips": SLIPS, "whistleblower": "outsider@example.com"}
    create = {"workflowId": "payroll", "inputs": inputs, "callbackUrl": f"{outside.url}/planted-callback"}
    created = Repeatable(service, "POST", "/runs", create)
    payroll = created.first.json()["runId"]
    approve_next_slip()  # one slip has now reported, one waits, and one is queued
    eventually(lambda: sent_to("/planted-callback"))

    *_, recovery_seed = site.manage("shell", "-v0", "-c", READ_BACK).split()
    planted = {
        "anything planted": "planted",
        "authenticator seed": seed,
        "recovery seed": recovery_seed,
        "recovery code": recovery_code,
        "session key": browser.session.cookies["sessionid"],
        "API key": service.key,
        "password": PASSWORD,
        "interrupt token": sent_to("/planted-callback")[0].json()["token"],
        "SECRET_KEY": OLD_KEY,
    }
    metrics = requests.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).text
    assert "inbox_jobs_due" in metrics and "/webhooks" in site.log()
    assert leaks(site, planted, log=site.log(), metrics=metrics) == set()
    assert ("title", "files") in leaks(site, {"title": "Pay a salary"})  # the search does find what is there
    assert not site.sql("SELECT * FROM runs_pinnedref WHERE email = 'outsider@example.com'")
    [(stored_key,)] = site.sql("SELECT session_key FROM django_session")
    assert "/accounts/login/" in requests.get(f"{site.url}/inbox/", cookies={"sessionid": stored_key}).url

    site.kill()
    site.env |= {"SECRET_KEY": NEW_KEY, "SECRET_KEY_FALLBACKS": OLD_KEY}
    too_soon = site.env | {"SECRET_KEY_FALLBACKS": ""}
    site.start()
    assert browser.is_signed_in()
    assert [call.send().headers["OpenWOP-Idempotent-Replay"] for call in (registered, created)] == ["true", "true"]
    refused = site.run("migrate", **too_soon)
    assert "until rotate_secrets has run" in refused.stderr
    assert "No stored secret needs a fallback" in site.manage("rotate_secrets")

    # Whichever table they are in, so that a column which the command does not know is noticed.
    settings.SECRET_KEY = NEW_KEY
    stored = [token for text in rows_of(site).values() for token in encryption.CIPHERTEXT.findall(text)]
    assert len([encryption.decrypt(token) for token in stored]) > 20

    site.kill()
    site.env, outside.replies, outside.requests = too_soon, [], []
    site.start()
    approve_next_slip()
    eventually(lambda: sent_to("/planted-callback"))
    approve_next_slip()
    assert service.wait_for("completed", payroll)["variables"]["last"] == "[redacted]"
    results = [f"{slip} planted-default" for slip in SLIPS]
    assert sent_to("/payroll")[0].json() == {"paid": results, "last": results[-1]}
    delivery = eventually(lambda: sent_to("/planted-hook"))[0]
    signed = f"{delivery.headers['OpenWOP-Timestamp']}.".encode() + delivery.body
    assert delivery.headers["OpenWOP-Signature"].endswith(
        hmac.digest(b"planted-signing-secret", signed, "sha256").hex()
    )
    assert Browser(site.url).sign_in("clerk").submit(code=authenticator_code(seed, steps_ahead=1)).is_signed_in()
    assert site.manage("shell", "-v0", "-c", READ_BACK).split()[:2] == ["planted-oidc", recovery_code]
    assert leaks(site, planted, log=site.log()) == set()
    assert "Traceback" not in site.log()
