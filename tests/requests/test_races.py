"""Votes and creates that overlap other changes, on connections of their own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from identity import actions, audit, callers, cover
from identity.models import ApiKey, AuditEntry, Cover
from openwop_host.approvals.decide import decide
from openwop_host.engine.errors import Refusal
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Request, Vote
from openwop_host.sqlite import base as sqlite
from tests.fan_out.workflows import ITEM
from tests.requests.workflows import define, gate

pytestmark = pytest.mark.django_db(transaction=True)


def apart(work):
    def on_its_own_connection():
        try:
            return work()
        except Refusal as refusal:
            return refusal
        finally:
            connection.close()

    return on_its_own_connection


def overlapping(monkeypatch, first, second, writer="record_many"):
    """`second` runs while `first` is inside its transaction, about to write its audit entry."""
    inside, overtaken, record = threading.Event(), threading.Event(), getattr(audit, writer)

    def slowly(*args, **details):
        if not inside.is_set():
            inside.set()
            # A `second` that is made to wait never overtakes. On SQLite, it can be seen waiting.
            deadline = time.monotonic() + 0.15
            while time.monotonic() < deadline and not sqlite._turnstile.locked() and not overtaken.wait(0.002):
                pass
        return record(*args, **details)

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as other:
        patch.setattr(audit, writer, slowly)
        earlier = other.submit(apart(first))
        assert inside.wait(10)
        later = apart(second)()
        overtaken.set()
        return earlier.result(), later


def at_once(*works):
    start = threading.Barrier(len(works))
    with ThreadPoolExecutor(len(works)) as threads:
        return [done.result() for done in [threads.submit(apart(lambda w=w: (start.wait(), w())[1])) for w in works]]


def accept(caller, run_id, node="gate"):
    return lambda: decide(caller=caller, run_id=run_id.partition("/")[2], node_id=node, value={"action": "accept"})


def signed_in(person):
    browser = Client()
    browser.force_login(person)
    return browser, callers.from_session(person.member, browser.session)


LOSSES = {
    "deactivation": lambda cast: actions.deactivate(actor=None, accounts=[cast.outsider]),
    "revoked key": lambda cast: actions.revoke_key(actor=None, key=ApiKey.objects.get(owner=cast.outsider)),
    "password reset": lambda cast: actions.reset_password(actor=None, person=cast.outsider),
    "removal": lambda cast: actions.remove_member(actor=None, group=cast.finance, account=cast.clerk),
    "withdrawn role": lambda cast: actions.withdraw_role(actor=None, role=cast.controller_role, holder=cast.finance),
    "deleted role": lambda cast: actions.delete_keyed(actor=None, row=cast.controller_role),
    "end of cover": lambda cast: cover.end(actor=None, cover=Cover.objects.get()),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("vote_is_first", [True, False])
def test_a_vote_is_logged_before_the_loss_of_its_authority_or_refused(api, cast, monkeypatch, loss, vote_is_first):
    """The outsider covers for the clerk, whose group holds the role that is asked."""
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.finance)
    now = timezone.now()
    cover.arrange(actor=cast.clerk, absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1))
    caller = signed_in(cast.outsider)[1] if loss == "password reset" else callers.from_key(api.outsider.secret)
    vote, lose = accept(caller, api.service.ask(approverRoleRefs=["controller"])), lambda: LOSSES[loss](cast)
    before = AuditEntry.objects.latest("id").id

    answers = overlapping(monkeypatch, *([vote, lose] if vote_is_first else [lose, vote]))

    logged = list(AuditEntry.objects.filter(id__gt=before).order_by("id").values_list("action", flat=True))
    if vote_is_first:
        assert (answers[0], logged[0]) == ("completed", "vote.cast") and len(logged) > 1
    else:
        assert isinstance(answers[1], Refusal) and "vote.cast" not in logged


def test_signing_out_stops_the_votes_that_a_sign_in_has_yet_to_cast(api, cast):
    browser, caller = signed_in(cast.clerk)
    first, second = (accept(caller, api.service.ask()) for _ in range(2))
    assert first() == "completed"
    browser.logout()
    assert apart(second)().reason == "credential_ended"


def test_one_person_cannot_approve_two_steps_at_the_same_moment(api, cast):
    workflow, clerk = define(gate("a"), gate("b"), edges=[]), callers.from_key(api.clerk.secret)
    for _ in range(5):
        run_id = api.service.start(workflow)
        answers = at_once(accept(clerk, run_id, "a"), accept(clerk, run_id, "b"))
        assert [getattr(each, "reason", "") for each in answers].count("approved_another_step") == 1
    assert Vote.objects.count() == 5


def test_creates_that_race_with_one_reference_make_one_request(api):
    service = callers.from_key(api.service.secret)
    admitted = [admit(service, {"workflowId": "approval", "inputs": ITEM | {"reference": "one"}}) for _ in range(4)]
    made = at_once(*(lambda each=each: start_run(each).id for each in admitted))
    assert set(made) == {Request.objects.get().pk}


def test_a_create_that_races_the_deletion_of_its_group_is_told_so(api, cast, monkeypatch):
    admitted = admit(callers.from_key(api.service.secret), {"workflowId": "approval", "inputs": ITEM})
    _, answer = overlapping(
        monkeypatch, lambda: actions.delete_keyed(actor=None, row=cast.finance), lambda: start_run(admitted)
    )
    assert (answer.reason, answer.field) == ("unknown_ref", "inputs.approverGroupRefs[0]")
