import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from oidc_provider_mock import run_server_in_thread

from tests.live import TODAY, Site
from tests.notifications.mail_server import MailServer
from tests.receiver import Receiver
from tests.upgrade import release

pytest.register_assert_rewrite("tests.upgrade.clients", "tests.upgrade.store")

from tests.upgrade.store import Store, settings  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _the_release_is_installed():
    if not release.PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test-upgrade` installs the released version")


@pytest.fixture(scope="session")
def outside():
    """The systems around an installation, which stay as they are when it is upgraded."""
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        provider = stack.enter_context(run_server_in_thread(require_client_registration=True))
        named = {name: stack.enter_context(Receiver()) for name in ("bank", "callbacks", "chat", "hooks")}
        mail = MailServer()
        mail.start()
        stack.callback(mail.stop)
        yield SimpleNamespace(
            **named,
            receivers=list(named.values()),
            gone=stack.enter_context(Receiver()),
            issuer=f"http://localhost:{provider.server_port}",
            mail=mail,
        )


@pytest.fixture(scope="session")
def released_store(outside, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("released"), **settings(outside)) as site:
        store = Store(site, outside)
        store.fill()
        yield store


@pytest.fixture(scope="session", params=["in place", "from its backup"])
def store(request, released_store, outside, tmp_path_factory):
    """The released version's store, served by today's code at the same address. Each test has its own runs in it."""
    store = released_store
    for receiver in outside.receivers:
        receiver.replies, receiver.requests = [], []
    outside.mail.stop()
    outside.mail.mails.clear()
    outside.mail.start()
    with ExitStack() as stack:
        if request.param == "from its backup":
            site = stack.enter_context(Site(tmp_path_factory.mktemp("restored"), **settings(outside)))
            site.port, site.url = store.site.port, store.site.url
            site.manage("restore", store.backup)
        else:
            site = store.site
            site.program = TODAY
        store.today = site
        stack.callback(site.kill)
        site.start()
        # Read now, before any test has moved a run on.
        store.shown_today = {path: by.send("GET", path) for path, (by, _) in (store.shown | store.pages).items()}
        store.requests_today = store.service.get("/api/requests?limit=100")["results"]
        yield store
        assert "Traceback" not in site.log()
