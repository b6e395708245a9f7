"""Who is asked, in which order, and what happens when they cannot be."""

from datetime import timedelta

import pytest
from django.utils import timezone

from identity import actions, cover
from identity.models import AuditEntry
from openwop_host.policies import steps
from openwop_host.runs.models import Gate, Run
from tests.client import field_of, path_of, refusal
from tests.policies.conftest import act, approve, asked, cost_centres, eur, invoice, policy, preview, states
from tests.requests.workflows import outcome, request_of


def test_a_large_invoice_goes_through_every_step(api):
    run_id = api.requester.start("invoice", **invoice(250_000))
    for waiting in ({"analyst"}, {"clerk"}, {"controller"}, {"cfo", "lawyer"}):
        assert (asked(api), outcome(api.requester, run_id)) == (waiting, "pending")
        approve(*(getattr(api, job) for job in waiting))
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["title"]) == ("approved", "Invoice 42 from Acme")
    assert (request["artifactData"], request["amount"]) == (invoice(250_000), eur(250_000))
    assert request["receipt"] and set(states(api.requester, run_id).values()) == {"granted"}
    assert [step["because"] for step in request["steps"][1:3]] == [None, "Total is over 10,000 EUR"]
    assert len(api.requester.run(run_id)["variables"]["result"]["votes"]) == 5
    assert Gate.objects.get(node_id="step-3").row.settings.because == "Total is over 10,000 EUR"
    refs = [
        {k: v for k, v in p["data"].items() if k.startswith("approver")}
        for p in api.requester.payloads(run_id, "interrupt.requested")
    ]
    assert refs[0::2] == [
        {"approversList": ["user:analyst@example.com"]},
        {"approverRoleRefs": ["role:controller"]},
        {"approverGroupRefs": ["group:legal"]},
    ]


def test_steps_that_do_not_apply_are_skipped_from_the_start(api):
    run_id = api.requester.start("invoice", **invoice(10_000))
    skipped = dict.fromkeys(["Controller", "CFO", "Legal"], "skipped")
    assert states(api.requester, run_id) == {"Manager": "pending", "Budget": "not_started", **skipped}
    approve(api.analyst, api.clerk)
    assert (outcome(api.requester, run_id), api.requester.status(run_id)) == ("approved", "completed")


def test_a_rejection_ends_it_and_closes_the_step_beside(api):
    run_id = api.requester.start("invoice", **invoice(250_000))
    approve(api.analyst, api.clerk, api.controller)
    act(api.lawyer, "reject")
    assert (outcome(api.requester, run_id), asked(api), api.requester.status(run_id)) == ("rejected", set(), "failed")


def test_a_small_invoice_is_approved_by_rule(api):
    run_id = api.requester.start("invoice", **invoice("49.99"))
    request = request_of(api.requester, run_id)
    assert (request["outcome"], request["artifactData"], asked(api)) == ("approved", invoice("49.99"), set())
    assert request["receipt"] and states(api.requester, run_id)["Automatic approval"] == "granted"
    assert api.requester.run(run_id)["variables"]["result"]["rule"] == "Total is under 50 EUR"
    assert AuditEntry.objects.filter(action="gate.approved_by_rule").count() == 1


def test_another_currency_is_judged_by_its_worth(api):
    def names(total):
        return [step["name"] for step in preview(api.requester, **invoice() | {"total": total}).json()["steps"]]

    assert "Controller" not in names(eur("10869.56", "USD")) and "Controller" in names(eur("10869.57", "USD"))
    api.requester.start("invoice", **invoice() | {"total": eur(1000, "USD")})
    assert Gate.objects.get().row.settings.notes == {"total": "920.00 EUR at 0.92", "costCentre": "The OPS department"}


@pytest.mark.parametrize(
    ("centre", "people", "why"),
    [
        ("ENG", ["analyst", "treasurer"], "Analyst cannot approve this"),  # used up as the manager
        ("OWN", ["analyst", "lead"], "Requester is the requester"),  # and their manager is used up
        ("NEW", ["analyst", "lead"], "Cost centre NEW has no owner"),
    ],
)
def test_a_step_with_nobody_left_goes_on_up(api, centre, people, why):
    foreseen = preview(api.requester, **invoice(costCentre=centre)).json()["steps"]
    assert [[each["name"].lower() for each in step["people"]] for step in foreseen] == [[job] for job in people]
    assert foreseen[1]["fallback"].startswith(why) and not Run.objects.exists()
    run_id = api.requester.start("invoice", **invoice(costCentre=centre))
    approve(*(getattr(api, job) for job in people))
    assert outcome(api.requester, run_id) == "approved"


def test_a_steps_own_fallback_is_its_only_one(api):
    policy({"by": "requester@example.com", "otherwise": "role:cfo"}, otherwise="group:leads")
    api.requester.start("p")
    assert asked(api) == {"cfo"}
    policy({"by": "cfo@example.com", "otherwise": "role:cfo"}, otherwise="group:leads")
    response = api.cfo.create("p")
    assert refusal(response) == (400, "validation_error", "too_few_approvers") and "S1" in response.json()["message"]


