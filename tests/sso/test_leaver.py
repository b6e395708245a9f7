"""From joining to leaving, with a real server, a real browser and an identity provider that is not ours."""

import os

import pytest
import requests
from playwright.sync_api import expect

from tests.sso import simplesamlphp

pytestmark = pytest.mark.skipif(
    "SIMPLESAMLPHP_DIR" not in os.environ and not simplesamlphp.FOLDER.exists(), reason="needs SimpleSAMLphp"
)

SET_UP = """
from datetime import timedelta
from django.utils import timezone
from identity import actions, cover
from identity.models import Account
buyer, controller = (Account.objects.get(email=f"{job}@example.com") for job in ("buyer", "controller"))
now = timezone.now()
cover.arrange(actor=controller, absent=controller, deputy=buyer, starts_at=now, ends_at=now + timedelta(days=1))
print(actions.issue_key(actor=None, owner=buyer)[1])
"""
CONNECT = """
from identity.scim import connections
from identity.sso.models import Provider
print(connections.create(actor=None, provider=Provider.objects.get())[1])
"""


@pytest.fixture
def idp(site, tmp_path):
    users = {"buyer:secret": {"id": ["9f1c-77"], "email": ["buyer@example.com"]}}
    with simplesamlphp.running(tmp_path / "idp", ours=f"{site.url}/accounts/sso/corp/", users=users) as url:
        yield url


def test_a_person_joins_approves_and_leaves(site, idp, browser):
    def call(secret, method, path, body=None):
        headers = {"Authorization": f"Bearer {secret}"}
        return requests.request(method, site.url + path, json=body, headers=headers, timeout=20)

    def new_page(**options):
        return browser.new_context(base_url=site.url, **options).new_page()

    def shell(code):
        return site.manage("shell", "-v0", "-c", code)

    def through_the_idp():
        page = new_page()
        page.goto("/inbox/")
        page.get_by_role("link", name="Continue with Corp").click()
        page.locator("#username").fill("buyer")
        page.locator("#password").fill("secret")
        page.locator("#password").press("Enter")
        page.wait_for_url(f"{site.url}/**")
        return page

    def ask(title, **approvers):
        request = {"workflowId": "approval", "inputs": {"title": title, **approvers}}
        return "/runs/" + call(keys["service"], "POST", "/runs", request).json()["runId"].replace("/", "~2F")

    def vote(secret, run):
        return call(secret, "POST", f"{run}/interrupts/gate", {"resumeValue": {"action": "accept"}}).status_code

    def set_active(active):
        change = {"op": "Replace", "path": "active", "value": str(active)}
        patch = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": [change]}
        call(scim, "PATCH", f"/scim/v2/Users/{user_id}", patch).raise_for_status()

    site.env["INBOX_BASE_URL"] = site.url
    keys = site.staff()
    site.start()
    admin = new_page()
    admin.goto(site.manage("recover_admin", "admin@example.com"))
    admin.get_by_role("button", name="Sign in").click()
    admin.goto("/admin/sso/provider/add/")
    admin.locator("#id_label").fill("Corp")
    admin.locator("#id_key").fill("corp")
    admin.locator("#id_metadata").fill(requests.get(f"{idp}/saml2/idp/metadata.php", timeout=20).text)
    admin.get_by_role("button", name="Add", exact=True).click()
    admin.wait_for_url("**/change/")
    scim = shell(CONNECT)
    expect(through_the_idp().get_by_role("alert")).to_contain_text("has not set you up")

    core = "urn:ietf:params:scim:schemas:core:2.0"
    user = {"schemas": [f"{core}:User"], "userName": "buyer@example.com", "externalId": "9f1c-77", "active": True}
    user_id = call(scim, "POST", "/scim/v2/Users", user).json()["id"]
    group = {"schemas": [f"{core}:Group"], "displayName": "Buyers", "members": [{"value": user_id}]}
    call(scim, "POST", "/scim/v2/Groups", group).raise_for_status()
    key = shell(SET_UP)
    first = ask("Order paper", approverGroupRefs=["group:buyers"])
    page = through_the_idp()
    page.get_by_role("link", name="Order paper").click()
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Approve", exact=False).locator("visible=true").last.click()
    assert call(keys["service"], "GET", first).json()["status"] == "completed"
    second = ask("Order toner", approverGroupRefs=["group:buyers"])
    covered = ask("Sign the accounts", approverRoleRefs=["role:controller"])
    assert len(call(key, "GET", "/api/approvals").json()["results"]) == 2
    old_cookies = page.context.storage_state()

    set_active(False)
    page.goto("/inbox/")
    assert "/accounts/login/" in page.url
    assert vote(key, second) == vote(key, covered) == 401
    expect(through_the_idp().get_by_role("alert")).to_contain_text("deactivated")
    assert call(keys["service"], "GET", first).json()["status"] == "completed"

    set_active(True)
    old = new_page(storage_state=old_cookies)
    old.goto("/inbox/")
    assert "/accounts/login/" in old.url
    assert vote(key, second) == 401
    back = through_the_idp()
    expect(back.get_by_role("link", name="Order toner")).to_be_visible()
    expect(back.get_by_role("link", name="Sign the accounts")).to_have_count(0)
    assert vote(site.manage("create_key", "buyer@example.com").split()[-1], covered) in (403, 404)
