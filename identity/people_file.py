"""Says what each column of a file of people means, and checks its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from identity import emails, spreadsheets

# The headings that each meaning goes by, without spaces, marks or anything in brackets. An earlier one wins.
_HEADINGS = {
    "email": "email emailaddress workemail workemailaddress primaryemail businessemail emailwork mail mailaddress "
    "emailadresse userprincipalname",
    "name": "name fullname displayname employeename",
    "first name": "firstname givenname forename",
    "last name": "lastname surname familyname sn",
    "groups": "groups group",
    "roles": "roles role",
    "manager": "manageremail managersemail manageremailaddress linemanageremail supervisoremail manager linemanager "
    "reportsto supervisor",
}
_KNOWN = {name: (rank, meaning) for meaning, names in _HEADINGS.items() for rank, name in enumerate(names.split())}
MEANINGS = list(_HEADINGS)
LISTS = ("groups", "roles")  # several columns may feed these


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet counts
    email: str
    name: str
    groups: list[str]
    roles: list[str]
    manager: str  # an email or a name


@dataclass
class PeopleFile:
    columns: list[str]  # the meaning of each, or "" if it is ignored
    ignored_columns: list[str]
    rows: list[Row] = field(default_factory=list)
    errors: list[tuple[int, str]] = field(default_factory=list)


def read(content: bytes, columns: Sequence[str] = ()) -> PeopleFile:
    """Raises `ValidationError` for a file that cannot be read at all; faults in single rows are collected."""
    return interpret(read_sheet(content), columns)


def read_sheet(content: bytes) -> spreadsheets.Sheet:
    # Only the email's heading marks the header, since "Manager" is also a job title.
    sheet = spreadsheets.read(content, knows=lambda heading: _look_up(heading)[1] == "email")
    if any(re.fullmatch(r"\S+@\S+", heading) for heading in sheet.header):
        raise ValidationError("No header found. Start the file with the line: email,name,groups,roles")
    return sheet


def _look_up(heading: str) -> tuple[int, str]:
    letters = re.sub(r"[\W_]", "", re.sub(r"\[[^\[\]]*\]", "", heading[:200])).lower()
    return _KNOWN.get(letters, (0, ""))


def usual_columns(header: list[str]) -> list[str]:
    found = [_look_up(heading) for heading in header]
    best = {meaning: rank for rank, meaning in sorted(found, reverse=True)}
    return [meaning if rank == best[meaning] else "" for rank, meaning in found]


def interpret(sheet: spreadsheets.Sheet, columns: Sequence[str] = ()) -> PeopleFile:
    """`columns` gives each column's meaning. Without it, the headings do."""
    columns = list(columns) or usual_columns(sheet.header)
    if "email" not in columns:
        raise ValidationError(f"No column is known to hold the email. The header has: {', '.join(sheet.header)}.")
    for meaning in MEANINGS:
        if meaning not in LISTS and columns.count(meaning) > 1:
            raise ValidationError(f"The header has two columns for {meaning}.")
    ignored = [heading for heading, meaning in zip(sheet.header, columns, strict=True) if heading and not meaning]
    result = PeopleFile(columns, ignored, errors=list(sheet.errors))
    for number, cells in sheet.rows:
        try:
            result.rows.append(_row(number, columns, cells))
        except ValidationError as error:
            result.errors.append((number, error.messages[0]))
    return result


def _row(number: int, columns: list[str], cells: list[str]) -> Row:
    values = dict.fromkeys(MEANINGS, "")
    for meaning, cell in zip(columns, cells, strict=True):
        if "\n" in cell and (meaning or "@" in cell):  # two stray quotes would hide the people between them
            raise ValidationError("A cell runs over several lines. Remove the line break, or close its quote.")
        if meaning:
            values[meaning] += ("|" if meaning in LISTS else "") + " ".join(cell.split())
    email = emails.tidy(values["email"])
    name = values["name"] or f"{values['first name']} {values['last name']}".strip()
    if len(email) > 254 or len(name) > 200:
        raise ValidationError("An email can have 254 characters, and a name 200.")
    try:
        emails.validate(email)
    except ValidationError:
        raise ValidationError(f'"{email}" is not an email address.' if email else "The email is missing.") from None
    return Row(number, email, name, _listed(values["groups"]), _listed(values["roles"]), values["manager"])


def _listed(cell: str) -> list[str]:
    return [item.strip() for item in cell.split("|") if item.strip()]
