"""Tables: storing one, reading one from a file, and checking the refs that policies route by."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from identity import audit, directory, spreadsheets
from openwop_host.engine import limits
from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.policy import shape
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.lookups import refs_in_cell, row_name
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.schemas import suggest
from openwop_host.engine.values import dumps, encode, loads
from openwop_host.policies.models import Table, TableRow
from openwop_host.policies.organisation import Directory
from openwop_host.runs import catalogue

MAX_ROWS, MAX_COLUMNS, MAX_KEY, MAX_CELL = 50_000, 30, 200, 2_000
_FAULTS_SHOWN, _KEYS_AUDITED = 50, 200
_EMAILS_SOUGHT = 50  # with more, it is quicker to read each row that has any
Rows = Sequence[tuple[int, Sequence[str]]]  # each row's number, as its source counts, and its cells


class Change(NamedTuple):
    """The keys of the rows concerned."""

    kind: str  # created, updated or unchanged
    added: list[str]
    changed: list[str]
    removed: list[str]


def users_of(name: str) -> list[Policy]:
    return [policy for policy in catalogue.policies() if name in policy.tables]


def rows_of(name: str) -> list[list[str]]:
    return [
        loads(row) for row in TableRow.objects.filter(table=name).order_by("position").values_list("cells", flat=True)
    ]


def search(name: str, words: str = "", limit: int = 20) -> list[tuple[str, str]]:
    """The key and name of the first rows that match, for a form's picker. No other column is given out."""
    if not (table := Table.objects.filter(name=name).first()):
        return []
    matching = table.rows.filter(search__contains=fold(words)).order_by("position").values_list("cells", flat=True)
    return [(cells[0], _name(table.columns, cells)) for cells in map(loads, matching[:limit])]


def _name(columns: Sequence[str], cells: Sequence[str]) -> str:
    return row_name(dict(zip(map(fold, columns), cells, strict=True)))


def read(name: str, content: bytes) -> tuple[list[str], Rows]:
    """The columns and rows of a spreadsheet, for `store`."""
    known = {fold(column) for policy in users_of(name) for column in policy.tables[name]}
    try:
        sheet = spreadsheets.read(content)
        if not known <= set(map(fold, sheet.header)):  # a title row may have passed for the header
            sheet = _read_by_heading(content, known) or sheet
    except ValidationError as error:
        raise invalid("file", error.messages[0]) from None
    refuse_faults([Fault(f"row {number}", problem) for number, problem in sheet.errors[:_FAULTS_SHOWN]])
    return list(sheet.header), [(row.number, row.cells) for row in sheet.rows]


def _read_by_heading(content: bytes, known: set[str]) -> spreadsheets.Sheet | None:
    try:
        return spreadsheets.read(content, knows=lambda heading: fold(heading) in known)
    except ValidationError:
        return None


def store(
    name: str, columns: Sequence[str], rows: Rows, *, actor_id: int | None, based_on: str | None = None
) -> Change:
    """Replace a whole table, or refuse it whole. `based_on` is the digest of what an editor started from."""
    if not re.fullmatch(shape.KEY, name):
        raise invalid("name", "must start with a small letter, and have only small letters, digits, - and _")
    columns, rows = _tidy(columns, rows)
    refuse_faults(list(_column_faults(name, columns, rows)))
    refuse_faults([*_row_faults(columns, rows), *ref_faults(columns, rows, _routed_by(name))][:_FAULTS_SHOWN])
    digest = _digest(columns, [cells for _, cells in rows])
    new = {fold(cells[0]): cells for _, cells in rows}
    made = [_row(name, columns, position, cells) for position, cells in enumerate(new.values())]
    with transaction.atomic():
        table, created = Table.objects.select_for_update().get_or_create(name=name, defaults={"columns": []})
        if table.digest == digest:
            return Change("unchanged", [], [], [])
        if based_on not in (None, table.digest):
            raise Refusal("version_conflict", "Someone has changed this table since you opened it.")
        old = {fold(cells[0]): cells for cells in rows_of(name)}
        change = Change(
            "created" if created else "updated",
            [cells[0] for key, cells in new.items() if key not in old],
            [cells[0] for key, cells in new.items() if old.get(key, cells) != cells],
            [cells[0] for key, cells in old.items() if key not in new],
        )
        table.rows.all().delete()
        TableRow.objects.bulk_create(made, batch_size=500)
        # Who approved under an earlier table can be read from the log only if it keeps what the rows said.
        keys = [fold(key) for key in (*change.changed, *change.removed, *change.added)]
        listed = [{"before": old.get(key), "after": new.get(key)} for key in keys[:_KEYS_AUDITED]]
        counts = {"added": len(change.added), "changed": len(change.changed), "removed": len(change.removed)}
        audit.record(
            actor_id, f"table.{change.kind}", f"table:{name}", columns=columns, digest=digest, rows=listed, **counts
        )
        table.columns, table.digest = columns, digest
        table.save()
    return change


