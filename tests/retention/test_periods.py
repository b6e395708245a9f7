"""Old requests lose their content, and no others lose anything."""

import json
import re

import pytest
from django.core.exceptions import ValidationError
from django.test import Client

from identity.models import AuditEntry
from inbox.upkeep import calls
from openwop_host.approvals.models import Attachment
from openwop_host.jobs.models import Job
from openwop_host.retention import emptying, holds, periods, sweeping
from openwop_host.retention.models import Leftover
from openwop_host.runs import rerouting
from openwop_host.runs.models import Gate, Request, Run
from tests.audit.plain import seal_as_released
from tests.client import Api, load, path_of, refusal
from tests.clock import run_jobs
from tests.policies.conftest import act, approve, edit, invoice, send_back
from tests.receiver import Receiver
from tests.requests.workflows import CONTROLLER, ORDER, define, gate, joining, node, request_of
from tests.retention.searching import DAY, log_verifies, pass_days, tables, where

MARK = "zebrafish"
ALL_ACTIONS = ["accept", "reject", "edit-accept", "refine", "ask"]


def key_of(run_id):
    return run_id.rpartition("/")[2]


def stubs():
    return set(Request.objects.exclude(purged_at=None).values_list("pk", flat=True))


def keep(company, days, workflow_id=""):
    periods.set_period(actor=company.admin, workflow_id=workflow_id, days=days)


def upload(who, content=MARK):
    sent = who.call("POST", f"/api/attachments?filename={content}.txt", content.encode(), content_type="text/plain")
    return sent.json()["id"]


def approved(api, **inputs):
    run_id = api.service.ask(**inputs)
    assert api.clerk.vote(run_id).status_code == 200
    return run_id


def browser_of(person):
    client = Client()
    client.force_login(person)
    return client


@pytest.fixture
def planted(api, company, settings, clock):
    """Requests of every kind, with the mark in everything that can be typed or sent."""
    with Receiver() as outside:
        settings.INBOX_EGRESS_ALLOW = [outside.host]
        service = Api(company.service, "runs:create", "runs:read", "runs:cancel", "webhooks:manage", "artifacts:read")
        hook = {"url": f"{outside.url}/hook", "events": ["run.completed", "run.started"]}
        assert service.post("/webhooks", hook).status_code == 201

        inputs = {"title": MARK, "description": MARK, "artifactData": {MARK: MARK, "long": f"{MARK} " * 3000}}
        inputs |= {"approverGroupRefs": ["finance"], "actions": ALL_ACTIONS, "attachments": [upload(service)]}
        inputs |= {"amount": {"value": "987654.32", "currency": "EUR"}, "reference": "order-1"}
        body = {"workflowId": "approval", "inputs": inputs, "tags": [MARK], "metadata": {"note": MARK}, "scopeId": MARK}
        body["callbackUrl"] = f"{outside.url}/{MARK}"
        first = service.post("/api/requests", body, idempotency_key="k" * 30).json()
        api.clerk.vote(first["runId"], "ask", question=MARK)
        service.post(f"/api/approvals/{first['steps'][0]['approvalId']}/answers", {"text": MARK})
        rerouting.reassign(
            actor_id=company.admin.pk, gate_id=Gate.objects.get().pk, refs=["user:clerk@example.com"], reason=MARK
        )
        send_back(api.clerk, MARK)
        seal_as_released()
        for round_ in (1, 2):
            changes = {"inputs": {"description": f"{MARK} {round_}"}}
            assert service.post(f"/api/requests/{first['id']}/resubmit", changes).status_code == 200
            if round_ == 1:
                send_back(api.clerk, MARK)
        assert edit(api.clerk, {MARK: f"{MARK}!", "long": MARK}).status_code == 200

        withdrawn = service.ask(title=MARK)
        service.post(f"{path_of(withdrawn)}/cancel", {"reason": MARK})
        assert service.post(f"{path_of(withdrawn)}:fork", {"mode": "replay"}).status_code == 201

        api.requester.start("invoice", **invoice(supplier=MARK, scan=upload(api.requester)))
        send_back(api.analyst, MARK)
        corrected = Request.objects.get(workflow_id="invoice").pk
        api.requester.post(f"/api/requests/{corrected}/resubmit", {"inputs": {"number": MARK}})
        approve(api.analyst, api.clerk)
        api.requester.start("invoice", **invoice(5, supplier=MARK))

        pay = node("pay", "openwop.http.fetch", {"body": ORDER}, url=f"{outside.url}/pay", method="POST")
        secret = [{"name": "order", "type": "object", "sensitive": True}]
        define(gate("ok", ORDER), pay, name="pay", variables=secret)
        run_jobs()
        paid = service.start("pay", order={"iban": MARK})
        run_jobs()
        outside.replies = [(400, {"problem": MARK})]
        approve(api.clerk)
        run_jobs()
        calls.retry(actor_id=company.admin.pk, run_id=key_of(paid))
        run_jobs()

        load({"id": "line", "variables": [{"name": "item", "type": "object"}], "nodes": [gate("ok", "variables.item")]})
        for name, mode in (("batch", "wait-all"), ("race", "first")):
            define(
                *joining(mode),
                name=name,
                variables=[{"name": "items", "type": "array"}, {"name": "title", "type": "string"}],
            )
            service.start(name, items=[{"item": {"text": MARK}}] * 3, title=MARK)
            while items := api.clerk.inbox():
                api.clerk.vote(items[0]["runId"], node="ok", feedback=MARK)
        run_jobs()
        yield service, first, body


