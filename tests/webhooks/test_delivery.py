"""Programs register webhooks and hear of their runs."""

import os
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from django.utils import timezone
from openwop_client.webhook_helpers import verify_webhook_signature

from identity.models import Account, ApiKey, AuditEntry
from openwop_host.api.models import IdempotencyRecord
from openwop_host.engine.parsing import parse_yaml
from openwop_host.jobs import http, outbox
from openwop_host.jobs.models import Job
from openwop_host.webhooks import policy
from openwop_host.webhooks.models import Delivery, Subscription
from tests.client import Api, field_of, load, refusal
from tests.clock import run_jobs
from tests.live import MANAGE

ONCE = "k" * 22


def subscribe(program, url, *events, **members):
    response = program.post("/webhooks", {"url": url, "events": events or ["run.started"], **members})
    assert response.status_code == 201, response.content
    return response.json() | {"path": "/webhooks/" + response.json()["webhookId"].replace("/", "~2F")}


def heard(receiver):
    run_jobs()
    return sorted(request.json()["runId"] for request in receiver.requests)


def exhaust(clock):
    run_jobs()
    for retry in range(policy.MAX_ATTEMPTS - 1):
        clock.wait(policy.FIRST_RETRY_MS * 2**retry)


def test_events_arrive_in_order_and_signed(program, receiver, api):
    hook = subscribe(program, receiver.url, "run.started", "run.completed")
    run = program.ask()
    api.clerk.vote(run)
    run_jobs()
    events = program.events(run)
    assert [r.json() for r in receiver.requests] == [{"runId": run, "event": events[n]} for n in (0, -1)]
    for request in receiver.requests:
        sent = request.headers
        checked = [hook["secret"], sent["OpenWOP-Signature"], sent["OpenWOP-Timestamp"], request.body]
        assert verify_webhook_signature(*checked, algorithm_header=sent["OpenWOP-Signature-Algorithm"]).valid
        assert sent["OpenWOP-Webhook-Id"] == hook["webhookId"]
        assert sent["OpenWOP-Event-Type"] == request.json()["event"]["type"]


def test_a_secret_is_given_only_to_the_key_that_asked(program, receiver, cast):
    assert "secret" not in subscribe(program, receiver.url, secret="my own")
    body = {"url": receiver.url, "events": ["run.started"]}
    first, second = (program.post("/webhooks", body, idempotency_key=ONCE).json() for _ in range(2))
    assert first == second
    assert first["secret"] not in IdempotencyRecord.objects.get().body + str(list(AuditEntry.objects.values()))
    other = Api(cast.service, "webhooks:manage").post("/webhooks", body, idempotency_key=ONCE)
    assert refusal(other)[1] == "idempotency_key_mismatch"


@pytest.mark.parametrize("bad", [{"events": []}, {"secret": "a\0"}, {"signatureAlgorithms": ["v9"]}, {"colour": 1}])
def test_a_bad_registration_names_its_field(program, receiver, bad):
    response = program.post("/webhooks", {"url": receiver.url, "events": ["run.started"]} | bad)
    assert field_of(response).startswith(*bad)


def test_private_addresses_are_refused_at_registration_and_at_delivery(program, receiver, settings, monkeypatch):
    settings.INBOX_EGRESS_ALLOW = []
    for url in (receiver.url, f"https://{receiver.host}", f"https://localhost:{receiver.port}"):
        assert refusal(program.post("/webhooks", {"url": url, "events": ["run.started"]}))[1] == "webhook_url_rejected"
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: [(0, 0, 0, "", ("127.0.0.1", receiver.port))])
    subscribe(program, f"https://hooks.example.com:{receiver.port}")
    program.ask()
    assert heard(receiver) == []
    assert "not public" in Delivery.objects.get().error


def test_a_key_hears_only_of_what_it_may_see(program, receiver, cast):
    subscribe(program, f"{receiver.url}/own")
    subscribe(program, f"{receiver.url}/tagged", tags=["urgent"])
    subscribe(Api(cast.admin, "webhooks:manage", "runs:admin"), f"{receiver.url}/all")
    subscribe(Api(cast.outsider, "webhooks:manage"), f"{receiver.url}/outsider")
    demoted, limited = Api(cast.controller, "webhooks:manage"), Api(cast.service, "webhooks:manage")
    ApiKey.objects.filter(pk=demoted.key.pk).update(scopes="webhooks:manage runs:admin")
    ApiKey.objects.filter(pk=limited.key.pk).update(workflows="another")
    subscribe(demoted, f"{receiver.url}/demoted")
    subscribe(limited, f"{receiver.url}/limited")
    program.ask()
    inputs = {"title": "Pay", "approverGroupRefs": ["finance"]}
    program.post("/runs", {"workflowId": "approval", "inputs": inputs, "tags": ["urgent"]})
    run_jobs()
    assert sorted(request.path for request in receiver.requests) == ["/all", "/all", "/own", "/own", "/tagged"]


