import pytest
from django.test import Client

from identity import callers
from openwop_host.runs import rows
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate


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
