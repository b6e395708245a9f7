"""Records, packs and the log, once content has gone or a name has been erased."""

import pytest

from identity import actions
from identity.audit import sealing
from openwop_host.retention import erasing, periods
from tests.audit.conftest import lines, record
from tests.audit.plain import seal_as_released
from tests.audit.test_log import said
from tests.audit.test_pack import check, pack_of
from tests.clock import run_jobs

pytestmark = pytest.mark.parametrize("seal", [seal_as_released, sealing.seal_all])


def test_a_stub_still_proves_its_votes(eventful, cast, auditor, clock, seal):
    seal()
    periods.set_period(actor=cast.admin, workflow_id="", days=30)
    clock.skip(40 * periods.DAY_MS)
    run_jobs()
    page, members = record(auditor, eventful), pack_of(auditor, eventful)
    assert (page.context["verified"], lines(page, "//dd/strong")) == (True, ["Rejected"])
    assert "at the end of their retention period" in page.text
    report = check(members)
    assert (report.problems, report.deleted, report.votes, report.files) == ([], 1, 4, 0)
    for gone in (b"60 days", b"Over budget", b"Not my call", b"scan.pdf"):
        assert gone not in b"".join([page.content, *members.values(), auditor.get("/inbox/audit/").content])
    assert "had the content of" in said(auditor, kind="retention")[-1]


def test_an_erased_voter_is_not_named_and_their_vote_is_still_proved(eventful, cast, auditor, seal):
    seal()
    actions.deactivate(actor=None, accounts=[cast.treasurer])
    cast.treasurer.refresh_from_db()
    erasing.order(actor=cast.admin, person=cast.treasurer)
    erasing.carry_out(cast.treasurer.pk)
    page, members = record(auditor, eventful), pack_of(auditor, eventful)
    assert (page.context["verified"], check(members).problems, check(members).votes) == (True, [], 4)
    assert b"treasurer" not in b"".join([page.content, *members.values(), auditor.get("/inbox/audit/").content]).lower()
    assert "erased the name and address of" in said(auditor, kind="retention")[0]
