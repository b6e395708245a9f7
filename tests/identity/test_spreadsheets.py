import io
from datetime import date

import openpyxl
import pytest
from django.core.exceptions import ValidationError

from identity import spreadsheets

TABLE = [["code", "name", "owner"], ["0042", "Büro, Köln", "group:finance"], ["7", "Sales", ""]]


def workbook(*sheets, formats=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet() if index else book.active
        for row in rows:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        'code,name,owner\n0042,"Büro, Köln",group:finance\n7,Sales'.encode(),
        "sep=;\r\ncode;name;owner\r\n;;\r\n0042; Büro, Köln ;group:finance\r\n7;Sales;\r\n".encode("utf-8-sig"),
        "Cost centres, March\n\ncode\tname\towner\n0042\tBüro, Köln\tgroup:finance\n7\tSales\t\n".encode("utf-16"),
        "Exported|today\n\ncode|name|owner\n0042|Bu\u0308ro, Köln|group:finance\n7|Sales|".encode(),
        workbook([], [["Cost centres"], [], TABLE[0], [42, *TABLE[1][1:]], [7.0, "Sales"]], formats={"A4": "0000"}),
    ],
    ids=["commas", "semicolons", "utf-16", "bars", "xlsx"],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    sheet = spreadsheets.read(content)
    assert ([sheet.header, *(row.cells for row in sheet.rows)], sheet.errors) == (TABLE, [])


def test_known_headings_choose_the_sheet_and_the_row():
    content = workbook(
        [["Read me", "first"]], [["Made by", "Finance", "today"], ["due", "sum"], [date(2030, 1, 2), 1e21]]
    )
    sheet = spreadsheets.read(content, knows={"due", "sum"}.__contains__)
    assert sheet.rows == [(3, ["2030-01-02", "1" + "0" * 21, ""])]


def test_a_row_that_is_too_wide_is_named_and_left_out():
    sheet = spreadsheets.read(b"code,name,owner\n1,One,\n2,Two, or so,\n3,Three,x")
    assert [row.number for row in sheet.rows] == [2, 4]
    assert [(number, "more cells" in cause) for number, cause in sheet.errors] == [(3, True)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n\n", "empty"),
        ("code\nBüro".encode("cp1252"), "Line 2 is not UTF-8"),
        ("code\nOne".encode("utf-16-le"), "control character"),
        (b'code,name\n1,"One\n2,Two', "Row 2: a quote is never closed"),
        (workbook(TABLE)[:-40], "damaged"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (b"a," * 300, "250 columns"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, cause):
    with pytest.raises(ValidationError, match=cause):
        spreadsheets.read(content)
