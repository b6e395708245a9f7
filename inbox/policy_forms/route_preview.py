"""Who would be asked, as soon as a form says enough to tell."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from inbox.fields import base
from inbox.fields.money import MoneyField
from inbox.policy_forms.forms import PolicyForm, sentence
from inbox.policy_forms.runs import PolicyRun
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy import wording
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import Json
from openwop_host.policies import submitting, uniqueness
from openwop_host.policies.organisation import Directory
from openwop_host.runs.rows import Origin

NAMED = 4


class Step(NamedTuple):
    name: str
    parties: str  # the groups and roles through which its people are asked
    people: list[str]
    others: str  # how many more there are, if any
    needed: int
    because: str
    fallback: str
    same_as: str


@dataclass
class RoutePreview:
    """For `policy_forms/route_preview.html`. It has a `problem`, a `rule` or `stages`, or else fields are `missing`."""

    missing: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # why an amount that was typed counts as missing
    outline: list[tuple[str, str]] = field(default_factory=list)  # the policy's steps in words, meanwhile
    problem: str = ""
    duplicate: str = ""
    duplicate_of: str = ""  # a request's id, if the caller may see it
    rule: str = ""
    stages: list[list[Step]] = field(default_factory=list)  # the steps of each run side by side


def of(form: PolicyForm, requester_id: int) -> RoutePreview:
    return _of(form, Origin([requester_id]))


def of_new(form: PolicyForm) -> RoutePreview:
    """For the caller's own request, which may turn out to be a duplicate."""
    found, policy = of(form, form.caller.id), form.policy
    if form.is_bound and not form.errors.keys() & policy.unique and (other := uniqueness.holder(policy, form.inputs())):
        refusal = uniqueness.duplicate(policy, other, form.caller.id, "inputs")
        found.duplicate, found.duplicate_of = refusal.message, refusal.details.get("requestId", "")
    return found


def of_change(form: PolicyForm, run: PolicyRun) -> RoutePreview:
    """A request that is under way keeps the managers and rows of the day it was made."""
    return _of(form, run.origin, run.lookups)


def _of(form: PolicyForm, origin: Origin, recorded: Json | None = None) -> RoutePreview:
    """Only the fields that routing looks at need be filled in."""
    policy = form.policy
    faulty = {re.sub(r"\.\d+\.", ".", key) for key in form.errors}  # as `sumOf` names a column
    given = form.inputs() if form.is_bound else dict(form.earlier)
    # A preview is sent the names of the fields in which a file was chosen, and not the files.
    with_file = {name for name in policy.fields if form.add_prefix(name) in base.listed(form.data, "chosen-file")}
    faulty, given = faulty - with_file, given | dict.fromkeys(with_file, "given")
    deciding = {test.field for test in policy.tests()} | {step.by.field for step in policy.steps}
    needed = {name: each for name, each in policy.fields.items() if name in deciding}
    missing = [
        policy.fields[each.sum_of.partition(".")[0] or name].label
        for name, each in needed.items()
        if {name, each.sum_of} & faulty or not (each.optional or name in given)
    ]
    if missing:
        return RoutePreview(missing=list(dict.fromkeys(missing)), unread=_unread(form), outline=_outline(policy))
    # Routing asks of line items and files only whether there are any.
    plain = {name: replace(each, sum_of="") for name, each in needed.items()}
    values = {name: given[name] for name in needed if name in given}
    for name in (name for name, each in needed.items() if each.type in ("rows", "file")):
        plain[name] = replace(plain[name], type="text", min=None, max=None)
        values |= {name: "given"} if values.get(name) else {}
    try:
        found = submitting.trial(replace(policy, fields=plain), values, origin, recorded=recorded)
    except Refusal as refusal:
        return RoutePreview(problem=" ".join(sentence(fault.problem) for fault in refusal.faults))
    return RoutePreview(rule=found.route.rule, stages=stages(policy, found))


def stages(policy: Policy, found: submitting.Preview) -> list[list[Step]]:
    steps = []
    for step in found.route.steps:
        people = [member.label for member in found.people[step.id]]
        others = len(people) - NAMED
        shown = Step(
            step.name,
            ", ".join(party.name for party in step.parties if party.kind != "user"),
            people[:NAMED],
            "" if others <= 0 else f"{others}+" if len(people) == submitting.PEOPLE_SHOWN else str(others),
            step.count,
            step.because,
            step.fallback,
            policy.step(step.same_as).name if step.same_as else "",
        )
        steps.append((policy.step(step.id).stage, shown))
    return [[shown for _stage, shown in together] for _stage, together in groupby(steps, lambda pair: pair[0])]


def _unread(form: PolicyForm) -> list[str]:
    typed = ((label, each) for label, each in form.problems() if isinstance(each.field, MoneyField) and each.data.value)
    return [f"{label}: {each.errors[0]}" for label, each in typed]


def _outline(policy: Policy) -> list[tuple[str, str]]:
    find = Directory().find
    automatic = [("", wording.automatic_sentence(policy, find))] if policy.auto_approve else []
    return automatic + [(step.name, wording.sentence(policy, step, find)) for step in policy.steps]
