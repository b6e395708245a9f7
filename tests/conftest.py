import gc
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest import runner
from django.db import connection

from identity.models import Account
from openwop_host.stack import with_room
from tests import corpus, replaying, schema
from tests.cast import make_cast
from tests.client import Api
from tests.clock import Clock
from tests.live import Site
from tests.pages.browsing import browser, chromium  # noqa: F401
from tests.shortcuts import _share_the_middleware, django_db_setup  # noqa: F401

collect_ignore = ["upgrade"]  # `make test-upgrade` runs it

# Slow although their fixtures do not show it: they start a process, or drive a whole outside test tool.
ALSO_SLOW = {
    "test_the_scim_libraries_are_not_loaded_at_start",
    "test_serving_does_not_load_the_generator_of_the_document",
    "test_the_example_receiver_checks_signature_and_age",
    "test_scim2_tester_finds_nothing_wrong",
    "test_no_request_gets_a_500_or_a_reply_that_breaks_its_schema",
}


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """Puts a migrated SQLite file where the test database belongs, and has Django keep it."""
    if connection.vendor == "sqlite":
        schema.copy_to(Path(connection.settings_dict["TEST"]["NAME"]))
    return connection.vendor == "sqlite"


@pytest.fixture
def cast(db):
    return replaying.first(make_cast)


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as live:
        yield live


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("shared")) as live:
        live.staff()
        live.start()
        yield live


@pytest.fixture
def shared_site(_shared_server):
    """A running site with the cast, and every inbox empty. To change its people, settings or process, take `site`."""
    live = _shared_server
    yield live
    for status in ("running", "paused", "waiting-approval", "waiting-input", "waiting-external"):
        while runs := live.call("operator", "GET", f"/runs?status={status}")["runs"]:
            live.call("operator", "POST", "/runs:bulk-cancel", json={"runIds": [run["runId"] for run in runs]})
    live.sql("UPDATE identity_account SET time_zone = ''")  # each person's is taken from their first browser


@pytest.fixture
def api(cast):
    """An API client for each of the cast, with the default scopes."""
    return replaying.then(_make_clients, cast)


def _make_clients(cast):
    return SimpleNamespace(**{job: Api(who) for job, who in vars(cast).items() if isinstance(who, Account)})


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture(autouse=True)
def forget_the_audit_anchor(settings):
    """It is a file, so rolling the database back leaves it."""
    (settings.INBOX_DATA_DIR / "audit-anchor").unlink(missing_ok=True)


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "slow: needs a process, a browser or an outside test tool, so `make test-quick` leaves it out"
    )
    if (corpus.FOLDER or os.environ.get("CI")) and not (corpus.FOLDER and (corpus.FOLDER / "schemas" / "v2").is_dir()):
        raise pytest.UsageError(f"{corpus.ABSENT}.")


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    """A test with a folder of its own and no use for the test database keeps a process's data there."""
    for item in items:
        uses_database = {"db", "transactional_db"} & {*item.fixturenames} or item.get_closest_marker("django_db")
        runs_a_process = "tmp_path_factory" in item.fixturenames and not uses_database
        if runs_a_process or "browser" in item.fixturenames or item.originalname in ALSO_SLOW:
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # all that is loaded by now lasts, so the collector need not look at it again


def pytest_sessionfinish():
    gc.freeze()  # or pytest and Python would go through all objects several times on their way out


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    return with_room(lambda: runner.pytest_runtest_protocol(item, nextitem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Without upstream's schemas a test that reads them still runs and can fail, but it does not count as passed."""
    corpus.unchecked.clear()
    yield
    if corpus.unchecked:
        pytest.skip(f"all but the checks against schemas passed: {corpus.ABSENT}")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of real servers spend much of their time waiting."""
    return os.cpu_count() + 1
