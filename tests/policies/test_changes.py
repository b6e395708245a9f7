"""Edits and corrections route a request again, and `unique` holds through them."""

import pytest

from identity import actions, callers
from openwop_host.approvals import attachments
from openwop_host.runs.models import Gate
from tests.client import Api, field_of, load, path_of, refusal
from tests.policies.conftest import (
    INVOICE,
    act,
    approve,
    asked,
    cost_centres,
    edit,
    eur,
    invoice,
    policy,
    preview,
    send_back,
    states,
)
from tests.requests.workflows import outcome, request_of

DUPLICATE = (409, "run_state_conflict", "duplicate")


def correct(who, run_id, values, version=2):
    return who.resolve(run_id, {"answers": {"inputs": values}, "version": version}, "submission")


def fork(who, run_id, mode="branch", at=0):
    return who.post(f"{path_of(run_id)}:fork", {"mode": mode, "fromSeq": at})


def test_an_edit_asks_everyone_again_but_the_editor(api):
    run_id = api.requester.start("invoice", **invoice(500))
    approve(api.analyst)
    assert edit(api.clerk, invoice(20_000, number="43")).status_code == 200
    request = request_of(api.requester, run_id)
    assert (request["title"], request["amount"], request["edited"]) == ("Invoice 43 from Acme", eur(20_000), True)
    assert [vote["lapsed"] for vote in request["steps"][0]["votes"]] == [True] and asked(api) == {"analyst"}
    assert refusal(api.analyst.vote(run_id, node="step-1"))[2] == "version_required"
    approve(api.analyst)
    assert asked(api) == {"controller"}
    approve(api.controller)
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["artifactData"]) == ("approved", invoice(20_000, number="43"))
    assert request["steps"][1]["votes"][-1]["carried"] == "edit" and request["receipt"]
    assert api.requester.run(run_id)["variables"]["total"] == eur(20_000)


def test_an_editor_who_is_no_longer_asked_approves_nothing(api):
    cost_centres(HR="outsider")
    run_id = api.requester.start("invoice", **invoice())
    approve(api.analyst)
    edit(api.clerk, invoice(costCentre="HR"))
    approve(api.analyst)
    assert (asked(api), outcome(api.requester, run_id)) == ({"outsider"}, "pending")


def test_an_edit_never_earns_an_automatic_approval(api):
    run_id = api.requester.start("invoice", **invoice(500))
    edit(api.analyst, invoice(5))
    assert (asked(api), outcome(api.requester, run_id)) == ({"clerk"}, "pending")


def test_the_last_of_several_edits_is_what_is_approved(api):
    run_id = api.requester.start("invoice", **invoice(20_000))
    approve(api.analyst, api.clerk)
    edit(api.controller, invoice(900))
    edit(api.analyst, invoice(800))
    assert request_of(api.requester, run_id)["artifactData"] == invoice(800)
    approve(api.clerk)
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["artifactData"], request["amount"]) == ("approved", invoice(800), eur(800))
    assert states(api.requester, run_id)["Controller"] == "skipped"


def test_an_editor_is_one_of_two_who_must_approve(api):
    policy({"by": "group:finance", "count": 2})
    run_id = api.requester.start("p", total=eur(1))
    approve(api.clerk)
    edit(api.analyst, {"total": eur(2)})
    assert (asked(api), outcome(api.requester, run_id)) == ({"clerk", "treasurer"}, "pending")
    approve(api.clerk)
    assert [vote["voter"]["name"] for vote in api.requester.run(run_id)["variables"]["result"]["votes"]] == [
        "Analyst",
        "Clerk",
    ]


def test_an_editor_whom_a_new_step_needs_is_kept_for_that(api):
    policy({"by": "group:finance"}, {"by": "manager", "when": {"total": {"over": 10}}})
    api.requester.start("p", total=eur(1))
    edit(api.analyst, {"total": eur(20)})
    assert asked(api) == {"clerk", "treasurer"}


def test_an_edit_finds_the_people_of_the_day_it_was_asked(api, company):
    api.requester.start("invoice", **invoice())
    cost_centres(OPS=None)
    actions.set_manager(actor=None, person=company.requester, manager=company.lead)
    assert edit(api.analyst, invoice(600)).status_code == 200 and asked(api) == {"clerk"}