def test_no_trace_of_their_content_is_left(planted, company, clock, monkeypatch):
    monkeypatch.setattr(emptying, "AT_ONCE", 2)
    monkeypatch.setattr(sweeping, "PER_TURN", 3)
    assert where(MARK) >= {
        *("runs_run", "runs_event", "runs_gate", "runs_vote", "runs_request", "runs_batch", "runs_child"),
        *("runs_largevalue", "approvals_message", "approvals_attachment", "approvals_attachmentcontent"),
        *("effects_effect", "api_idempotencyrecord", "api_scopedrun", "identity_auditentry", "reports_words"),
    }
    outcomes = dict(Request.objects.values_list("pk", "outcome"))
    keep(company, 30)
    pass_days(clock, 91)  # a policy's receipt lasts for 90
    assert stubs() == outcomes.keys() and not Leftover.objects.exists()
    assert where(MARK, "987654") == set()
    assert dict(Request.objects.values_list("pk", "outcome")) == outcomes
    assert log_verifies() and not Job.objects.exclude(error="").exists()
    logged = AuditEntry.objects.filter(action="request.content_deleted")
    assert sorted(logged.values_list("target", "actor")) == [
        (f"run:{key}", company.admin.pk) for key in sorted(outcomes)
    ]


def test_stubs_can_be_read_everywhere_and_lead_to_nothing(planted, api, company, clock):
    service, first, body = planted
    receipt = request_of(service, first["id"])["receipt"]
    keep(company, 30)
    pass_days(clock, 91)  # a policy's receipt lasts for 90

    stub = request_of(service, first["id"])
    assert (stub["outcome"], stub["reference"], stub["edited"]) == ("approved", "order-1", True)
    assert stub["contentDeletedAt"] and "content deleted" in stub["title"]
    assert [stub[name] for name in ("artifactData", "amount", "receipt", "attachments")] == [None, None, None, []]
    votes = [(vote["voter"]["name"], vote["action"]) for vote in stub["steps"][0]["votes"]]
    assert votes == [("Clerk", "refine"), ("Clerk", "refine"), ("Clerk", "edit-accept")]
    for refused in (
        service.post("/api/requests", body),
        service.post(f"{path_of(first['runId'])}:fork", {"mode": "replay"}),
        service.post(f"/api/requests/{first['id']}/resubmit", {"inputs": {"title": "Again"}}),
        service.post("/api/redemptions", {"receipt": receipt, "workflow": "approval"}),
    ):
        assert refusal(refused) == (409, "run_state_conflict", "content_deleted")
    assert refusal(api.requester.create("invoice", **invoice(5, supplier=MARK)))[2] == "duplicate"
    policy = request_of(api.requester, Request.objects.filter(workflow_id="invoice").earliest("pk").pk)
    assert [(step["name"], step["status"]) for step in policy["steps"]] == [
        ("Manager", "granted"),
        ("Budget", "granted"),
    ]

    operator, admin = Api(company.admin, "runs:admin", "runs:read"), browser_of(company.admin)
    pages = [
        "/inbox/",
        "/inbox/audit/",
        "/inbox/register/",
        "/admin/",
        "/admin/runs/gate/",
        "/admin/runs/run/",
    ]
    for run in Run.objects.all():
        wire_id = f"{first['runId'].partition('/')[0]}/{run.pk}"
        assert operator.run(wire_id)["metadata"]["contentDeletedAt"] and len(operator.events(wire_id)) == 2
        for path in (f"{path_of(wire_id)}/effects", f"/api{path_of(wire_id)}/approvals"):
            assert operator.get(path).status_code == 200
        pages.append(f"/admin/runs/run/{run.pk}/change/")
    for key in Gate.objects.values_list("pk", flat=True):
        pages += [f"/inbox/{key}/", f"/inbox/{key}/record/", f"/admin/runs/gate/{key}/change/"]
    assert len(operator.get("/api/requests?limit=100").json()["results"]) == len(stubs())
    assert {page: code for page in pages if (code := admin.get(page, follow=True).status_code) != 200} == {}
    for key in stubs():
        assert "its content was deleted" in admin.get(f"/inbox/requests/{key}/").text
    for person, view in ((company.clerk, "decided"), (company.requester, "mine")):
        assert "content deleted" in browser_of(person).get(f"/inbox/?view={view}").text