def _digest(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return hashlib.sha256(encode([columns, rows])).hexdigest()


def _row(name: str, columns: Sequence[str], position: int, cells: Sequence[str]) -> TableRow:
    key = fold(cells[0])
    words = f"{key} {fold(_name(columns, cells))}"
    return TableRow(table_id=name, key=key, position=position, cells=dumps(cells), search=words)


@transaction.atomic
def rewrite(name: str, change: Callable[[list[str]], list[str]]) -> None:
    """For an erasure, so the log is not told what the rows said. `change` must keep each row's key."""
    if table := Table.objects.select_for_update().filter(name=name).first():
        rows = [(old, change(old)) for old in rows_of(name)]
        changed = [_row(name, table.columns, place, new) for place, (old, new) in enumerate(rows) if new != old]
        TableRow.objects.bulk_update(changed, ["cells", "search"], batch_size=100)
        table.digest = _digest(table.columns, [new for _, new in rows])
        table.save()


def naming(emails: Collection[str]) -> list[str]:
    """The tables with a cell that lists one of these people."""
    if not emails:
        return []
    signs = emails if len(emails) <= _EMAILS_SOUGHT else ["@"]
    found = TableRow.objects.filter(Q(*(("cells__icontains", sign) for sign in signs), _connector=Q.OR))
    names = set()
    for name, cells in found.values_list("table", "cells"):
        if any(directory.key_of("user", ref) in emails for cell in loads(cells) for ref in refs_in_cell(cell)):
            names.add(name)
    return sorted(names)


@transaction.atomic
def delete(name: str, *, actor_id: int | None) -> None:
    if users := users_of(name):
        raise invalid("name", f"is used by {', '.join(policy.name for policy in users)}", reason="table_in_use")
    if Table.objects.filter(name=name).delete()[0]:
        audit.record(actor_id, "table.deleted", f"table:{name}")


def _tidy(columns: Sequence[str], rows: Rows) -> tuple[list[str], Rows]:
    """Without stray spaces, empty rows, and the empty columns that spreadsheets leave."""
    width = max([len(columns), *(len(cells) for _, cells in rows)])
    if len(rows) > MAX_ROWS:
        raise invalid("rows", f"a table can have {MAX_ROWS:,} rows")
    kept = [
        index
        for index in range(width)
        if "".join(columns[index : index + 1]).strip() or any("".join(c[index : index + 1]).strip() for _, c in rows)
    ]
    if not 0 < len(kept) <= MAX_COLUMNS:
        raise invalid("columns", f"a table can have from 1 to {MAX_COLUMNS} columns")

    def tidied(cells: Sequence[str]) -> list[str]:
        return [" ".join(cells[index].replace("\0", " ").split()) if index < len(cells) else "" for index in kept]

    return tidied(columns), [(number, tidied(cells)) for number, cells in rows if "".join(cells).strip()]


def _routed_by(name: str) -> set[str]:
    return {column for policy in users_of(name) for column in policy.tables[name]}


def _column_faults(name: str, columns: list[str], rows: Rows) -> Iterator[Fault]:
    folded = list(map(fold, columns))
    for index, column in enumerate(columns):
        if not 0 < len(column) <= 100:
            yield Fault("columns", f"column {index + 1} needs a heading, of 100 characters at most")
        elif folded.index(folded[index]) < index:
            yield Fault("columns", f"two are called {column}")
    for policy in users_of(name):
        for column in sorted(column for column in policy.tables[name] if fold(column) not in folded):
            yield Fault(
                "columns", f"{policy.name} routes by a column {column}, which is missing{suggest(column, columns)}"
            )
    if not rows:
        yield Fault("rows", "there are none below the headings")


def _row_faults(columns: list[str], rows: Rows) -> Iterator[Fault]:
    first: dict[str, int] = {}
    for number, cells in rows:
        if not 0 < len(fold(cells[0])) <= MAX_KEY:
            yield Fault(f"row {number}", f"needs its {columns[0]}, of {MAX_KEY} characters at most")
        elif first.setdefault(fold(cells[0]), number) != number:
            yield Fault(f"row {number}", f"has the same {columns[0]} as row {first[fold(cells[0])]}, {cells[0]}")
        elif max(map(len, cells)) > MAX_CELL:
            yield Fault(f"row {number}", f"a cell can have {MAX_CELL:,} characters")


def ref_faults(columns: Sequence[str], rows: Rows, routed_by: set[str]) -> Iterator[Fault]:
    """An empty cell is no fault: its step goes to the fallback."""
    routed = [index for index, column in enumerate(columns) if fold(column) in map(fold, routed_by)]
    cells = [(number, columns[index], refs_in_cell(row[index])) for number, row in rows for index in routed]
    refs = {ref for *_, listed in cells for ref in listed}
    emails, find = directory.by_email({directory.key_of("user", ref) for ref in refs if "@" in ref}), Directory().find
    unknown = {ref for ref in refs if not (directory.key_of("user", ref) in emails if "@" in ref else find(ref))}
    for number, column, listed in cells:
        if len(listed) > limits.REFS:
            yield Fault(f"row {number}", f"{column} can list {limits.REFS} people, groups or roles")
        for ref in (ref for ref in listed if ref in unknown):
            advice = (
                "; put | between several" if re.search("[,; ]", ref) and ref.count("@") + ref.count(":") > 1 else ""
            )
            yield Fault(f"row {number}", f"{column} {ref} names no one person, group or role{advice}")


def missing_columns(policy: Policy) -> Iterator[Fault]:
    """Of the tables that are there. Every request would otherwise go to the fallback."""
    stored = Table.objects.in_bulk(policy.tables)
    for step in (step for step in policy.steps if step.by.column):
        table = stored.get(policy.fields[step.by.field].table)
        if table and fold(step.by.column) not in map(fold, table.columns):
            advice = suggest(step.by.column, table.columns) or f"; it has {', '.join(table.columns)}"
            yield Fault(f"{step.path}.by.column", f"the table {table.name} has no column {step.by.column}{advice}")