@pytest.mark.parametrize(
    ("values", "field"),
    [
        (invoice(costCentre="NOPE"), ".costCentre"),
        (invoice(-1), ".total"),
        (invoice(number=""), ".number"),
        (invoice(extra=1), ".extra"),
        (invoice(scan="0" * 32), ".scan"),
    ],
)
def test_a_bad_edit_names_its_field_and_changes_nothing(api, values, field):
    run_id = api.requester.start("invoice", **invoice())
    before = request_of(api.requester, run_id)
    assert field_of(edit(api.analyst, values)) == f"resumeValue.editedArtifactData{field}"
    assert request_of(api.requester, run_id) == before


def test_an_edit_that_leaves_no_step_is_refused_even_while_paused(api):
    policy({"by": "manager", "when": {"total": {"over": 10}}})
    run_id = api.requester.start("p", total=eur(20))
    assert api.requester.post(f"{path_of(run_id)}:pause", {}).status_code == 202
    assert refusal(edit(api.analyst, {"total": eur(1)}))[2] == "no_steps"


def test_a_field_can_be_closed_to_approvers(api):
    policy({"by": "manager"}, fields={"iban": {"type": "text", "editable": False}, "note": {"type": "text"}})
    api.requester.start("p", iban="A", note="B")
    assert refusal(edit(api.analyst, {"iban": "X", "note": "B"}))[2] == "field_not_editable"


def test_a_request_that_is_sent_back_waits_for_its_requester(api):
    run_id = api.requester.start("invoice", **invoice())
    approve(api.analyst)
    send_back(api.clerk)
    assert (outcome(api.requester, run_id), api.requester.status(run_id), asked(api)) == (
        "pending",
        "waiting-input",
        set(),
    )
    assert states(api.requester, run_id)["Budget"] == "changes_requested"
    assert correct(api.clerk, run_id, invoice(40)).status_code == 403
    token = api.requester.post(f"/api{path_of(run_id)}/interrupts/submission/token").json()["token"]
    answer = {"resumeValue": {"answers": {"inputs": invoice(40)}, "version": 1}}
    assert refusal(api.service.post(f"/interrupts/{token}", answer))[2] == "inspect_only"
    assert field_of(correct(api.requester, run_id, invoice(costCentre="NOPE"), 1)) == "inputs.costCentre"
    assert correct(api.requester, run_id, invoice(40), 1).status_code == 200
    assert asked(api) == {"analyst"}  # though under the rule's limit, and approved by them before
    approve(api.analyst, api.clerk)
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["artifactData"]) == ("approved", invoice(40))


def test_one_that_was_sent_back_can_be_withdrawn(api):
    run_id = api.requester.start("invoice", **invoice())
    send_back(api.analyst)
    assert refusal(api.requester.create("invoice", **invoice())) == DUPLICATE
    api.requester.post(f"{path_of(run_id)}/cancel")
    assert outcome(api.requester, run_id) == "withdrawn"
    api.requester.start("invoice", **invoice())


def test_the_person_for_whom_a_service_asked_can_correct_it_with_a_new_file(api, company):
    run_id = api.service.start("invoice", **invoice(requestedBy="requester@example.com"))
    send_back(api.analyst)
    theirs, others = (
        attachments.upload(callers.from_session(who.member), "a.pdf", b"%PDF-").id
        for who in (company.requester, company.clerk)
    )
    assert field_of(correct(api.requester, run_id, invoice(scan=others), 1)) == "inputs.scan"
    assert correct(api.requester, run_id, invoice(scan=theirs), 1).status_code == 200
    assert [file["id"] for file in request_of(api.service, run_id)["attachments"]] == [theirs]


