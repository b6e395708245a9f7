"""Line items, their total and the chain, as they are typed."""

import pytest
from playwright.sync_api import expect

from tests.pages.axe import violations
from tests.pages.browsing import office  # noqa: F401

TRIP = """
policy: trip
startableBy: [outsider@example.com]
fields:
  lines: {type: rows, max: 3, fields: {what: {type: text}, amount: {type: money, currency: EUR}}}
  total: {type: money, currency: EUR, sumOf: lines.amount}
steps:
  - {name: Finance, by: "group:finance"}
  - {name: Control, by: "role:controller", when: {total: {over: 500}}}
"""


@pytest.mark.slow
def test_rows_are_added_and_removed_and_the_total_and_the_chain_follow(office, shared_site):  # noqa: F811
    shared_site.load("trip", TRIP)
    page = office.sign_in("outsider")
    page.goto(f"{office.url}/inbox/new/?workflow=trip")
    for row, amount in enumerate(["20,10", "999", "60"]):
        if row:
            page.get_by_role("button", name="Add a row").click()
        page.get_by_label("What").nth(row).fill(f"Item {row}")
        page.get_by_label("Amount", exact=True).nth(row).fill(amount)
    expect(page.get_by_role("button", name="Add a row")).to_be_disabled()
    expect(page.locator("#route-preview")).to_contain_text("Because Total is over 500 EUR")
    page.get_by_label("Remove this row").nth(1).dblclick(delay=60)  # which removes one
    expect(page.get_by_label("Total")).to_have_text("80.10 EUR")
    expect(page.locator("#route-preview")).not_to_contain_text("Control")
    assert violations(page) == []
    page.get_by_role("button", name="Send request").click()
    expect(page.locator("#pane")).to_contain_text("Item 2")
    expect(page.locator("#pane")).not_to_contain_text("Item 1")
