"""The rules on who may decide, on each route by which a vote can be cast.

Every test also casts a vote that must count, so a route that is simply broken cannot pass for a strict one.
"""

import secrets
from datetime import timedelta
from functools import cache

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from identity import actions, cover
from identity.models import Role
from inbox.lists import bulk
from inbox.lists.models import BulkDecision
from inbox.lists.page import digest
from openwop_host.approvals import tokens
from openwop_host.engine.values import dumps, loads
from openwop_host.runs import listing, rerouting, rows, wire
from openwop_host.runs.models import Gate, Vote
from tests.cast import person
from tests.client import Api, path_of, refusal


def signed_in(who):
    client = Client()
    client.force_login(who)
    return client


def arrange(absent, deputy):
    now = timezone.now()
    cover.arrange(actor=absent, absent=absent, deputy=deputy, starts_at=now, ends_at=now + timedelta(days=7))


class Major2:
    """One request, which the billing service puts to Finance for the requester. Each other route changes a step."""

    lane = "api-key"

    def __init__(self, cast):
        self.cast, self.owner = cast, Api(cast.service)

    def ask(self, **inputs):
        self.run_id = self.start(requestedBy=self.cast.requester.email, **inputs)

    def start(self, **inputs):
        return self.owner.ask(**inputs)

    @property
    def gate(self):
        return self.gate_of(self.run_id)

    def gate_of(self, run_id):
        return rows.get_gate(Gate.objects.get(run_id=wire.opaque_id(run_id)).pk)

    @property
    def status(self):
        return self.owner.status(self.run_id)

    def acting_for(self, who):
        return who

    def counts(self, who, action="accept", version=1, **members):
        """Try to vote, and say whether a vote was recorded."""
        before, value = Vote.objects.count(), {"action": action, **members} | ({"version": version} if version else {})
        assert self.send(self.acting_for(who), value).status_code < 500
        return Vote.objects.count() > before

    def send(self, who, value):
        return Api(who).resolve(self.run_id, value)  # with a new key each time

    def shows(self, who):
        return Api(self.acting_for(who)).get(f"/api/approvals/{self.gate.id}").status_code == 200


class Major1(Major2):
    def send(self, who, value):
        path, headers = f"/v1/runs/{self.gate.run_id}/interrupts/gate", {"authorization": f"Bearer {Api(who).secret}"}
        return Client().post(path, {"resumeValue": value}, "application/json", headers=headers)


class Page(Major2):
    lane = "session"

    def send(self, who, value):
        return signed_in(who).post(f"/inbox/{self.gate.id}/", value)

    def shows(self, who):
        return signed_in(who).get(f"/inbox/{self.gate.id}/").status_code == 200


class Bulk(Major2):
    lane = "session"

    def send(self, who, value):
        """As if they had selected it while it was theirs, so that only the vote itself stands in the way."""
        line = bulk.Line(self.gate.id, value.get("version", 0), "", "", None, edited=False, is_offered=True)
        stored = {
            "id": secrets.token_hex(16),
            "action": value["action"],
            "lines": dumps([line]),
            "gone": 0,
            "queued": 0,
        }
        BulkDecision.objects.create(voter=who, **stored)
        return signed_in(who).post(
            f"/inbox/selection/{stored['id']}/", {"confirm": "", "shown": digest(stored["lines"])}
        )

    def shows(self, who):
        sent = self.send(who, {"action": "accept", "version": 99})
        return "Your decision was not recorded." in signed_in(who).get(sent.url).text


class Cover(Major2):
    """Everyone is away, and has a deputy who holds nothing."""

    def __init__(self, cast):
        super().__init__(cast)
        self.acting_for = cache(self.deputy_of)

    def deputy_of(self, who):
        deputy = person(f"deputy-{who.pk}")
        arrange(who, deputy)
        return deputy


