"""Live updates, keys and selections, in a browser."""

import re

from playwright.sync_api import expect


def row(page, title):
    return page.locator("#rows .row").filter(has=page.get_by_text(title, exact=True)).last


def test_news_moves_nothing_and_loses_no_typing(office):
    clerk = office.sign_in("clerk", timezone_id="Asia/Tokyo")
    first = office.ask("First")
    expect(row(clerk, "First")).to_be_visible()  # an empty list has nothing to disturb
    second = office.ask("Second", requiredApprovals=2, actions=["accept", "edit-accept"], artifactData={"total": 1})
    clerk.get_by_role("button", name="1 new").click()
    row(clerk, "Second").get_by_role("link").click()
    comment = clerk.get_by_label("Comment")
    comment.fill("Half a thought")
    place = row(clerk, "Second").bounding_box()

    office.ask("Urgent", timeoutMs=3_600_000)
    office.ask("Later")
    office.vote("analyst", first)
    expect(row(clerk, "First")).to_contain_text("No longer here")
    expect(clerk.get_by_role("button", name="2 new")).to_be_visible()
    expect(clerk).to_have_title(re.compile(r"^\(3\) Second"))
    assert row(clerk, "Second").bounding_box() == place
    expect(comment).to_be_focused()

    office.vote("analyst", second, "edit-accept", editedArtifactData={"total": 7531})
    expect(clerk.get_by_text("has changed since you opened it")).to_be_visible()
    expect(clerk.locator("#pane")).not_to_contain_text("7531")
    clerk.get_by_role("button", name="Show it as it is now").click()
    expect(clerk.locator("#pane")).to_contain_text("7531")
    expect(clerk.locator("#pane")).to_contain_text("JST")

    clerk.get_by_role("button", name="2 new").click()
    expect(clerk.locator("#rows .row-title")).to_have_text(["Urgent", "Second", "Later"])
    clerk.keyboard.press("j")
    expect(clerk.locator("#pane h1")).to_have_text("Later")
    clerk.keyboard.press("k")
    expect(comment).to_have_value("Half a thought")

    office.vote("treasurer", second, version=2)
    expect(clerk.locator("#actions [value=accept]")).to_have_count(0)
    expect(clerk.locator("#thread")).to_contain_text("Treasurer")
    expect(comment).to_have_value("Half a thought")


def test_an_inbox_is_cleared_by_keyboard_and_never_by_accident(office):
    first, second = office.ask("First"), office.ask("Second")
    batch = office.batch("Payroll", 3)
    clerk = office.sign_in("clerk")
    keyboard = clerk.keyboard
    keyboard.press("?")
    expect(clerk.get_by_role("dialog", name="Keys")).to_be_visible()
    keyboard.press("Escape")
    expect(clerk.locator("#pane h1")).to_have_text("First")  # it opened by itself
    clerk.evaluate("window.isSamePage = true")

    for _ in range(5):
        keyboard.down("a")  # held
    keyboard.up("a")
    expect(clerk.locator("#intent")).to_contain_text("Approve: First")
    keyboard.press("Enter")
    keyboard.press("Control+Enter")
    expect(clerk.locator("#pane h1")).to_have_text("Second")
    assert (office.status(first), office.status(second)) == ("completed", "waiting-approval")
    keyboard.press("r")
    keyboard.press("Control+Enter")
    expect(row(clerk, "Line 0").get_by_role("link")).to_have_attribute("aria-current", "true")
    assert (office.status(second), clerk.evaluate("window.isSamePage")) == ("failed", True)
    expect(row(clerk, "Second")).to_have_count(0)

    keyboard.type("kx")
    expect(clerk.locator("#total")).to_have_text("3 selected 30.30 EUR")
    clerk.get_by_label("Select: Line 1").uncheck()
    expect(clerk.locator("#total")).to_have_text("2 selected 20.20 EUR")
    clerk.get_by_role("button", name="Approve selected").click()
    clerk.get_by_role("button", name="Approve 2 requests").click()
    expect(clerk.get_by_role("heading", name="2 votes recorded")).to_be_visible()
    clerk.go_back()
    expect(clerk.get_by_role("button", name="Approve 2 requests")).to_have_count(0)
    assert office.status(batch) != "completed"


def test_the_keyboard_scrolls_selects_a_range_and_goes_past_the_first_page(office):
    office.ask("Long", description="A line\n\n" * 100)
    for n in range(51):
        office.ask(f"Item {n}", amount={"value": "1.10", "currency": "EUR"})
    clerk = office.sign_in("clerk")
    expect(clerk.locator("#pane h1")).to_have_text("Long")
    clerk.keyboard.press("Space")
    expect(clerk.locator("#pane h1")).not_to_be_in_viewport()
    clerk.get_by_label("Select: Item 1", exact=True).check()
    clerk.get_by_label("Select: Item 12").click(modifiers=["Shift"])
    expect(clerk.locator("#total")).to_have_text("12 selected 13.20 EUR")
    row(clerk, "Item 48").get_by_role("link").click()
    clerk.keyboard.press("j")
    expect(clerk.locator("#pane h1")).to_have_text("Item 49")
    clerk.get_by_role("button", name="Reject selected").click()
    clerk.get_by_role("button", name="Reject 12 requests").click()
    expect(clerk.get_by_role("heading", name="12 votes recorded")).to_be_visible(timeout=15_000)


def test_a_phone_without_javascript_searches_snoozes_and_rejects_a_batch(office):
    office.ask("Rent")
    office.batch("Payroll", 2)
    clerk = office.sign_in("clerk", java_script_enabled=False, viewport={"width": 375, "height": 800})
    clerk.get_by_label("Select: Rent").check()
    clerk.get_by_text("Snooze", exact=True).click()
    clerk.get_by_role("button", name="For a day").click()
    expect(clerk.locator("#rows .row-title")).to_have_text(["Payroll"])
    clerk.get_by_text("Payroll").click()
    clerk.get_by_role("link", name="List this batch alone").click()
    clerk.get_by_label("Search").fill("line")
    clerk.get_by_label("Search").press("Enter")
    clerk.wait_for_url(re.compile("q=line"))
    for title in ("Line 0", "Line 1"):
        clerk.get_by_label(f"Select: {title}").check()
    assert clerk.evaluate("document.documentElement.scrollWidth") == 375
    clerk.get_by_role("button", name="Reject selected").click()
    clerk.get_by_role("button", name="Reject 2 requests").click()
    expect(clerk.locator(".lines").get_by_text("Rejected")).to_have_count(2)
