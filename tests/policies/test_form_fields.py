"""The form of a policy that is not stored, as an admin's draft is."""

import pytest
from django.http import QueryDict
from django.template.loader import render_to_string
from lxml import html

from identity import callers, directory
from inbox.policy_forms import route_preview
from inbox.policy_forms.forms import PolicyForm
from openwop_host.engine.policy import document
from openwop_host.engine.values import dumps, loads
from openwop_host.policies import tables
from tests.policies.conftest import eur

MONEY = {"type": "money", "currency": "EUR"}
FIELDS = {
    "what": {"type": "text", "max": 10},
    "why": {"type": "longText", "optional": True},
    "days": {"type": "number"},
    "day": {"type": "date", "min": "2030-01-01"},
    "urgent": {"type": "yesNo"},
    "kind": {"type": "choice", "options": ["A", "B"]},
    "centre": {"type": "choice", "table": "cost-centres"},
    "site": {"type": "choice", "table": "sites"},
    "colleague": {"type": "person"},
    "lines": {"type": "rows", "fields": {"item": {"type": "text"}, "amount": MONEY | {"min": -100}}},
    "total": MONEY | {"sumOf": "lines.amount"},
}
STEPS = [
    {"name": "Manager", "by": "manager"},
    {"name": "Controller", "by": "role:controller", "when": {"total": {"over": 1000}}},
]
VALUES = {
    "what": " A desk",
    "days": "1.500",
    "day": "2030-02-01",
    "urgent": False,
    "kind": "B",
    "centre": "ops",
    "site": "s7",
    "colleague": "Clerk@example.com",
    "lines": [{"item": "Desk", "amount": {"value": 1200, "currency": "EUR"}}, {"item": "Off", "amount": eur("-0.5")}],
    "total": eur("1199.5"),
}


@pytest.fixture
def form(company):
    tables.store("sites", ["code", "name"], [(n, [f"S{n}", f"Site {n}"]) for n in range(60)], actor_id=None)
    policy = document.read({"policy": "draft", "fields": FIELDS, "steps": STEPS})
    caller = callers.from_session(directory.members([company.requester.pk])[company.requester.pk])
    return lambda data=None, **more: PolicyForm(policy, caller, data, **more)


def sent_again(form, **typed):
    data = QueryDict(mutable=True)
    page = html.fromstring(f"<form>{render_to_string('policy_forms/fields.html', {'form': form})}</form>")
    for template in list(page.iter("template")):
        template.drop_tree()
    for name, value in page.form_values():
        data.appendlist(name, value)
    for name, value in typed.items():
        data.setlist(f"input-{name}", value if isinstance(value, list) else [value])
    return data


def test_a_form_that_is_left_alone_gives_back_exactly_what_it_was_filled_from(form):
    again = form(sent_again(form(earlier=VALUES)), earlier=VALUES)
    assert again.errors == {}
    assert again.inputs() == VALUES


def test_typed_values_are_read_and_rows_are_added_up(form):
    typed = {"days": "2,5", "site": "site 12", "lines": ["1", "4", "7"], "lines.1.amount_value": "10"}
    typed |= {"lines.7.item": "Lamp", "lines.7.amount_value": "€ 1.000,25"}
    filled = form(sent_again(form(earlier=VALUES), **typed))
    assert filled.errors == {}
    values = loads(dumps(filled.inputs()))
    assert (str(values["days"]), values["site"], values["centre"]) == ("2.5", "S12", "OPS")
    assert values["lines"] == [{"item": "Off", "amount": eur(10)}, {"item": "Lamp", "amount": eur("1000.25")}]
    assert values["total"] == eur("1010.25")


def test_every_fault_is_named_at_once(form):
    typed = {"what": "Far too long a text", "day": "2029-01-01", "site": "site", "lines": ["5", "0", "1"]}
    filled = form(sent_again(form(earlier=VALUES), **typed, **{"lines.1.amount_value": "-200"}), earlier=VALUES)
    assert {label: field.errors[0] for label, field in filled.problems()} == {
        "What": "This must have at most 10 characters.",
        "Day": "This cannot be before 2030-01-01.",
        "Site": "Which “site” did you mean?",
        "Lines, row 3, Amount": "This must be at least -100 EUR.",
    }


def test_the_chain_needs_only_the_fields_that_decide_it(form, company):
    assert route_preview.of(form(), company.requester.pk).missing == ["Lines"]
    for amount, names in (("1000", ["Manager"]), ("1000.01", ["Manager", "Controller"])):
        found = route_preview.of(form({"input-lines": "0", "input-lines.0.amount_value": amount}), company.requester.pk)
        assert [step.name for [step] in found.stages] == names
    assert "Because Total is over 1,000 EUR." in render_to_string(
        "policy_forms/route_preview.html", {"route_preview": found}
    )
