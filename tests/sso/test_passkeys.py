"""With Chromium's virtual authenticator. Browsers take no IP address for a passkey, so these use localhost."""

import pytest
from playwright.sync_api import expect

from tests.cast import PASSWORD
from tests.pages.browsing import Office


@pytest.fixture
def office(site, browser):
    site.staff()
    site.start()
    office = Office(site, browser)
    office.url = site.url.replace("127.0.0.1", "localhost")
    yield office
    assert not office.errors


def plug_in(page):
    """Returns a switch for whether the device recognises its owner."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}
    device = devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options | {"isUserVerified": True}})
    return lambda verified: devtools.send("WebAuthn.setUserVerified", device | {"isUserVerified": verified})


def add_passkey(office, page):
    page.goto(f"{office.url}/accounts/two-step/")
    page.get_by_role("link", name="Add a passkey").click()
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("Name").fill("Work laptop")
    page.get_by_label("Name").press("Enter")
    expect(page.get_by_role("heading", name="Recovery codes")).to_be_visible()


def test_a_passkey_signs_in_alone_or_after_a_password_until_it_is_removed(office, site):
    def sign_out(then="/inbox/"):
        page.context.clear_cookies()
        page.goto(office.url + then)

    page = office.sign_in("clerk", permissions=["clipboard-read", "clipboard-write"])
    recognise = plug_in(page)
    add_passkey(office, page)
    codes = page.locator("#codes").text_content()
    assert len(codes.split()) == 10
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == codes
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == codes

    sign_out("/accounts/two-step/")
    recognise(False)
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.get_by_role("alert")).to_contain_text("No passkey was used")
    recognise(True)
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.get_by_text("Work laptop")).to_be_visible()

    site.sql("UPDATE identity_account SET is_active = false WHERE email = 'clerk@example.com'")
    sign_out()
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.get_by_role("heading")).to_contain_text("deactivated")
    site.sql("UPDATE identity_account SET is_active = true")

    sign_out("/accounts/two-step/")
    page.get_by_label("Email").fill("clerk@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_label("Code")).to_be_visible()
    page.get_by_role("button", name="Use a passkey").click()
    page.get_by_role("link", name="Remove").click()
    expect(page.get_by_role("heading", name="Confirm that it is you")).to_be_visible()
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.get_by_role("button", name="Remove passkey")).to_be_visible()
    page.get_by_role("button", name="Remove passkey").click()
    expect(page.get_by_text("The passkey is removed.")).to_be_visible()

    sign_out()
    page.get_by_role("button", name="Use a passkey").click()
    expect(page.get_by_text("was not accepted")).to_be_visible()
    assert site.sql("SELECT action FROM identity_auditentry WHERE action LIKE 'person.webauthn%' ORDER BY id") == [
        ("person.webauthn_added",),
        ("person.webauthn_removed",),
    ]
