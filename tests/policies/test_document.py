"""A bad policy is refused whole, and a bad request names its field."""

import io

import pytest
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.policy import document, fields, wording
from openwop_host.policies import starters
from openwop_host.policies.organisation import Directory
from openwop_host.runs import catalogue, models
from tests.client import Api, field_of, load, refusal
from tests.policies.conftest import INVOICE, eur, invoice, policy


def changed(path, value, written=None):
    written = place = written or parse_yaml(INVOICE.encode())
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    return written


@pytest.mark.parametrize(
    ("path", "value", "place", "words"),
    [
        (["policy"], "My Invoice", [], "small letter"),
        (["title"], "{numbr}", [], "did you mean number"),
        (["title"], "{scan}", [], "cannot show"),
        (["amount"], "supplier", [], "is a text field"),
        (["unique", 1], "nr", [], "no field nr"),
        (["fields", "total", "currency"], "euro", [], "such as EUR"),
        (["fields", "total", "rates", "USD"], "0,92", [], "what one USD is worth"),
        (["fields", "total", "sumOf"], "lines.amount", [], "inside a rows field"),
        (["fields", "supplier", "currency"], "EUR", [], "does not go with a text field"),
        (["fields", "reference"], {"type": "text"}, [], "Choose another"),
        (["fields", "kind"], {"type": "choice"}, ["options"], "either its options or a table"),
        (["fields", "day"], {"type": "date", "min": "2030-02-30"}, ["min"], "a date such as"),
        (["steps"], [], [], "cannot be empty"),
        (["steps", 0, "within"], "a week", [], "3 working days"),
        (["steps", 0, "count"], 2, [], "one person"),
        (["steps", 0, "by"], 7, [], "must be text or a list"),
        (["steps", 0, "by"], ["manager", "role:cfo"], [], "step of its own"),
        (["steps", 0, "late"], "approve", [], "remind, reject"),
        (["steps", 1, "late"], "reject", [], "needs within"),
        (["steps", 1, "name"], "manager", [], "another step"),
        (["steps", 1, "by"], {"field": "costCentre"}, ["column"], "which column"),
        (["steps", 1, "by"], {"field": "supplier"}, ["field"], "must be a person"),
        (["steps", 2, "when", "total", "over"], "10,000", [], "no separators"),
        (["steps", 2, "when", "total", "above"], 1, [], "not a known key"),
        (["steps", 2, "when", "total", "empty"], True, [], "never empty"),
        (["steps", 2, "when", "supplier"], {"over": "M"}, ["over"], "use is, isNot, in"),
        (["steps", 2, "when", "any"], [{"totl": {"over": 1}}], [0, "totl"], "did you mean total"),
        (["steps", 3, "all", 1, "count"], 0, [], "at least 1"),
        (["steps", 3, "by"], "role:cfo", [], "either with by or"),
        (["autoApprove"], {}, [], "cannot be empty"),
        (["calendar", "timeZone"], "Europe/Berln", [], "did you mean Europe/Berlin"),
        (["calendar", "country"], "Germany", [], "such as DE"),
        (["calendar", "region"], "Texas", [], "BY"),
    ],
)
def test_each_fault_is_at_its_place(path, value, place, words):
    with pytest.raises(Refusal) as caught:
        compile_workflow(changed(path, value))
    [fault] = caught.value.faults
    assert document.path_of(fault.field) == path + place and words in fault.problem


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, member in members for found in [(*path, key), *places(member, (*path, key))]]


WORDS = st.sampled_from(["any", "type", "rows", "money", "field", "total", "in", "is", "requester", "all", "by", ""])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(starters.NAMES), st.integers(0, 999), JUNK)
def test_any_slip_gives_a_refusal_or_a_policy_that_can_be_worded(name, at, junk):
    written = starters.read(name)
    try:
        read = compile_workflow(changed(places(written)[at % len(places(written))], junk, written)).policy
    except Refusal as refused:
        assert all(fault.field and fault.problem for fault in refused.faults)
    else:
        assert all(wording.sentence(read, step, lambda ref: None) for step in read.steps)


def test_steps_read_as_sentences(company):
    read, find = catalogue.current("invoice").workflow.policy, Directory().find
    assert [wording.automatic_sentence(read, find), *(wording.sentence(read, step, find) for step in read.steps)] == [
        "If Total is under 50 EUR, it is approved automatically.",
        "The requester's manager approves within 3 working days.",
        "The owner of the chosen Cost centre approves.",
        "If Total is over 10,000 EUR, the Controller approves.",
        "If Total is over 100,000 EUR, the CFO approves.",
        "If Total is over 100,000 EUR, someone in Legal approves.",
    ]


