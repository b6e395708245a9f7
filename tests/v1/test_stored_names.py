"""Idempotency records and cursors of the first release stay good, whatever the views are called."""

import hashlib
import json

import pytest
from django.core.signing import Signer
from django.test import Client

from identity.callers import SCOPES
from identity.encryption import keyed_digest
from openwop_host.api.models import IdempotencyRecord
from tests.client import Api, load

KEY = "invoice-42-first-attempt"


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@pytest.fixture
def owner(cast, settings, receiver):
    settings.INBOX_SERVE_V1, settings.INBOX_EGRESS_ALLOW = True, [receiver.host]
    return Api(cast.service, *SCOPES)


def call(owner, method, path, body=""):
    headers = {"Authorization": f"Bearer {owner.secret}", "Idempotency-Key": KEY}
    return Client().generic(method, path, body if body == "" else json.dumps(body), "application/json", headers=headers)


@pytest.mark.parametrize(("prefix", "suffix"), [("", ""), ("/v1", "1")])
def test_records_and_cursors_keep_their_names(owner, cast, receiver, prefix, suffix):
    load("{id: paid, nodes: [{id: gate, typeId: core.interrupt, config: {kind: custom, data: {customKind: paid}}}]}")
    run, paid = (each.partition("/")[2] for each in (owner.ask(), owner.start("paid")))
    token = owner.post(f"/api/runs/{paid}/interrupts/gate/token").json()["token"]
    hook = {"url": receiver.url, "events": ["run.completed"]}
    hook_id = owner.post("/webhooks", hook).json()["webhookId"].partition("/")[2]
    gate = owner.get(f"/api/runs/{run}/approvals").json()["results"][0]["id"]

    lists = {f"Runs{suffix}": f"{prefix}/runs", f"DeadLetters{suffix}": f"{prefix}/webhooks/{hook_id}/dead-letters"}
    for name, path in (lists | {"Approvals": "/api/approvals", "RunApprovals": f"/api/runs/{run}/approvals"}).items():
        statuses = [call(owner, "GET", f"{path}?cursor={Signer(salt=s).sign('1.1')}").status_code for s in (name, "x")]
        assert statuses == [200, 400], name

    who, on_run, answer = cast.service.member.subject_id, {"run_id": run}, {"resumeValue": 1}
    changes = [
        ("Runs", "/runs", {}, {"workflowId": "paid"}),
        ("Pause", f"/runs/{run}:pause", on_run, {}),
        ("Resume", f"/runs/{run}:resume", on_run, {}),
        ("Fork", f"/runs/{run}:fork", on_run, {"mode": "replay"}),
        ("Cancel", f"/runs/{run}/cancel", on_run, {}),
        ("BulkCancel", "/runs:bulk-cancel", {}, {"runIds": [run]}),
        ("ByToken", f"/interrupts/{token}", {"token": token}, answer),
        ("Resolve", f"/runs/{paid}/interrupts/gate", {"run_id": paid, "node_id": "gate"}, answer),
        ("Webhooks", "/webhooks", {}, hook),
        ("Webhook", f"/webhooks/{hook_id}", {"webhook_id": hook_id}, {}),
    ]

    def repeat(name, request, *sent):
        """Once its record is as the first release wrote it."""
        call(owner, *sent)
        record = IdempotencyRecord.objects.filter(id=digest(name, KEY))
        assert record.update(request_digest=keyed_digest(digest(request))) == 1, name
        assert call(owner, *sent).get("OpenWOP-Idempotent-Replay") == "true", name

    for name, path, named, body in changes:
        request = [None if name == "ByToken" else who, named, [owner.key.pk, body] if name == "Webhooks" else body]
        repeat(name + suffix, request, "DELETE" if name == "Webhook" else "POST", prefix + path, body)
    late, file = {"text": "Late"}, ["a.txt", hashlib.sha256(b"1").hexdigest()]
    repeat("Answers", [who, {"gate_id": gate}, late], "POST", f"/api/approvals/{gate}/answers", late)
    repeat("Attachments", [who, {}, file], "POST", "/api/attachments?filename=a.txt", 1)