@pytest.mark.parametrize("ending", ["removed", "revoked", "expired", "deactivated"])
def test_retries_end_with_the_subscription_or_its_key(program, receiver, clock, cast, ending):
    hook = subscribe(program, receiver.url)
    receiver.replies.append((500, {}))
    run = program.ask()
    run_jobs()
    if ending == "removed":
        assert Api(cast.outsider, "webhooks:manage").call("DELETE", hook["path"]).status_code == 404
        assert program.call("DELETE", hook["path"]).status_code == 204
        assert program.get(hook["path"] + "/dead-letters").status_code == 404
        program.ask()
    elif ending == "deactivated":
        Account.objects.filter(pk=cast.service.pk).update(is_active=False)
    else:
        column = {"revoked": "revoked_at", "expired": "expires_at"}[ending]
        ApiKey.objects.update(**{column: timezone.now() - timedelta(seconds=1)})
    exhaust(clock)
    assert (heard(receiver), Delivery.objects.get().state) == ([run], "dropped")


def test_removal_stops_an_attempt_that_is_still_connecting(program, receiver, monkeypatch):
    hook = subscribe(program, receiver.url)
    monkeypatch.setattr(http, "_resolve", lambda *args: program.call("DELETE", hook["path"]) and ["127.0.0.1"])
    program.ask()
    assert heard(receiver) == []
    assert Subscription.objects.get().secret == ""


def test_failures_become_dead_letters_until_they_expire(program, receiver, clock):
    hook = subscribe(program, receiver.url)
    receiver.replies += [(302, {}, {"Location": "/moved"})] * 2 * policy.MAX_ATTEMPTS
    runs = {program.ask(), program.ask()}
    exhaust(clock)
    assert [request.path for request in receiver.requests] == ["/"] * 2 * policy.MAX_ATTEMPTS
    assert len({request.headers["OpenWOP-Signature"] for request in receiver.requests}) == len(receiver.requests)
    first = program.get(hook["path"] + "/dead-letters?limit=1").json()
    rest = program.get(f"{hook['path']}/dead-letters?cursor={first['nextCursor']}").json()
    letters = first["deliveries"] + rest["deliveries"]
    assert sorted((d["runId"], d["attempts"], d["lastStatus"]) for d in letters) == [(r, 8, 302) for r in sorted(runs)]
    clock.wait(policy.RETENTION_MS)
    assert not Delivery.objects.exists()


def test_an_admin_sends_a_dead_letter_again(program, receiver, clock, cast, client):
    hook = subscribe(program, receiver.url + "/hidden-path")
    receiver.replies += [(500, {})] * policy.MAX_ATTEMPTS
    program.ask()
    exhaust(clock)
    client.force_login(cast.admin)
    for page in ("subscription/", f"delivery/?state=dead&q={Subscription.objects.get().pk}"):
        text = client.get(f"/admin/webhooks/{page}").text
        assert receiver.host in text
        assert hook["secret"] not in text
        assert "hidden-path" not in text
    client.post(f"/admin/webhooks/delivery/{Delivery.objects.get().pk}/change/")
    assert len(heard(receiver)) == policy.MAX_ATTEMPTS + 1
    assert Delivery.objects.get().state == "delivered"
    assert AuditEntry.objects.get(action="webhook.resent").actor == cast.admin


def test_a_backlog_is_a_few_jobs(program, receiver):
    subscribe(program, receiver.url)
    runs = [program.ask() for _ in range(12)]
    for key in Job.objects.filter(kind="webhook-news").values_list("key", flat=True):
        outbox.run(key)
    assert 0 < Job.objects.filter(kind="webhook").count() <= policy.LANES
    assert heard(receiver) == sorted(runs)


def test_a_job_that_is_woken_while_it_runs_goes_again_afterwards(db, monkeypatch):
    overlaps = []

    def work(payload):
        if not overlaps:
            outbox.wake("probe", "one", {})
        overlaps.append(None)
        assert not outbox.run("probe:one")

    monkeypatch.setitem(outbox.HANDLERS, "probe", outbox.Handler(work))
    outbox.wake("probe", "one", {})
    run_jobs()
    assert (len(overlaps), Job.objects.filter(kind="probe").exists()) == (2, False)


def test_the_example_receiver_checks_signature_and_age(program, settings, clock):
    command = [sys.executable, MANAGE.parent / "examples/webhook_receiver.py", "0"]
    with subprocess.Popen(command, env=os.environ | {"WEBHOOK_SECRET": "right"}, stdout=-1, text=True) as example:
        try:
            settings.INBOX_EGRESS_ALLOW = [host := f"127.0.0.1:{example.stdout.readline().split()[-1]}"]
            for secret in ("right", "wrong"):
                subscribe(program, f"http://{host}", secret=secret)
            run = program.ask()
            run_jobs()
            clock.skip(400_000)
            program.ask()
            run_jobs()
        finally:
            example.kill()
        assert example.stdout.read() == f"{run} run.started\n"
    assert sorted(Delivery.objects.values_list("last_status", flat=True)) == [204, 401, 401, 401]


def test_every_child_of_a_batch_is_announced_even_those_that_a_job_starts(program, receiver):
    load("{id: invoice-line, variables: [{name: line, type: object}], nodes: [{id: check, typeId: core.noop}]}")
    batch = parse_yaml((MANAGE.parent / "examples/invoice-lines.yaml").read_bytes())
    load(batch | {"nodes": batch["nodes"][:2], "edges": batch["edges"][:1]})
    subscribe(program, receiver.url, "node.dispatched")
    run = program.start("invoice-lines", title="Invoice", lines=[{"amount": 5}] * 200)
    run_jobs()
    assert len(receiver.requests) == 200
    assert [request.json()["event"] for request in receiver.requests] == program.events(run, "node.dispatched")
