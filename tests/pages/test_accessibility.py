"""axe looks at every page outside the admin site, in both themes."""

from playwright.sync_api import expect

from tests.pages.axe import WCAG, violations
from tests.pages.forms import EVERY_ACTION


def test_no_page_breaks_wcag_aa(office):
    found = []

    def check(page):
        page.wait_for_load_state()
        for theme in ("light", "dark"):
            page.emulate_media(color_scheme=theme)
            found.extend((page.url, theme, *each) for each in violations(page, WCAG))

    data = {"payee": "Example Ltd", "urgent": True, "lines": [{"item": "Paper", "total": 90}]}
    usual = {"actions": EVERY_ACTION, "requiredApprovals": 2, "requestedBy": "requester@example.com"}
    run = office.ask("Invoice", description="**Due** soon", artifactData=data, timeoutMs=7_200_000, **usual)
    office.vote("analyst", run, "ask", question="Why?")
    office.vote("analyst", run, "edit-accept", editedArtifactData=data | {"urgent": False})
    office.batch("Payroll", 2)
    gone = office.ask("Rent")

    check(office.visitor())
    page = office.sign_in("clerk")
    office.vote("analyst", gone)
    page.get_by_text("Payroll").click()
    page.get_by_label("Select: Line 0").check()
    expect(page.get_by_text("No longer here")).to_be_visible()
    page.get_by_text("Filter", exact=True).click()
    check(page)
    for button in ("Approve selected", "Approve 1 request"):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        check(page)
    page.goto(f"{office.url}/inbox/")
    page.get_by_role("link", name="Invoice").click()
    expect(page.locator("#pane h1")).to_have_text("Invoice")
    check(page)
    for key in "?a":
        page.keyboard.press(key)
        check(page)
        page.keyboard.press("Escape")
    item = page.url.removeprefix(office.url)
    lists = ["/inbox/?view=decided", "/inbox/?view=info&min=x"]
    others = ["/inbox/new/", "/inbox/new/?workflow=approval", "/inbox/settings/", "/accounts/password/change/", "/no/"]
    for path in [f"{item}?edit", *lists, *others]:
        page.goto(office.url + path)
        check(page)

    phone = office.sign_in("requester", viewport={"width": 360, "height": 740})
    for path in ("/inbox/?view=mine", item):
        phone.goto(office.url + path)
        check(phone)
        assert phone.evaluate("document.documentElement.scrollWidth") == 360

    admin = office.sign_in("admin", viewport={"width": 360, "height": 740})
    for path in ("/inbox/audit/", f"{item.partition('?')[0]}record/"):
        assert admin.goto(office.url + path).ok
        check(admin)
        assert admin.evaluate("document.documentElement.scrollWidth") == 360
    assert not found, "\n".join(map(str, found))


def test_the_check_finds_what_is_there(browser):
    page = browser.new_page()
    page.set_content("<html lang=en><title>A page</title><img src=data:,>")
    assert violations(page, WCAG) == [["image-alt", '<img src="data:,">']]