@pytest.mark.parametrize("name", starters.NAMES)
def test_each_template_loads(db, name):
    assert load(starters.read(name)) == name


LINE = {"date": "2030-01-31", "category": "Meals", "amount": eur("12.50")}


@pytest.mark.parametrize(
    ("values", "field", "words"),
    [
        ({"purpose": " "}, "purpose", "is required"),
        ({"purpose": "a\nb"}, "purpose", "one line"),
        ({"porpose": "a"}, "porpose", "did you mean purpose"),
        ({"total": 25}, "total", "a value and its currency"),
        ({"total": eur("25,00")}, "total", "plain number"),
        ({"total": {"value": 1e300, "currency": "EUR"}}, "total", "plain number"),
        ({"total": eur(25, "USD")}, "total", "must be in EUR"),
        ({"total": eur(24)}, "total", "sum of Expenses, 25.00 EUR"),
        ({"lines": [LINE] * 21}, "lines", "at most 20 row"),
        ({"lines": [LINE, LINE | {"amount": eur(-1)}]}, "lines[1].amount", "negative"),
        ({"lines": [LINE, LINE | {"date": "20300131"}]}, "lines[1].date", "a date"),
        ({"lines": [LINE, LINE | {"category": "meal"}]}, "lines[1].category", "did you mean Meals"),
    ],
)
def test_a_bad_value_names_its_field(values, field, words):
    expense, good = (
        document.read(starters.read("expense")),
        {"purpose": "Fair", "lines": [LINE, LINE], "total": eur(25)},
    )
    [fault] = fields.faults(expense, good | values, "inputs")
    assert fault.field == f"inputs.{field}" and words in fault.problem


def test_what_must_be_looked_up_is_checked_too(api):
    assert field_of(api.requester.create("invoice", **invoice(costCentre="NOPE"))) == "inputs.costCentre"
    assert field_of(api.requester.create("invoice", **invoice(9, scan="0" * 32))) == "inputs.scan"
    policy({"by": {"field": "peer"}}, fields={"peer": {"type": "person"}})
    assert field_of(api.requester.create("p", peer="nobody@example.com")) == "inputs.peer"
    assert not models.Run.objects.exists()


@pytest.fixture
def operator(company):
    return Api(company.admin, "workflows:manage", "manifest:read")


def put(who, name, text):
    return who.call("PUT", f"/api/workflows/{name}", text.encode(), content_type="application/yaml")


def test_it_is_stored_served_and_taken_back_like_a_workflow(operator):
    assert put(operator, "invoice", INVOICE).json() == {"id": "invoice", "version": "1", "change": "unchanged"}
    served = operator.get("/workflows/invoice").json()
    assert served["metadata"]["customProperties"]["policy"] == parse_yaml(INVOICE.encode())
    assert operator.call("PUT", "/api/workflows/invoice", served).json()["change"] == "unchanged"
    assert field_of(operator.call("PUT", "/api/workflows/invoice", served | {"edges": []})) == "nodes"
    assert field_of(operator.call("PUT", "/api/workflows/invoice", served | {"metadata": {}})) == "nodes[0].typeId"
    assert field_of(put(operator, "other", INVOICE)) == "policy"
    assert field_of(put(operator, "invoice", INVOICE.replace("column: owner", "column: ownr"))) == "steps[1].by.column"


def test_loading_warns_of_what_names_nothing(operator, tmp_path):
    stored = put(operator, "invoice", INVOICE.replace("group:legal", "group:lgl").replace("cost-centres", "centres"))
    assert [each["field"] for each in stored.json()["warnings"]] == ["steps[3].all[1].by", "fields.costCentre.table"]
    (tmp_path / "w.yaml").write_text(
        "{id: w, nodes: [{id: g, typeId: core.approvalGate, config: {approverRoleRefs: [cto]}}]}"
    )
    call_command("load_workflows", tmp_path, stdout=io.StringIO(), stderr=(said := io.StringIO()))
    assert said.getvalue() == "w: warning: nodes[0].config.approverRoleRefs[0]: cto names no role\n"


def test_only_what_was_never_used_can_be_deleted(api, operator):
    policy({"by": "manager"})
    load({"id": "pay", "nodes": [{"id": "call", "typeId": "core.subWorkflow", "config": {"workflowId": "p"}}]})
    api.requester.start("invoice", **invoice())
    for name in ("invoice", "approval", "p"):
        assert refusal(operator.call("DELETE", f"/api/workflows/{name}"))[2] == "in_use"
    assert api.service.call("DELETE", "/api/workflows/pay").status_code == 403
    assert [operator.call("DELETE", f"/api/workflows/{name}").status_code for name in ("pay", "p", "p")] == [
        204,
        204,
        404,
    ]
    assert not models.Definition.objects.filter(workflow_id="p").exists()
