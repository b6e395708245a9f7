"""Staff ask under a policy: from its card, on its form, and from a spreadsheet."""

import io
import re
from datetime import datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from lxml import html
from openpyxl import Workbook, load_workbook

from identity import actions, callers
from openwop_host.approvals import attachments
from openwop_host.engine.values import dumps, loads
from openwop_host.policies import starters, tables
from openwop_host.runs import requests
from openwop_host.runs.models import Request
from tests.admin.pressing import press, words
from tests.client import load
from tests.clock import run_jobs
from tests.policies.conftest import INVOICE, approve, asked, eur, invoice, policy, send_back

FORM = "/inbox/new/?workflow=invoice"
TYPED = {"supplier": "Acme", "number": "42", "total_value": "12.500,00", "costCentre": "OPS"}
MONEY = {"type": "money", "currency": "EUR", "rates": {"USD": "0.9"}}


def browser_of(person):
    client = Client()
    client.force_login(person)
    return client


@pytest.fixture
def staff(company):
    return browser_of(company.requester)


def named(typed):
    return {f"input-{name}": value for name, value in typed.items()}


def send(page, button="Send request", **typed):
    page.content = re.sub(rb"(?s)<template>.*?</template>", b"", page.content)
    return press(page, button, **named(typed))


def pdf(name="scan.pdf"):
    return SimpleUploadedFile(name, b"%PDF-1.4 " + name.encode())


def test_the_cards_are_those_that_the_person_may_start(staff, company):
    def cards(client):
        return [link.text for link in html.fromstring(client.get("/inbox/new/").text).xpath("//li/h2/a")]

    policy({"by": "role:cfo"}, name="Access", description="Get into a system.")
    assert cards(staff) == ["Access", "Supplier invoice", "Something else"]
    lawyer = browser_of(company.lawyer)
    assert cards(lawyer) == ["Access", "Something else"] and "Get into a system." in lawyer.get("/inbox/new/").text
    for address in (FORM, "/inbox/new/invoice/spreadsheet/", "/inbox/new/invoice/spreadsheet/blank/"):
        assert lawyer.get(address).status_code == 404
    assert lawyer.post("/inbox/new/invoice/preview/").status_code == 404


def test_a_bad_request_names_its_field_and_keeps_the_rest(staff, api):
    page = send(staff.get(FORM), **TYPED | {"total_value": "lots", "scan": pdf()})
    assert page.status_code == 400 and "Total : Enter a number" in words(page) and not Request.objects.exists()
    assert "Your request was sent" in send(page, total_value="12 500").text
    [item] = api.analyst.inbox()
    assert item["title"] == "Invoice 42 from Acme"
    values = requests.inputs_of(Request.objects.get().pk)
    assert values == invoice(12500, scan=values["scan"])


def test_the_form_shows_who_will_be_asked_and_warns_of_a_duplicate(staff, api):
    def preview(**typed):
        return " ".join(
            html.fromstring(staff.post("/inbox/new/invoice/preview/", named(typed)).text).text_content().split()
        )

    assert "To see the names, fill in: Cost centre." in preview(total_value="20")
    assert "Total: Does 12.500 mean" in preview(total_value="12.500", costCentre="OPS")
    assert "approved at once, because Total is under 50 EUR" in preview(total_value="20", costCentre="OPS")
    chain = "Manager Analyst Budget Clerk Controller Controller Because Total is over 10,000 EUR."
    assert preview(**TYPED) == chain
    api.requester.start("invoice", **invoice())
    assert preview(**TYPED).startswith("Another request with the same Supplier and Invoice number")


def test_a_running_total_names_the_rows_that_it_leaves_out(staff):
    def total(*amounts):
        typed = {"lines": list(range(len(amounts)))} | {f"lines.{n}.amount_value": a for n, a in enumerate(amounts)}
        return html.fromstring(staff.post("/inbox/new/expense/preview/", named(typed)).text).findtext(".//output")

    load((starters.FOLDER / "expense.yaml").read_text())
    assert total("20", "", "1250") == "1,270.00 EUR"
    assert total("20", "1,250") == "20.00 EUR without row 2"
    assert total("lots", "20", "1,250") == "20.00 EUR without rows 1, 3"


