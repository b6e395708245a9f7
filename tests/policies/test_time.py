"""When a step is due, and what happens when it is late."""

from datetime import datetime

import pytest

from openwop_host.engine.policy.calendars import due_at
from openwop_host.engine.policy.model import Calendar, Within
from openwop_host.policies import steps
from tests.policies.conftest import approve, asked, policy
from tests.requests.workflows import outcome

HOUR = 3_600_000
BERLIN = Calendar("Europe/Berlin", "DE")


@pytest.mark.parametrize(
    ("calendar", "within", "opened", "due"),
    [
        (Calendar(), (1, "working day"), "2030-01-04T15:00Z", "2030-01-07T15:00Z"),  # from a Friday
        (Calendar(), (1, "working day"), "2030-01-05T09:00Z", "2030-01-07T23:59:59Z"),  # from a Saturday
        (Calendar(days_off=("2030-01-07",)), (1, "working day"), "2030-01-04T15:00Z", "2030-01-08T15:00Z"),
        (BERLIN, (2, "working day"), "2030-04-18T10:00+02:00", "2030-04-24T10:00+02:00"),  # over Easter
        (BERLIN, (1, "working day"), "2030-06-19T10:00+02:00", "2030-06-20T10:00+02:00"),
        (BERLIN._replace(region="BY"), (1, "working day"), "2030-06-19T10:00+02:00", "2030-06-21T10:00+02:00"),
        (Calendar("Asia/Riyadh", "SA"), (1, "working day"), "2030-01-10T10:00+03:00", "2030-01-13T10:00+03:00"),
        (BERLIN, (1, "day"), "2030-03-30T10:00+01:00", "2030-03-31T10:00+02:00"),  # as the clocks go forward
        (BERLIN, (24, "hour"), "2030-03-30T10:00+01:00", "2030-03-31T11:00+02:00"),
    ],
)
def test_when_it_is_due(calendar, within, opened, due):
    opened_at, expected = (round(datetime.fromisoformat(each).timestamp() * 1000) for each in (opened, due))
    assert due_at(calendar, Within(*within), opened_at) == expected


@pytest.mark.parametrize(
    ("late", "then_asked", "then"),
    [
        ("remind", {"analyst"}, "pending"),
        ({"add": "role:cfo"}, {"analyst", "cfo"}, "pending"),
        ("reject", set(), "timed_out"),
    ],
)
def test_a_late_step_is_never_granted(api, clock, late, then_asked, then):
    told = []
    steps.overdue.connect(listener := lambda gate, **kwargs: told.append(gate.node_id))
    policy({"by": "role:controller"}, {"by": "manager", "within": "2 hours", "late": late})
    run_id = api.requester.start("p")
    clock.wait(5 * HOUR)  # its time starts when it opens
    approve(api.controller)
    clock.wait(HOUR)
    assert (asked(api), told) == ({"analyst"}, [])
    clock.wait(HOUR)
    assert (asked(api), outcome(api.requester, run_id), told) == (then_asked, then, ["step-2"] * (late != "reject"))
    steps.overdue.disconnect(listener)