class Branch(Major2):
    def start(self, **inputs):
        source = super().start(**inputs)
        fork = {"mode": "branch", "fromSeq": len(self.owner.events(source)) - 1}
        return self.owner.post(f"{path_of(source)}:fork", fork).json()["runId"]


class Reassigned(Major2):
    def start(self, **inputs):
        run_id = super().start(approversList=[self.cast.outsider.email, self.cast.admin.email], **inputs)
        page = reverse("admin:runs_gate_change", args=[self.gate_of(run_id).id])
        assert (
            signed_in(self.cast.admin).post(page, {"refs": "group:finance", "reason": "Misrouted"}).status_code == 302
        )
        return run_id


@pytest.fixture(params=[Page, Bulk, Major2, Major1, Cover, Branch, Reassigned])
def route(request, cast, settings):
    settings.INBOX_SERVE_V1 = True
    return request.param(cast)


def test_only_those_eligible_at_that_moment_vote(route, cast):
    route.ask(audience={"roles": ["role:controller"]})
    leaver = route.acting_for(cast.treasurer)
    actions.remove_member(actor=None, group=cast.finance, account=cast.analyst)
    for who in (cast.outsider, cast.controller, cast.admin, cast.analyst):
        assert not route.counts(who), who
    session = signed_in(leaver)
    actions.deactivate(actor=None, accounts=[cast.treasurer])
    session.post(f"/inbox/{route.gate.id}/", {"action": "accept", "version": 1})
    assert route.status == "waiting-approval"
    actions.add_member(actor=None, group=cast.finance, account=cast.outsider)
    assert route.counts(cast.outsider)
    assert route.status == "completed"


def test_a_stuck_gate_opens_to_nobody_else(route, cast):
    route.ask()
    actions.remove_members(actor=None, group=cast.finance, accounts=[cast.clerk, cast.analyst, cast.treasurer])
    actions.grant_role(actor=None, role=Role.objects.get(key="approver"), holder=cast.outsider)
    assert not any(route.counts(who) for who in (cast.outsider, cast.admin, cast.requester))
    actions.add_member(actor=None, group=cast.finance, account=cast.clerk)
    assert route.counts(cast.clerk)


def test_nobody_approves_their_own_request(route, cast):
    cast.service.standing_requesters.add(cast.treasurer)
    route.ask()
    assert not route.counts(cast.requester)
    assert not route.counts(cast.treasurer)
    arrange(cast.clerk, cast.requester)
    route.send(cast.requester, {"action": "accept", "version": 1})
    assert route.status == "waiting-approval"
    assert route.counts(cast.clerk)


def test_a_person_counts_once(route, cast):
    route.ask(requiredApprovals=2)
    assert route.counts(cast.clerk)
    assert not route.counts(cast.clerk, voter=cast.analyst.email, decidedBy=cast.analyst.email)
    assert not route.counts(cast.clerk, "reject")
    arrange(cast.analyst, route.acting_for(cast.clerk))  # the one who voted now stands in for another
    arrange(cast.clerk, cast.controller)  # and someone else stands in for the one whose vote it was
    assert not route.counts(cast.clerk)
    for who in (cast.clerk, cast.controller):
        route.send(who, {"action": "accept", "version": 1})
    assert (route.status, Vote.objects.count()) == ("waiting-approval", 1)
    assert route.counts(cast.analyst)
    assert route.status == "completed"


