"""A policy's conditions and steps as people read them."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

from openwop_host.engine.policy.fields import figure
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.policy.model import REQUESTER, By, Condition, Field, Policy, Step, Test

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
Find = Callable[[str], Party | None]  # what a ref names
_ORDERINGS = {"under": "is under", "atMost": "is at most", "over": "is over", "atLeast": "is at least"}
_OF_DATES = {"under": "is before", "atMost": "is on or before", "over": "is after", "atLeast": "is on or after"}


def sentence(policy: Policy, step: Step, find: Find) -> str:
    """Such as: If Total is over 10,000 EUR, the Financial controller approves within 2 working days."""
    many = step.count > 1
    if many:
        whom = _either(map(_name(find), step.by.refs)) if step.by.refs else who(policy, step.by, find)
        words = f"{step.count} people from {whom} approve"
    else:
        words = f"{who(policy, step.by, find)} approves"
    if step.within:
        words += f" within {step.within.number} {step.within.unit}{'s' * (step.within.number > 1)}"
    if step.confirm_identity:
        words += ", after confirming who they are"
    if step.when:
        words = (
            f"if {' and '.join(condition(policy, each, find, alone=not step.when[1:]) for each in step.when)}, {words}"
        )
    more = []
    if step.late == "add":
        more.append(f"After that, {_either(_approver(find, ref) for ref in step.late_refs)} is asked too.")
    elif step.late == "reject":
        more.append("After that, the request is rejected.")
    if step.otherwise:
        more.append(f"If nobody is left, it goes to {_either(map(_name(find), step.otherwise))}.")
    return " ".join([f"{words[0].upper()}{words[1:]}.", *more])


def automatic_sentence(policy: Policy, find: Find) -> str:
    rule = policy.auto_approve
    return f"If {condition(policy, rule, find)}, it is approved automatically." if rule else ""


def who(policy: Policy, by: By, find: Find) -> str:
    if by.manager:
        return "the requester" + "'s manager" * by.manager if by.manager < 3 else f"the manager {by.manager} levels up"
    if by.field:
        label = policy.fields[by.field].label
        return f"the {by.column} of the chosen {label}" if by.column else f"the person in {label}"
    return _either(_approver(find, ref) for ref in by.refs)


def condition(policy: Policy, written: Condition, find: Find, *, alone: bool = True) -> str:
    parts = [_test(policy, test, find) for test in written.tests]
    if written.alternatives:
        options = [condition(policy, alternative, find) for alternative in written.alternatives]
        joined = (", or " if any(each.tests[1:] for each in written.alternatives) else " or ").join(options)
        parts.append(f"either {joined}" if options[1:] and (parts or not alone) else joined)
    return " and ".join(parts)


def because(policy: Policy, tests: Sequence[Test], find: Find) -> str:
    return " and ".join(dict.fromkeys(_test(policy, test, find) for test in tests))


def _test(policy: Policy, test: Test, find: Find) -> str:
    field = policy.fields.get(test.field) or Field(REQUESTER, "person", "the requester")
    if test.op == "empty":
        return f"{field.label} is {'empty' if test.wanted else 'filled in'}"
    verb = (_OF_DATES if field.type == "date" else _ORDERINGS).get(test.op, "is not" if test.op == "isNot" else "is")
    listed = test.wanted if test.op == "in" else [test.wanted]
    return f"{field.label} {verb} {_either(_wanted(field, each, find) for each in listed)}"


def _wanted(field: Field, wanted: Any, find: Find) -> str:
    if field.type == "person":
        return _approver(find, wanted).removeprefix("someone ")
    return f"{value(wanted)} {field.currency}".rstrip()


def value(given: Any) -> str:
    if isinstance(given, bool):
        return "yes" if given else "no"
    return figure(given) if isinstance(given, Decimal) else str(given)


def _name(find: Find) -> Callable[[str], str]:
    return lambda ref: party.name if (party := find(ref)) else ref


def _approver(find: Find, ref: str) -> str:
    if not (party := find(ref)):
        return ref
    return {"role": "the ", "group": "someone in "}.get(party.kind, "") + party.name


def _either(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} or {last}" if first else last