def test_a_duplicate_is_refused_until_the_first_is_withdrawn(staff, api):
    first = api.requester.start("invoice", **invoice()).rpartition("/")[2]
    page = send(staff.get(FORM), **TYPED | {"supplier": " ACME"})
    assert "Invoice number : Another request with the same" in words(page) and f"/requests/{first}/" in page.text
    staff.post(f"/inbox/requests/{first}/withdraw/")
    assert "Your request was sent" in send(page).text


def test_line_items_with_files_make_one_request_however_often_they_are_sent(staff):
    load((starters.FOLDER / "expense.yaml").read_text())
    page = send(staff.get("/inbox/new/?workflow=expense"), "Add a row", **{"lines.0.receipt": pdf("taxi.pdf")})
    assert page.status_code == 200 and "taxi.pdf" in page.text and "is required" not in page.text
    typed = {"purpose": "Fair"}
    for row, amount in enumerate(["20.10", "300"]):
        typed |= {f"lines.{row}.date": "2030-01-02", f"lines.{row}.category": "Travel"}
        typed[f"lines.{row}.amount_value"] = amount
    for _ in range(2):
        assert "Your request was sent" in send(page, **typed, **{"lines.1.receipt": pdf()}).text
    values = requests.inputs_of(Request.objects.get().pk)
    assert values["total"] == eur("320.10") and all("receipt" in line for line in values["lines"])
    assert "You already sent" in send(staff.get("/inbox/new/?workflow=expense"), lines=["0", "1"], **typed).text


def test_a_correction_has_the_form_and_the_people_that_the_request_began_with(staff, api, company):
    scan = attachments.upload(callers.from_session(company.service.member), "scan.txt", b"text").id
    values = invoice(costCentre="ops", scan=scan)
    run_id = api.service.start("invoice", **values, requestedBy=company.requester.email).rpartition("/")[2]
    send_back(api.analyst)
    load(INVOICE.replace("  scan:", "  order: {type: text}\n  scan:"))
    actions.set_managers(actor=None, managers={company.requester: company.lead})
    page = staff.get(f"/inbox/requests/{run_id}/correct/")
    assert "Wrong cost centre." in page.text and "scan.txt" in page.text and "Order" not in page.text
    assert "You have changed nothing" in send(page, "Send correction").text
    small = staff.post(f"/inbox/requests/{run_id}/correct/preview/", named(TYPED | {"total_value": "5"}))
    assert "Analyst" in small.text and "at once" not in small.text
    assert browser_of(company.analyst).post(f"/inbox/requests/{run_id}/correct/preview/").status_code == 404
    assert "Your correction was sent" in send(page, "Send correction", total_value="5").text
    assert api.analyst.get(f"/api/approvals/{api.analyst.inbox()[0]['id']}").json()["artifactData"] == values | {
        "total": eur(5)
    }
    approve(api.analyst)
    late = send(page, "Send correction", supplier="Typed too late")
    assert "not waiting for that correction" in late.text and "Typed too late" in late.text


def test_a_long_table_is_searched_only_by_those_who_were_given_its_form(staff, company):
    rows = [(n, [f"C{n}", f"Centre {n}", "clerk@example.com", "secret"]) for n in range(100)]
    tables.store("cost-centres", ["code", "name", "owner", "budget"], rows, actor_id=None)
    [address] = html.fromstring(staff.get(FORM).text).xpath("//name-picker/@data-url")
    assert staff.get(f"{address}&q=centre 77").json()["results"] == [
        {"ref": "C77", "label": "Centre 77", "detail": "C77"}
    ]
    assert staff.get(f"{address}&q=secret").json()["results"] == []
    assert browser_of(company.lawyer).get(f"{address}&q=c").status_code == 404


