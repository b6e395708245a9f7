"""An admin changes a policy, one card at a time."""

import random

import pytest

from identity import actions
from identity.models import Role
from inbox import yaml_text
from inbox.policy_editor import parts
from inbox.policy_editor.draft import Draft
from inbox.policy_editor.editor import Editor
from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.policy import document as documents
from openwop_host.engine.values import dumps
from openwop_host.policies import starters
from openwop_host.runs import catalogue
from tests.admin.pressing import press, words
from tests.cast import person
from tests.client import load
from tests.policies.conftest import invoice
from tests.policies.test_random import some_policy
from tests.policy_editor.conftest import Tab, opened, stored

# Every key, and each in a form that the editor would not write by itself.
ODD = """
policy: odd
version: 2.10
description: |
  Two
  lines
name: "Odd:\\none"
title: "{a_b} {requester}"
startableBy: [Everyone, finance]
owners: [nobody@example.com, "GROUP:Finance"]
startable: true
validForMs: 1500
fields:
  a_b: {label: " A b ", type: text, min: 0, max: 9, optional: false, editable: true, help: "null"}
  n: {type: number, min: -1.500, max: 1e5, optional: true}
  m: {type: money, currency: DEM, rates: {USD: 1.085, CHF: "1.250"}, min: "-5"}
  d: {type: date, min: 2030-01-01, optional: true, editable: false}
  y: {type: yesNo}
  c: {type: choice, options: ["1", "no", "a\\nb", " x"]}
  t: {type: choice, table: cost-centres}
  u: {type: choice, table: gone}
  p: {type: person}
  f: {type: file, optional: true}
  r: {type: rows, min: 1, fields: {amount: {type: money, currency: EUR}, note: {type: longText}}}
  s: {type: money, currency: EUR, sumOf: r.amount}
amount: s
unique: [d, a_b]
autoApprove: {any: [{m: {under: 1.000}}], y: {isNot: false}}
steps:
  - {name: One, by: {manager: 1}, count: 1, within: 1  days, late: remind, confirmIdentity: false}
  - {name: Two, by: [finance, "grp:legal", "role:gone"], count: 2, otherwise: ["cfo@example.com"]}
  - name: Three
    within: 4 hour
    late: {add: [leads]}
    confirmIdentity: true
    when: {n: {in: [1.250, "2"], empty: false}, c: {in: ["NO", "1"]}, requester: {isNot: finance}, t: {is: ops}}
    all:
      - {by: {field: t, column: OWNER}, late: reject, confirmIdentity: false}
      - {by: {field: u, column: boss}, when: {any: [{f: {empty: true}}, {d: {over: 2031-01-01}, p: {in: [legal]}}]}}
      - {name: Last, by: {field: p}, when: {a_b: {in: [x, y]}}}
otherwise: [leads]
samePerson: countOnce
calendar: {daysOff: [2030-12-24], region: BY, country: DE, timeZone: CET}
"""


@pytest.mark.parametrize("name", ["odd", *starters.NAMES])
def test_opening_and_closing_every_card_and_exporting_lose_nothing(company, admin, name):
    document = parse_yaml(ODD.encode()) if name == "odd" else starters.read(name)
    load(ODD if name == "odd" else document)
    tab = opened(admin, name)
    for part in parts.every(document):
        assert not tab.do(f"open {part}", "close").tree.find_class("edit"), tab.text_of(f"on-{part}")
    assert "This is the version in use." in tab.words
    assert dumps(parse_yaml(tab.do("export").page.content)) == dumps(document)


@pytest.mark.parametrize("seed", range(25))
def test_what_a_card_would_write_means_what_it_read(db, seed):
    document = starters.read(starters.NAMES[seed]) if seed < 5 else some_policy(random.Random(seed))
    rewritten = parts.copy(document)
    for part in parts.every(document):
        form, spec = Editor(Draft(document, "stored", str(part))).form, parts.spec_of(rewritten, part)
        assert form.is_valid(), form.errors
        for key, value in form.keys.items():
            spec.pop(key, None) if value in (None, "", [], {}) else spec.update({key: value})
    assert meaning(rewritten) == meaning(document)


def meaning(document):
    policy = documents.read(document)
    return vars(policy) | {"source": None, "steps": list(map(vars, policy.steps))}


