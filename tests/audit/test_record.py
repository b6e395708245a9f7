"""A request's record says who approved what, and whether the signed log agrees."""

import pytest

from identity import actions
from identity.audit import sealing
from identity.audit.models import Checkpoint, Link
from identity.models import AuditEntry
from openwop_host.runs.models import Gate, Request, Vote
from tests.audit.conftest import SCAN, id_of, lines, record
from tests.client import path_of
from tests.clock import run_jobs
from tests.pages.forms import EVERY_ACTION, gate_with, send
from tests.requests.workflows import ORDER, define, gate

EVENTS = "//ol[@class='timeline']/li"


def event(page, beginning):
    [line] = [line for line in lines(page, EVENTS) if line.startswith(beginning)]
    return line


def test_any_steps_address_gives_the_whole_request_with_its_outcome(eventful, auditor):
    for gate_id in Gate.objects.values_list("pk", flat=True):
        page = auditor.get(f"/inbox/{gate_id}/record/")
        assert lines(page, "//dd/strong") == ["Rejected"]
        assert lines(page, "//div[contains(@class, 'record-step')]/h3") == ["Manager Approved", "Controller Rejected"]
        assert page.context["verified"]
    assert auditor.get("/inbox/0-0/record/").status_code == 404


def test_a_lapsed_vote_is_told_and_not_counted(eventful, auditor):
    page = record(auditor, eventful)
    assert "on version 1" in event(page, "Clerk approved")
    assert "No longer counts" in event(page, "Clerk approved")
    assert [name for name, _ in page.context["steps"][0]["voters"]] == ["Analyst", "Treasurer"]


def test_a_stand_in_is_not_said_to_hold_the_role(eventful, auditor):
    page = record(auditor, eventful)
    assert "standing in for Controller, who held the role Controller" in event(page, "Outsider rejected")
    assert page.context["steps"][1]["rounds"][0]["eligible"] == "Controller, Outsider (as a stand-in)"
    assert "as a member of Finance" in event(page, "Treasurer approved")


def test_a_reassigned_step_says_whom_it_asked_first(eventful, auditor, cast):
    page, admin = record(auditor, eventful), str(cast.admin)
    assert event(page, f"Controller · sent to {admin}")
    assert "Not my call" in event(page, f"{admin} reassigned “Controller” from {admin} to Controller")


def test_each_version_shows_once_with_its_changes_and_files(eventful, auditor):
    page = record(auditor, eventful)
    assert lines(page, "//div[@class='change']") == ["Note Pay in removed: 30added: 60 days"]
    assert [(each["number"], each["editor"]) for each in page.context["versions"]][:2] == [(1, ""), (2, "Analyst")]
    assert auditor.get(page.context["versions"][0]["files"][0]["address"]).content == SCAN


def test_an_edit_that_is_undone_is_a_version_of_its_own(api, auditor):
    run_id = api.service.ask(artifactData={"n": 1}, actions=EVERY_ACTION, requiredApprovals=2)
    api.clerk.vote(run_id, "edit-accept", editedArtifactData={"n": 2})
    api.analyst.vote(run_id, "edit-accept", editedArtifactData={"n": 1}, version=2)
    assert [each["base"] for each in record(auditor, run_id).context["versions"]] == [None, 1, 2]


def test_a_question_is_on_record_before_it_is_answered(cast, auditor):
    asked = gate_with(cast, "core.clarificationGate", questions=[{"id": "a", "question": "Which <i>one</i>?"}])
    assert "Which &lt;i&gt;one" in record(auditor, asked.request_id).text


def test_those_eligible_are_those_of_the_time(api, cast, auditor):
    api.clerk.vote(run_id := api.service.ask(requestedBy=cast.requester.email))
    actions.remove_member(actor=None, group=cast.finance, account=cast.analyst)
    assert record(auditor, run_id).context["steps"][0]["rounds"][0]["eligible"] == "Clerk, Analyst, Treasurer"


def test_a_correction_comes_before_its_round_and_marks_what_changed(api, auditor):
    run_id = api.service.ask(description="Two desks", actions=EVERY_ACTION)
    api.clerk.vote(run_id, "refine", refineFeedback={"scope": "whole", "text": "One will do"})
    api.service.post(f"/api/requests/{id_of(run_id)}/resubmit", {"inputs": {"description": "One desk"}})
    page = record(auditor, run_id)
    assert [entry.what for entry in page.context["timeline"]][2:] == ["corrected “Pay invoice 42”", "· sent to Finance"]
    assert lines(page, "//div[@class='change']/dt") == ["Description"]


def test_it_says_who_withdrew_a_request_an_item_or_what_was_sent_back(api, cast, auditor, signed_in):
    line = {"title": "Line", "approverGroupRefs": ["finance"]}
    for run_id in (plain := api.service.ask(), api.service.start("approval-batch", title="All", items=[line])):
        api.service.post(f"{path_of(run_id)}/cancel", {"reason": "Paid already"})
    run_jobs()
    for request_id in (plain, Request.objects.get(title="Line").pk):
        assert "Paid already" in event(record(auditor, request_id), f"Withdrawn by {cast.service}")
    asked = gate_with(cast, actions=EVERY_ACTION)
    Request.objects.filter(pk=asked.request_id).update(asker=cast.requester)
    send(signed_in(cast.clerk), asked, "refine", comment="Shorter")
    signed_in(cast.requester).post(f"/inbox/requests/{asked.request_id}/withdraw/", {"reason": "Gave up"})
    assert "Gave up" in event(record(auditor, asked.request_id), "Requester withdrew")


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: Vote.objects.update(record=Vote.objects.get().record.replace("Clerk", "Treasurer")),
        lambda: Vote.objects.all().delete(),
        lambda: Gate.objects.update(interrupt=Gate.objects.get().interrupt.replace("invoice 42", "invoice 43")),
        lambda: AuditEntry.objects.filter(action="vote.cast").update(actor=None),
        lambda: AuditEntry.objects.filter(action="vote.cast").delete(),
        lambda: Link.objects.filter(sequence=2).update(hash="0" * 64),
        lambda: Checkpoint.objects.update(signature="AAAA"),
    ],
)
def test_it_says_when_the_log_disagrees(api, auditor, tamper):
    api.clerk.vote(run_id := api.service.ask())
    sealing.seal_all()
    assert "matches the signed audit log" in record(auditor, run_id).text
    tamper()
    assert "Do not rely on it" in record(auditor, run_id).text


def test_an_owner_reads_only_their_own_policys_records(api, cast, signed_in):
    mine = api.service.start(define(gate("a", ORDER), owners=["outsider@example.com"]), order={})
    other, owner, clerk = api.service.ask(), signed_in(cast.outsider), signed_in(cast.clerk)
    for client, answers in ((owner, [200, 404]), (clerk, [403, 403])):
        pages = [f"/inbox/requests/{id_of(run_id)}/" for run_id in (mine, other)]
        assert [client.get(f"{page}record/").status_code for page in pages] == answers
        assert [client.post(f"{page}pack/").status_code for page in pages] == answers
        assert (f"{pages[0]}record/" in client.get(pages[0]).text) == (client is owner)
    assert owner.get("/inbox/audit/").status_code == 403
