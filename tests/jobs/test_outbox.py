from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from openwop_host.api.idempotency import KEPT_MS
from openwop_host.api.models import IdempotencyRecord
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.ops import housekeeping

pytestmark = pytest.mark.django_db
KEY = "test:one"


@pytest.fixture
def handle(monkeypatch):
    def schedule(work, max_attempts=None):
        monkeypatch.setitem(outbox.HANDLERS, "test", outbox.Handler(work, False, max_attempts))
        outbox.schedule("test", "one", {"n": 1})

    return schedule


def test_a_job_is_lost_with_its_transaction(handle):
    with transaction.atomic():
        handle(print)
        transaction.set_rollback(True)
    assert not outbox.run(KEY)


def test_a_job_in_hand_is_not_given_out_again(handle):
    second_runs = []
    handle(lambda payload: second_runs.append(outbox.run(KEY)))
    assert outbox.run(KEY)
    assert second_runs == [False]
    assert not Job.objects.filter(key=KEY).exists()


def test_a_job_that_is_replaced_while_it_runs_runs_again(handle):
    seen = []
    handle(lambda payload: (seen.append(payload["n"]), outbox.schedule("test", "one", {"n": 2})))
    assert outbox.run(KEY) and outbox.run(KEY)
    assert seen == [1, 2]


def test_a_failing_job_is_put_off_and_at_last_given_up(handle, monkeypatch):
    def fail(payload):
        raise outbox.TryAgain("The receiver is down.")

    now = outbox.now_ms()
    monkeypatch.setattr(outbox, "now_ms", lambda: now)
    handle(fail, max_attempts=2)
    assert outbox.run(KEY) and not outbox.run(KEY)
    now += 1_000
    assert outbox.run(KEY)
    assert Job.objects.values_list("due_at", "error").get(key=KEY) == (None, "The receiver is down.")


def test_housekeeping_deletes_what_has_expired_and_comes_back(monkeypatch):
    monkeypatch.setattr(housekeeping, "BATCH", 2)
    for name, age in {"a": KEPT_MS + 1, "b": KEPT_MS + 1, "c": KEPT_MS + 1, "kept": KEPT_MS - 60_000}.items():
        IdempotencyRecord.objects.create(id=name, status=200, created_at=outbox.now_ms() - age)
    for name, days in {"old": -1, "kept": 1}.items():
        Session.objects.create(session_key=name, expire_date=timezone.now() + timedelta(days))
    job = Job.objects.filter(kind="housekeeping")
    assert job.update(due_at=1) == 1  # migrating scheduled it
    while outbox.run(job.get().key):
        pass
    assert [row.pk for row in (*IdempotencyRecord.objects.all(), *Session.objects.all())] == ["kept", "kept"]
    assert job.get().attempts == 0
