import secrets
from contextlib import ExitStack

import pytest
import requests

from soak.installation import Postgres
from tests.cast import PASSWORD
from tests.live import Site


class Office(ExitStack):
    """A live site, its billing service and its clerk."""

    def open(self, folder, postgres=""):
        self.site = self.enter_context(Site(folder, DATABASE_URL=""))
        self.site.env["DATABASE_URL"] = postgres
        self.keys = self.site.staff_afresh() if postgres else self.site.staff()
        self.site.start()

    def call(self, path, body=None, *, by="service", key=None, site=None):
        headers = {"Authorization": f"Bearer {self.keys[by]}", "Idempotency-Key": key or secrets.token_hex(16)}
        url = (site or self.site).url + path
        return requests.request("POST" if body else "GET", url, json=body, headers=headers, timeout=60)

    def ask(self, *, key=None, **inputs):
        inputs = {"title": "Pay", "approverGroupRefs": ["finance"], **inputs}
        return self.call("/runs", {"workflowId": "approval", "inputs": inputs}, key=key)

    def accept(self, created, **options):
        return self.call(
            f"{path_of(created)}/interrupts/gate", {"resumeValue": {"action": "accept"}}, by="clerk", **options
        )

    def status(self, created):
        return self.call(path_of(created)).json().get("status")

    def sign_in(self, browser):
        assert self.try_sign_in(browser).url.endswith("/inbox/")

    def try_sign_in(self, browser):
        url = f"{self.site.url}/accounts/login/"
        browser.get(url)
        form = {"login": "clerk@example.com", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return browser.post(url, form)


def path_of(created):
    return "/runs/" + created.json()["runId"].replace("/", "~2F")


@pytest.fixture
def on_sqlite(tmp_path):
    with Office() as office:
        office.open(tmp_path)
        yield office


@pytest.fixture(scope="package")
def on_postgres(tmp_path_factory):
    """With a cluster of its own, which a test may stop."""
    if not Postgres.initdb():
        pytest.skip("PostgreSQL is not installed")
    folder = tmp_path_factory.mktemp("postgres")
    with Postgres(folder / "postgres.log") as cluster, Office() as office:
        cluster.process.start()
        office.cluster = cluster
        office.open(folder, cluster.url)
        yield office
