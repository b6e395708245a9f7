import pytest

from tests.sso.idp import add_provider


@pytest.fixture
def provider(db):
    return add_provider()


@pytest.fixture
def admin(cast, client_for):
    return client_for(cast.admin)


@pytest.fixture
def client_for(client):
    def client_for(person):
        browser = type(client)()
        browser.force_login(person)
        return browser

    return client_for


@pytest.fixture(autouse=True)
def room_in_the_log(monkeypatch):
    """Earlier tests may have used up this minute's lines."""
    monkeypatch.setattr("identity.failed_sign_ins._failures", 0)
