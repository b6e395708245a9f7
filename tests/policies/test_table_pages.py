"""An admin keeps tables in the browser."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from openwop_host.policies import tables
from openwop_host.policies.models import Table
from tests.admin.pressing import press, words
from tests.policies.conftest import cost_centres
from tests.policies.test_forms import browser_of

LIST = "/admin/policies/table/"
CENTRES = f"{LIST}cost-centres/"
NEW = "Centres\n\ncode;name;owner\nOPS;The OPS department;lead@example.com\n007;=1+1;group:legal\n"


@pytest.fixture
def admin(company):
    return browser_of(company.admin)


def test_a_table_is_added_after_a_preview_searched_and_deleted(admin):
    preview = press(admin.get(f"{LIST}add/?name=Our Sites"), "Preview", text="code\tcity\nB1\tBerlin\nK2\tKöln")
    assert "will have 2 rows, each known by its code" in words(preview) and Table.objects.count() == 1
    assert "our-sites is stored" in press(preview, "Store the table").text
    assert "our-sites 2 code, city" in words(admin.get(LIST))
    found = words(admin.get(f"{LIST}our-sites/change/?q=KÖL"))
    assert "K2 Köln" in found and "Berlin" not in found
    assert "already a table" in press(admin.get(f"{LIST}add/?name=our-sites"), "Preview", text="a\nb").text
    assert "our-sites is deleted" in press(admin.get(f"{LIST}our-sites/delete/"), "Delete").text
    admin.post(f"{CENTRES}delete/", {"confirmed": "yes"})
    assert [table.name for table in Table.objects.all()] == ["cost-centres"]


def test_a_replacement_shows_its_changes_and_overwrites_nobody(admin):
    page = press(admin.get(f"{CENTRES}replace/"), "Preview", text=NEW.replace("lead@", "gone@"))
    assert "Row 4: owner gone@example.com names no one person" in words(page) and "gone@example.com\n007" in page.text
    preview = press(page, "Preview", text=NEW)
    for said in ("columns are removed: budget", "Removed: 3", "clerk@example.com lead@example.com", "Added: 1"):
        assert said in words(preview)
    cost_centres(LATE="cfo")
    again = press(preview, "Store the table")
    assert "Someone has changed" in again.text and "Removed: 4" in words(again)
    press(again, "Store the table")
    assert [row[0] for row in tables.rows_of("cost-centres")] == ["OPS", "007"]

    file = SimpleUploadedFile("again.xlsx", admin.get(f"{CENTRES}download/").content)
    assert "No row is added, changed or removed" in press(admin.get(f"{CENTRES}replace/"), "Preview", file=file).text


def test_one_row_is_added_changed_and_removed(admin):
    def owners():
        return {row[0]: row[2] for row in tables.rows_of("cost-centres")}

    assert "the same code" in press(admin.get(f"{CENTRES}row/"), "Save", **{"cell-0": "ops"}).text
    press(admin.get(f"{CENTRES}row/"), "Save", **{"cell-0": "A/1", "cell-2": "role:cfo"})
    assert owners()["A/1"] == "role:cfo"
    page = admin.get(f"{CENTRES}row/?key=OPS")
    cost_centres(OPS="lead")
    page = press(page, "Save", **{"cell-2": "cfo@example.com"})
    assert "Someone has changed this row" in page.text and owners()["OPS"] == "lead@example.com"
    press(page, "Save")
    press(admin.get(f"{CENTRES}row/?key=eng"), "Remove this row")
    assert owners() == {"OPS": "cfo@example.com", "OWN": "requester@example.com", "NEW": ""}


def test_only_admins_come_in(company):
    for page in ("change", "download", "replace", "row"):
        assert browser_of(company.clerk).get(f"{CENTRES}{page}/", follow=True).status_code == 403
