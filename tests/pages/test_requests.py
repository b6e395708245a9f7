"""Raising a request in the browser, correcting it and withdrawing it."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from openwop_host.engine.values import dumps
from openwop_host.runs import rows
from openwop_host.runs.models import Gate, Request, Run
from tests.client import load
from tests.pages.axe import violations

PDF = b"%PDF-1.4 a quote"
USUAL = {"title": "A new desk", "approvers": ["group:finance"], "requiredApprovals": 1}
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
        page = send(client, **fields, timeoutMs=86_400_000, attachments=SimpleUploadedFile("quote.pdf", PDF))
        assert "Your request was sent" in page.text
    gate = only_gate()
    assert gate.settings.amount == {"value": "240.50", "currency": "EUR"}
    assert gate.deadline - gate.opened_at == 86_400_000
    send(client, **fields | {"title": "And a chair"})
    assert Run.objects.count() == 2
    assert client.get("/inbox/new/").context["form"].currency == "EUR"


def test_back_and_send_asks_before_it_makes_a_second_request(cast, signed_in):
    client, new_page = signed_in(cast.requester), {"once": "after-back"}
    send(client, **USUAL, attachments=SimpleUploadedFile("quote.pdf", PDF))
    assert "You already sent “A new desk”" in send(client, extra=new_page, **USUAL).text
    assert Run.objects.count() == 1
    for _ in range(2):
        send(client, extra=new_page | {"another": ""}, **USUAL)
    assert Run.objects.count() == 2


@pytest.mark.parametrize(
    ("change", "field", "said"),
    [
        ({"approvers": "nobody@example.com"}, "approvers", "No match for “nobody@example.com”"),
        ({"approvers": "requester@example.com"}, "approvers", "You cannot choose Requester"),
        ({"requiredApprovals": 4}, "requiredApprovals", "Too few"),
        ({"approvers": []}, "approvers", "Name a person"),
        ({"amount_value": "1,000", "amount_currency": "EUR"}, "amount", "mean 1000 or 1.00?"),
        ({"description": "x" * 100_001}, "description", "100"),
    ],
)
def test_a_refusal_shows_at_its_field_and_loses_nothing(cast, signed_in, change, field, said):
    client = signed_in(cast.requester)
    page = send(client, **USUAL | change, attachments=SimpleUploadedFile("quote.pdf", PDF))
    form = page.context["form"]
    assert (page.status_code, list(form.errors), Run.objects.count()) == (400, [field], 0)
    assert said in form.errors[field][0]
    [kept] = form.cleaned_data["attachments"]
    assert 'value="A new desk"' in page.text
    assert f'value="{kept.id}" checked' in " ".join(page.text.split())
    send(client, extra={"input-attachments-kept": kept.id}, **USUAL)
    assert [file["name"] for file in only_gate().settings.attachments] == ["quote.pdf"]


def test_a_workflows_form_has_only_what_a_caller_may_set(cast, signed_in):
    client, query = signed_in(cast.requester), f"?workflow={load(PURCHASE)}"
    assert list(client.get(f"/inbox/new/{query}").context["form"].fields) == ["price", "cost", "urgent", "lines"]
    assert list(send(client, query, price="1", lines="{}").context["form"].errors) == ["lines"]
    [said] = send(client, query, price="1", lines="[1,, 2]").context["form"].errors["lines"]
    assert said.startswith("Line 1 cannot be read, near “[1,, 2]”.")
    send(client, query, price="10,50", urgent="false", lines="[]", cost_value="3", cost_currency="USD", approvers="[]")
    assert dumps(only_gate().content) == "[10.50,false,[]]"
    assert only_gate().settings.amount == {"value": "3", "currency": "USD"}
    assert client.get("/inbox/new/?workflow=missing").status_code == 404


def test_no_form_shows_a_regular_expression(cast, signed_in):
    config = {"approverGroupRefs": ["finance"], "artifactSchema": {"properties": {"iban": {"pattern": "^[A-Z]{2}"}}}}
    nodes = [
        {"id": "gate", "typeId": "core.approvalGate", "config": config, "inputs": {"artifactData": "variables.to"}}
    ]
    load({"id": "pay", "startableBy": ["finance"], "variables": [{"name": "to", "type": "object"}], "nodes": nodes})
    page = send(signed_in(cast.requester), "?workflow=pay", to='{"iban": "12"}')
    assert "iban is not written in the expected way" in page.text
    assert "[A-Z]" not in page.text


def test_the_sender_and_the_person_it_is_for_withdraw(cast, signed_in, ask):
    mine, theirs = signed_in(cast.requester), signed_in(cast.clerk)
    page = f"/inbox/requests/{ask().request_id}/"
    assert f"{page}withdraw/" not in theirs.get(page, follow=True).text
    assert f"{page}withdraw/" in mine.get(page, follow=True).text
    assert "Only whoever sent it" in theirs.post(f"{page}withdraw/", follow=True).text
    assert signed_in(cast.outsider).post(f"{page}withdraw/").status_code == 404
    assert "Withdraw “Pay the invoice”?" in mine.get(f"{page}withdraw/").text
    assert "x" * 501 in mine.post(f"{page}withdraw/", {"reason": "x" * 501}).text
    assert not only_gate().outcome
    mine.post(f"{page}withdraw/", {"reason": "Found a spare"})
    assert Request.objects.get().outcome == "withdrawn"
    assert "Found a spare" in theirs.get(page, follow=True).text
    assert "It has already ended" in mine.post(f"{page}withdraw/", follow=True).text


def test_a_batch_is_withdrawn_by_the_item_or_whole(cast, signed_in):
    client, items = signed_in(cast.requester), [{"title": "Pay", "approverGroupRefs": ["finance"]}] * 3
    send(client, "?workflow=approval-batch", items=dumps(items))
    first, second, _ = Gate.objects.order_by("id")
    client.post(f"/inbox/requests/{first.request_id}/withdraw/")
    assert Gate.objects.filter(outcome="").count() == 2
    client.post(f"/inbox/requests/{second.request_id}/withdraw/", {"scope": "all"})
    assert not Gate.objects.filter(outcome="").exists()
    assert "Withdrawn by Requester" in client.get(f"/inbox/requests/{first.root_id}/").text


def test_the_person_an_item_is_for_cannot_withdraw_the_whole_batch(cast, signed_in, batch):
    batch(3)
    signed_in(cast.requester).post(f"/inbox/requests/{Gate.objects.first().request_id}/withdraw/", {"scope": "all"})
    assert Gate.objects.filter(outcome="").count() == 2


@pytest.fixture
def sent_back(cast, api, signed_in):
    client = signed_in(cast.requester)
    send(client, **USUAL, attachments=SimpleUploadedFile("quote.pdf", PDF))
    api.clerk.vote(api.clerk.waiting()[0], "refine", refineFeedback={"scope": "whole", "text": "A smaller one"})
    return client, Request.objects.get()


def test_what_was_sent_back_waits_for_its_correction(cast, sent_back, signed_in):
    client, request = sent_back
    url = f"/inbox/requests/{request.pk}/correct/"
    assert (request.outcome, list(Request.objects.to_correct(cast.requester.pk))) == ("pending", [request])
    assert "A new desk" in client.get("/inbox/").text
    assert signed_in(cast.clerk).post(url).status_code == 302
    page = client.get(url)
    assert all(text in page.text for text in ("A smaller one", 'value="A new desk"', "quote.pdf", "group:finance"))
    filled = {f"input-{name}": value for name, value in USUAL.items()} | {"after": request.pk}
    filled["input-attachments-kept"] = only_gate().settings.attachments[0]["id"]
    assert "You have changed nothing" in client.post(url, filled).text
    for _ in range(2):
        assert client.post(url, filled | {"input-title": "A small desk"}).status_code == 302
    [gate] = Gate.objects.open().rows()
    assert (gate.title, gate.request_id, len(gate.settings.attachments)) == ("A small desk", request.pk, 1)
    assert not Request.objects.to_correct(cast.requester.pk)
    assert 'value="Too late"' in client.post(url, filled | {"input-title": "Too late"}).text


def test_what_was_sent_back_can_be_withdrawn_instead(cast, sent_back):
    client, request = sent_back
    client.post(f"/inbox/requests/{request.pk}/withdraw/")
    assert "Withdrawn" in client.get(f"/inbox/requests/{request.pk}/").text
    assert (Request.objects.get().outcome, Request.objects.to_correct(cast.requester.pk).count()) == ("withdrawn", 0)
    assert client.get(f"/inbox/requests/{request.pk}/correct/").status_code == 302


@pytest.mark.parametrize("width", [1280, 390])
def test_a_person_raises_corrects_and_withdraws_a_request(office, shared_site, width):
    page, title = office.sign_in("requester", viewport={"width": width, "height": 800}), f"A desk for {width}"

    def waiting():
        [row] = shared_site.call("clerk", "GET", "/api/approvals")["results"]
        return shared_site.call("clerk", "GET", f"/api/approvals/{row['id']}")

    def press(name):
        assert violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("button", name=name, exact=True).click()

    page.goto(f"{office.url}/inbox/new/?workflow=approval")
    page.get_by_label("Title").fill(title)
    page.get_by_role("textbox", name="Amount").fill("12.500")
    page.get_by_label("Currency").select_option("EUR")
    page.get_by_label("Files").set_input_files({"name": "quote.pdf", "mimeType": "application/pdf", "buffer": PDF})
    for name in ("fina", "treas"):
        page.get_by_role("combobox", name="Approvers").press_sequentially(name)
        page.keyboard.press("Enter")
        expect(page.get_by_role("combobox", name="Approvers")).to_have_value("")
    page.get_by_role("button", name="Remove Treasurer").click()
    press("Send request")
    page.get_by_role("radio", name="500 EUR").check()
    press("Send request")
    expect(page.get_by_text("Your request was sent.")).to_be_visible()

    page.goto(f"{office.url}/inbox/new/?workflow=approval")
    page.get_by_label("Title").fill(title)
    page.get_by_role("combobox", name="Approvers").fill("finance")
    page.keyboard.press("Escape")
    page.get_by_role("combobox", name="Approvers").blur()
    press("Send request")
    page.get_by_role("link", name="Open that request").click()

    item = waiting()
    assert (item["amount"], len(item["attachments"])) == ({"value": "12500", "currency": "EUR"}, 1)
    office.vote("clerk", item["runId"], "refine", refineFeedback={"scope": "whole", "text": "Too dear"})
    page.reload()
    page.get_by_role("link", name="Correct and send again").click()
    page.get_by_role("textbox", name="Amount").fill("1.250,50")
    press("Send correction")
    expect(page.get_by_text("Your correction was sent.")).to_be_visible()
    item = waiting()
    assert (item["amount"]["value"], len(item["attachments"])) == ("1250.50", 1)

    page.get_by_role("link", name="Withdraw", exact=True).click()
    press("Withdraw")
    expect(page.get_by_text("You withdrew")).to_be_visible()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_file_that_is_too_large_is_explained(office, scripts, tmp_path):
    (film := tmp_path / "film.mov").write_bytes(bytes(26 * 2**20))
    page = office.sign_in("requester", java_script_enabled=scripts)
    page.goto(f"{office.url}/inbox/new/?workflow=approval")
    page.get_by_label("Title").fill("A film")
    page.get_by_label("Files").set_input_files(film)
    page.get_by_role("button", name="Send request").click()
    expect(page.get_by_text("film.mov is too large" if scripts else "Nothing was sent. Files can have")).to_be_visible()
