import os
from types import SimpleNamespace

import pytest

from identity.models import Account
from tests.cast import make_cast
from tests.client import Api
from tests.clock import Clock
from tests.live import Site

collect_ignore = ["upgrade"]  # `make test-upgrade` runs it


@pytest.fixture
def cast(db):
    return make_cast()


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as live:
        yield live


@pytest.fixture
def api(cast):
    """An API client for each of the cast, with the default scopes."""
    return SimpleNamespace(**{job: Api(who) for job, who in vars(cast).items() if isinstance(who, Account)})


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture(autouse=True)
def forget_the_audit_anchor(settings):
    """It is a file, so rolling the database back leaves it."""
    (settings.INBOX_DATA_DIR / "audit-anchor").unlink(missing_ok=True)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of real servers spend much of their time waiting."""
    return os.cpu_count() + 1