def test_someone_whom_a_later_step_needs_is_kept_for_it(api):
    policy({"by": "group:finance"}, {"by": "manager"})
    assert [each["name"] for each in preview(api.requester, "p").json()["steps"][0]["people"]] == ["Clerk", "Treasurer"]
    run_id = api.requester.start("p")
    assert refusal(api.analyst.vote(run_id, node="step-1"))[2] == "kept_for_another_step"


@pytest.mark.parametrize("already_open", [False, True])
def test_a_leavers_step_goes_to_their_manager(api, company, already_open):
    policy({"by": "role:controller"}, {"by": "manager"})
    run_id = api.requester.start("p")
    approve(*[api.controller] * already_open)
    actions.deactivate(actor=None, accounts=[company.analyst])
    steps.recheck({})
    approve(*[api.controller] * (not already_open), api.treasurer)
    assert outcome(api.requester, run_id) == "approved"
    assert Gate.objects.get(node_id="step-2").row.settings.fallback.startswith("Analyst cannot")


def test_with_no_fallback_left_a_step_is_stuck_and_never_skipped(api, company):
    policy({"by": "manager"}, {"by": "role:cfo"})
    run_id = api.requester.start("p")
    actions.deactivate(actor=None, accounts=[company.cfo])
    approve(api.analyst)
    assert states(api.requester, run_id) == {"S1": "granted", "S2": "pending"}


def test_a_request_keeps_the_people_of_the_day_it_was_asked(api, company):
    run_id = api.requester.start("invoice", **invoice())
    cost_centres(OPS="outsider")
    actions.set_manager(actor=None, person=company.requester, manager=company.lead)
    approve(api.analyst, api.clerk)
    assert outcome(api.requester, run_id) == "approved"
    assert "secret" not in str(api.requester.events(run_id))


@pytest.mark.parametrize("side_by_side", [False, True])
def test_one_person_can_count_once_for_two_steps(api, side_by_side):
    both = [{"name": "A", "by": "manager"}, {"name": "B", "by": "analyst@example.com"}]
    policy(*([{"all": both}] if side_by_side else both), {"by": "group:finance"}, samePerson="countOnce")
    run_id = api.requester.start("p")
    approve(api.analyst)
    assert asked(api) == {"clerk", "treasurer"}
    approve(api.clerk)
    request = request_of(api.requester, run_id)
    assert request["outcome"] == "approved" and request["receipt"] and api.requester.status(run_id) == "completed"
    assert [step["votes"][0].get("carried") for step in request["steps"]] == [None, "same_person", None]


def test_a_deputys_approval_counts_once_too(api, company):
    now = timezone.now()
    cover.arrange(
        actor=company.admin, absent=company.analyst, deputy=company.lead, starts_at=now, ends_at=now + timedelta(1)
    )
    policy({"by": "manager"}, {"by": "analyst@example.com"}, samePerson="countOnce")
    run_id = api.requester.start("p")
    approve(api.lead)
    assert outcome(api.requester, run_id) == "approved"


def test_an_empty_field_asks_the_step_and_stops_the_rule(api):
    policy({"by": "role:cfo", "when": {"total": {"over": 10}}}, autoApprove={"total": {"under": 5}})
    assert [step["because"] for step in preview(api.requester, "p").json()["steps"]] == ["Total is empty"]
    assert refusal(api.requester.create("p", total=eur(7)))[2] == "no_steps"


def test_a_credit_note_is_judged_by_its_size(api):
    fields = {"total": {"type": "money", "currency": "EUR", "min": -1_000_000}}
    policy({"by": "role:cfo", "when": {"total": {"over": 10}}}, fields=fields, autoApprove={"total": {"under": 5}})
    api.requester.start("p", total=eur(-900))
    assert asked(api) == {"cfo"}


def test_a_ref_that_names_nothing_never_makes_it_easier(api):
    gone = {"requester": {"in": ["group:gone"]}}
    policy({"by": "role:cfo", "when": gone}, autoApprove={"requester": {"isNot": "group:gone"}})
    api.requester.start("p")
    assert asked(api) == {"cfo"}


def test_who_the_requester_is(api):
    assert refusal(api.service.create("invoice", **invoice()))[2] == "requester_required"
    assert (
        field_of(api.requester.create("invoice", **invoice(requestedBy="analyst@example.com"))) == "inputs.requestedBy"
    )
    assert (
        api.outsider.create("invoice", **invoice()).status_code == preview(api.outsider, **invoice()).status_code == 403
    )
    api.service.start("invoice", **invoice(requestedBy="analyst@example.com", reference="mine"))
    assert asked(api) == {"treasurer"}


def test_a_replay_asks_nothing_and_does_not_diverge(api):
    run_id = api.requester.start("invoice", **invoice(250_000))
    approve(api.analyst, api.clerk, api.controller, api.cfo, api.lawyer)
    cost_centres(OPS=None)
    replay = api.requester.post(f"{path_of(run_id)}:fork", {"mode": "replay", "fromSeq": 0}).json()["runId"]
    assert [event["type"] for event in api.requester.events(replay)] == [
        e["type"] for e in api.requester.events(run_id)
    ]