def upload(client, content, policy_id="invoice", name="march.csv"):
    file = SimpleUploadedFile(name, content if isinstance(content, bytes) else content.encode())
    return client.post(f"/inbox/new/{policy_id}/spreadsheet/", {"file": file}, follow=True)


SHEET = """Invoices for March

Supplier;Invoice number;Total;Currency;Cost centre;Note
Acme;1;1.250,50;EUR;ops;first
Acme;2;20000;USD;The ENG department;
acme ;1;5;;OPS;
Acme;42;7;;OPS;
Acme;3;;;NONE;
Acme;4;9;GBP;OPS;
Acme;5;9;;NONE;
"""


def test_a_spreadsheet_names_bad_rows_and_duplicates_and_starts_one_batch(staff, api):
    api.requester.start("invoice", **invoice(9))
    page = upload(staff, SHEET)
    assert {line.number: line.problems for line in page.context["batch"].bad} == {
        6: ["Row 4 has the same Supplier and Invoice number."],
        7: ["Another request with the same Supplier and Invoice number is pending or approved."],
        8: ["Total: This is required."],
        9: ["Total: This must be in EUR or USD."],
        10: ["Cost centre: This is not in the table cost-centres."],
    }
    assert "2 requests are ready: 1,250.50 EUR + 20,000 USD" in words(page) and "not used: Note." in words(page)
    assert not asked(api)
    assert "Rows 6, 7, 8, 9, 10 were left out." in press(page, "Send 2 and leave out the rest").text
    assert "has been sent, once" in press(page, "Send 2 and leave out the rest").text
    run_jobs()
    assert sorted(item["title"] for item in api.analyst.inbox()) == ["Invoice 1 from Acme", "Invoice 2 from Acme"]


def test_only_what_was_shown_is_sent_and_only_by_whoever_uploaded_it(staff, api, company):
    page = upload(staff, "supplier,number,total,costCentre\nAcme,42,70,OPS\nAcme,43,70,OPS\n")
    assert browser_of(company.clerk).get(page.wsgi_request.path).status_code == 404
    api.requester.start("invoice", **invoice(9))
    assert "Something has changed" in press(page, "Send 2 requests").text
    run_jobs()
    assert not asked(api)


def test_the_same_file_twice_is_noticed_without_unique(staff):
    policy({"by": "role:cfo"})
    page = upload(staff, "Total\n5\n5\n", "p")
    assert "Same as row 2" in page.text and "already sent" not in page.text
    press(page, "Send 2 requests")
    assert "You already sent these very rows" in upload(staff, "Total\n5\n5\n", "p").text


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("Supplier,Total\nAcme,5\n", "no column for: Invoice number, Cost centre."),
        ("Supplier,Invoice number,Total,Cost centre\n", "no rows below"),
        ("Supplier,number,Invoice number,Total,Cost centre\nA,1,1,5,OPS\n", "mean the same"),
        ("Supplier,number,Total,Cost centre\n" + "A,1,5,OPS\n" * 1001, "has 1,001 rows"),
    ],
    ids=["column", "empty", "twice", "long"],
)
def test_a_file_that_cannot_be_used_says_why(staff, content, problem):
    assert problem in upload(staff, content).text


