"""A form whose sign-in ends, even a moment after it was opened."""

from playwright.sync_api import expect

from tests.cast import PASSWORD
from tests.pages.browsing import Office


def test_a_form_keeps_its_text_and_is_sent_only_by_the_person_who_typed_it(site, browser):
    def sign_in(job):
        other.goto(f"{site.url}/inbox/")
        other.get_by_label("Email").fill(f"{job}@example.com")
        other.get_by_label("Password").fill(PASSWORD)
        other.get_by_role("button", name="Sign in").click()
        other.wait_for_url(f"{site.url}/inbox/")

    site.staff()
    site.start()
    office = Office(site, browser)
    page = office.sign_in("admin")
    page.goto(f"{site.url}/admin/identity/group/add/")
    page.locator("[name=label]").fill("Night shift")
    save = page.locator("main form[method=post] button.primary").first
    page.context.clear_cookies(name="sessionid")
    save.click()
    expect(page.get_by_role("dialog")).to_contain_text("what you typed is still here")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open a new tab").click()
    other = opened.value

    sign_in("clerk")
    save.click()
    expect(page.get_by_role("dialog")).to_contain_text("Clerk is now signed in here")
    page.get_by_role("button", name="Back to the form").click()

    page.context.clear_cookies()
    sign_in("admin")
    save.dblclick()
    page.wait_for_url(lambda url: "/add/" not in url)
    assert site.sql("SELECT count(*) FROM identity_group WHERE label = 'Night shift'") == [(1,)]
    assert not office.errors
