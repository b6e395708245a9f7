"""Corrections and withdrawals that overlap, on connections of their own."""

import pytest

from identity import callers
from inbox.requests import corrections, withdrawing
from openwop_host.approvals.decide import decide
from openwop_host.runs.actions import admit, start_run
from openwop_host.runs.models import Gate, Request
from tests.requests.test_corrections import ASK, SHORTER
from tests.requests.test_races import overlapping

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize(
    ("first", "second", "outcome", "titles"),
    [
        ("A", "B", "pending", ["A"]),
        ("A", "A", "pending", ["A"]),
        ("A", "", "withdrawn", []),
        ("", "A", "withdrawn", []),
    ],
)
def test_the_second_meets_what_the_first_left(cast, monkeypatch, first, second, outcome, titles):
    me = callers.from_session(cast.requester.member)
    run = start_run(admit(me, {"workflowId": "approval", "inputs": ASK}))
    decide(
        caller=callers.from_session(cast.clerk.member),
        run_id=run.id,
        node_id="gate",
        value={"action": "refine"} | SHORTER,
    )

    def act(title):
        if title:
            return lambda: corrections.resubmit(me, run.id, {"title": title})
        return lambda: withdrawing.withdraw(me, Request.objects.get())

    overlapping(monkeypatch, act(first), act(second))
    assert (Request.objects.get().outcome, [gate.title for gate in Gate.objects.open()]) == (outcome, titles)