def test_cells_as_people_write_them(staff):
    cases = [
        (
            MONEY,
            ["€ 5", "$6.50", "7 usd", "1,250", "1,000.25"],
            [eur(5), eur("6.50", "USD"), eur(7, "USD"), eur(1250), eur("1000.25")],
        ),
        (MONEY, ["1,250", "£5", "-5", "(5)"], [None] * 4),
        (MONEY, ["1,250", "2,50"], [None, eur("2.50")]),
        ({"type": "number"}, ["1,125", "2,5", "1.000"], loads("[1.125, 2.5, 1000]")),
        ({"type": "date"}, ["02/03/2030", "31/01/2030", "5 Feb 2030"], ["2030-03-02", "2030-01-31", "2030-02-05"]),
        ({"type": "date"}, ["02/03/2030", "1/31/2030"], ["2030-02-03", "2030-01-31"]),
        ({"type": "date"}, ["02/03/2030", "3/3/2030", "1/2/30", "2030-02-30"], [None, "2030-03-03", None, None]),
        ({"type": "date"}, ["02.03.2030"], ["2030-03-02"]),
        ({"type": "yesNo"}, ["Yes", "FALSE", "perhaps"], [True, False, None]),
        ({"type": "person"}, ["clerk", "C <clerk@example.com>", "Nobody"], ["clerk@example.com"] * 2 + [None]),
        ({"type": "choice", "options": ["Travel"]}, ["travel", "Trip"], ["Travel", None]),
    ]
    for field, cells, expected in cases:
        policy({"by": "role:cfo"}, fields={"a": {"type": "text"}, "value": field})
        lines = upload(staff, "A\tValue\n" + "".join(f"x\t{cell}\n" for cell in cells), "p").context["batch"].lines
        assert dumps([None if line.problems else line.values["value"] for line in lines]) == dumps(expected), cells


def test_a_workbook_made_from_the_blank_one_gives_each_request_one_line_item(staff):
    load((starters.FOLDER / "expense.yaml").read_text())
    book, file = load_workbook(io.BytesIO(staff.get("/inbox/new/expense/spreadsheet/blank/").content)), io.BytesIO()
    book.active.append(["Fair", datetime(2030, 1, 2), "Meals", 30.5])
    book.save(file)
    line = {"date": "2030-01-02", "category": "Meals", "amount": eur("30.5")}
    items = upload(staff, file.getvalue(), "expense", "a.xlsx").context["batch"].items
    assert items == [{"purpose": "Fair", "lines": [line], "total": eur("30.50")}]


def test_a_currency_that_is_only_a_cell_s_format_counts(staff):
    policy({"by": "role:cfo"}, fields={"count": {"type": "number"}, "price": MONEY})
    formats = {
        '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)': "USD",
        "[$$-409]#,##0.00": "USD",
        '0.00 "USD"': "USD",
        "#,##0.00\\ [$€-407]": "EUR",
        "[$-409]0.00\\ _$": "EUR",
        "General": "EUR",
        "[$£-809]0.00": None,
    }
    book, file = Workbook(), io.BytesIO()
    book.active.append(["Count", "Price"])
    for row, number_format in enumerate(formats, 2):
        for column in (1, 2):
            book.active.cell(row, column, 20).number_format = number_format
    book.save(file)
    lines = upload(staff, file.getvalue(), "p", "a.xlsx").context["batch"].lines
    expected = [code and {"count": 20, "price": {"value": "20", "currency": code}} for code in formats.values()]
    assert [None if line.problems else line.values for line in lines] == expected


@pytest.mark.parametrize("typed", ["a\0b", "9" * 59, "-" * 5000, "1e999", "<b>"], ids=range(5))
def test_odd_text_in_any_field_is_refused_and_shown_again(staff, typed):
    kinds = {kind: {"type": kind} for kind in ("number", "date", "person", "yesNo")} | {"money": MONEY}
    tables.store("long", ["code"], [(n, [f"C{n}"]) for n in range(60)], actor_id=None)
    kinds |= {"row": {"type": "choice", "table": "long"}, "lines": {"type": "rows", "fields": {"a": MONEY}}}
    policy({"by": "role:cfo", "when": {"money": {"over": 1}}}, fields=kinds)
    data = named(dict.fromkeys([*kinds, "money_value", "lines.0.a_value"], typed))
    page = staff.post("/inbox/new/?workflow=p", data)
    assert page.status_code == 400 and set(page.context["form"].errors) == kinds.keys() - {"lines"} | {"lines.0.a"}
    assert "To see the names" in staff.post("/inbox/new/p/preview/", data).text
