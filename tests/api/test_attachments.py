import hashlib

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from identity import actions, callers
from openwop_host.approvals import attachments
from openwop_host.approvals.models import Attachment, AttachmentContent
from openwop_host.jobs import outbox
from tests.client import field_of, load, refusal

PDF = b"%PDF-1.4 an invoice"
TWO_STEPS = """
id: two-steps
variables: [{name: files, type: array}]
nodes:
  - id: gate
    typeId: core.approvalGate
    config: {approverGroupRefs: [finance]}
    inputs: {artifactData: variables.files}
  - id: second
    typeId: core.approvalGate
    config: {approverRoleRefs: [controller]}
    inputs: {attachments: nodes.gate.artifactData}
"""


def upload(client, data=PDF, name="invoice.pdf", **headers):
    return client.post(f"/api/attachments?filename={name}", data, content_type="application/pdf", **headers)


def test_a_file_goes_from_the_requester_to_those_who_see_the_item(cast, api):
    sent = upload(api.service).json()
    assert (sent["size"], sent["sha256"]) == (len(PDF), hashlib.sha256(PDF).hexdigest())
    api.service.ask(attachments=[sent["id"]])
    item = f"/api/approvals/{api.clerk.inbox()[0]['id']}"
    assert api.clerk.get(item).json()["attachments"] == [sent]
    address = f"{item}/attachments/{sent['id']}"
    for reader in (api.clerk, api.service):
        assert Client().get(address, headers={"authorization": f"Bearer {reader.secret}"}).content == PDF
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    assert api.clerk.get(address).status_code == api.outsider.get(address).status_code == 404


def test_an_item_opens_only_its_own_files(api):
    other = upload(api.service).json()["id"]
    api.service.ask()
    assert api.clerk.get(f"/api/approvals/{api.clerk.inbox()[0]['id']}/attachments/{other}").status_code == 404


def test_multipart_works_and_the_claimed_type_counts_for_nothing(api):
    file = SimpleUploadedFile("Reçu.png", b"<svg onload='x()'/>", "image/png")
    sent = Client().post("/api/attachments", {"file": file}, headers={"authorization": f"Bearer {api.service.secret}"})
    assert (sent.json()["name"], sent.json()["mediaType"]) == ("Reçu.png", "application/octet-stream")


def test_bad_uploads_are_refused(api):
    assert field_of(upload(api.service, b"")) == "file"
    for name in ("", "a/b.pdf", "a%0Ab", "a%E2%80%AEfdp.exe", "x" * 256):
        assert field_of(upload(api.service, name=name)) == "filename"
    assert field_of(api.service.post("/api/attachments", PDF, content_type="multipart/form-data")) == "body"
    for excess in (1, 2**20):
        assert refusal(upload(api.service, bytes(attachments.MAX_BYTES + excess)))[:2] == (413, "payload_too_large")
    assert upload(api.clerk).status_code == 403
    assert not Attachment.objects.exists()
    assert upload(api.service, bytes(attachments.MAX_BYTES)).status_code == 201


def test_a_retried_upload_is_stored_once(api):
    first, second = (upload(api.service, idempotency_key="k" * 22).json() for _ in range(2))
    assert first == second


def someone_elses(cast):
    return attachments.upload(callers.from_session(cast.outsider.member), "private.pdf", PDF).id


def test_nobody_attaches_anothers_upload(cast, api):
    refused = api.service.create(title="Pay", approverGroupRefs=["finance"], attachments=[someone_elses(cast)])
    assert field_of(refused) == "inputs.attachments[0]"


def test_anothers_upload_at_a_later_gate_fails_the_run(cast, api):
    run = api.service.start(load(TWO_STEPS), files=[someone_elses(cast)])
    assert api.clerk.vote(run).status_code == 200
    assert api.service.run(run)["error"]["details"]["field"] == "attachments[0]"
    assert api.controller.inbox() == []


def test_a_vote_covers_the_files(api):
    def digest(data):
        run = api.service.ask(attachments=[upload(api.service, data).json()["id"]] if data else [])
        api.clerk.vote(run)
        return api.service.run(run)["variables"]["result"]["votes"][0]["contentDigest"]

    assert digest(None) == digest(None)
    assert len({digest(None), digest(PDF), digest(PDF + b"!")}) == 3


@pytest.mark.parametrize(("days", "left"), [(6, {"used", "awaited", "unused"}), (8, {"used", "awaited"})])
def test_only_uploads_that_nothing_needs_are_purged_after_a_week(api, monkeypatch, days, left):
    ids = {name: upload(api.service, name=name).json()["id"] for name in ("used", "awaited", "unused")}
    api.clerk.vote(api.service.ask(attachments=[ids["used"]]))
    api.service.start(load(TWO_STEPS), files=[ids["awaited"]])
    later = outbox.now_ms() + days * 86_400_000
    monkeypatch.setattr(outbox, "now_ms", lambda: later)
    for attachment_id in ids.values():
        outbox.run(f"purge-upload:{attachment_id}")
    assert set(Attachment.objects.values_list("name", flat=True)) == left
    assert AttachmentContent.objects.count() == len(left)
