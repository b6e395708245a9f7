"""Writes rows as CSV or .xlsx, in constant memory. Numbers and dates stay what they are, and text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from typing import IO, Any

Cell = str | int | Decimal | datetime | None
Rows = Iterable[Sequence[Cell]]

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# Excel's own limits.
SHEET_ROWS, CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 32_767, 15
_CHUNK = 500


def csv_lines(header: Sequence[str], rows: Rows) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}"  # without it, Excel does not read the file as UTF-8
    remaining = chain([header], rows)
    while chunk := list(islice(remaining, _CHUNK)):
        written = io.StringIO()
        csv.writer(written, quoting=csv.QUOTE_ALL).writerows([_in_csv(cell) for cell in row] for row in chunk)
        yield written.getvalue()


def _in_csv(cell: Cell) -> Any:
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M:%S}"
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    # A spreadsheet would run text that starts like a formula.
    is_formula = isinstance(cell, str) and (
        cell[:1].isspace() or cell.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20"))
    )
    return f"'{cell}" if is_formula else cell


def write(file: IO[bytes], kind: str, header: Sequence[str], rows: Rows) -> None:
    if kind == "csv":
        file.writelines(line.encode() for line in csv_lines(header, rows))
    else:
        _write_xlsx(file, header, rows)


def _write_xlsx(file: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    from openpyxl import Workbook  # only here, since it takes much memory
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def typed(cell: Cell) -> Any:
        if isinstance(cell, datetime):
            return cell.replace(tzinfo=None, microsecond=0)
        if isinstance(cell, Decimal) and len(cell.normalize().as_tuple().digits) > EXACT_DIGITS:
            cell = f"{cell:f}"  # as a number it would be rounded
        if not isinstance(cell, str) or not cell:
            return None if cell == "" else cell
        text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", cell)
        made = WriteOnlyCell(sheet, text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…")
        made.data_type = "s"  # whatever it starts with
        return made

    book, remaining = Workbook(write_only=True), iter(rows)
    while (first := list(islice(remaining, 1))) or not book.worksheets:
        sheet = book.create_sheet()
        sheet.freeze_panes = "A2"
        for number in range(1, len(header) + 1):
            sheet.column_dimensions[get_column_letter(number)].width = 21  # room for a date and time
        for row in chain([header], first, islice(remaining, SHEET_ROWS - 2)):
            sheet.append([typed(cell) for cell in row])
    book.save(file)