def test_a_change_touches_its_own_key_alone(company, admin):
    load(ODD)
    opened(admin, "odd").do("open steps-2").save(within="5")
    expected = parse_yaml(ODD.encode())
    expected["steps"][2]["within"] = "5 hours"
    assert dumps(stored("odd")) == dumps(expected)


def test_a_policy_is_built_from_a_blank_page(company, admin):
    tab = Tab(admin.post("/admin/policy/new/", {"from": "blank"}, follow=True))
    tab.do("close", "check", name="Kauf über 100")
    assert "Add at least one field." in tab.words and "Add at least one step." in tab.words
    tab.do("add fields money").do("add fields choice", label="Net price", currency="EUR")
    tab.do("add steps", label="Kind", options="Tools\nToys")
    tab.do("and 0", by="Legal").do("or", if0__netPrice__value="10,000").do("refresh", if1="kind")
    tab.do("close", if1__kind__value="Toys", within="2")
    assert "If Net price is over 10,000 EUR or Kind is Toys, someone in Legal approves within 2 working" in tab.words
    tab.do("open steps-0", "add steps-0").save(who="manager 2")
    assert stored("kauf-uber-100") == {
        "policy": "kauf-uber-100",
        "name": "Kauf über 100",
        "startableBy": ["everyone"],
        "fields": {
            "netPrice": {"type": "money", "currency": "EUR"},
            "kind": {"type": "choice", "options": ["Tools", "Toys"]},
        },
        "steps": [
            {
                "name": "Legal",
                "when": {"any": [{"netPrice": {"over": 10000}}, {"kind": {"is": "Toys"}}]},
                "within": "2 working days",
                "all": [{"name": "Legal", "by": "group:legal"}, {"name": "Manager, level 2", "by": {"manager": 2}}],
            }
        ],
    }


def test_a_mistake_is_shown_at_its_control_and_all_that_was_typed_stays(tab):
    tab.do("open steps-2").do("check", if0__total__value="lots", name="Budget", within="7")
    assert "Enter a number" in tab.text_of("at-if0-total-value")
    assert (tab.value("if0-total-value"), tab.value("within")) == ("lots", "7")
    assert "Another step is called Budget too" in tab.do("close", if0__total__value="5").text_of("at-name")
    assert "Controller approves." in tab.do("cancel").text_of("steps-2")


def test_what_names_a_field_follows_its_new_name(tab):
    tab.do("open fields-2").do("open fields-1", key="gross").save(key="code")
    policy = catalogue.current("invoice").workflow.policy
    assert (policy.title, policy.unique) == ("Invoice {code} from {supplier}", ["supplier", "code"])
    assert {test.field for test in policy.tests()} == {"gross"}
    assert policy.fields["gross"].label == "Total"


def test_trying_another_kind_of_field_and_going_back_keeps_its_settings(tab):
    tab.do("open fields-2").do("refresh", type="date").do("refresh", type="money").do("close")
    assert "This is the version in use." in tab.words


def test_removing_a_field_marks_the_steps_that_need_it_and_can_be_undone(tab):
    assert "The form has no field total" in tab.do("remove fields-2").text_of("steps-2")
    assert "The requester's manager approves" in tab.text_of("steps-0")
    assert "This is the version in use." in tab.do("undo").words
    assert "cannot be saved yet" in tab.do("remove fields-2", "check").words
    assert "The form has no field total" in tab.do("open steps-2").text_of("at-if0")


def test_a_draft_waits_for_its_author_alone(tab, admin, company, signed_in):
    tab.do("down steps-0")
    assert opened(admin).text_of("steps-0").startswith("Budget")
    other = signed_in(person("second", roles=[Role.objects.get(key="admin")]))
    assert opened(other).text_of("steps-0").startswith("Manager")
    assert opened(admin).do("discard").text_of("steps-0").startswith("Manager")


def test_the_trial_names_the_chain_of_the_draft(tab, company):
    tab.do("open steps-2").do("refresh", if0__total__value="100")
    tab.do("refresh", trial__requester=company.requester.ref, try__total_value="200", try__costCentre="OPS")
    assert all(name in tab.text_of("chain") for name in ("Analyst", "Clerk", "Because Total is over 100 EUR"))


