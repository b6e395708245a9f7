"""What is on screen goes into a spreadsheet, as what it is."""

import csv
import io
from datetime import datetime

import openpyxl
import pytest
from django.core.management import CommandError, call_command

from identity.models import AuditEntry
from inbox.reports import exports
from inbox.reports.models import ExportPart
from tests.clock import run_jobs
from tests.reports.conftest import REGISTER, exported, money

FORMULA = '=HYPERLINK("https://example.com")'


@pytest.fixture
def decided(api, cast):
    run_id = api.service.ask(
        title=FORMULA, amount=money("-12.50"), requiredApprovals=2, requestedBy=cast.requester.email
    )
    api.clerk.vote(run_id, comment="+1, see the quote")
    api.analyst.vote(run_id)
    api.service.ask(title="Open")


def test_csv_has_the_filtered_rows_in_the_screens_words(decided, auditor):
    [row] = exported(auditor, query="?outcome=approved")
    wanted = {"Title": f"'{FORMULA}", "Amount": "-12.50", "Outcome": "Approved", "Requester": "Requester"}
    assert {name: row[name] for name in wanted} == wanted
    assert row["Voters' emails"] == "clerk@example.com, analyst@example.com"
    assert AuditEntry.objects.filter(action="register.exported").count() == 1


def test_xlsx_by_vote_has_numbers_dates_and_no_formula(decided, auditor):
    content = auditor.post(f"{REGISTER}export/", {"as": "vote.xlsx"}).content
    header, *lines = openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()
    first, second = ({name.value: cell for name, cell in zip(header, line, strict=True)} for line in lines)
    assert (first["Title"].value, first["Title"].data_type) == (FORMULA, "s")
    assert (first["Amount"].value, first["Comment"].value, second["Voter"].value) == (
        -12.5,
        "+1, see the quote",
        "Analyst",
    )
    assert isinstance(first["Voted (UTC)"].value, datetime)


def test_a_large_one_is_made_by_a_job_for_that_person_alone(decided, auditor, cast, signed_in, monkeypatch, clock):
    monkeypatch.setattr(exports, "AT_ONCE", 1)
    monkeypatch.setattr(exports, "PART_BYTES", 100)
    address, again = (auditor.post(f"{REGISTER}export/", {"as": "request.csv"}).url for _ in range(2))
    assert (address, "0 of 2" in auditor.get(address).text) == (again, True)
    run_jobs()
    content = auditor.get(address, {"download": ""}).getvalue().decode("utf-8-sig")
    assert [row["Outcome"] for row in csv.DictReader(io.StringIO(content))][1] == "Approved"
    assert signed_in(cast.admin).get(address, {"download": ""}).status_code == 404
    clock.wait(exports.KEPT_MS)
    assert (auditor.get(address).status_code, ExportPart.objects.count()) == (404, 0)


def test_the_command_writes_what_the_page_does(decided, auditor, tmp_path):
    call_command("export_requests", file := tmp_path / "all.csv", "--since", "2020-01-01")
    assert list(csv.DictReader(file.open(encoding="utf-8-sig", newline=""))) == exported(auditor)
    call_command("export_requests", file, "--until", "2020-01-01")
    assert len(file.read_text().splitlines()) == 1
    with pytest.raises(CommandError, match="must end in"):
        call_command("export_requests", tmp_path / "all.pdf")
    with pytest.raises(CommandError, match="Cannot write"):
        call_command("export_requests", tmp_path / "missing" / "all.csv")
