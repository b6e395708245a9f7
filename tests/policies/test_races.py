"""`unique` holds between requests that overlap, on connections of their own."""

import pytest

from identity import callers
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.runs.actions import admit, start_run
from tests.policies.conftest import invoice
from tests.requests.test_races import at_once, overlapping

pytestmark = pytest.mark.django_db(transaction=True)


def ask(person, values):
    return lambda: start_run(admit(callers.from_session(person.member), {"workflowId": "invoice", "inputs": values}))


def test_of_several_that_are_sent_at_once_one_is_made(company):
    results = at_once(*[ask(company.requester, invoice()) for _ in range(4)])
    assert [result.reason for result in results if isinstance(result, Refusal)] == ["duplicate"] * 3


def test_an_edit_waits_for_a_create_that_is_taking_its_values(company, monkeypatch):
    run = ask(company.requester, invoice(number="1"))()
    value = {"action": "edit-accept", "editedArtifactData": invoice(number="2")}

    def edit():
        return decide(caller=callers.from_session(company.analyst.member), run_id=run.id, node_id="step-1", value=value)

    made, edited = overlapping(monkeypatch, ask(company.requester, invoice(9, number="2")), edit)
    assert (made.status, edited.reason) == ("completed", "duplicate")