def test_the_check_says_what_would_change_and_for_whom(tab, api, company):
    for number, total in enumerate([20, 500, 6_000, 7_000, 20_000]):
        api.requester.start("invoice", **invoice(total, number=str(number)))
    actions.deactivate(actor=None, accounts=[company.lawyer])
    tab.do("add fields date").do("open steps-2", label="Due").do("check", if0__total__value="5000")
    for said in (
        "Was If Total is over 10,000 EUR",
        "Now If Total is over 5,000 EUR",
        "Added Due: Date",
        "2 of the last 5 would go another way",
        "Invoice 2 from Acme Also Controller",
        "Legal reaches nobody",
        "these have no owner and go to the fallback: NEW",
        "2 people who may ask have none",
        "Clerk , Treasurer",
    ):
        assert said in tab.words, tab.words
    assert "due" not in stored()["fields"]
    assert "reaches nobody" not in tab.do("fill group:legal", **{"fill-group:legal": "Outsider"}).words


def test_two_admins_do_not_overwrite_each_other(tab, signed_in):
    other = opened(signed_in(person("second", roles=[Role.objects.get(key="admin")])))
    tab.do("open steps-0").do("open steps-2", within="9").do("check", if0__total__value="1")
    other.do("open steps-0").do("add steps", within="1").save(by="Leads")
    tab.do("save")
    assert "You and another admin both changed: Manager." in tab.words
    assert stored()["steps"][0]["within"] == "1 working day"
    tab.do("save")
    steps = stored()["steps"]
    assert (steps[0]["within"], steps[2]["when"], steps[4]["name"]) == (
        "9 working days",
        {"total": {"over": 1}},
        "Leads",
    )


def test_a_new_policy_never_takes_the_place_of_another(cast, admin):
    tab = Tab(admin.post("/admin/policy/new/", {"from": "expense"}, follow=True)).do("check")
    load(starters.read("expense") | {"name": "Theirs"})
    assert "another policy or workflow has this id" in tab.do("save").text_of("about")
    assert stored("expense")["name"] == "Theirs"


def test_versions_are_compared_and_restored(tab, admin):
    first = stored()
    tab.do("remove steps-3").save()
    versions = admin.get("/admin/policy/invoice/versions/")
    assert "Step Board / CFO Removed The CFO approves." in words(versions)
    assert "· admin@example.com" in words(versions)
    restoring = Tab(press(versions, "Restore"))
    assert "Added The CFO approves." in restoring.words and stored() != first
    restoring.do("save")
    assert stored() == first


def test_yaml_is_imported_as_a_draft_or_refused_with_its_text_kept(company, admin):
    page = press(admin.get("/admin/policy/new/"), "Open in the editor", text=ODD.replace("max: 9", "max: x"))
    assert "fields.a_b.max: must be a whole number" in words(page) and "max: x" in page.text
    changed = stored() | {"name": "Bills"}
    tab = Tab(press(page, "Open in the editor", text=yaml_text.write(changed)))
    assert stored()["name"] == "Supplier invoice"
    tab.save()
    assert stored() == changed


def test_a_choice_of_who_may_ask_replaces_one_from_the_workflows_page(tab):
    catalogue.set_access("invoice", actor_id=None, refs=["everyone"], switched_off=False)
    tab.do("open about").save(startableBy="group:legal")
    assert catalogue.current("invoice").startable_by == ["group:legal"]


def test_a_used_policy_is_switched_off_and_an_unused_one_deleted(api, admin):
    load(ODD)
    api.requester.start("invoice", **invoice())
    assert "it has been used" in words(admin.get("/admin/runs/workflow/invoice/delete/", follow=True))
    assert "nobody can ask for it" in words(press(admin.get("/admin/runs/workflow/invoice/switch_off/"), "Switch off"))
    press(admin.get("/admin/runs/workflow/invoice/switch_on/"), "Switch on")
    assert not catalogue.current("invoice").switched_off
    editing = opened(admin, "odd").do("remove steps-0")
    press(admin.get("/admin/runs/workflow/odd/delete/"), "Delete")
    assert not catalogue.current("odd")
    assert "Somebody deleted or replaced this policy" in editing.do("check").words


def test_only_admins_get_in(company, signed_in):
    client = signed_in(company.requester)
    for address in ("", "new/", "draft/", "invoice/edit/", "invoice/versions/"):
        assert client.post(f"/admin/policy/{address}", {"from": "blank"}, follow=True).status_code == 403
