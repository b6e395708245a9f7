"""The admin's copy of the open steps, held to the gates themselves."""

import random
from contextlib import suppress
from importlib import import_module

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from identity import actions, callers
from inbox.reports import index
from inbox.upkeep import open_steps, stuck
from inbox.upkeep.models import Demand, OpenStep
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.policies import steps
from openwop_host.runs import eligibility, rerouting
from openwop_host.runs.actions import cancel_run
from openwop_host.runs.models import Gate
from openwop_host.runs.routing import Router
from tests.admin.pressing import press, words
from tests.client import load, refusal
from tests.requests.workflows import FINANCE, define, gate

REQUESTS = "/admin/runs/gate/"
ACCEPT = {"action": "accept"}


def ids(rows):
    return set(rows.values_list("pk", flat=True))


def stuck_by_the_rule():
    return {each.id for each in Gate.objects.open().rows() if eligibility.stuck_cause(each, Router())}


@pytest.mark.parametrize("seed", range(2))
def test_the_copy_agrees_with_the_gates_whatever_happens(cast, ask, batch, clock, seed):
    chance, people = random.Random(seed), [cast.clerk, cast.analyst, cast.treasurer, cast.controller]
    service, seen_stuck = callers.from_session(cast.service.member), set()

    def start(person, step):
        named = {"approverGroupRefs": [], "approversList": [each.email for each in chance.sample(people, 2)]}
        terms = {"requestedBy": person.email, "requiredApprovals": chance.choice([1, 2]), "timeoutMs": 10_000_000}
        ask(**terms, **chance.choice([{}, named]))

    def vote(person, step):
        decide(caller=callers.from_session(person.member), run_id=step.run_id, node_id=step.node_id, value=ACCEPT)

    moves = [
        *[start, vote] * 3,
        lambda person, step: actions.deactivate(actor=None, accounts=[person]),
        lambda person, step: actions.reactivate(actor=None, accounts=people),
        lambda person, step: actions.remove_member(actor=None, group=cast.finance, account=person),
        lambda person, step: actions.add_member(actor=None, group=cast.finance, account=person),
        lambda person, step: rerouting.reassign(
            actor_id=cast.admin.pk, gate_id=step.id, refs=[person.ref], reason="Moved", even_short=True
        ),
        lambda person, step: cancel_run(service, step.root_id),
        lambda person, step: index.catch_up(),
        lambda person, step: clock.skip(4_000_000),
    ]
    batch(3)
    for _ in range(60):
        for move in chance.choices(moves, k=2):
            with suppress(Refusal, ValidationError):
                move(chance.choice(people), chance.choice(Gate.objects.order_by("outcome", "pk")[:8].rows()))
        expected = stuck_by_the_rule()
        assert ids(stuck.steps()) == expected
        assert ids(open_steps.current()) == ids(Gate.objects.filter(outcome=""))
        naming = {each.id for each in Gate.objects.open().rows() if cast.clerk.ref in each.reach}
        assert ids(open_steps.asking([cast.clerk])) == naming
        assert ids(Demand.objects) == set(OpenStep.objects.values_list("demand", flat=True))
        seen_stuck |= expected
    assert seen_stuck


@pytest.mark.parametrize("many", [0, open_steps.MANY])
def test_filters_combine(cast, admin, ask, monkeypatch, many):
    monkeypatch.setattr(open_steps, "MANY", many)

    def titles(**query):
        return [each.title for each in admin.get(REQUESTS, query).context["cl"].result_list]

    ask("Healthy"), ask("Short", requiredApprovals=3)
    ask("Another's", approverGroupRefs=[], approverRoleRefs=["controller"])
    cancel_run(callers.from_session(cast.service.member), ask("Withdrawn").run_id)
    actions.remove_member(actor=None, group=cast.finance, account=cast.analyst)
    assert titles(state="open") == ["Another's", "Short", "Healthy"]
    assert titles(approver=cast.clerk.ref) == ["Short", "Healthy"]
    assert titles(approver=cast.clerk.ref, state="stuck") == titles(state="open", q="short") == ["Short"]
    assert titles(approver="nobody", state="open") == titles(approver=cast.outsider.ref, state="stuck") == []
    assert titles(state="overdue") == titles(approver=cast.clerk.ref, state="closed") == []


@pytest.fixture
def to_confirm(cast, api):
    """A step that needs a confirmed vote from Finance, which holds the clerk and a service."""
    robot = actions.create_service(actor=None, service_name="robot")
    actions.add_member(actor=None, group=cast.finance, account=robot)
    actions.remove_members(actor=None, group=cast.finance, accounts=[cast.analyst, cast.treasurer, cast.requester])
    define(gate("gate", confirmIdentity=True, **FINANCE))
    api.service.start("w")
    return Gate.objects.get()


def test_services_do_not_count_where_voters_must_confirm_who_they_are(cast, admin, api, ask, to_confirm):
    ask("A service may decide this")
    page = admin.get(f"/admin/identity/person/{cast.clerk.pk}/deactivate/")
    assert "1 open request would be stuck" in words(page)
    press(page, "Deactivate")
    assert ids(stuck.steps()) == {to_confirm.pk}
    assert "so services do not count" in words(admin.get(REQUESTS, {"state": "stuck"}))
    assert refusal(api.service.post("/runs", {"workflowId": "w"}))[2] == "too_few_approvers"


def test_a_policys_step_that_must_be_confirmed_falls_back_from_services(cast, api, to_confirm):
    step = "{name: Owner, by: 'group:finance', otherwise: ['role:controller'], confirmIdentity: true}"
    load(f"{{policy: access, fields: {{level: {{type: number}}}}, steps: [{step}]}}")
    inputs = {"level": 1, "requestedBy": cast.requester.email}
    api.service.start("access", **inputs)
    actions.deactivate(actor=None, accounts=[cast.clerk])
    steps.recheck({})
    api.service.start("access", **inputs)
    asked = [[ref.ref for ref in each.who.eligible] for each in Gate.objects.exclude(pk=to_confirm.pk).rows()]
    assert asked == [["role:controller"]] * 2


def test_steps_that_were_open_before_the_copy_are_in_it(cast, to_confirm):
    index.catch_up()
    OpenStep.objects.all().delete()
    Gate.objects.update(reach=to_confirm.reach.replace(',"people_only":true', ""))
    migration = import_module("inbox.upkeep.migrations.0003_open_steps")
    with connection.cursor() as cursor:
        cursor.execute(migration.PEOPLE_ONLY)
        cursor.execute(migration.OPEN_STEPS)
    actions.deactivate(actor=None, accounts=[cast.clerk])
    assert ids(stuck.steps()) == {to_confirm.pk}
