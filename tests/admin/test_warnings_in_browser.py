"""What the admin site refuses, warns of and mends, in a real browser."""

import re

import pytest
import requests
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from tests.admin.test_failed_calls import PAY
from tests.admin.test_in_browser import go, press, says
from tests.admin.test_people_impact import TWO_STEPS
from tests.live import Site, eventually
from tests.notifications.mail_server import MailServer, text
from tests.pages.browsing import Office
from tests.receiver import Receiver


@pytest.fixture(scope="module")
def connected_site(tmp_path_factory):
    """For the tests that need mail or a receiver, or that change people."""
    with Receiver() as receiver, Site(tmp_path_factory.mktemp("connected"), INBOX_EGRESS_ALLOW=receiver.host) as site:
        site.receiver, site.mail = receiver, MailServer()
        site.staff()
        site.env |= {"INBOX_BASE_URL": site.url, "EMAIL_URL": f"smtp://127.0.0.1:{site.mail.port}"}
        site.mail.start()
        site.start()
        yield site
        site.mail.stop()


@pytest.fixture
def connected(connected_site, browser):
    office = Office(connected_site, browser)
    yield office
    assert not office.errors


def as_admin(office):
    page = office.sign_in("admin")
    page.goto(f"{office.url}/admin/")
    return page


def upload(page, content):
    go(page, "Import people")
    page.locator("[type=file]").set_input_files({"name": "staff.csv", "mimeType": "text/csv", "buffer": content})
    press(page, "Preview")


def test_a_file_is_refused_with_the_cause_and_a_look_alike_group_too(office):
    page = as_admin(office)
    upload(page, b"email,name,groups,roles\nz@example.com,Doe, Zoe,finance,\n")
    says(page, "Row 2:")
    expect(page.get_by_role("button", name="Apply")).to_have_count(0)
    upload(page, "email,name\ne@example.com,Émile\n".encode("cp1252"))
    says(page, "UTF-8")

    go(page, "Groups", "Add group")
    page.get_by_label("Name").fill("FÍNANCE")
    press(page, "Add")
    says(page, "That would look like Finance in a picker.")
    expect(page.get_by_label("Name")).to_have_value("FÍNANCE")


def test_a_persons_page_leads_to_a_warning_about_later_steps(office, shared_site):
    shared_site.load("two", TWO_STEPS)
    office.start("two")
    page = as_admin(office)
    go(page, "People", "Clerk")
    for fact in ("Accepted: they have a password", "1 is addressed to them", "Added here"):
        says(page, fact)
    go(page, "People", "Controller", "Deactivate")
    says(page, "1 request under way would be stuck at a later step")
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_text("Active", exact=True)).to_be_visible()


def test_a_file_in_any_script_is_imported_and_its_people_are_found_and_counted(connected):
    page = as_admin(connected)
    rows = ["Email Address [Required]\tFirst Name\tLast Name\tGroups"]
    rows += ["jörg@example.com\tJörg\tBauer\tБухгалтерия", "zola@example.com\tÉmile\tZola\tБухгалтерия"]  # noqa: RUF001
    upload(page, "\r\n".join(rows).encode("utf-16"))
    press(page, "Apply additions only")
    says(page, "The file was imported.")
    says(page, "People created: 2")
    go(page, "People")
    page.get_by_role("searchbox").fill("émile")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)
    go(page, "People", "Émile Zola", "Deactivate")
    press(page, "Deactivate")
    go(page, "Groups")
    group = page.get_by_role("row", name="Бухгалтерия")
    expect(group).to_contain_text("group:bukhgalteriya")
    expect(group.get_by_role("cell", name=re.compile(r"\b1$"))).to_be_visible()


def test_a_call_that_waits_out_an_outage_is_tried_now(connected, connected_site):
    site, page = connected_site, as_admin(connected)
    site.receiver.replies.append((503, {}))
    site.load("pay", PAY % {"url": site.receiver.url, "more": "retry: {initialDelayMs: 600000, maxDelayMs: 600000}"})
    connected.vote("clerk", run_id := connected.start("pay"))
    eventually(lambda: site.sql("SELECT 1 FROM runs_event WHERE type = 'node.retried'"))
    go(page, "Overview")
    page.get_by_role("link", name="Failed calls 1").click()
    page.get_by_role("link", name="Pay it").click()
    says(page, "down or overloaded")
    press(page, "Try now")
    eventually(lambda: connected.status(run_id) == "completed")


