"""What every operation shares."""

import gc
import subprocess
import sys
import weakref

from django.test import RequestFactory

from openwop_host.api import rate_limit, runs
from tests.client import refusal


def test_refusals_come_in_order_version_key_rate_scope_method(api, settings, monkeypatch):
    monkeypatch.setattr(rate_limit, "_windows", {})
    settings.INBOX_REQUESTS_PER_MINUTE = 2
    assert api.clerk.get("/runs", openwop_version="3", authorization="").status_code == 406
    assert api.clerk.call("OPTIONS", "/runs", authorization="")["WWW-Authenticate"] == "Bearer"
    assert api.clerk.get("/runs").json()["details"] == {"requiredScope": "runs:read"}
    wrong_method = api.clerk.call("OPTIONS", "/runs")
    assert (refusal(wrong_method)[2], wrong_method["Allow"]) == ("method_not_allowed", "GET, HEAD, POST")
    assert api.clerk.get("/runs").status_code == 429  # the forbidden one counted


def test_a_page_of_large_runs_ends_early_and_the_next_goes_on_from_there(api, monkeypatch):
    monkeypatch.setattr(runs, "_PAGE_BYTES", 1)
    older, newer = api.service.ask(), api.service.ask()
    first = api.service.get("/runs").json()
    second = api.service.get(f"/runs?cursor={first['nextCursor']}").json()
    assert [[run["runId"] for run in page["runs"]] for page in (first, second)] == [[newer], [older]]
    assert "nextCursor" not in second


def test_a_request_is_freed_without_the_garbage_collector(api):
    body = {"workflowId": "approval", "inputs": {"title": "Pay", "approverGroupRefs": ["finance"]}}
    headers = {"Authorization": f"Bearer {api.service.secret}"}
    request = RequestFactory().post("/runs", body, "application/json", headers=headers)
    gc.disable()
    try:
        assert runs.Runs.as_view()(request).status_code == 201
        request = weakref.ref(request)
        assert request() is None
    finally:
        gc.enable()


def test_serving_does_not_load_the_generator_of_the_document():
    program = "import django, sys; django.setup(); import openwop_host.api_urls, openwop_host.urls; print(*sys.modules)"
    command = [sys.executable, "-c", program]
    assert "drf_spectacular.openapi" not in subprocess.run(command, capture_output=True, text=True, check=True).stdout
