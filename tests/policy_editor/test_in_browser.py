"""From an empty install to a working authority matrix, with the browser alone."""

from playwright.sync_api import expect

from tests.admin.test_in_browser import PHONE, go, pick, press, says
from tests.cast import PASSWORD
from tests.pages.axe import violations
from tests.pages.browsing import Office

PEOPLE = """email,name,manager
admin@example.com,Buyer,lead@example.com
lead@example.com,Team Lead,
owner@example.com,Head of Operations,
controller@example.com,Financial Controller,
cfo@example.com,Chief Financial Officer,
lawyer@example.com,Counsel,
books@example.com,Bookkeeper,
"""


def settled(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0, timeout=15_000)


def click(page, name):
    page.get_by_role("main").get_by_role("button", name=name).first.click()
    settled(page)


def fits_a_phone_and_passes_axe(page):
    wide = page.viewport_size
    assert violations(page) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(wide)


def test_a_new_admin_has_the_matrix_working(site, browser):
    site.env |= {"DJANGO_SUPERUSER_PASSWORD": PASSWORD, "INBOX_BASE_URL": site.url}
    site.manage("createsuperuser", "--noinput", "--email", "admin@example.com")
    site.start()
    site.keys = {}
    office = Office(site, browser)
    page = office.sign_in("admin")
    page.get_by_role("link", name="Admin", exact=True).click()
    go(page, "Import people")
    page.locator("[type=file]").set_input_files({"name": "people.csv", "mimeType": "", "buffer": PEOPLE.encode()})
    press(page, "Preview")
    page.get_by_role("button", name="Apply").first.click()
    says(page, "The file was imported.")

    go(page, "Policies")
    click(page, "Supplier invoice")
    says(page, "There is no role Controller yet.")
    for ref, name in (
        ("role:controller", "Financial Controller"),
        ("role:cfo", "Chief Financial Officer"),
        ("group:legal", "Counsel"),
        ("group:finance", "Bookkeeper"),
    ):
        pick(page, f"People for {ref}", name)
        click(page, f"Add them to {ref}")
        says(page, f"now has {name}")
    page.get_by_role("link", name="Add the table").click()
    page.get_by_label("Or type the rows").fill("code,name,owner\nOPS,Operations,owner@example.com")
    press(page, "Preview")
    press(page, "Store the table")
    go(page, "Policies", "Go on with it")

    # The sentence and the trial follow each key, and take neither the focus nor what is typed.
    page.get_by_label("Cost centre", exact=True).select_option("OPS")
    page.locator("#trial").get_by_label("Amount").fill("15000")
    expect(page.locator("#chain")).to_contain_text("Financial Controller")
    click(page, "Controller If Total")
    threshold = page.get_by_label("Value", exact=True)
    threshold.fill("20")
    says(page, "If Total is over 20 EUR")
    page.keyboard.type(",000", delay=200)
    says(page, "If Total is over 20,000 EUR, the Controller approves within 2 working days.")
    expect(page.locator("#chain")).not_to_contain_text("Financial Controller")
    threshold.fill("10000")
    settled(page)
    threshold.press("Enter")
    expect(threshold).to_have_count(0)

    page.get_by_text("Add a field").click()
    click(page, "Yes or no")
    page.keyboard.type("New supplier")
    click(page, "Add a step")
    pick(page, "Approvers", "Bookkeeper")
    click(page, "Add a condition")
    page.get_by_label("Field", exact=True).select_option(label="New supplier")
    says(page, "If New supplier is yes, Bookkeeper approves.")
    click(page, "Or…")
    click(page, "Done")
    says(page, "Fill this in, or remove the condition.")
    fits_a_phone_and_passes_axe(page)
    page.get_by_role("button", name="Remove this condition").last.click()
    settled(page)
    click(page, "Check and save")
    says(page, "Every group, role and table that it names has somebody.")
    press(page, "Save")
    says(page, "Saved.")

    page.get_by_role("link", name="New request").first.click()
    page.get_by_role("link", name="Supplier invoice").click()
    page.get_by_label("Supplier", exact=True).fill("Example Ltd")
    page.get_by_label("Invoice number").fill("42")
    page.get_by_label("Amount").fill("120000")
    page.get_by_label("Cost centre").select_option("OPS")
    page.get_by_label("New supplier").select_option("No")
    page.get_by_role("button", name="Send").click()
    says(page, "Invoice 42 from Example Ltd")
    page.goto(f"{site.url}/admin/")
    for name in ("Team Lead", "Head of Operations", "Financial Controller", "Chief Financial Officer", "Counsel"):
        go(page, "People", name, "Invite")
        press(page, "Make link")
        approver = office.visitor()
        approver.goto(page.locator("#secret").inner_text())
        for box in approver.locator("[type=password]").all():
            box.fill(PASSWORD)
        approver.keyboard.press("Enter")
        approver.goto(site.url + approver.get_by_role("link", name="Invoice 42").get_attribute("href"))
        approver.get_by_role("button", name="Approve", exact=True).click()
        expect(approver.get_by_text("You approved").first).to_be_visible(timeout=15_000)
        approver.close()
    assert site.sql("SELECT outcome FROM runs_request") == [("approved",)]

    page.goto(f"{site.url}/admin/policy/invoice/edit/")
    page.get_by_role("button", name="Remove Budget").dblclick(delay=100)
    says(page, "Budget is removed.")
    click(page, "Check and save")
    says(page, "1 of the last 1 would go another way.")
    says(page, "Skips Budget (Head of Operations)")
    fits_a_phone_and_passes_axe(page)
    press(page, "Save")
    page.get_by_role("link", name="Versions").click()
    says(page, "Removed")
    assert not office.errors