@pytest.mark.parametrize("at", [0, 9, 20])
def test_rounds_replay_without_diverging(api, at):
    run_id = api.requester.start("invoice", **invoice(250_000))
    approve(api.analyst, api.clerk, api.controller)
    edit(api.cfo, invoice(200_000))
    send_back(api.analyst)
    correct(api.requester, run_id, invoice(300), Gate.objects.get(node_id="submission").version)
    approve(api.analyst, api.clerk)
    replay = fork(api.requester, run_id, "replay", at).json()["runId"]
    assert [event["type"] for event in api.requester.events(replay)] == [
        e["type"] for e in api.requester.events(run_id)
    ]
    assert outcome(api.requester, run_id) == "approved"


def test_the_same_invoice_cannot_be_asked_twice(api):
    run_id = api.requester.start("invoice", **invoice())
    again = invoice(9, supplier=" A C\u200bME", number="４２")  # noqa: RUF001
    mine, theirs = api.requester.create("invoice", **again), api.treasurer.create("invoice", **again)
    assert refusal(mine) == refusal(theirs) == refusal(preview(api.requester, **again)) == DUPLICATE
    assert mine.json()["details"]["url"] == request_of(api.requester, run_id)["url"]
    assert run_id.rpartition("/")[2] not in theirs.content.decode()
    approve(api.analyst, api.clerk)
    assert refusal(api.requester.create("invoice", **again)) == DUPLICATE
    assert api.requester.post(f"/api/requests/{run_id.rpartition('/')[2]}/revoke").status_code == 200
    api.requester.start("invoice", **again)


def test_an_edit_cannot_make_a_duplicate_and_frees_what_it_changed(api):
    api.requester.start("invoice", **invoice(9, number="1"))
    api.requester.start("invoice", **invoice(number="2"))
    assert refusal(edit(api.analyst, invoice(number="1"))) == DUPLICATE
    edit(api.analyst, invoice(number="3"))
    assert [api.requester.create("invoice", **invoice(9, number=n)).status_code for n in "23"] == [201, 409]


@pytest.mark.parametrize("at", [0, 4])
def test_a_fork_is_no_way_round_unique(api, at):
    run_id = api.requester.start("invoice", **invoice())
    assert refusal(fork(api.requester, run_id, at=at)) == DUPLICATE
    act(api.analyst, "reject")
    branch = fork(api.requester, run_id, at=at).json()["runId"]
    assert refusal(api.requester.create("invoice", **invoice())) == DUPLICATE
    approve(api.analyst, api.clerk)
    assert outcome(api.requester, branch) == "approved"


def test_unique_counts_requests_from_before_it_was_set(api):
    load(INVOICE.replace("unique: [supplier, number]\n", ""))
    api.requester.start("invoice", **invoice(9))
    load(INVOICE)
    assert refusal(api.requester.create("invoice", **invoice())) == DUPLICATE


def test_a_branch_from_any_point_approves_only_what_its_steps_saw(api, company):
    policy({"by": "manager"}, {"by": "role:cfo", "when": {"total": {"over": 10}}})
    run_id, admin = api.requester.start("p", total=eur(1)), Api(company.admin, "runs:admin", "runs:create", "runs:read")
    edit(api.analyst, {"total": eur(20)})
    send_back(api.cfo)
    correct(api.requester, run_id, {"total": eur(30)}, 1)
    act(api.analyst, "reject")
    for at in range(len(api.requester.events(run_id)) - 2):
        branch = fork(admin, run_id, at=at).json()["runId"]
        if admin.status(branch) == "waiting-input":
            correct(api.requester, branch, {"total": eur(40)}, Gate.objects.open().get().version)
        for who in (api.analyst, api.cfo):
            approve(*[who] * bool(who.inbox()))
        request = request_of(api.requester, branch)
        granted = [
            Gate.objects.get(pk=step["approvalId"]).row for step in request["steps"] if step["status"] == "granted"
        ]
        votes = admin.run(branch)["variables"]["result"]["votes"]
        assert request["outcome"] == "approved" and len(votes) == 1 + (request["artifactData"] != {"total": eur(1)})
        assert all(gate.content == request["artifactData"] for gate in granted)
        own = [
            vote
            for step in request["steps"]
            if (step["approvalId"] or "").startswith(request["id"])
            for vote in step["votes"]
            if not vote["lapsed"]
        ]
        assert not any("carried" in vote for vote in own if request["receipt"])
