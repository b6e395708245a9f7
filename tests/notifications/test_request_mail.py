"""Mail about a request as a whole: its outcome, its edits and its corrections."""

import pytest

from identity import callers
from inbox.requests import withdrawing
from openwop_host.engine.values import moment
from openwop_host.jobs import outbox
from openwop_host.runs import rerouting
from openwop_host.runs.models import Gate, Request
from tests.client import Api, path_of
from tests.clock import run_jobs
from tests.notifications.mail_server import html, text
from tests.requests.workflows import CONTROLLER, EDITS, ORDER, define, edge, gate, node

MINUTE, HOUR = 60_000, 3_600_000
MINE = {"requestedBy": "requester@example.com"}
PRICED = {"artifactData": {"total": "1200.00", "iban": "DE00"}, "amount": {"value": "1200.00", "currency": "EUR"}}
SHORTER = {"refineFeedback": {"scope": "whole", "text": "Shorter"}}


@pytest.mark.parametrize(("follows", "amount"), [({"amountField": "total"}, ", 4,500.50 EUR"), ({}, "")])
def test_the_outcome_leads_with_the_final_amount_and_what_was_edited(api, smtp, follows, amount):
    run = api.service.ask(title="Pay", **MINE, **PRICED, **EDITS, **follows)
    api.clerk.vote(run, "edit-accept", editedArtifactData={"total": "4500.50", "iban": "DE00"})
    run_jobs()
    [mail] = smtp.to("requester")
    assert mail["Subject"] == f"Approved with edits: Pay{amount}"
    assert text(mail).startswith("Approved with edits")
    assert "edited by clerk: total" in text(mail).lower()
    assert not any(stale in text(mail) + html(mail) for stale in ("1,200", "1200.00", "DE00"))


def test_one_step_s_yes_is_not_the_outcome(api, smtp):
    nodes = gate("a"), gate("b", **CONTROLLER), node("tidy")
    run = api.service.start(define(*nodes, edges=[edge("a", "b"), edge("b", "tidy", "any_failed")]), **MINE)
    api.clerk.vote(run, node="a")
    run_jobs()
    assert not smtp.to("requester")
    api.controller.vote(run, "reject", node="b")
    run_jobs()
    assert (api.service.status(run), smtp.subjects("requester")) == ("completed", ["Rejected: a"])


def test_an_approval_is_told_at_once_and_a_later_fault_too(api, smtp):
    run = api.service.start(define(gate("gate"), node("wait", "delay", delayMs=HOUR)), **MINE)
    api.clerk.vote(run)
    run_jobs()
    api.service.post(f"{path_of(run)}/cancel", {})
    run_jobs()
    assert smtp.subjects("requester") == ["Approved: gate", "Approved, but not carried out: gate"]


def test_whoever_s_approval_lapses_is_told_once(api, smtp):
    run = api.service.ask(title="Pay", requiredApprovals=3, **PRICED, **EDITS)
    api.analyst.vote(run)
    run_jobs()
    smtp.mails.clear()
    api.clerk.vote(run, "edit-accept", editedArtifactData={"total": "9", "iban": "DE00"})
    run_jobs()
    api.treasurer.vote(run, "edit-accept", version=2, editedArtifactData={"total": "8", "iban": "DE00"})
    run_jobs()
    assert smtp.readers() == ["analyst", "clerk"]
    assert smtp.subjects("analyst") == ["Changed, approve again: Pay"]


def test_an_earlier_step_s_approver_is_told_of_a_later_edit(api, smtp):
    nodes = gate("a", ORDER), gate("b", ORDER, **CONTROLLER, **EDITS, editableFields=["note"])
    run = api.service.start(define(*nodes), order={"note": "x"})
    api.clerk.vote(run, node="a")
    api.controller.vote(run, "edit-accept", "b", editedArtifactData={"note": "y"})
    run_jobs()
    assert (smtp.readers(), smtp.subjects("clerk")) == (["clerk"], ["Edited after you approved: a"])
    assert "edited by controller: note" in text(smtp.mails[0]).lower()


def test_a_request_that_is_sent_back_and_corrected_is_news_to_both_sides(api, cast, smtp):
    mine = Api(cast.requester, "runs:create", "runs:read")
    run = mine.ask(title="Draft", requiredApprovals=2, actions=["accept", "refine"])
    api.analyst.vote(run)
    api.clerk.vote(run, "refine", **SHORTER)
    run_jobs()
    [mail] = smtp.mails
    request_id = Request.objects.get().pk
    assert mail["Subject"] == "Changes requested: Draft"
    assert "> Shorter" in text(mail) and f"/inbox/requests/{request_id}/correct/" in text(mail)
    second = mine.post(f"/api/requests/{request_id}/resubmit", {"inputs": {"title": "Brief"}}).json()["runId"]
    run_jobs()
    assert smtp.subjects("analyst") == ["Changed, approve again: Brief"]
    assert smtp.subjects("clerk") == ["Approval needed: Brief"]
    for who in (api.clerk, api.analyst):
        who.vote(second, version=2)
    run_jobs()
    assert smtp.subjects("requester")[1:] == ["Approved: Brief"]


def test_nobody_is_mailed_about_their_own_act(api, cast, smtp):
    mine = Api(cast.requester, "runs:create", "runs:read")
    mine.ask(approverRoleRefs=["controller"], audience={"groups": ["finance"]})
    run_jobs()
    withdrawing.withdraw(callers.from_session(cast.requester.member), Request.objects.get())
    api.requester.vote(api.service.start(define(gate("gate", allowSelfApproval=True)), **MINE))
    run_jobs()
    assert not smtp.to("requester")


def test_an_admin_who_takes_a_request_over_is_not_told_so(api, cast, smtp):
    api.service.ask()
    run_jobs()
    smtp.mails.clear()
    refs = [cast.admin.ref, cast.outsider.ref]
    rerouting.reassign(actor_id=cast.admin.pk, gate_id=Gate.objects.get().pk, refs=refs, reason="Finance is away")
    run_jobs()
    assert smtp.readers() == ["outsider"]


@pytest.mark.parametrize(("hours", "at_once"), [(0.25, True), (4, True), (25, True), (28, False)])
def test_once_a_day_sends_at_once_what_is_due_before_noon(api, cast, smtp, clock, pages, hours, at_once):
    pages(cast.clerk).post("/inbox/settings/", {"pace": "daily", "time_zone": "UTC"})
    now = moment(outbox.now_ms())
    clock.skip((24 + 9 - now.hour) * HOUR - now.minute * MINUTE)  # to 09:00
    api.service.ask(timeoutMs=int(hours * HOUR))
    run_jobs()
    assert bool(smtp.to("clerk")) == at_once
