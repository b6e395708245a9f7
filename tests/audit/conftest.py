from datetime import timedelta

import pytest
from django.utils import timezone
from lxml import html

from identity import callers, cover
from openwop_host.approvals import attachments
from openwop_host.runs import rerouting
from tests.pages.conftest import signed_in  # noqa: F401
from tests.pages.test_list_requests import waiting
from tests.reports.conftest import auditor  # noqa: F401
from tests.requests.workflows import CONTROLLER, EDITS, ORDER, define, gate

SCAN = b"%PDF-1.4 the supplier's invoice"


def id_of(run_id):
    return run_id.rpartition("/")[2]


def record(client, run_id):
    page = client.get(f"/inbox/requests/{id_of(run_id)}/record/")
    assert page.status_code == 200
    return page


def lines(page, xpath):
    """What a reader sees in each of these elements."""
    return [" ".join(each.text_content().split()) for each in html.fromstring(page.content).xpath(xpath)]


def upload(cast, name="scan.pdf", content=SCAN):
    return attachments.upload(callers.from_session(cast.service.member), name, content).id


def stand_in(deputy, absent):
    now = timezone.now()
    cover.arrange(actor=absent, absent=absent, deputy=deputy, starts_at=now, ends_at=now + timedelta(1))


@pytest.fixture
def eventful(cast, api):
    """An edit lapses a vote, the second step is reassigned, and a stand-in rejects there."""
    first = gate("manager", ORDER, {"attachments": "variables.items"}, requiredApprovals=2, **EDITS)
    second = gate("controller", "nodes.manager.artifactData", approversList=["admin@example.com"])
    order = {"note": "Pay in 30 days", "total": 1200}
    run_id = api.service.start(define(first, second, name="order"), order=order, items=[upload(cast)])
    api.clerk.vote(run_id, node="manager", feedback="Fine by me")
    api.analyst.vote(run_id, "edit-accept", "manager", editedArtifactData=order | {"note": "Pay in 60 days"})
    api.treasurer.vote(run_id, node="manager", version=2)
    refs = [f"role:{CONTROLLER['approverRoleRefs'][0]}"]
    rerouting.reassign(actor_id=cast.admin.pk, gate_id=waiting().id, refs=refs, reason="Not my call")
    stand_in(cast.outsider, cast.controller)
    assert api.outsider.vote(run_id, "reject", "controller", feedback="Over budget").status_code == 200
    return run_id