def test_nothing_goes_without_a_period_before_its_end_or_in_the_first_hour(api, company, clock):
    approved(api, title=MARK)
    pass_days(clock, 5000)
    keep(company, 5002)
    pass_days(clock, 1)
    keep(company, 30)
    clock.wait(periods.GRACE_MS - 60_000)
    keep(company, None)
    pass_days(clock, 5000)
    assert not stubs() and not Job.objects.filter(kind="retention").exists()
    for days in (0, 6, 10**6):
        with pytest.raises(ValidationError):
            keep(company, days)


def test_open_and_held_requests_keep_every_byte_and_a_file_that_they_share(api, company, clock):
    shared, own = upload(api.service), upload(api.service, "alone")
    held, old = approved(api, attachments=[shared]), approved(api, attachments=[shared, own])
    define(gate("ok"), node("wait", "interrupt", kind="custom", data={"customKind": "bank"}))
    under_way = api.service.start("w")
    approve(api.clerk)
    waiting = api.service.ask(attachments=[shared])
    holds.place(actor=company.admin, request_ids=[key_of(held)], reason="Dispute")
    pass_days(clock, 61)

    def rows_of_the_kept():
        ids = "|".join(map(key_of, (held, waiting, under_way)))
        return {line for rows in tables().values() for line in rows.splitlines() if re.search(ids, line)}

    before = rows_of_the_kept()
    keep(company, 30)
    pass_days(clock, 1)
    assert stubs() == {key_of(old)} and rows_of_the_kept() == before
    assert list(Attachment.objects.values_list("pk", "used")) == [(shared, True)]
    holds.release(actor=company.admin, request_ids=[key_of(held)], reason="Settled")
    pass_days(clock, 1)
    assert stubs() == {key_of(old), key_of(held)} and Attachment.objects.filter(pk=shared, used=True).exists()
    with pytest.raises(ValidationError, match="lost their content"):
        holds.place(actor=company.admin, request_ids=[key_of(old)], reason="Too late")


def test_a_policy_has_its_own_period(api, company, clock):
    plain, by_policy = approved(api), api.requester.start("invoice", **invoice(5))
    keep(company, 10)
    keep(company, None, "invoice")
    pass_days(clock, 50)
    assert stubs() == {key_of(plain)}
    keep(company, 100, "invoice")
    pass_days(clock, 49)
    assert stubs() == {key_of(plain)}
    pass_days(clock, 2)
    assert stubs() == {key_of(plain), key_of(by_policy)}


@pytest.mark.parametrize("held", [None, "item", "batch"])
def test_a_batch_goes_with_its_last_item(api, company, clock, held):
    load({"id": "line", "variables": [{"name": "item", "type": "object"}], "nodes": [gate("ok", "variables.item")]})
    define(*joining())
    batch = key_of(api.service.start("w", items=[{"item": {"text": MARK}}] * 2))
    one, other = (item["runId"] for item in api.clerk.inbox())
    api.clerk.vote(one, node="ok")
    keep(company, 10, "line")
    pass_days(clock, 11)
    assert not stubs()  # the batch is still open
    api.clerk.vote(other, node="ok")
    if held:
        holds.place(actor=company.admin, request_ids=[batch if held == "batch" else key_of(other)], reason="Dispute")
    pass_days(clock, 11)
    assert stubs() == {None: {batch, key_of(one), key_of(other)}, "item": {key_of(one)}, "batch": set()}[held]


def test_a_request_waits_for_its_receipt_to_expire_and_for_a_branch_that_shows_its_step(api, company, clock):
    lasting = approved(api, validForMs=20 * DAY)
    define(gate("one", ORDER), gate("two", ORDER, **CONTROLLER))
    source = api.service.start("w", order={"text": MARK})
    approve(api.clerk)
    point = api.service.events(source)[-1]["sequence"]
    act(api.controller, "reject")
    operator = Api(company.admin, "runs:admin", "runs:read", "runs:create")
    branch = operator.post(f"{path_of(source)}:fork", {"mode": "branch", "fromSeq": point}).json()["runId"]
    keep(company, 10)
    pass_days(clock, 11)
    assert not stubs() and MARK in json.dumps(request_of(operator, branch))
    approve(api.controller)
    pass_days(clock, 11)
    assert stubs() == set(map(key_of, (lasting, source, branch)))


def test_a_replay_that_was_made_while_its_source_waited_goes_too(api, company, clock):
    source = api.service.ask(title=MARK)
    assert api.service.post(f"{path_of(source)}:fork", {"mode": "replay"}).status_code == 201
    api.clerk.vote(source)
    keep(company, 10)
    pass_days(clock, 11)
    assert where(MARK) == set()
