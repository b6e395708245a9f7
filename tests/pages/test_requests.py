"""Raising a request in the browser, and withdrawing it."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from openwop_host.engine.values import dumps
from openwop_host.runs import rows
from openwop_host.runs.models import Gate, Run
from tests.client import load
from tests.pages.test_browser import CHROMIUM, browser, open_as  # noqa: F401

PDF = b"%PDF-1.4 a quote"
USUAL = {"title": "A new desk", "teams": ["group:finance"], "requiredApprovals": 1}
PURCHASE = """
id: purchase
startableBy: [finance]
variables:
  - {name: price, type: number, required: true}
  - {name: cost, type: object}
  - {name: urgent, type: boolean}
  - {name: lines, type: array}
  - {name: approvers, type: array, defaultValue: [finance]}
  - {name: outcome, type: object}
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {resultVariable: outcome}
    inputs:
      approverGroupRefs: variables.approvers
      amount: variables.cost
      artifactData: "[variables.price, variables.urgent, variables.lines]"
"""


def send(client, query="", extra=(), **fields):
    posted = {f"input-{name}": value for name, value in fields.items()} | {"once": "one-page"} | dict(extra)
    return client.post(f"/inbox/new/{query}", posted, follow=True)


def only_gate():
    return rows.get_gate(Gate.objects.get().pk)


def test_a_double_submit_makes_one_request(cast, signed_in):
    client, fields = signed_in(cast.requester), USUAL | {"amount_value": "240.50", "amount_currency": "eur"}
    for _ in range(2):
        page = send(client, **fields, timeoutMs=24, attachments=SimpleUploadedFile("quote.pdf", PDF))
        assert "Your request was sent" in page.text
    gate = only_gate()
    assert gate.settings.amount == {"value": "240.50", "currency": "EUR"}
    assert gate.deadline - gate.opened_at == 86_400_000
    send(client, **fields | {"title": "And a chair"})
    assert Run.objects.count() == 2


@pytest.mark.parametrize(
    ("change", "field", "said"),
    [
        ({"approversList": "nobody@example.com"}, "approversList", "nobody@example.com names no person"),
        ({"requiredApprovals": 4}, "requiredApprovals", "Too few"),
        ({"teams": []}, "teams", "Choose a group"),
        ({"amount_value": "1,000", "amount_currency": "EUR"}, "amount", "no spaces or commas"),
        ({"amount_value": "1000"}, "amount", "currency"),
        ({"description": "x" * 100_001}, "description", "100"),
    ],
)
def test_a_refusal_shows_at_its_field_and_loses_nothing(cast, signed_in, change, field, said):
    client = signed_in(cast.requester)
    page = send(client, **USUAL | change, attachments=SimpleUploadedFile("quote.pdf", PDF))
    form = page.context["form"]
    assert (page.status_code, list(form.errors), Run.objects.count()) == (400, [field], 0)
    assert said in form.errors[field][0]
    [kept] = form.kept["attachments"]
    assert 'value="A new desk"' in page.text
    assert f'value="{kept.id}" checked' in page.text
    send(client, extra={"kept-attachments": kept.id}, **USUAL)
    assert [file["name"] for file in only_gate().settings.attachments] == ["quote.pdf"]


def test_a_workflows_form_has_only_what_a_caller_may_set(cast, signed_in):
    client, query = signed_in(cast.requester), f"?workflow={load(PURCHASE)}"
    assert list(client.get(f"/inbox/new/{query}").context["form"].fields) == ["price", "cost", "urgent", "lines"]
    assert list(send(client, query, price="1", lines="{}").context["form"].errors) == ["lines"]
    send(client, query, price="10.50", urgent="false", lines="[]", cost_value="3", cost_currency="USD", approvers="[]")
    assert dumps(only_gate().content) == "[10.50,false,[]]"
    assert only_gate().settings.amount == {"value": "3", "currency": "USD"}
    assert client.get("/inbox/new/?workflow=missing").status_code == 404


def test_only_the_sender_withdraws(cast, signed_in):
    mine, theirs = signed_in(cast.requester), signed_in(cast.clerk)
    send(mine, **USUAL)
    item = f"/inbox/{only_gate().id}/"
    assert "Withdraw this request" not in theirs.get(item).text
    assert "Only whoever sent it" in theirs.post(f"{item}withdraw/", follow=True).text
    assert mine.get(f"{item}withdraw/").status_code == 405
    assert not only_gate().outcome
    mine.post(f"{item}withdraw/", {"reason": "Found a spare"})
    page = theirs.get(item).text
    assert "Withdrawn by Requester" in page
    assert "Found a spare" in page
    assert "It has already ended" in mine.post(f"{item}withdraw/", follow=True).text


def test_a_batch_is_withdrawn_by_the_item_or_whole(cast, signed_in):
    client, items = signed_in(cast.requester), [{"title": "Pay", "approverGroupRefs": ["finance"]}] * 3
    send(client, "?workflow=approval-batch", items=dumps(items))
    first, second, _ = Gate.objects.order_by("id")
    client.post(f"/inbox/{first.id}/withdraw/", {"scope": "item"})
    assert Gate.objects.filter(outcome="").count() == 2
    client.post(f"/inbox/{second.id}/withdraw/", {"scope": "all"})
    assert not Gate.objects.filter(outcome="").exists()


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_a_person_raises_a_request_with_a_pdf_and_withdraws_it(site, browser):  # noqa: F811
    site.staff()
    site.start()
    page = open_as(browser, "requester", f"{site.url}/inbox/new/")
    page.set_default_timeout(5_000)
    page.get_by_label("Title").fill("A new desk")
    page.get_by_label("Files").set_input_files({"name": "quote.pdf", "mimeType": "application/pdf", "buffer": PDF})
    page.get_by_role("button", name="Send request").click()
    expect(page.get_by_text("Choose a group or a role")).to_be_visible()
    page.get_by_label("Finance").check()
    page.get_by_role("button", name="Send request").click()

    expect(page.locator("iframe[title='quote.pdf']")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download quote.pdf").click()
    assert download.value.path().read_bytes() == PDF
    page.get_by_text("Withdraw this request").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Withdrawn by Requester")).to_be_visible()
