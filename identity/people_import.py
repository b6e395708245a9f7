"""Applies a file of people, all or nothing. It removes only when asked to."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError

from identity import actions, authority
from identity.models import Account, Group, Role
from identity.people_file import PeopleFile
from identity.people_plan import Pairs, Plan, Removals, plan

T = TypeVar("T")
Progress = Callable[[int, int], None]  # told how many changes are stored, and of how many

STEP = 2000  # changes between two reports of progress


@authority.change()
def apply(
    *,
    actor: Account | None,
    file: PeopleFile,
    sync: bool = False,
    even_many: bool = False,
    previewed: str | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Returns what was done, or raises `ValidationError` and changes nothing.

    `sync` applies the plan's removals too, and `previewed` is a plan's `digest`.
    """
    todo = plan(file)
    if previewed is not None and previewed != todo.digest:
        raise ValidationError("Nothing was imported: people or groups have changed since the preview. Check it again.")
    if sync and not file.rows:
        raise ValidationError("Nothing was imported: the file lists nobody.")
    if sync and todo.deactivates_many and not even_many:
        raise ValidationError(
            f"Nothing was imported: it would deactivate {len(todo.removals.people)} of {todo.headcount} people.",
            code="many",
        )
    store(actor, todo, sync=sync, progress=progress)
    return todo


@authority.change(of_holders=True)
def store(actor: Account | None, todo: Plan, *, sync: bool, progress: Progress | None = None) -> None:
    gone = todo.removals if sync else Removals()
    parts = (todo.renamed, todo.created, todo.memberships, todo.holdings, todo.managers)
    done, total = 0, sum(map(len, parts)) + sum(gone.counts.values())

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress and count:
            progress(done, total)

    def in_steps(changes: list[T]) -> Iterator[list[T]]:
        for start in range(0, len(changes), STEP):
            yield (step := changes[start : start + STEP])
            advance(len(step))

    def by_key(pairs: Pairs) -> dict[str, list[Account]]:
        found = defaultdict(list)
        for email, key in pairs:
            found[key].append(people[email])
        return found

    for draft in (*todo.groups, *todo.roles):
        actions.create_keyed(type(draft), actor=actor, key=draft.key, label=draft.label)  # type: ignore[type-var]
    groups, roles = Group.objects.in_bulk(field_name="key"), Role.objects.in_bulk(field_name="key")
    people = dict(todo.people)
    for step in in_steps(todo.renamed):
        actions.rename_people(actor=actor, names={people[email]: name for email, name in step})
    for step in in_steps(todo.created):
        people |= {email: Account(email=email, name=name, password=UNUSABLE_PASSWORD_PREFIX) for email, name in step}
        actions.create_people(actor=actor, people=[people[email] for email, _ in step])
    for step in in_steps(todo.memberships):
        actions.add_members(actor=actor, memberships=[(groups[key], people[email]) for email, key in step])
    for step in in_steps(todo.holdings):
        actions.grant_roles(actor=actor, grants=[(roles[key], people[email]) for email, key in step])
    # In one go, since half of a reorganisation may be a circle.
    managers: dict[Account, Account | None] = {people[email]: people[manager] for email, manager in todo.managers}
    actions.set_managers(actor=actor, managers=managers | {people[email]: None for email in gone.managers})
    advance(len(managers) + len(gone.managers))
    # Removals come last, so that one admin can take over from another.
    for step in in_steps(gone.memberships):
        for key, accounts in by_key(step).items():
            actions.remove_members(actor=actor, group=groups[key], accounts=accounts)
    for step in in_steps(gone.holdings):
        for key, accounts in by_key(step).items():
            actions.withdraw_role_from(actor=actor, role=roles[key], accounts=accounts)
    for leavers in in_steps(gone.people):
        actions.deactivate(actor=actor, accounts=[people[email] for email in leavers])


def as_loss(todo: Plan) -> tuple[list[Account | Group | Role], Callable[[], None]]:
    """The rows that lose by the plan's removals, and how to rehearse it."""
    gone = todo.removals
    rows: list[Account | Group | Role] = [todo.people[email] for email in gone.people]
    rows += Group.objects.filter(key__in={key for _, key in gone.memberships})
    rows += Role.objects.filter(key__in={key for _, key in gone.holdings})
    return rows, lambda: store(None, replace(todo, renamed=[]), sync=True)


def summary(todo: Plan, *, sync: bool) -> list[str]:
    counts = todo.counts | (todo.removals.counts if sync else {})
    return [f"{change.capitalize()}: {count}" for change, count in counts.items() if count] or ["Nothing changed."]


def in_lines(changes: list[tuple[str, list[str]]]) -> list[str]:
    return [f"{ref}: {'; '.join(words)}" for ref, words in changes]
