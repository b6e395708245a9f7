"""An approver edits a policy's request on its page."""

from lxml import html

from openwop_host.policies import starters
from tests.client import load
from tests.policies.conftest import eur, invoice
from tests.policies.test_forms import browser_of

LINES = [{"date": "2030-01-02", "category": "Meals", "amount": eur(amount)} for amount in ("30", "1.500")]


def opened(company, api):
    [item] = api.analyst.inbox()
    return browser_of(company.analyst).get(f"/inbox/{item['id']}/?edit=fields", follow=True)


def submit(page, action="edit-accept", **typed):
    """A label stands for the last control that has it."""
    tree = html.fromstring(page.text)
    data = dict(tree.get_element_by_id("composer").form_values()) | {"action": action}
    data |= {
        each.name: each.value or ""
        for each in tree.xpath("//*[self::input or self::textarea][@form][not(@type='radio') or @checked]")
    }
    names = {label.text: label.get("for") for label in tree.xpath("//label[@for]")}
    data |= {names[label.replace("_", " ")]: text for label, text in typed.items()}
    return page.client.post(tree.get_element_by_id("composer").action, data, follow=True)


def data_of(who):
    return who.get(f"/api/approvals/{who.inbox()[0]['id']}").json()["artifactData"]


def test_values_are_typed_as_people_write_them_and_faults_stand_at_their_fields(company, api):
    api.requester.start("invoice", **invoice() | {"total": eur(500, "USD")})
    page = submit(opened(company, api), Total="1,250", Supplier="")
    assert page.status_code == 400 and "Does 1,250 mean" in page.text
    page = submit(page, Total="1.250,50")
    assert page.status_code == 400 and "This is required." in page.text
    assert submit(page, Supplier="Acme", Cost_centre="The NEW department").status_code == 200
    assert data_of(api.lead) == invoice(costCentre="NEW") | {"total": eur("1250.50", "USD")}


def test_a_total_follows_its_line_items(company, api):
    load((starters.FOLDER / "expense.yaml").read_text())
    api.requester.start("expense", purpose="Fair", lines=LINES, total=eur("31.5"))
    assert submit(opened(company, api), Amount="600").status_code == 200
    assert data_of(api.clerk) == {
        "purpose": "Fair",
        "lines": [LINES[0], LINES[1] | {"amount": eur(600)}],
        "total": eur("630.00"),
    }


def test_an_empty_field_can_be_filled_and_that_outlasts_a_switch_to_json(company, api):
    load((starters.FOLDER / "invoice.yaml").read_text())
    api.requester.start("invoice", **invoice())
    page = submit(opened(company, api), "edit-json", Due_date="2030-03-04")
    assert submit(page).status_code == 200
    assert data_of(api.clerk) == invoice(due="2030-03-04")
