from playwright.sync_api import expect

from tests.identity.test_spreadsheets import workbook
from tests.pages.browsing import Office


def test_a_second_months_file_is_mapped_warned_about_and_applied(site, browser):
    def upload(rows):
        page.goto(f"{site.url}/admin/identity/person/import/")
        page.locator("[type=file]").set_input_files({"name": "staff.xlsx", "mimeType": "", "buffer": workbook(rows)})
        page.get_by_role("button", name="Preview").click()

    site.staff()
    site.start()
    office = Office(site, browser)
    office.ask("Pay the invoice")
    page = office.sign_in("admin")
    upload([["Work Email", "Groups"], *([f"p{number}@example.com", "Sales"] for number in range(8))])
    page.locator("summary", has_text="Columns").click()
    page.get_by_label("Groups", exact=True).select_option("roles")
    page.get_by_role("button", name="Apply additions only").click()
    expect(page.get_by_text("You changed the columns, so nothing is applied yet.")).to_be_visible()
    expect(page.get_by_text("Roles created: 1")).to_be_visible()
    upload([["Work Email", "Groups"], *([f"p{number}@example.com", "Sales"] for number in range(8))])
    page.get_by_role("button", name="Apply additions only").click()
    expect(page.get_by_role("row", name="clerk@example.com")).to_contain_text("No longer in the file", timeout=20_000)
    expect(page.get_by_text("The file was imported.")).to_be_visible(timeout=20_000)

    upload([["Courriel", "Service"], ["clerk@example.com", "Økonomi"], ["p0@example.com", "Sales"]])
    expect(page.get_by_role("alert")).to_contain_text("No column is known to hold the email")
    page.get_by_label("Courriel").select_option("email")
    page.get_by_label("Service").select_option("groups")
    page.get_by_role("button", name="Use these columns").click()
    expect(page.get_by_role("row", name="clerk@example.com")).to_contain_text("No longer in group:finance")
    page.get_by_role("button", name="Apply with removals").click()
    expect(page.get_by_role("link", name="Pay the invoice")).to_be_visible()
    page.get_by_label("Yes, deactivate 12 of 15 people").check()
    page.get_by_role("button", name="Apply with removals").click()
    expect(page.get_by_text("The file was imported.")).to_be_visible()
    expect(page.get_by_text("People deactivated: 12")).to_be_visible()
    assert site.sql("SELECT count(*) FROM identity_account WHERE is_active") == [(4,)]
    assert not office.errors


def test_a_double_click_on_an_invitations_form_signs_the_newcomer_in(site, browser):
    site.staff()
    site.start()
    office = Office(site, browser)
    admin = office.sign_in("admin")
    admin.goto(f"{site.url}/admin/identity/person/?q=clerk")
    admin.locator("a[href*='/change/'][href*='/person/']").first.click()
    admin.locator("summary", has_text="Sign-in").click()
    admin.get_by_text("Set-password link").click()
    admin.get_by_role("button", name="Make link").click()
    page = office.visitor()
    page.goto(site.url + "/accounts" + admin.locator(".copyable code").inner_text().partition("/accounts")[2])
    for field in page.locator("[type=password]").all():
        field.fill("a tulip in the harbour")
    page.locator("main button").dblclick(delay=60)
    expect(page.get_by_text("Your password is set.")).to_be_visible()
    assert page.url == f"{site.url}/inbox/"