def test_a_webhook_outlives_a_rotation_and_its_end_is_warned_of(connected, connected_site):
    page = as_admin(connected)
    go(page, "Service accounts", "billing", "Issue a key")
    page.get_by_label("Label").fill("Hooks")
    for choice in ("runs:read", "webhooks:manage", "approval-batch"):
        page.locator(f"[type=checkbox][value='{choice}']").check()
    press(page, "Issue a key")
    connected_site.keys["hooks"] = page.locator("#secret").inner_text()
    hook = {"url": f"{connected_site.receiver.url}/events", "events": ["run.completed"]}
    connected_site.call("hooks", "POST", "/webhooks", json=hook)
    page.get_by_role("link", name="Done").click()
    page.get_by_role("link", name="Rotate").click()
    page.get_by_label("Not at all").check()
    press(page, "Rotate")
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("link", name="approval-batch")).to_be_visible()
    page.get_by_role("link", name="Revoke").click()
    says(page, "1 webhook stops with the key that registered it")

    go(page, "Webhooks")
    expect(page.get_by_role("row", name=connected_site.receiver.host)).to_contain_text("Active")
    page.get_by_label("Select this page").check()
    press(page, "Remove")
    says(page, "The receiver is told of no more events.")
    press(page, "Remove")
    says(page, "Webhooks removed: 1.")


def test_a_provider_is_tested_and_corrected_and_its_directory_keeps_a_group(connected, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    page = as_admin(connected)
    with run_server_in_thread() as provider:
        issuer = f"http://localhost:{provider.server_port}"
        go(page, "Identity providers", "Add identity provider")
        page.get_by_label("Protocol").select_option("oidc")
        typed = {"label": "Corp", "issuer": f"{issuer}/v2", "client_id": "inbox", "client_secret": "for the test"}
        for name, value in (typed | {"allowed_domains": "example.com"}).items():
            page.locator(f"#id_{name}").fill(value)
        page.locator("#id_creates_people").check()
        press(page, "Add")
        page.get_by_role("link", name="Test", exact=True).click()
        says(page, "404")
        page.go_back()
        page.locator("#id_issuer").fill(issuer)
        press(page, "Save")
        page.route(re.compile("^https://"), lambda route: route.abort())  # the mock's page names a stylesheet elsewhere
        page.get_by_role("link", name="Test", exact=True).click()
        page.locator("[name=sub]").first.fill("stranger@example.org")
        page.keyboard.press("Enter")
        says(page, "example.org is not among the allowed domains.")

    page.goto(f"{connected.url}/admin/scim/connection/add/")
    page.get_by_label("Provider").select_option(label="Corp")
    page.get_by_label("Label").fill("Staff")
    page.get_by_role("button", name="Add", exact=True).dblclick()
    secret = page.locator("#secret").inner_text()
    page.reload()
    expect(page.locator("#secret")).to_have_text(secret)
    go(page, "SCIM connections")
    expect(page.get_by_role("link", name="Staff")).to_have_count(1)

    group = {"schemas": ["urn:ietf:params:scim:schemas:core:2.0:Group"], "displayName": "Finance"}
    headers = {"Authorization": f"Bearer {secret}"}
    requests.post(f"{connected.url}/scim/v2/Groups", json=group, headers=headers, timeout=60).raise_for_status()
    go(page, "People", "Outsider")
    page.get_by_role("combobox", name="Groups").fill("fin")
    expect(page.get_by_role("option")).to_have_text([re.compile(r"Finance\s*Group$"), re.compile("Group finance-2")])
    go(page, "Groups")
    page.get_by_role("row", name="group:finance-2").get_by_role("link", name="Finance").click()
    page.get_by_role("link", name="Delete").click()
    says(page, "The directory Staff keeps Finance.")


def test_a_forgotten_password_is_reset_at_a_colleagues_desk(connected, connected_site):
    def link():
        mails = (text(mail) for mail in connected_site.mail.to("treasurer"))
        return next((found[0] for mail in mails if (found := re.search(r"http\S+token=\S+", mail))), None)

    page = connected.visitor()
    page.get_by_role("link", name="Forgotten your password?").click()
    page.get_by_label("Email").fill("treasurer@example.com")
    page.keyboard.press("Enter")
    desk = connected.sign_in("analyst")
    desk.goto(eventually(link))
    says(desk, "This signs out analyst@example.com")
    for box in desk.locator("[type=password]").all():
        box.fill("a tulip in the harbour")
    desk.keyboard.press("Enter")
    expect(desk.get_by_role("banner")).to_contain_text("Treasurer")
    eventually(lambda: "OpenWOP Inbox: Your password was changed" in connected_site.mail.subjects("treasurer"))