def test_a_vote_is_for_one_version_and_the_record_says_whose_it_was(route, cast):
    route.ask(requiredApprovals=2, actions=["accept", "edit-accept"], artifactData={"total": 1})
    assert route.counts(cast.clerk)
    Api(cast.analyst).vote(route.run_id, "edit-accept", editedArtifactData={"total": 1000})
    assert not route.counts(cast.treasurer, version=1)
    assert not route.counts(cast.treasurer, version=None)
    assert route.status == "waiting-approval"
    assert route.counts(cast.clerk, version=2, voter=cast.treasurer.email)
    result = route.owner.run(route.run_id)["variables"]["result"]
    first, _, last = result["votes"]
    assert result["artifactData"] == {"total": 1000}
    assert (last["voter"]["ref"], last["route"]) == (route.acting_for(cast.clerk).ref, route.lane)
    assert (last.get("onBehalfOf", last["voter"])["ref"], last["through"]) == (cast.clerk.ref, "group:finance")
    assert (first["version"], last["version"]) == (1, 2)
    assert first["contentDigest"] != last["contentDigest"]
    assert {cast.clerk.pk, cast.analyst.pk, cast.treasurer.pk} <= set(loads(route.gate.eligible_then))


@pytest.mark.parametrize(("ending", "status"), [("reject", "failed"), ("timeout", "failed"), ("cancel", "cancelled")])
def test_what_ended_without_a_grant_stays_so(route, cast, clock, ending, status):
    route.ask(requiredApprovals=2, timeoutMs=60_000)
    assert route.counts(cast.clerk)
    if ending == "reject":
        assert route.counts(cast.treasurer, "reject")
    elif ending == "cancel":
        route.owner.post(f"{path_of(route.run_id)}/cancel", {})
    else:
        clock.skip(60_001)  # its timer has not run
    assert route.run_id not in Api(route.acting_for(cast.analyst)).waiting()
    assert not route.counts(cast.analyst)
    clock.wait(0)
    assert route.status == status


def test_an_item_is_shown_only_to_those_it_concerns(route, cast):
    route.ask(audience={"roles": ["role:controller"]})
    assert route.shows(cast.clerk)
    assert not route.shows(cast.outsider)
    for who in (cast.controller, cast.requester, cast.admin):
        assert route.shows(who) != isinstance(route, Cover), who  # cover passes on votes and nothing else


def test_neither_a_token_nor_a_get_decides(route, cast):
    route.ask()
    token, accept = tokens.mint(route.gate).text, {"resumeValue": {"action": "accept"}}
    assert Api().get(f"/interrupts/{token}").status_code == 200
    assert refusal(Api(cast.clerk).post(f"/interrupts/{token}", accept)) == (403, "forbidden", "inspect_only")
    assert Client().post(f"/v1/interrupts/{token}", accept, "application/json").status_code == 403
    for path in (f"/inbox/{route.gate.id}/", "/inbox/selection/"):
        signed_in(cast.clerk).get(path, {"action": "accept", "version": 1, "pick": route.gate.id, "do": "accept-all"})
    assert route.status == "waiting-approval"
    assert route.counts(cast.clerk)


def test_the_standing_requesters_of_its_owner_and_of_its_forker_cannot_approve_a_branch(api, cast):
    operations = actions.create_service(actor=None, service_name="operations")
    forker, source = Api(operations, "runs:create", "runs:read", "runs:admin"), api.service.ask()
    operations.standing_requesters.add(cast.clerk)
    cast.service.standing_requesters.add(cast.treasurer)
    branch = forker.post(f"{path_of(source)}:fork", {"mode": "branch", "fromSeq": 0}).json()["runId"]
    for barred in (api.clerk, api.treasurer):
        assert refusal(barred.vote(branch)) == (403, "forbidden", "own_request")
    assert api.analyst.vote(branch).json()["status"] == "completed"


def test_an_item_that_is_reassigned_while_it_is_being_listed_is_left_out(api, cast, monkeypatch):
    moved, kept, load = api.service.ask(), api.service.ask(), listing.load

    def load_after_a_reassignment(*args, **options):
        gate_id = Gate.objects.get(run_id=wire.opaque_id(moved)).pk
        rerouting.reassign(actor_id=cast.admin.pk, gate_id=gate_id, refs=["role:controller"], reason="Misrouted")
        return load(*args, **options)

    monkeypatch.setattr(listing, "load", load_after_a_reassignment)
    assert api.clerk.waiting() == [kept]
