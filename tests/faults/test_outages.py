"""A full disk and a database that is away, under a real server."""

import resource
import secrets

import pytest
import requests

from tests.live import eventually


def assert_unavailable(reply):
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert "service_unavailable" in reply.text


def assert_plain_page(reply):
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
    assert reply.text.startswith("The service is unavailable")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")
def test_a_full_disk_keeps_nothing_by_half_and_service_resumes(on_sqlite):
    office, key, browser = on_sqlite, secrets.token_hex(16), requests.Session()
    office.sign_in(browser)
    waiting, expiring = office.ask(), office.ask(timeoutMs=1_500)
    server, journal = office.site.process.pid, office.site.folder / "data" / "inbox.sqlite3-wal"
    usual = resource.prlimit(server, resource.RLIMIT_FSIZE)
    # Room for a page or two, so that a commit fails partway.
    resource.prlimit(server, resource.RLIMIT_FSIZE, (journal.stat().st_size + 6_000, usual[1]))
    assert_unavailable(office.ask(key=key))
    assert_unavailable(office.accept(waiting))
    form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    assert_plain_page(browser.post(f"{office.site.url}/accounts/logout/", form))
    assert_plain_page(office.try_sign_in(requests.Session()))
    assert office.status(waiting) == "waiting-approval"
    eventually(lambda: "due jobs" in office.site.log())

    resource.prlimit(server, resource.RLIMIT_FSIZE, usual)
    again = office.ask(key=key)
    assert (again.status_code, again.headers.get("OpenWOP-Idempotent-Replay")) == (201, None)
    assert office.accept(waiting).ok
    assert office.status(waiting) == "completed"
    eventually(lambda: office.status(expiring) == "failed")
    counts = "from openwop_host.runs.models import *; print(Run.objects.count(), Vote.objects.count())"
    assert office.site.manage("shell", "-v0", "-c", counts) == "3 1"
    assert "intact" in office.site.manage("verify_audit")


def test_a_database_that_is_away_gives_503_and_service_resumes(on_postgres):
    office, browser = on_postgres, requests.Session()
    office.sign_in(browser)
    waiting, expiring = office.ask(), office.ask(timeoutMs=500)
    office.cluster.process.kill()
    try:
        assert_unavailable(office.ask())
        assert_unavailable(office.accept(waiting))
        assert_unavailable(office.call("/healthz"))
        assert_plain_page(browser.get(f"{office.site.url}/inbox/"))
    finally:
        office.cluster.process.start()
    assert office.accept(waiting).ok
    assert browser.get(f"{office.site.url}/inbox/", allow_redirects=False).status_code == 200
    eventually(lambda: office.status(expiring) == "failed")


def test_no_request_fails_on_a_connection_from_before_a_restart(on_postgres):
    office, browser = on_postgres, requests.Session()
    office.sign_in(browser)

    def use_every_thread():
        return {
            (office.ask().status_code, browser.get(f"{office.site.url}/inbox/", allow_redirects=False).status_code)
            for _ in range(8)
        }

    use_every_thread()
    office.cluster.process.crash()
    assert use_every_thread() == {(201, 200)}
