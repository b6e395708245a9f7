"""Reads a CSV file of people, as a spreadsheet saves it or a person types it."""

import csv
import io
import re
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

MAX_BYTES = 20 * 1024 * 1024
_HEADER_WITHIN = 20  # lines
_COLUMNS = {
    **dict.fromkeys(["email", "emailaddress"], "email"),
    **dict.fromkeys(["name", "fullname", "displayname"], "name"),
    **dict.fromkeys(["groups", "group"], "groups"),
    **dict.fromkeys(["roles", "role"], "roles"),
}


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet counts
    email: str
    name: str
    groups: list[str]
    roles: list[str]


@dataclass
class PeopleFile:
    rows: list[Row] = field(default_factory=list)
    errors: list[tuple[int, str]] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)


def read(content: bytes) -> PeopleFile:
    """Raises `ValidationError` for a file that cannot be read at all; faults in single rows are collected."""
    if len(content) > MAX_BYTES:
        raise ValidationError(f"The file is larger than {MAX_BYTES >> 20} MB. Split it.")
    try:
        lines = list(io.StringIO(content.decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValidationError(f'Line {line} is not UTF-8 text. Save the file as "CSV UTF-8".') from error
    try:
        start, delimiter = _find_header(lines)
        header, *records = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise ValidationError(f"The file is not valid CSV ({error}). Look for an unclosed quote.") from error

    columns = [_column(cell) for cell in header]
    for column in columns:
        if column and columns.count(column) > 1:
            raise ValidationError(f"The header has two columns for {column}.")
    result = PeopleFile(ignored_columns=[cell.strip() for cell in header if cell.strip() and not _column(cell)])
    for number, cells in enumerate(records, start + 2):
        if any(cell.strip() for cell in cells):
            try:
                result.rows.append(_row(number, columns, cells))
            except ValidationError as error:
                result.errors.append((number, error.messages[0]))
    return result


def _column(heading: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\s_-]", "", heading).lower())


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The first line with an email column, and the delimiter that makes it one."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t":
            if "email" in map(_column, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))):
                return index, delimiter
    raise ValidationError("No header found. Start the file with the line: email,name,groups,roles")


def _row(number: int, columns: list[str | None], cells: list[str]) -> Row:
    if any(cell.strip() for cell in cells[len(columns) :]):
        raise ValidationError("It has more cells than the header. Quote a name that has a comma; list groups with |.")
    if any("\n" in cell.strip() and (column or "@" in cell) for column, cell in zip(columns, cells, strict=False)):
        raise ValidationError("A cell runs over several lines. Remove the line break, or close its quote.")
    values = {column: " ".join(cell.split()) for column, cell in zip(columns, cells, strict=False) if column}
    if re.search(r"[\x00-\x1f\x7f]", "".join(values.values())):
        raise ValidationError("It holds a control character.")
    email, name = values.get("email", "").lower(), values.get("name", "")
    if len(email) > 254 or len(name) > 200:
        raise ValidationError("An email can have 254 characters, and a name 200.")
    try:
        validate_email(email)
    except ValidationError:
        raise ValidationError(f'"{email}" is not an email address.' if email else "The email is missing.") from None
    return Row(number, email, name, _listed(values.get("groups", "")), _listed(values.get("roles", "")))


def _listed(cell: str) -> list[str]:
    return [item.strip() for item in cell.split("|") if item.strip()]
