"""Faults that must never pass for success."""

import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from identity import audit
from identity.audit.models import Link
from openwop_host.jobs import clock as mending
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from tests.backup.test_backup import refusal
from tests.faults.test_outages import assert_plain_page, assert_unavailable

DAY_MS = 86_400_000


@pytest.mark.parametrize("removed", ["", "inbox.sqlite3-wal"])
def test_nothing_is_accepted_once_the_database_is_removed(on_sqlite, removed):
    office, browser = on_sqlite, requests.Session()
    office.sign_in(browser)
    waiting, lost = office.ask(), office.site.folder / "data" / removed
    lost.unlink() if removed else shutil.rmtree(lost)
    assert_unavailable(office.ask())
    assert_unavailable(office.accept(waiting))
    assert_unavailable(office.call("/healthz"))
    with ThreadPoolExecutor(8) as together:  # so that threads which had no connection yet open one
        for reply in together.map(lambda _: office.ask(), range(16)):
            assert_unavailable(reply)
    form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    assert_plain_page(browser.post(f"{office.site.url}/accounts/logout/", form))


def test_health_fails_once_the_generated_secret_is_removed(client, db, settings, tmp_path):
    assert client.get("/healthz").status_code == 200
    settings.INBOX_KEY_FILE = tmp_path / "secret-key"
    assert client.get("/healthz").status_code == 503


def test_nothing_starts_empty_beside_an_anchor(site):
    (site.folder / "data").mkdir()
    (site.folder / "data" / "audit-anchor").write_text(f"12 {'0' * 64}\n")
    for command in (["serve", "--port", str(site.port)], ["migrate"]):
        assert "The database is empty, but the file audit-anchor" in refusal(site, *command)


def test_a_backup_without_the_installations_secret_is_refused(site, tmp_path):
    site.staff()
    (site.folder / "data" / "secret-key").unlink()
    site.sql("DELETE FROM proof_signingkey")
    site.env["SECRET_KEY"] = secrets.token_hex(32)
    site.manage("verify_audit")
    assert "SECRET_KEY is not the one" in refusal(site, "backup", tmp_path / "backup.zip", SECRET_KEY="")
    assert not (tmp_path / "backup.zip").exists()


def test_signing_goes_on_after_the_clock_was_a_day_ahead(api, clock, monkeypatch):
    waiting = api.service.ask(timeoutMs=3 * DAY_MS)
    timer = Job.objects.get(kind="timer")
    outbox.schedule("seal", "audit", {})
    outbox.schedule("callback", "retried", {})
    clock.skip(DAY_MS)
    assert outbox.run("seal:audit")
    Job.objects.filter(kind="callback").update(attempts=1, due_at=outbox.now_ms() + 1000)
    clock.skip(-DAY_MS)
    audit.record(None, "group.created", "group:after")

    monkeypatch.setattr(mending, "_looked_at", float("-inf"))
    mending.mend()
    assert outbox.run("seal:audit") and Link.objects.filter(target="group:after").exists()
    assert Job.objects.get(kind="callback").due_at < outbox.now_ms() + 60_000
    assert Job.objects.get(kind="timer").due_at == timer.due_at and api.service.status(waiting) == "waiting-approval"
