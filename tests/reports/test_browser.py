"""An auditor goes from a report to its rows to a file, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.pages.axe import WCAG, violations
from tests.pages.browsing import Office, browser, chromium  # noqa: F401
from tests.reports.conftest import money


@pytest.mark.parametrize("width", [1280, 390])
def test_from_a_chart_to_its_rows_to_a_spreadsheet(site, browser, width):  # noqa: F811
    site.staff()  # a server of its own, since the register would show what other tests left
    site.start()
    office = Office(site, browser)
    for title, value, action in [
        ("Laptops for the design team", "12400.00", "accept"),
        ("Chairs", "980", "reject"),
    ]:
        office.vote("clerk", office.ask(title, amount=money(value), requestedBy="requester@example.com"), action)
    office.ask("Rent", amount=money("3100", "USD"))
    page = office.sign_in("admin", viewport={"width": width, "height": 800})

    def check():
        page.wait_for_load_state()
        assert violations(page, WCAG) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.get_by_role("link", name="Audit", exact=True).click()
    check()
    page.get_by_role("link", name="Exceptions").click()
    check()
    page.goto(f"{office.url}/inbox/reports/")
    check()
    page.locator("a[href*='outcome=rejected']").click()
    expect(page.get_by_role("link", name="Chairs")).to_be_visible()
    expect(page.get_by_role("link", name="Laptops")).to_have_count(0)
    for summary in page.locator("main summary").all():
        summary.click()
    check()
    with page.expect_download() as download:
        page.locator("button[value='request.csv']").click()
    assert '"980","EUR"' in download.value.path().read_text()
