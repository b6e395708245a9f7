"""An auditor finds every request, whatever became of it."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from identity import actions, callers, cover
from inbox.reports import index
from inbox.reports.models import Change, Entry
from inbox.requests import corrections, withdrawing
from openwop_host.runs import rerouting
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.wire import wire_id
from tests.client import path_of
from tests.reports.conftest import REGISTER, money, shown, titles
from tests.requests.workflows import CONTROLLER, EDITS, ORDER, define, gate

DAY = 86_400_000


@pytest.fixture
def month(api, cast, clock):
    """One request of each outcome."""
    ask = api.service.ask
    api.clerk.vote(ask(title="Laptops", amount=money("1200.10"), requestedBy=cast.requester.email), comment="Göteborg")
    api.analyst.vote(ask(title="Chairs", amount=money("0.20")), "reject")
    api.service.post(f"{path_of(ask(title='Flights', amount=money('300', 'USD')))}/cancel", {})
    ask(title="Licences", timeoutMs=60_000)
    ask(title="Rent", approverGroupRefs=[], **CONTROLLER)
    clock.wait(61_000)


def test_it_has_a_row_for_each_request_and_exact_totals(month, auditor):
    page = shown(auditor)
    outcomes = {row.title: row.entry.outcome for row in page["rows"]}
    assert outcomes == {
        "Laptops": "approved",
        "Chairs": "rejected",
        "Flights": "withdrawn",
        "Licences": "timed_out",
        "Rent": "pending",
    }
    assert page["sums"] == ["1,200.30 EUR", "300.00 USD"]
    assert f'href="/inbox/requests/{page["rows"][0].entry.pk}/record/"' in auditor.get(REGISTER).text


def test_each_filter_finds_its_rows(month, auditor):
    tomorrow = timezone.localdate() + timedelta(days=2)
    cases = [
        ({"outcome": "timed_out"}, ["Licences"]),
        ({"requester": "Requester"}, ["Laptops"]),
        ({"approver": "analyst@example.com"}, ["Chairs"]),
        ({"group": "role:controller"}, ["Rent"]),
        ({"least": "0.21", "currency": "eur"}, ["Laptops"]),
        ({"least": "1,200.10"}, ["Laptops"]),
        ({"outcome": "other"}, ["Flights"]),
        ({"most": "300"}, ["Chairs", "Flights"]),
        ({"q": "GOTEBORG laptop"}, ["Laptops"]),
        ({"q": "%"}, []),
        ({"since": tomorrow}, []),
        ({"until": tomorrow, "dated": "decided", "workflow": "approval"}, ["Chairs", "Flights", "Laptops", "Licences"]),
    ]
    assert [titles(auditor, **filters) for filters, _ in cases] == [expected for _, expected in cases]


def test_each_count_of_a_report_leads_to_that_many_rows(month, auditor):
    [line] = auditor.get("/inbox/reports/").context["lines"]
    assert [len(auditor.get(bar["url"]).context["rows"]) for bar in line["bars"]] == [1] * 5


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"batch": "42"}, "The batch in this address"),
        ({"since": "2027-02-30"}, "valid date"),
        ({"since": "2027-02-02", "until": "2027-02-01"}, "below the start"),
        ({"least": "1,250"}, "mean 1250 or 1.25"),
        ({"least": "many"}, "Enter a number"),
        ({"approver": "nobody at all"}, "Nobody has that name"),
        ({"q": "a\0"}, "Null characters"),
    ],
)
def test_a_bad_filter_names_its_cause_and_shows_no_rows(api, auditor, filters, cause):
    api.service.ask(title="Laptops")
    for address in (REGISTER, "/inbox/reports/month/"):
        response = auditor.get(address, filters)
        assert (response.status_code, cause in response.text, "Laptops" in response.text) == (400, True, False)


def test_text_that_an_edit_replaced_is_still_found(api, auditor):
    run_id = api.service.ask(title="Order", artifactData={"supplier": "Initech"}, requiredApprovals=3, **EDITS)
    api.clerk.vote(run_id, "edit-accept", editedArtifactData={"supplier": "Globex"})
    api.analyst.vote(run_id, "edit-accept", editedArtifactData={"supplier": "Acme"}, version=2)
    assert [titles(auditor, q=word) for word in ("initech", "globex", "acme", "umbrella")] == [["Order"]] * 3 + [[]]


def test_it_follows_a_request_through_its_steps(api, auditor):
    run_id = api.service.start(define(gate("a", ORDER), gate("b", ORDER, **CONTROLLER)), order={})
    assert [wait.with_whom for wait in shown(auditor)["rows"][0].waits] == ["Finance"]
    api.clerk.vote(run_id, node="a")
    assert [wait.with_whom for wait in shown(auditor)["rows"][0].waits] == ["Controller"]
    api.controller.vote(run_id, "reject", "b")
    [row] = shown(auditor)["rows"]
    assert (row.entry.outcome, row.waits, [vote.voter.label for vote in row.votes]) == (
        "rejected",
        [],
        ["Clerk", "Controller"],
    )


def test_a_correction_stays_one_row_and_a_withdrawal_ends_it(api, cast, auditor):
    inputs = {"title": "Draft", "approverGroupRefs": ["finance"], "actions": ["accept", "refine"]}
    caller, feedback = callers.from_session(cast.requester.member), {"scope": "whole", "text": "Add the quote"}
    first = start_run(admit(caller, {"workflowId": "approval", "inputs": inputs})).id
    api.clerk.vote(wire_id(first), "refine", refineFeedback=feedback)
    assert titles(auditor, outcome="pending") == ["Draft"]
    corrections.resubmit(caller, first, {"title": "Final"})
    assert titles(auditor, q="draft") == ["Final"]
    assert api.clerk.vote(*api.clerk.waiting(), "refine", refineFeedback=feedback, version=2).status_code == 200
    shown(auditor)
    withdrawing.withdraw(caller, Request.objects.get(pk=first))
    assert titles(auditor, outcome="withdrawn") == ["Final"]


def test_as_of_a_day_shows_who_had_it_then_and_for_how_long(api, auditor, clock):
    today = timezone.localdate()
    run_id = api.service.start(define(gate("a", ORDER), gate("b", ORDER, **CONTROLLER)), order={})
    clock.wait(2 * DAY)
    api.clerk.vote(run_id, node="a")
    clock.wait(2 * DAY)
    api.controller.vote(run_id, node="b")

    def waiting(days):
        rows = shown(auditor, as_of=today + timedelta(days=days))["rows"]
        return [(wait.with_whom, wait.ms // DAY) for row in rows for wait in row.waits]

    assert [waiting(days) for days in (-1, 0, 1, 3, 4)] == [
        [],
        [("Finance", 0)],
        [("Finance", 1)],
        [("Controller", 1)],
        [],
    ]


def test_the_exceptions_are_those_that_an_auditor_samples(api, cast, auditor):
    ask, now = api.service.ask, timezone.now()
    api.clerk.vote(ask(title="plain"))
    edited = ask(title="amount", artifactData={"total": money("5")}, amountField="total", **EDITS)
    api.clerk.vote(edited, "edit-accept", editedArtifactData={"total": money("50")})
    moved = Gate.objects.get(run=ask(title="reassigned").rpartition("/")[2])
    rerouting.reassign(actor_id=cast.admin.pk, gate_id=moved.pk, refs=["role:controller"], reason="Away")
    late = ask(title="newcomer")
    actions.add_member(actor=None, group=cast.finance, account=cast.controller)
    api.controller.vote(late)
    time.sleep(0.001)  # a request's time is in milliseconds, and a gain in the same one is reported
    api.controller.vote(ask(title="joined before it was asked"))
    cover.arrange(
        actor=cast.controller, absent=cast.controller, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1)
    )
    assert api.outsider.vote(ask(title="cover", approverGroupRefs=[], **CONTROLLER)).status_code == 200
    kinds = ["amount", "cover", "newcomer", "reassigned"]
    assert titles(auditor, exception="any") == kinds
    assert [titles(auditor, exception=kind) for kind in kinds] == [[kind] for kind in kinds]


def test_an_owner_reads_their_own_workflow_and_nothing_else(api, cast, signed_in):
    owned = define(gate("a", ORDER, title="Theirs"), owners=["outsider@example.com"])
    mine, other = api.service.start(owned, order={}), api.service.ask(title="Not theirs")
    owner = signed_in(cast.outsider)
    assert (titles(owner), REGISTER in owner.get("/inbox/").text) == (["Theirs"], True)
    assert owner.get(REGISTER, {"workflow": "approval"}).status_code == 400
    pages = [owner.get(f"/inbox/requests/{run_id.rpartition('/')[2]}/") for run_id in (mine, other)]
    assert [page.status_code for page in pages] == [200, 404]


def test_others_are_kept_out(cast, signed_in, client):
    clerk = signed_in(cast.clerk)
    assert REGISTER not in clerk.get("/inbox/").text
    answers = [
        clerk.get(REGISTER),
        clerk.get("/inbox/reports/"),
        clerk.post(f"{REGISTER}export/"),
        client.get(REGISTER),
    ]
    assert [answer.status_code for answer in answers] == [403, 403, 403, 302]


def test_a_page_says_when_it_is_behind_and_a_job_catches_up(api, auditor, monkeypatch):
    monkeypatch.setattr(index, "CHUNK", 1)
    for _ in range(6):
        api.service.ask()
    assert shown(auditor)["behind"]
    while Change.objects.exists():
        index.job({})
    assert (shown(auditor)["behind"], Entry.objects.count()) == (0, 6)


def test_a_revoked_approval_leaves_the_approved_total(api, auditor):
    api.clerk.vote(run_id := api.service.ask(title="Refund", amount=money("250")))
    assert shown(auditor, outcome="approved")["sums"] == ["250.00 EUR"]
    assert api.service.post(f"/api/requests/{run_id.rpartition('/')[2]}/revoke").status_code == 200
    assert (shown(auditor, outcome="approved")["sums"], titles(auditor, outcome="revoked")) == ([], ["Refund"])


def test_an_override_and_a_repeat_approver_are_exceptions(api, auditor):
    twice = api.service.start(define(gate("a"), gate("b", allowRepeatApprover=True)))
    for step in "ab":
        api.clerk.vote(twice, node=step)
    urgent = api.service.start(define(gate("gate", overrideRoleRefs=["controller"]), name="urgent"))
    api.controller.vote(urgent, override=True, reason="Urgent")
    found = [row.exceptions for row in shown(auditor, outcome="approved")["rows"]]
    assert sorted(found) == [["One person at several steps"], ["Override"]]


def test_a_sensitive_value_is_neither_shown_nor_found(api, auditor):
    secret = [{"name": "order", "type": "object", "sensitive": True}]
    api.service.start(define(gate("a", ORDER, title="Pay"), variables=secret), order={"iban": "planted"})
    assert (titles(auditor, q="pay"), titles(auditor, q="planted")) == (["Pay"], [])
