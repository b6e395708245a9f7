import json
import secrets

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.jobs.processes import Installation
from tests.live import eventually


def test_metrics_and_logs_follow_requests_and_keep_secrets(site):
    token, key = secrets.token_hex(16), site.staff()["service"]
    site.env |= {"INBOX_METRICS_TOKEN": token, "INBOX_LOG_FORMAT": "json", "INBOX_LOG_REQUESTS": "true"}
    site.start()
    for path in ("/interrupts/hunter2", "/runs/hunter2/events", "/inbox/?token=hunter2", "/hunter2"):
        reply = requests.get(site.url + path, headers={"X-Request-ID": "not sane"})
        assert len(reply.headers["X-Request-ID"]) == 24
    requests.post(f"{site.url}/accounts/login/?token=hunter2")  # Django logs a failed CSRF check

    site.sql("ALTER TABLE runs_workflow RENAME TO gone")
    failed = requests.get(f"{site.url}/healthz", headers={"X-Request-ID": "from-the-proxy"})
    assert failed.status_code >= 500 and failed.headers["X-Request-ID"] == "from-the-proxy"
    assert failed.json()["details"]["correlationId"] == "from-the-proxy"
    lines = [json.loads(line) for line in site.log().splitlines() if not line.startswith("Serving at")]
    assert [line["requestId"] for line in lines if "exception" in line][-1] == "from-the-proxy"

    for headers in ({}, {"Authorization": f"Bearer {key}"}):
        assert requests.get(f"{site.url}/metrics", headers=headers).status_code == 401
    jobs = "[Job(key=f'k{n}', kind='k', payload='', lease_ms=1) for n in range(2)]"
    site.manage("shell", "-c", f"Job.objects.bulk_create({jobs})")
    text = requests.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {token}", "Host": "pod"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counts = {(s.labels["route"], s.labels["status"]): s.value for s in samples if s.name.endswith("seconds_count")}
    assert counts["/healthz", str(failed.status_code)] == 1 and counts["/inbox/", "302"] == 1
    assert counts["/runs/<run_id>/events", "401"] == 1
    assert {s.name: s.value for s in samples}.items() >= {"inbox_jobs_failed": 2, "inbox_open_streams": 0}.items()
    assert not [secret for secret in ("hunter2", token, key) if secret in site.log() + text]


def test_metrics_are_off_without_a_token(client, db):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_sigterm_stops_it_even_while_a_call_hangs(tmp_path, monkeypatch):
    monkeypatch.setenv("INBOX_STOP_SECONDS", "3")
    with Installation(tmp_path) as live:
        live.set_up()
        live.receiver.replies.append(live.receiver.hang)
        call = live.call()
        eventually(lambda: live.receiver.requests)
        live.site.process.terminate()
        assert live.site.process.wait(15) == 0
        live.end_leases()
        live.site.start()
        live.wait_for("completed", call)
        live.site.process.terminate()
        assert live.site.process.wait(15) == 0
        assert live.site.log().count("Stopping with jobs in hand") == 1 and "Traceback" not in live.site.log()
