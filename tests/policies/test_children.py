"""A policy as a part of another workflow, and as the items of a batch."""

import pytest

from tests.client import load, refusal
from tests.policies.conftest import act, approve, asked, edit, eur, invoice, policy, send_back, states
from tests.requests.workflows import outcome, request_of


def parent(*before, sensitive=False):
    call = {"workflowId": "p", "inputMapping": {"total": "sum"}, "outputMapping": {"final": "result"}}
    nodes = [*before, {"id": "call", "typeId": "core.subWorkflow", "config": call}]
    variables = [{"name": "sum", "type": "object", "sensitive": sensitive}]
    return load({"id": "pay", "startableBy": ["everyone"], "variables": variables, "nodes": nodes})


def test_its_steps_are_the_parents_and_it_hands_up_what_was_approved(api):
    policy({"by": "manager"}, {"by": "role:cfo"})
    run_id = api.requester.start(parent(), sum=eur(5))
    edit(api.analyst, {"total": eur(6)})
    assert states(api.requester, run_id) == {"S1": "granted", "S2": "pending"}
    approve(api.cfo)
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["artifactData"]) == ("approved", {"total": eur(6)}) and request["receipt"]
    assert api.requester.run(run_id)["variables"]["final"]["artifactData"] == {"total": eur(6)}


def test_its_rule_approves_the_parent(api):
    policy({"by": "manager"}, autoApprove={"total": {"under": 10}})
    assert outcome(api.requester, api.requester.start(parent(), sum=eur(5))) == "approved"


def test_sent_back_it_keeps_the_parent_waiting(api):
    policy({"by": "manager"})
    run_id = api.requester.start(parent(), sum=eur(5))
    send_back(api.analyst)
    assert outcome(api.requester, run_id) == "pending"


def test_behind_a_gate_it_cannot_be_changed_and_asks_other_people(api):
    policy({"by": "manager"})
    first = {"id": "first", "typeId": "core.approvalGate", "config": {"approversList": ["analyst@example.com"]}}
    run_id = api.requester.start(parent(first), sum=eur(5))
    approve(api.analyst)
    assert asked(api) == {"treasurer"} and refusal(edit(api.treasurer, {"total": eur(6)}))[2] == "action_not_offered"
    approve(api.treasurer)
    assert outcome(api.requester, run_id) == "approved"


def test_it_takes_no_secret(api):
    policy({"by": "manager"})
    run_id = api.requester.start(parent(sensitive=True), sum=eur(123456))
    assert (outcome(api.requester, run_id), asked(api)) == ("failed", set())
    assert "123456" not in str(api.requester.events(run_id))


def batch(who, *items):
    return who.create("approval-batch", workflowId="invoice", items=items)


def test_each_item_of_a_batch_is_a_request_of_its_own(api):
    assert batch(api.requester, invoice(9, number="1"), invoice(number="2")).status_code == 201
    act(api.analyst, "reject")
    items = api.requester.get("/api/requests?workflowId=invoice").json()["results"]
    assert {item["title"]: item["outcome"] for item in items} == {
        "Invoice 1 from Acme": "approved",
        "Invoice 2 from Acme": "rejected",
    }


@pytest.mark.parametrize(
    ("second", "status", "field"),
    [
        (invoice(number="2", costCentre="NOPE"), 400, "inputs.items[1].costCentre"),
        (invoice(number="2", requestedBy="clerk@example.com"), 400, "inputs.items[1].requestedBy"),
        (invoice(number="1"), 409, "inputs.items[1].number"),
        (invoice(number="0"), 409, "inputs.items[1].number"),
    ],
)
def test_a_batch_with_a_bad_item_is_refused_whole(api, second, status, field):
    api.requester.start("invoice", **invoice(9, number="0"))
    response = batch(api.requester, invoice(number="1"), second)
    assert (response.status_code, response.json()["details"]["field"], asked(api)) == (status, field, set())
