"""An admin's day, in a real browser."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.admin.test_failed_calls import PAY
from tests.cast import PASSWORD
from tests.live import Site, eventually
from tests.pages.axe import violations
from tests.pages.browsing import Office
from tests.receiver import Receiver

PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def own_site(tmp_path_factory):
    """These tests change its people, each its own."""
    with Receiver() as receiver, Site(tmp_path_factory.mktemp("admin"), INBOX_EGRESS_ALLOW=receiver.host) as site:
        site.receiver = receiver
        site.staff()
        site.env["INBOX_BASE_URL"] = site.url
        site.start()
        yield site


@pytest.fixture
def office(own_site, browser):
    office = Office(own_site, browser)
    yield office
    assert not office.errors


@pytest.fixture
def page(office):
    page = office.sign_in("admin")
    page.get_by_role("link", name="Admin", exact=True).click()
    return page


def go(page, *names):
    page.get_by_role("navigation", name="Admin").get_by_role("link", name=names[0], exact=True).click()
    for name in names[1:]:
        page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    """A form is sent only after its sign-in is checked, so the click alone does not wait for the answer."""
    with page.expect_navigation():
        page.get_by_role("main").get_by_role("button", name=name, exact=True).click()


def pick(page, label, name):
    page.get_by_role("combobox", name=label).fill(name)
    page.get_by_role("option", name=name).first.click()


def says(page, words):
    expect(page.get_by_role("main")).to_contain_text(words, timeout=15_000)


def test_an_empty_install_leads_to_a_first_approval(site, browser):
    site.env |= {"DJANGO_SUPERUSER_PASSWORD": PASSWORD, "INBOX_BASE_URL": site.url}
    site.skip_migrations()
    site.manage("createsuperuser", "--noinput", "--email", "admin@example.com")
    site.start()
    site.keys = {}
    office = Office(site, browser)
    page = office.sign_in("admin")
    page.goto(f"{site.url}/admin/")
    go(page, "Overview", "Add a person")
    page.get_by_label("Email").fill("clerk@example.com")
    press(page, "Add")
    press(page, "Make link")
    link = page.locator("#secret").inner_text()
    go(page, "Overview", "Add a group")
    page.get_by_label("Name").fill("Accounts Payable")
    press(page, "Add")
    says(page, "group:accounts-payable")
    pick(page, "By name", "clerk")
    press(page, "Add")
    go(page, "Overview", "New request")
    page.get_by_label("Title").fill("A first chair")
    pick(page, "Approvers", "Accounts Payable")
    page.get_by_role("button", name="Send").click()

    clerk = office.visitor()
    clerk.goto(link)
    for box in clerk.locator("[type=password]").all():
        box.fill(PASSWORD)
    clerk.keyboard.press("Enter")
    clerk.goto(site.url + clerk.get_by_role("link", name="A first chair").get_attribute("href"))
    page.goto(f"{site.url}/admin/")
    expect(page.get_by_text("Done", exact=True)).to_have_count(3)
    clerk.get_by_role("button", name="Approve", exact=True).click()
    expect(clerk.get_by_text("You approved").first).to_be_visible(timeout=15_000)
    page.reload()
    expect(page.get_by_text("First steps")).to_have_count(0)
    assert not office.errors


def test_people_are_pasted_into_a_group_and_moved_by_keyboard(page, own_site):
    for name in ("Sales", "Legal"):
        go(page, "Groups", "Add group")
        page.get_by_label("Name").fill(name)
        press(page, "Add")
    page.get_by_label("Or paste a list").fill("analyst@example.com\ntreasurer@example.com\nRequester")
    press(page, "Add")
    says(page, "3 active")
    page.get_by_role("searchbox").fill("analyst@example.com treasurer@example.com")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row")).to_have_count(3)
    page.get_by_label("Select this page").press("Space")
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.get_by_role("combobox", name="Move to").fill("sal")
    page.keyboard.press("Enter")
    expect(page.locator(".picked")).to_contain_text("Sales")
    page.keyboard.press("Enter")
    says(page, "Moved: 2.")
    says(page, "1 active")


def test_a_leaver_gets_a_successor_and_anothers_stuck_requests_are_reassigned(page, office):
    office.start("approval", title="For the clerk", approversList=["clerk@example.com"])
    for number in range(2):
        office.start("approval", title=f"Contract {number}", approversList=["controller@example.com"])
    go(page, "People", "Clerk", "Deactivate")
    says(page, "1 open request would be stuck")
    pick(page, "Successor", "Outsider")
    press(page, "Deactivate")
    says(page, "Deactivated.")
    go(page, "People", "Outsider", "1 is addressed to them")
    says(page, "For the clerk")

    go(page, "People", "Controller", "Deactivate")
    press(page, "Deactivate")
    go(page, "Overview")
    page.get_by_role("link", name="Stuck 2").click()
    says(page, "Controller was deactivated.")
    pick(page, "Waiting for", "Controller (deactivated)")
    expect(page.get_by_role("list", name="Filters").get_by_role("link")).to_have_count(2)
    page.get_by_label("Select this page").check()
    press(page, "Reassign")
    pick(page, "Ask these instead", "Finance")
    page.get_by_label("Reason").fill("Left")
    press(page, "Reassign")
    says(page, "Reassigned: 2.")
    go(page, "Overview")
    expect(page.get_by_role("link", name="Stuck 0")).to_be_visible()


def test_an_older_tab_undoes_nothing_and_a_warning_keeps_the_form(page, office):
    office.start("approval", title="Audit fee", approverGroupRefs=["finance"], requestedBy="requester@example.com")
    go(page, "People", "Analyst")
    newer = office.sign_in("admin")
    newer.goto(page.url)
    newer.get_by_label("Name").fill("Senior Analyst")
    press(newer, "Save")
    pick(page, "Manager", "Treasurer")
    press(page, "Save")
    expect(page.get_by_label("Name")).to_have_value("Senior Analyst")
    expect(page.locator(".picked").first).to_contain_text("Treasurer")

    pick(page, "Roles", "Auditor")
    press(page, "Save")
    office.start("approval", title="Ledger", approverRoleRefs=["auditor"])
    page.get_by_role("button", name="Remove Auditor").click()
    page.get_by_label("Name").fill("Typed with care")
    press(page, "Save")
    says(page, "1 open request would be stuck")
    expect(page.get_by_label("Name")).to_have_value("Typed with care")
    page.get_by_role("link", name="Discard my changes").click()
    expect(page.get_by_label("Name")).to_have_value("Senior Analyst")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_double_click_and_a_reload_make_one_key_whose_request_works(office, own_site, scripts):
    page, label = office.sign_in("admin", java_script_enabled=scripts), f"twice-{scripts}"
    page.goto(f"{office.url}/admin/identity/apikey/add/?owner=service:billing")
    page.get_by_label("Label").fill(label)
    page.get_by_role("button", name="Issue a key").dblclick()
    secret = page.locator("#secret").inner_text(timeout=15_000)
    page.reload()
    assert page.locator("#secret").inner_text() == secret
    assert own_site.sql(f"SELECT prefix FROM identity_apikey WHERE label = '{label}'") == [(secret[:12],)]
    command = page.locator("#command").inner_text()
    assert command.startswith(f"curl {own_site.url}/")
    tried = subprocess.run(command, shell=True, capture_output=True, text=True, env={"PATH": own_site.env["PATH"]})
    assert '"outcome":"pending"' in tried.stdout

    page.get_by_role("link", name="Done").click()
    page.get_by_role("link", name="Rotate").click()
    press(page, "Rotate")
    assert page.locator("#secret").inner_text(timeout=15_000) != secret


def test_a_failed_payment_is_retried_and_its_workflow_switched_off(page, office, own_site):
    def status():
        return own_site.call("service", "GET", f"/api/requests/{run_id[-32:]}")["execution"]["status"]

    own_site.receiver.replies.append((403, {}))
    own_site.load("pay", PAY % {"url": own_site.receiver.url, "more": ""})
    office.vote("requester", run_id := office.start("pay"))
    eventually(lambda: status() == "failed")
    go(page, "Overview")
    page.get_by_role("link", name="Failed calls 1").click()
    page.get_by_role("link", name="Pay it").click()
    says(page, "did not accept our credentials")
    press(page, "Retry")
    eventually(lambda: status() == "completed")
    assert len({each.headers["Idempotency-Key"] for each in own_site.receiver.requests[:2]}) == 1

    go(page, "Workflows", "Pay the invoice")
    page.get_by_label("Switch it off").check()
    press(page, "Save")
    says(page, "Switched off")


def test_only_the_chosen_protocols_fields_are_shown(page):
    go(page, "Identity providers", "Add identity provider")
    expect(page.get_by_label("Metadata XML")).to_be_visible()
    expect(page.get_by_label("Client secret")).to_be_hidden()
    page.get_by_label("Protocol").select_option("oidc")
    expect(page.get_by_label("Metadata XML")).to_be_hidden()
    expect(page.get_by_label("Client secret")).to_be_visible()


def test_every_page_fits_a_phone_and_passes_axe(page, office):
    office.ask("A request with a rather long title, " * 3)
    menu = page.get_by_role("navigation", name="Admin").get_by_role("link").evaluate_all("all => all.map(a => a.href)")
    found = []
    page.set_viewport_size(PHONE)
    lists = [address for address in menu if "/admin/" in address]
    for address in (waiting := list(lists)):
        page.goto(address)
        if address in lists:
            further = page.locator("main .first a").or_(page.locator("main .admin-heading .primary"))
            waiting += [each for each in further.evaluate_all("all => all.slice(0, 2).map(a => a.href)") if each]
        if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
            found.append((address, "too wide"))
        found += [(address, *each) for each in violations(page)]
    assert len(waiting) > 30
    assert found == []
