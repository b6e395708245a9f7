"""A real browser on a real server."""

import asyncio
import shutil

import pytest
from openwop_client import CreateRunRequest, OpenwopClient, ResolveInterruptRequest
from playwright.sync_api import expect, sync_playwright

from tests.cast import PASSWORD

# The headless shell is Chromium without its windows and toolbars, which the whole browser builds for each new context.
CHROMIUM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
PATIENCE_MS = 20_000  # other tests share the cores
expect.set_options(timeout=PATIENCE_MS)


class Office:
    def __init__(self, site, browser):
        self.url, self.errors, self._browser, self._keys = site.url, [], browser, site.keys

    def start(self, workflow_id, **inputs):
        request = CreateRunRequest(workflowId=workflow_id, inputs=inputs)
        return OpenwopClient(self.url, self._keys["service"]).runs_create(request).runId

    def ask(self, title, **inputs):
        return self.start("approval", title=title, approverGroupRefs=["finance"], **inputs)

    def batch(self, title, size):
        line = {"approverGroupRefs": ["finance"], "amount": {"value": "10.10", "currency": "EUR"}}
        return self.start("approval-batch", title=title, items=[line | {"title": f"Line {n}"} for n in range(size)])

    def vote(self, job, run_id, action="accept", **members):
        request = ResolveInterruptRequest({"action": action, **members})
        OpenwopClient(self.url, self._keys[job]).interrupts_resolve_by_run(run_id, "gate", request)

    def status(self, run_id):
        return OpenwopClient(self.url, self._keys["service"]).runs_get(run_id).status

    def visitor(self, **options):
        page = self._browser.new_page(**{"viewport": {"width": 1400, "height": 850}} | options)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.errors.append(line.text))
        page.goto(f"{self.url}/inbox/")
        return page

    def sign_in(self, job, **options):
        page = self.visitor(**options)
        page.get_by_label("Email").fill(f"{job}@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{self.url}/inbox/")
        return page


@pytest.fixture(scope="session")
def chromium():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM)
        # Playwright's event loop counts as running until it stops, and Django's ORM refuses to work inside one.
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield launched, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def browser(chromium):
    """One Chromium serves every test. Each page that it opens has cookies of its own."""
    launched, loop = chromium
    asyncio._set_running_loop(loop)
    try:
        yield launched
        for context in launched.contexts:
            context.close()
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture
def office(shared_site, browser):
    office = Office(shared_site, browser)
    yield office
    assert not office.errors
