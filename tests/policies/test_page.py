"""What approvers see of a policy on a request's page."""

import re
from html import unescape

from django.test import Client

from identity import callers
from openwop_host.approvals import attachments
from tests.policies.conftest import approve, edit, eur, invoice, send_back
from tests.policies.test_changes import correct


def page(person, run_id):
    browser = Client()
    browser.force_login(person)
    response = browser.get(f"/inbox/requests/{run_id.rpartition('/')[2]}/", follow=True)
    assert response.status_code == 200
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.content.decode())).split())


def test_the_labels_the_chain_and_why_each_step_is_there(api, company):
    scan = attachments.upload(callers.from_session(company.requester.member), "scan.txt", b"text").id
    values = invoice(costCentre="ENG", scan=scan) | {"total": eur("20000.00", "USD")}
    text = page(company.analyst, api.requester.start("invoice", **values))
    assert "Invoice number 42 Total 20,000.00 USD 18,400.00 EUR at 0.92" in text and "Scan scan.txt" in text
    assert "Budget Will go to Treasurer Passed on: Analyst cannot approve this" in text
    assert "Controller Will go to Controller Because Total is over 10,000 EUR" in text and "Legal" not in text
    assert "and 2 more" not in text


def test_an_automatic_approval_gives_its_rule(api, company):
    assert "because Total is under 50 EUR" in page(company.requester, api.requester.start("invoice", **invoice(9)))


def test_edits_and_corrections_are_told_once_each(api, company):
    run_id = api.requester.start("invoice", **invoice())
    send_back(api.analyst)
    correct(api.requester, run_id, invoice(600), 1)
    approve(api.analyst)
    edit(api.clerk, invoice(700))
    approve(api.analyst)
    text = page(company.requester, run_id)
    assert "Total removed: 600 added: 700 EUR" in text and "Value" not in text
    assert "As the requester's manager" in text and "As the owner of the chosen Cost centre" in text
    for told in ("Requester corrected it", "so the steps began again", "Clerk has already approved this"):
        assert text.count(told) == 1
