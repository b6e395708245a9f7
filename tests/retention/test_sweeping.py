"""The sweep beside a request that it cannot empty, and beside an admin who places a hold."""

import pytest
from django.core.exceptions import ValidationError

from openwop_host.jobs.models import Job
from openwop_host.retention import emptying, holds, periods, sweeping
from openwop_host.retention.models import Hold, Leftover
from openwop_host.runs.models import Request
from tests.requests.test_races import overlapping
from tests.retention.searching import DAY, pass_days
from tests.retention.test_periods import keep, key_of, stubs


def rejected(api):
    api.clerk.vote(run_id := api.service.ask(), "reject")
    return key_of(run_id)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_request_that_fails_blocks_no_other_and_is_shown_to_admins(api, company, clock, monkeypatch, is_large):
    older, broken, newer = (rejected(api) for _ in range(3))
    carry_on = emptying.carry_on

    def failing(left):
        if left.pk != broken:
            carry_on(left)
        elif is_large and not Leftover.objects.exists():
            left.save()
        else:
            raise ValueError("damaged")

    with monkeypatch.context() as patch:
        patch.setattr(emptying, "carry_on", failing)
        patch.setattr(sweeping, "PER_TURN", 1)
        keep(company, 7)
        pass_days(clock, 8)
    assert stubs() == {older, newer} | ({broken} if is_large else set())
    [error] = Job.objects.exclude(error="").values_list("error", flat=True)
    assert broken in error and "damaged" in error
    clock.wait(60_000)
    assert (broken in stubs(), Leftover.objects.count(), Job.objects.exclude(error="").count()) == (True, 0, 0)


@pytest.fixture
def racing(transactional_db, api, company, clock):
    """A request that is past its period, and placing a hold on it."""
    key = rejected(api)
    Request.objects.update(decided_at=Request.objects.get().decided_at - 8 * DAY)
    keep(company, 7)
    periods.Period.objects.update(starts_at=1)

    def hold():
        try:
            return holds.place(actor=company.admin, request_ids=[key], reason="Dispute")
        except ValidationError as error:
            return error.message

    return hold


def test_a_hold_that_is_being_placed_stops_a_deletion(racing, monkeypatch):
    placed, _ = overlapping(monkeypatch, racing, lambda: sweeping._empty(Request.objects.get().pk))
    assert (placed, stubs()) == (1, set())


def test_a_hold_during_a_deletion_is_refused(racing, monkeypatch):
    _, placed = overlapping(monkeypatch, lambda: sweeping.sweep({}), racing, writer="record_cause")
    assert ("lost their content" in str(placed), Hold.objects.count(), len(stubs())) == (True, 0, 1)
