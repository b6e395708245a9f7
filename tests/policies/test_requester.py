"""A hand-written workflow's expressions can read who asks, and no input can change the answer."""

import pytest

from identity import actions
from tests.client import path_of, refusal
from tests.policies.conftest import approve, asked
from tests.requests.workflows import CONTROLLER, THEN, check, define, edge, gate, outcome, refused

OPEN = {"startableBy": ["everyone"]}


@pytest.fixture
def to_manager(company):
    return define(gate("first", **CONTROLLER), gate("boss", inputs={"approversList": "[requester.manager]"}), **OPEN)


def test_it_is_the_person_who_started_the_run_as_they_were_then(api, company, to_manager):
    run_id = api.requester.start(to_manager, requestedBy="lead@example.com")
    actions.set_manager(actor=None, person=company.requester, manager=company.cfo)
    approve(api.controller, api.analyst)
    assert outcome(api.requester, run_id) == "approved" and api.requester.status(run_id) == "completed"


def test_a_service_must_say_for_whom_it_asks(api, to_manager):
    assert refusal(api.service.create(to_manager))[2] == "requester_required"
    assert api.service.create(to_manager, requestedBy="cfo@example.com").status_code == 400  # who has no manager
    api.service.start("approval-batch", workflowId=to_manager, items=[{"requestedBy": "analyst@example.com"}])
    approve(api.controller)
    assert asked(api) == {"treasurer"}


def test_a_replay_takes_their_groups_from_the_log(api, company):
    in_finance = check("if", "contains(requester.groups, 'group:finance')", "eq", True)
    workflow = define(in_finance, gate("g", **CONTROLLER), edges=[edge("if", "g", **THEN)], **OPEN)
    assert api.outsider.status(api.outsider.start(workflow)) == "completed"
    run_id = api.requester.start(workflow)
    approve(api.controller)
    actions.remove_member(actor=None, group=company.finance, account=company.requester)
    replay = api.requester.post(f"{path_of(run_id)}:fork", {"mode": "replay", "fromSeq": 0}).json()["runId"]
    assert api.requester.status(replay) == "completed" and not api.requester.events(replay, "replay.diverged")


def test_a_misspelt_fact_is_refused_at_load(db):
    assert "has no boss" in refused(gate("g", inputs={"approversList": "[requester.boss]"}))
