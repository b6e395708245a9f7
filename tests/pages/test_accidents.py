"""Ways in which people have decided the wrong thing or lost what they typed, on a laptop and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.cast import PASSWORD
from tests.pages.axe import WCAG, violations
from tests.pages.forms import EVERY_ACTION

SCREENS = {
    "wide": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 780}, "has_touch": True, "color_scheme": "dark"},
}
LINES = [{"item": "Managed database", "quantity": 3, "unit_price": 5002.17, "line_total": 15006.5}]


@pytest.fixture(params=SCREENS)
def desk(request, office):
    """Opens a request, on each screen in turn."""

    def desk(title, job="clerk", **options):
        page = office.sign_in(job, **SCREENS[request.param] | options)
        page.get_by_role("link", name=title).click()
        expect(page.locator("#pane h1")).to_have_text(title)
        expect(page.locator("#pane")).not_to_have_attribute("inert", "")
        return page

    return desk


def button(page, name):
    return page.locator("#composer").get_by_role("button", name=name, exact=True)


def wait_out_the_cover(page):
    page.evaluate("document.getAnimations().forEach((cover) => cover.finish())")


def passes_axe(page):
    assert violations(page, WCAG) == []


def test_typing_never_approves_and_a_key_acts_on_the_open_request(office, desk):
    ticked, opened = office.ask("Ticked"), office.ask("Opened")
    page = desk("Opened")
    if (box := page.get_by_label("Select: Ticked")).is_visible():
        box.check()
    comment = page.get_by_label("Your comment")
    for words in ("amount is wrong", "pizza"):
        page.keyboard.type(words)
        page.keyboard.press("Control+Enter")
        expect(comment).to_have_value(words)
        expect(page.get_by_text("Nothing was sent")).to_be_visible()
        comment.fill("")
        page.keyboard.press("Escape")

    page.keyboard.type("rwrong amount")
    expect(page.locator("#intent")).to_contain_text("Reject: Opened")
    expect(button(page, "Approve")).to_be_hidden()
    passes_axe(page)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_have_text("You rejected “Opened”.")
    assert (office.status(ticked), office.status(opened)) == ("waiting-approval", "failed")
    page.goto(f"{office.url}/inbox/requests/{opened[-32:]}/")
    expect(page.locator("#thread")).to_contain_text("wrong amount")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_second_tap_does_not_approve_the_next_request(office, desk, scripts):
    first, second = office.ask("First"), office.ask("Second")
    page = desk("First", java_script_enabled=scripts)
    button(page, "Approve").click()
    page.locator("#pane h1", has_text="Second").wait_for()
    place = button(page, "Approve").bounding_box()
    # A busy machine must not turn "0.8 s later" into two, so the cover is held at that moment.
    page.evaluate("document.getAnimations().forEach((cover) => { cover.pause(); cover.currentTime = 1000; })")
    page.mouse.click(place["x"] + 20, place["y"] + 10)
    expect(page.locator("#composer")).not_to_have_attribute("aria-busy", "true")
    assert (office.status(first), office.status(second)) == ("completed", "waiting-approval")
    wait_out_the_cover(page)
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_nothing_is_covered_or_cut_and_the_text_goes_with_every_action(office, desk):
    run = office.ask("Invoice", actions=EVERY_ACTION, artifactData={"lines": LINES}, description="A line\n\n" * 30)
    page = desk("Invoice")
    for name in ("Ask", "Edit", "Request changes", "Reject", "Approve"):
        expect(button(page, name)).to_be_in_viewport(ratio=1)
    total = page.get_by_text("15006.5")
    total.scroll_into_view_if_needed()
    expect(total).to_be_in_viewport(ratio=0.99)
    assert total.evaluate("number => number.getClientRects().length") == 1
    passes_axe(page)

    comment = page.get_by_label("Your comment")
    comment.fill("Half a thought")
    button(page, "Edit").click()
    page.get_by_label("Quantity").fill("4")
    page.reload()
    expect(page.get_by_label("Quantity")).to_have_value("4")
    page.get_by_role("button", name="Edit as JSON").click()
    expect(page.locator(".kind-json textarea")).to_contain_text('"quantity": 4')
    button(page, "Discard edits").click()
    expect(button(page, "Edit")).to_be_visible()
    expect(comment).to_have_value("Half a thought")
    button(page, "Ask").click()
    expect(page.locator("#thread")).to_contain_text("Half a thought")
    expect(comment).to_have_value("")
    comment.fill("Split the bill")
    wait_out_the_cover(page)
    button(page, "Request changes").click()
    expect(page.get_by_role("status")).to_contain_text("You asked for changes")
    page.goto(f"{office.url}/inbox/requests/{run[-32:]}/")
    expect(page.locator("#thread")).to_contain_text("Split the bill")


def test_a_draft_outlasts_another_decision_a_cut_network_and_an_expired_sign_in(office, desk):
    run = office.ask("Drafted")
    office.ask("Lunch")
    page = desk("Drafted")
    comment = page.get_by_label("Your comment")
    comment.fill("Half a thought")
    page.goto(f"{office.url}/inbox/")
    page.get_by_role("link", name="Lunch").click()
    expect(page.locator("#pane h1")).to_have_text("Lunch")
    button(page, "Approve").click()
    expect(comment).to_have_value("Half a thought")

    wait_out_the_cover(page)
    page.context.set_offline(True)
    button(page, "Approve").click()
    expect(page.locator("#trouble")).to_contain_text("Nothing was recorded")
    page.context.set_offline(False)
    for lost in ({"name": "sessionid"}, {}):
        page.context.clear_cookies(**lost)
        page.locator("#trouble").evaluate("notices => notices.replaceChildren()")
        button(page, "Approve").click()
        expect(page.locator("#trouble")).to_contain_text("Your sign-in had ended, so nothing was recorded")
    assert office.status(run) == "waiting-approval"
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Email").fill("clerk@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in", exact=True).click()
    expect(comment).to_have_value("Half a thought")


def test_once_a_colleague_has_decided_nothing_is_offered(office, desk):
    run = office.ask("Pair", requiredApprovals=2)
    office.vote("analyst", run)
    page = desk("Pair")
    page.keyboard.type("rToo dear")
    office.vote("treasurer", run)
    expect(page.locator("#composer")).to_contain_text("approved by Treasurer")
    expect(page.locator("#composer").get_by_role("button")).to_have_count(0)
    expect(page.get_by_label("Your comment")).to_have_value("Too dear")
    for outdated in ("You can decide", "1 of 2", "Snooze"):
        expect(page.locator("#pane, #rows").get_by_text(outdated)).to_have_count(0)
    passes_axe(page)


def test_the_end_of_cover_takes_the_actions_and_leaves_the_text(shared_site, office, desk):
    shared_site.sql(
        """INSERT INTO identity_cover (absent_id, deputy_id, starts_at, ends_at)
        SELECT a.id, d.id, '2000-01-01 00:00:00', '2999-01-01 00:00:00' FROM identity_account a, identity_account d
        WHERE a.email = 'clerk@example.com' AND d.email = 'outsider@example.com'"""
    )
    try:
        run = office.ask("Covered", requiredApprovals=2)
        page = desk("Covered", "outsider")
        page.get_by_label("Your comment").fill("Half a thought")
    finally:
        shared_site.sql("DELETE FROM identity_cover")
    office.vote("analyst", run)  # which has the page look again at once
    expect(page.locator("#trouble")).to_contain_text("no longer yours to see", timeout=10_000)
    expect(button(page, "Approve")).to_be_hidden()
    expect(page.get_by_label("Your comment")).to_be_visible()
    expect(page.get_by_label("Your comment")).to_have_value("Half a thought")
