"""Who must approve one request, and why. A real request, a preview and an admin's trial all ask `route`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.parsing import join_path
from openwop_host.engine.policy import fields, wording
from openwop_host.engine.policy.conditions import Facts
from openwop_host.engine.policy.lookups import Lookups, Organisation, Party, refs_in_cell, row_name
from openwop_host.engine.policy.model import REQUESTER, Policy, Step
from openwop_host.engine.schemas import MAX_FAULTS
from openwop_host.engine.values import Json

WHO_COUNTS = "Requesters, deactivated people and the approvers of another step do not count"


class Choice(msgspec.Struct, omit_defaults=True):
    """Some people whom a step can go to."""

    parties: list[Party]
    missing: str = ""  # why it is of no use, where that is known without counting people

    @property
    def person(self) -> Party | None:
        """If it names one person alone."""
        return self.parties[0] if len(self.parties) == 1 and self.parties[0].kind == "user" else None

    def shortfall(self, count: int) -> str:
        names = " and ".join(party.name for party in self.parties)
        if self.missing or self.person:
            return self.missing or f"{names} cannot approve this step"
        return f"{f'fewer than {count} people' if count > 1 else 'nobody'} in {names} can approve this step"


class Planned(msgspec.Struct, rename="camel", omit_defaults=True):
    """A step that this request must go through."""

    id: str
    name: str
    choices: list[Choice]  # whom it names, and then each fallback
    chosen: int = 0
    count: int = 1
    because: str = ""
    same_as: str = ""  # the id of an earlier step whose approval counts here too
    editor: str = ""  # the key of an approver whose edit led to this round, and whose approval stands here
    late: list[Party] = []  # asked as well once it is late

    @property
    def parties(self) -> list[Party]:
        return self.choices[self.chosen].parties

    @property
    def fallback(self) -> str:
        """Why it does not go to those whom it names. Empty if it does."""
        return self.choices[0].shortfall(self.count) if self.chosen else ""


class Route(msgspec.Struct, rename="camel"):
    title: str
    rule: str  # by which it is approved at once, in which case it has no steps
    steps: list[Planned]
    notes: dict[str, str]  # what to show beside a value, by its place: a name, or a converted amount
    lookups: Json


def planned_steps(outputs: Json) -> dict[str, Planned]:
    """By id, from a `Route` as the log holds it."""
    return {step.id: step for step in msgspec.convert(outputs.get("steps", []), list[Planned])}


def planned_step(outputs: Json, node_id: str) -> Planned:
    return msgspec.convert(next(step for step in outputs["steps"] if step["id"] == node_id), Planned)


def route(
    policy: Policy,
    values: Json,
    requester: Party | None,
    organisation: Organisation,
    *,
    recorded: Json | None = None,
    editor: tuple[str, Party] | None = None,
    place: str = "inputs",
) -> Route:
    """Refuses values that do not fit, and a request that nobody could approve.

    `recorded` are the lookups of the round before, if there was one. `editor` is the step at which the values were
    edited, and by whom.
    """
    refuse_faults(list(islice(fields.faults(policy, values, place), MAX_FAULTS)))
    if policy.needs_requester and not requester:
        problem = f"is required, because who must approve a request under {policy.name} depends on who asks"
        raise invalid(join_path(place, ["requestedBy"]), problem, reason="requester_required")
    facts = Facts(policy, values, requester, Lookups(policy, organisation, recorded or {}))
    notes, find = _notes(facts, place), facts.lookups.find
    title = _title(facts, notes)
    if policy.auto_approve and recorded is None and (tests := facts.grounds(policy.auto_approve, in_doubt=False)):
        return Route(title, wording.because(policy, tests, find), [], notes, facts.lookups.used)

    # Everything is looked up, needed or not, so that a later edit finds the people of the day it was asked.
    for test in policy.tests():
        facts.passes(test)
    steps = []
    for step in policy.steps:
        planned = Planned(step.id, step.name, list(_choices(facts, step)), count=step.count)
        planned.late = facts.lookups.find_all(step.late_refs)
        grounds = [facts.grounds(condition, in_doubt=True) for condition in step.when]
        if None not in grounds:
            planned.because = wording.because(policy, [test for tests in grounds for test in tests or ()], find)
            steps.append(planned)
    if not steps:
        problem = f"no step of {policy.name} applies to these values, and nothing is approved without one"
        raise invalid(place, problem, reason="no_steps")
    _staff(steps, organisation, count_once=policy.count_once, editor=editor, place=place)
    return Route(title, "", steps, notes, facts.lookups.used)


def _notes(facts: Facts, place: str) -> dict[str, str]:
    """Refuses a value that names no person, or no row of its table."""
    notes, faults = {}, []
    for field, value, path in fields.filled(facts.policy.fields, facts.values):
        if field.type == "person":
            person = facts.lookups.find(value)
            if person and person.kind == "user":
                notes[path] = person.name
            else:
                faults.append(Fault(join_path(place, [path]), "names no person"))
        elif field.table:
            if (cells := facts.lookups.row(field.table, value)) is None:
                faults.append(Fault(join_path(place, [path]), f"is not in the table {field.table}"))
            elif name := row_name(cells):
                notes[path] = name
        elif field.type == "money" and value["currency"] != field.currency:
            converted = fields.figure(fields.to_cents(fields.worth(field, value)))
            notes[path] = f"{converted} {field.currency} at {field.rates[value['currency']]:f}"
    refuse_faults(faults[:MAX_FAULTS])
    return notes


def _title(facts: Facts, notes: dict[str, str]) -> str:
    def words(name: str) -> str:
        if name == REQUESTER:
            return facts.requester.name if facts.requester else ""
        field, value = facts.policy.fields.get(name), facts.values.get(name)
        if not field or value is None or fields.is_empty(value):
            return ""
        if field.type == "money":
            return f"{wording.value(fields.decimal_of(value['value']))} {value['currency']}"
        return notes.get(name) or wording.value(fields.decimal_of(value) if field.type == "number" else value)

    policy = facts.policy
    title = wording.PLACEHOLDER.sub(lambda found: words(found[1]), policy.title) if "title" in policy.source else ""
    return " ".join(title.split())[:500] or policy.name


def _choices(facts: Facts, step: Step) -> Iterator[Choice]:
    lookups = facts.lookups
    named = _named(facts, step)
    if named.person and named.person == facts.requester:
        named.missing = f"{named.person.name} is the requester"
    yield named
    if step.otherwise:
        yield _listed(lookups, step.otherwise)
        return
    if not step.by.refs and (manager := lookups.manager(named.person)):
        yield Choice([manager])
    if facts.policy.otherwise:
        yield _listed(lookups, facts.policy.otherwise)


def _named(facts: Facts, step: Step) -> Choice:
    by, lookups = step.by, facts.lookups
    if by.refs:
        return _listed(lookups, by.refs)
    if by.manager:
        person: Any = facts.requester
        for _ in range(by.manager):
            below, person = person, lookups.manager(person)
            if not person:
                return Choice([], f"{below.name} has no manager")
        return Choice([person])
    field, value = facts.policy.fields[by.field], facts.values.get(by.field, "")
    if fields.is_empty(value):
        return Choice([], f"{field.label} is empty")
    if not by.column:
        return _listed(lookups, [value])
    refs = refs_in_cell((lookups.row(field.table, value) or {}).get(fields.fold(by.column), ""))
    return _listed(lookups, refs) if refs else Choice([], f"{field.label} {value} has no {by.column}")


def _listed(lookups: Lookups, refs: Sequence[str]) -> Choice:
    parties = lookups.find_all(refs)
    return Choice(parties, "" if parties else f"there is no {' or '.join(refs)}")


def _staff(
    steps: list[Planned], organisation: Organisation, *, count_once: bool, editor: tuple[str, Party] | None, place: str
) -> None:
    """Gives each step in turn the first of its choices that leaves different people for all the steps so far."""
    enough = sum(step.count for step in steps) + 1  # a step with this many is never short, so no more are read
    seating, alone = _Seating(), dict[str, str]()
    for step in steps:
        for step.chosen, choice in enumerate(step.choices):  # noqa: B020
            person = choice.person if count_once and step.count == 1 else None
            if person and person.key in alone:
                step.same_as = alone[person.key]
                break
            if seating.add(step.id, organisation.people(choice.parties, enough), step.count):
                alone |= {person.key: step.id} if person else {}
                break
        else:
            raise _nobody(step, place)
    edited = next((step for step in steps if editor and step.id == editor[0] and not step.same_as), None)
    if editor and edited and organisation.holds(editor[1], edited.parties):
        edited.editor = editor[1].key if seating.can_spare(organisation.people([editor[1]], 1), steps, edited) else ""


def _nobody(step: Planned, place: str) -> Refusal:
    cause = step.choices[0].missing or f"{step.choices[0].shortfall(step.count)}. {WHO_COUNTS}"
    advice = "Its fallback has nobody either" if step.choices[1:] else "The policy names nobody to ask instead"
    return invalid(place, f"nobody is left for the step {step.name}: {cause}. {advice}", reason="too_few_approvers")


class _Seating:
    """Different people for each step: a bipartite matching, grown by augmenting paths."""

    def __init__(self) -> None:
        self._pools: dict[str, set[int]] = {}
        self._taken: dict[int, str] = {}

    def add(self, step: str, pool: set[int], count: int) -> bool:
        before, self._pools[step] = dict(self._taken), pool
        if all(self._seat(step, set()) for _ in range(count)):
            return True
        self._taken = before
        return False

    def _seat(self, step: str, moved: set[str]) -> bool:
        moved.add(step)
        for person in sorted(self._pools[step], key=self._taken.__contains__):
            other = self._taken.get(person)
            if other is None or (other not in moved and self._seat(other, moved)):
                self._taken[person] = step
                return True
        return False

    def can_spare(self, person: set[int], steps: list[Planned], at: Planned) -> bool:
        """Whether the others can do without someone who fills a place at one step."""
        again, seated = _Seating(), (step for step in steps if not step.same_as)
        return bool(person) and all(
            again.add(step.id, self._pools[step.id] - person, step.count - (step is at)) for step in seated
        )
