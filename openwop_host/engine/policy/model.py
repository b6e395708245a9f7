"""A policy once it has been checked. `document.read` makes one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from openwop_host.engine.values import Json

REQUESTER = "requester"  # in a condition or a title, in place of a field
# The nodes that every policy's workflow has beside its steps. Only one with `autoApprove` has the second.
SUBMISSION, AUTOMATIC, RESULT = "submission", "automatic", "result"


@dataclass
class Field:
    name: str
    type: str
    label: str
    help: str = ""
    optional: bool = False
    editable: bool = True  # by approvers
    min: Any = None  # a Decimal, or an ISO date
    max: Any = None
    currency: str = ""
    rates: dict[str, Decimal] = field(default_factory=dict)  # the worth of one unit in `currency`, itself included
    sum_of: str = ""  # such as lines.amount
    options: list[str] = field(default_factory=list)
    table: str = ""
    fields: dict[str, "Field"] = field(default_factory=dict)


class Test(NamedTuple):
    field: str
    op: str
    wanted: Any


class Condition(NamedTuple):
    """All its tests must hold, and one of its alternatives if it has any."""

    tests: tuple[Test, ...] = ()
    alternatives: tuple["Condition", ...] = ()

    def all_tests(self) -> Iterator[Test]:
        yield from self.tests
        for alternative in self.alternatives:
            yield from alternative.all_tests()


class By(NamedTuple):
    """One of: refs; a manager so many levels up; a field, with a column of its table or without."""

    refs: tuple[str, ...] = ()
    manager: int = 0
    field: str = ""
    column: str = ""


class Within(NamedTuple):
    number: int
    unit: str  # hour, day or working day


@dataclass(eq=False)
class Step:
    id: str  # of its node
    path: str  # where it stands in the document, such as steps[3].all[1]
    stage: int  # steps of one stage run side by side
    name: str
    by: By
    count: int = 1
    when: tuple[Condition, ...] = ()  # that of its `all`, and its own
    otherwise: tuple[str, ...] = ()
    within: Within | None = None
    late: str = "remind"  # or add, or reject
    late_refs: tuple[str, ...] = ()
    confirm_identity: bool = False


class Calendar(NamedTuple):
    time_zone: str = "UTC"
    country: str = ""
    region: str = ""
    days_off: tuple[str, ...] = ()


@dataclass(eq=False)
class Policy:
    source: Json  # the document as it was written
    id: str
    name: str
    title: str
    fields: dict[str, Field]
    amount: str  # the name of a money field, or empty
    unique: list[str]
    auto_approve: Condition | None
    steps: list[Step]
    otherwise: tuple[str, ...]
    count_once: bool
    calendar: Calendar

    def tests(self) -> Iterator[Test]:
        for condition in filter(None, [self.auto_approve, *(each for step in self.steps for each in step.when)]):
            yield from condition.all_tests()

    @cached_property
    def needs_requester(self) -> bool:
        return any(step.by.manager for step in self.steps) or any(test.field == REQUESTER for test in self.tests())

    @cached_property
    def all_fields(self) -> dict[str, Field]:
        """By name, with the fields of rows as `lines.amount`."""
        inner = {f"{name}.{each.name}": each for name, outer in self.fields.items() for each in outer.fields.values()}
        return self.fields | inner

    @cached_property
    def tables(self) -> dict[str, set[str]]:
        """The tables that it reads, each with the columns that it routes by."""
        found = {each.table: set[str]() for each in self.all_fields.values() if each.table}
        for step in (step for step in self.steps if step.by.column):
            found[self.fields[step.by.field].table].add(step.by.column)
        return found

    def step(self, node_id: str) -> Step:
        return next(step for step in self.steps if step.id == node_id)
