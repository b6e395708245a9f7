"""Successors, stuck requests and reassigning."""

from identity import actions, callers, directory
from identity.models import Account
from inbox.upkeep import stuck
from openwop_host.approvals.decide import decide
from openwop_host.runs import eligibility, rows
from openwop_host.runs.models import Gate
from tests.admin.pressing import filled, press, words
from tests.admin.test_people_impact import TWO_STEPS
from tests.client import load

PEOPLE, REQUESTS = "/admin/identity/person/", "/admin/runs/gate/"


def asked(gate):
    return [ref.ref for ref in rows.get_gate(gate.id).who.eligible]


def ask_only(ask, *people, title="Pay", **inputs):
    return ask(title, approverGroupRefs=[], approversList=[person.email for person in people], **inputs)


def test_a_successor_takes_over_requests_groups_and_reports(cast, admin, ask):
    leaver, successor = cast.clerk, cast.outsider
    alone, shared = ask_only(ask, leaver), ask_only(ask, leaver, cast.analyst)
    actions.grant_role(actor=None, role=cast.controller_role, holder=leaver)
    actions.set_managers(actor=None, managers={leaver: cast.treasurer, cast.analyst: leaver, successor: cast.analyst})
    page = admin.get(f"{PEOPLE}{leaver.pk}/deactivate/")
    assert "1 open request would be stuck" in words(page)

    assert "Deactivated." in words(press(page, "Deactivate", successor=successor))

    assert (asked(alone), asked(shared)) == ([successor.ref], [cast.analyst.ref, successor.ref])
    assert list(successor.groups.values_list("name", flat=True)) == ["finance"]
    assert not directory.holds_role(successor.pk, "controller")
    managers = dict(Account.objects.values_list("pk", "manager"))
    assert (managers[cast.analyst.pk], managers[successor.pk]) == (successor.pk, cast.treasurer.pk)
    assert not stuck.steps()


def test_a_successor_never_gets_to_approve_their_own_request(cast, admin, ask):
    gate = ask_only(ask, cast.clerk)
    page = press(admin.get(f"{PEOPLE}{cast.clerk.pk}/deactivate/"), "Deactivate", successor=cast.requester)
    assert "1 open request would be stuck" in words(page)
    assert asked(gate) == [cast.clerk.ref]
    press(page, "Deactivate")
    assert eligibility.voters(rows.get_gate(gate.id)) == {}
    assert "Requester is a requester, and cannot approve." in words(admin.get(REQUESTS, {"state": "stuck"}))


def test_a_leavers_requests_are_found_and_reassigned_together(cast, admin, ask):
    alone, shared = ask_only(ask, cast.clerk), ask_only(ask, cast.clerk, cast.analyst)
    own = ask_only(ask, cast.clerk, requestedBy=cast.outsider.email)
    other = ask_only(ask, cast.analyst)
    actions.deactivate(actor=None, accounts=[cast.clerk])
    offered = admin.get("/inbox/names/", {"kind": "former", "q": "cle"}).json()["results"]
    page = admin.get(REQUESTS, {"approver": [offered[0]["ref"], ""]})
    assert {gate.pk for gate in page.context["cl"].result_list} == {alone.id, shared.id, own.id}
    assert "Waiting for: Clerk" in words(page)
    assert "Clerk was deactivated." in words(page)

    question = press(page, "Reassign", select_across="on")
    assert filled(question, "Reassign")["going"] == [cast.clerk.ref]
    done = words(press(question, "Reassign", refs=cast.outsider, reason="Left"))

    assert "Reassigned: 2. Left as they were: 1." in done
    assert (asked(alone), asked(shared)) == ([cast.outsider.ref], [cast.analyst.ref, cast.outsider.ref])
    assert (asked(own), asked(other)) == ([cast.clerk.ref], [cast.analyst.ref])


def test_only_admins_are_offered_deactivated_people(cast, signed_in):
    actions.deactivate(actor=None, accounts=[cast.clerk])
    assert signed_in(cast.analyst).get("/inbox/names/", {"kind": "former", "q": "cle"}).json()["results"] == []


def test_the_stuck_count_is_never_stale(cast, admin, api, ask):
    def count():
        return {figure.name: figure.number for figure in admin.get("/admin/").context["figures"]}["Stuck"]

    load(TWO_STEPS)
    api.service.post("/runs", {"workflowId": "two"})
    first = Gate.objects.get()
    ask_only(ask, cast.controller)
    assert count() == 0
    actions.deactivate(actor=None, accounts=[cast.controller])
    assert count() == 1
    decide(
        caller=callers.from_session(cast.clerk.member), run_id=first.run_id, node_id="first", value={"action": "accept"}
    )
    assert count() == 2
    assert "Nobody active is left in Controller." in words(admin.get(REQUESTS, {"state": "stuck"}))
    actions.reactivate(actor=None, accounts=[cast.controller])
    assert count() == 0


def test_a_persons_page_shows_their_invitation_requests_source_and_manager(cast, admin, ask):
    new = actions.create_person(actor=None, email="new@example.com")
    ask_only(ask, new)
    page = admin.get(f"{PEOPLE}{new.pk}/change/")
    assert all(fact in words(page) for fact in ("Not invited yet", "1 is addressed to them", "Source Added here"))
    actions.issue_password_link(actor=None, person=new)
    assert "Their link works until" in words(press(page, "Save", reports_to="Treasurer"))
    boss = admin.get(f"{PEOPLE}{cast.treasurer.pk}/change/")
    assert "Reports new@example.com" in words(boss)
    assert "circle of managers" in words(press(boss, "Save", reports_to=new))
