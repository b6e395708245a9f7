import pytest
from django.test import Client

from identity import callers
from openwop_host.runs import rows
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate
from tests.clock import run_jobs
from tests.pages.browsing import office  # noqa: F401


@pytest.fixture
def ask(cast):
    """The billing service asks Finance on the requester's behalf. Returns the gate."""

    def ask(title="Pay the invoice", **inputs):
        usual = {"title": title, "approverGroupRefs": ["group:finance"], "requestedBy": cast.requester.email}
        request = {"workflowId": "approval", "inputs": usual | inputs}
        run = start_run(admit(callers.from_session(cast.service.member), request))
        return rows.get_gate(Gate.objects.get(run_id=run.id).pk)

    return ask


@pytest.fixture
def signed_in():
    def signed_in(person, **options):
        client = Client(**options)
        client.force_login(person)
        return client

    return signed_in


@pytest.fixture
def batch(cast):
    """Lines of 0.10 each, in euros and dollars by turns. Returns the root's id."""

    def batch(size):
        usual = {"approverGroupRefs": ["group:finance"], "requestedBy": cast.requester.email}
        amounts = [{"value": "0.10", "currency": currency} for currency in ("EUR", "USD")]
        lines = [usual | {"title": f"Line {n}", "amount": amounts[n % 2]} for n in range(size)]
        request = {"workflowId": "approval-batch", "inputs": {"title": "March payroll", "items": lines}}
        run = start_run(admit(callers.from_session(cast.service.member), request))
        run_jobs()
        return run.id

    return batch
