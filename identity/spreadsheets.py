"""Reads a table from a CSV or .xlsx file, as a spreadsheet saves it or a person types it. Every cell is text."""

import codecs
import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from statistics import median_low
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

ACCEPT = ".csv,.tsv,.txt,.xlsx"  # for a file input
MAX_BYTES = 20 * 1024 * 1024
MAX_UNPACKED_BYTES = 100 * 1024 * 1024
MAX_ROWS = 200_000
MAX_COLUMNS = 250

_HEADER_WITHIN = 20  # rows
_SAMPLE = 60  # rows that show a table's shape
_SEPARATORS = ",;\t|"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")

_CURRENCY = re.compile(r"\[\$([^]-]+)|\[[^]]*]|[_*].|\"\s*([A-Z]{3})\s*\"|([A-Z]{0,2}[$¢-¥\u20a0-\u20c0])")

Knows = Callable[[str], object]
Signs = dict[tuple[int, int], str]  # currencies that only a cell's format shows, by row number and position


class Row(NamedTuple):
    number: int  # as a spreadsheet counts
    cells: list[str]  # trimmed, and one for each heading


@dataclass
class Sheet:
    header: list[str]  # a column with no heading has ""
    rows: list[Row] = field(default_factory=list)
    errors: list[tuple[int, str]] = field(default_factory=list)  # the rows that are left out, by number, and why
    signs: Signs = field(default_factory=dict)


class _Header(NamedTuple):
    fit: tuple[int, ...]  # the larger, the likelier that this is how the file is meant to be read
    position: int


def read(content: bytes, knows: Knows = lambda heading: False) -> Sheet:
    """Raises `ValidationError` for a file that cannot be read at all. Titles and empty rows are passed over.

    `knows` says whether a heading is one that the caller expects. If none is, the table's shape shows the header.
    """
    if len(content) > MAX_BYTES:
        raise ValidationError(f"The file is larger than {MAX_BYTES >> 20} MB. Split it.")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValidationError("This is an .xls file, or has a password. Save it as .xlsx with no password.")
    signs: Signs = {}
    records = _workbook(content, knows, signs) if content.startswith(b"PK\x03\x04") else _text(content, knows)
    start = _find_header(records[:_SAMPLE], knows).position
    if not records or not _filled(records[start]):
        raise ValidationError(f"The file is empty, or has no header in its first {_HEADER_WITHIN} rows.")
    sheet = Sheet([" ".join(_tidy(cell).split()) for cell in records[start]], signs=signs)
    if _CONTROL.search("".join(sheet.header)):
        raise ValidationError('The header holds a control character. Save the file as "CSV UTF-8" or .xlsx.')
    width = len(sheet.header)
    for number, record in enumerate(records[start + 1 :], start + 2):
        cells = [_tidy(cell) for cell in record]
        if not any(cells):
            continue
        # Even an empty one: it is what an unquoted comma leaves when the row's last cell was empty.
        if len(cells) > width:
            sheet.errors.append((number, "It has more cells than the header. Put quotes round a cell with a comma."))
        elif _CONTROL.search("".join(cells)):
            sheet.errors.append((number, "It holds a control character."))
        else:
            sheet.rows.append(Row(number, cells + [""] * (width - len(cells))))
    return sheet


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip()


def _filled(record: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _find_header(sample: list[list[str]], knows: Knows) -> _Header:
    """The first row with the most known headings, or else the first that is as full as the usual row."""
    known = [sum(bool(knows(_tidy(cell))) for cell in record) for record in sample[:_HEADER_WITHIN]]
    filled = [_filled(record) for record in sample]
    if not any(filled[:_HEADER_WITHIN]):
        return _Header((), 0)
    if any(known):
        position = known.index(max(known))
    else:
        usual = median_low([count for count in filled if count > 1] or [1])
        full = [index for index, count in enumerate(filled[:_HEADER_WITHIN]) if count >= usual] or [0]
        position = full[0]
        for later in full[1:]:  # a title may have several cells, but then a gap and a fuller row follow
            if later == position + 1 or filled[later] <= filled[position]:
                break
            position = later
    width = len(sample[position])
    alike = sum(len(record) == width for record in sample[position:]) if filled[position] > 1 else 0
    return _Header((max(known), alike, filled[position]), position)


def _within_limits(records: Iterable[list[str]]) -> Iterator[list[str]]:
    for number, record in enumerate(records, 1):
        if len(record) > MAX_COLUMNS or (number > MAX_ROWS and any(record)):
            raise ValidationError(f"A file may have {MAX_ROWS:,} rows and {MAX_COLUMNS} columns. See row {number}.")
        if number <= MAX_ROWS:
            yield record


def _text(content: bytes, knows: Knows) -> list[list[str]]:
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValidationError(f'Line {line} is not UTF-8 text. Save the file as "CSV UTF-8" or .xlsx.') from error

    def split(separator: str) -> Iterator[list[str]]:
        # The two line ends give an empty last record, unless an open quote swallows them.
        return csv.reader(io.StringIO(text + "\n\n", newline=None), delimiter=separator, skipinitialspace=True)

    def fit(separator: str) -> tuple[int, ...]:
        with suppress(csv.Error):
            return _find_header(list(islice(split(separator), _SAMPLE)), knows).fit
        return ()

    records: list[list[str]] = []
    try:
        records.extend(_within_limits(split(max(_SEPARATORS, key=fit))))
    except csv.Error as error:
        raise ValidationError(f"Row {len(records) + 1}: a cell is too long. Look for an unclosed quote.") from error
    if records[-1] and records[-1][-1].endswith("\n\n"):
        raise ValidationError(f"Row {len(records)}: a quote is never closed, so its cell runs over several lines.")
    return records


def _workbook(content: bytes, knows: Knows, signs: Signs) -> list[list[str]]:
    """The visible sheet with the most known headings, or else the first that holds anything."""
    import openpyxl

    def rows(sheet: Any, signs: Signs) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs state them wrongly
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > 2**20:
                raise ValueError("Excel has no such row.")
            record = [_shown(cell) for cell in cells[: MAX_COLUMNS + 1]]
            signs |= {(number, n): sign for n, cell in enumerate(cells[:MAX_COLUMNS]) if (sign := _sign(cell))}
            while record and not record[-1]:
                record.pop()
            yield record

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValidationError(f"The workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB. Split it.")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and other parts that are not read
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book,
        ):
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            best = max(visible, key=lambda sheet: _find_header(list(islice(rows(sheet, {}), _SAMPLE)), knows).fit[:1])
            records = list(_within_limits(rows(best, signs)))
    except ValidationError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ValidationError("The file is damaged, or is no .xlsx workbook. Save it as .xlsx or CSV.") from error
    width = max(map(len, records), default=0)
    return [record and record + [""] * (width - len(record)) for record in records]


def _sign(cell: Any) -> str:
    """From a format such as `[$€-407]0.00` or `0.00 "USD"`. Colours and padding are passed over."""
    found = _CURRENCY.findall(cell.number_format) if isinstance(cell.value, int | float) else []
    return next((sign.strip() for groups in found for sign in groups if sign), "")


def _shown(cell: Any) -> str:
    """Dates as 2030-12-31, and numbers with a point and no exponent."""
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value):
            digits = format(Decimal(f"{value:.15g}"), "f")  # Excel's precision, so that 0.1 + 0.2 is 0.3
            return digits.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} else digits
        case datetime() as value if value.time() == time():
            return value.date().isoformat()
        case value:
            return str(value)
