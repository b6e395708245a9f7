import base64
import csv
import hashlib
import io
import json

import pytest
import rfc8785
from cryptography.hazmat.primitives.serialization import load_der_public_key
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db.models import F

from identity import actions, audit
from identity.audit import chain, keys, sealing
from identity.audit.models import Checkpoint, Link
from identity.models import AuditEntry, Role
from openwop_host.jobs import outbox
from openwop_host.runs.models import Gate
from tests import corpus
from tests.client import Api, field_of


@pytest.fixture(autouse=True)
def small_checkpoints(monkeypatch):
    monkeypatch.setattr(sealing, "ENTRIES_PER_CHECKPOINT", 7)


@pytest.fixture
def auditor(cast, client):
    actions.grant_role(actor=None, role=Role.objects.get(key="auditor"), holder=cast.outsider)
    client.force_login(cast.outsider)
    return client


@pytest.fixture
def verify(cast):
    checker = Api(cast.service, "audit:read")

    def ask(first=0, last=10**6):
        result = checker.get(f"/audit/verify?fromSeq={first}&toSeq={last}").json()
        corpus.conforms(result, "audit-verify-result")
        return result

    return ask


def entry_at(sequence):
    return AuditEntry.objects.filter(id=Link.objects.get(sequence=sequence).entry_id)


def test_an_outsider_can_check_the_export_against_the_advertised_key(api, auditor, verify):
    api.clerk.vote(api.service.ask(), feedback='é \u2028 \x7f \x01 "q" 😀')
    result = verify()
    lines = b"".join(auditor.get("/inbox/audit/export.jsonl")).split(b"\n")[:-1]
    hashes = [None]
    for line in map(json.loads, lines):
        assert (line["entry"]["seq"], line["entry"]["prevHash"]) == (len(hashes), hashes[-1])
        hashes.append(hashlib.sha256(rfc8785.dumps(line["entry"])).hexdigest())
        assert hashlib.sha256(rfc8785.dumps(line["body"])).hexdigest() == line["entry"]["bodyDigest"]
        assert "@" not in json.dumps(line["entry"]) and "😀" not in line["entry"]["details"]

    def root(leaves):
        half = 1 << (len(leaves) - 1).bit_length() - 1 if len(leaves) > 1 else 0
        return hashlib.sha256((root(leaves[:half]) + root(leaves[half:])).encode()).hexdigest() if half else leaves[0]

    advertised = api.service.get("/.well-known/openwop").json()["auditLogIntegrity"]["checkpointPublicKey"]
    done = 0
    for checkpoint in result["checkpoints"]:
        signed = bytes.fromhex(root(hashes[done + 1 : checkpoint["atSequence"] + 1]))
        load_der_public_key(base64.b64decode(advertised)).verify(base64.b64decode(checkpoint["signature"]), signed)
        done = checkpoint["atSequence"]
    assert (result["chainValid"], done) == (True, AuditEntry.objects.count())


def swap():
    first, second = (Link.objects.get(sequence=number).entry_id for number in (3, 4))
    for sequence, entry_id in ((3, 0), (4, first), (3, second)):
        Link.objects.filter(sequence=sequence).update(entry_id=entry_id)


def rewrite_with_new_hashes():
    entry_at(3).update(action="nothing.happened")
    previous = Link.objects.get(sequence=2).hash
    for link in Link.objects.filter(sequence__gte=3).order_by("sequence"):
        entry = entry_at(link.sequence).values_list(*chain.ENTRY_COLUMNS).get()
        link.prev_hash = previous
        link.hash = chain.digest(chain.document(link.sequence, previous, entry, link.target, link.salt))
        link.save()
        previous = link.hash


def cut_the_end():
    AuditEntry.objects.filter(id__in=Link.objects.filter(sequence__gt=7).values("entry_id")).delete()
    Link.objects.filter(sequence__gt=7).delete()
    Checkpoint.objects.filter(at_sequence__gt=7).delete()


def have_it_signed_anew():
    entry_at(3).update(action="nothing.happened")
    Link.objects.all().delete()
    Checkpoint.objects.all().delete()


@pytest.mark.parametrize(
    ("tamper", "kind"),
    [
        (lambda: entry_at(3).update(details="{}"), "hash-mismatch"),
        (lambda: entry_at(3).update(details="no JSON"), "hash-mismatch"),
        (lambda: entry_at(3).update(target="user:x@example.com"), "hash-mismatch"),
        (lambda: entry_at(3).delete(), "missing-entry"),
        (lambda: (entry_at(3).delete(), Link.objects.filter(sequence=3).delete()), "missing-entry"),
        (lambda: Link.objects.filter(sequence=3).update(prev_hash=F("hash")), "chain-break"),
        (lambda: Checkpoint.objects.filter(pk=7).update(signature="AAAA"), "signature-invalid"),
        (lambda: Checkpoint.objects.filter(pk__gt=7).delete(), "missing-entry"),
        (swap, "hash-mismatch"),
        (rewrite_with_new_hashes, "merkle-mismatch"),
        (cut_the_end, "missing-entry"),
        (have_it_signed_anew, "missing-entry"),
    ],
)
def test_tampering_is_found(verify, tamper, kind):
    call_command("verify_audit", stdout=io.StringIO())
    tamper()
    result = verify()
    assert (result["chainValid"], result["anomalies"][0]["kind"]) == (False, kind)
    with pytest.raises(CommandError, match=kind):
        call_command("verify_audit")


def test_a_range_is_checked_on_its_own(verify):
    verify()
    entry_at(3).update(details="{}")
    assert [checkpoint["atSequence"] for checkpoint in verify(8, 14)["checkpoints"]] == [14]
    assert (verify(8, 14)["chainValid"], verify(1, 3)["chainValid"]) == (True, False)


def test_an_entry_that_commits_late_is_still_sealed(cast, verify):
    late = AuditEntry.objects.order_by("id")[4]
    AuditEntry.objects.filter(id=late.id).delete()
    sealing.seal_all()
    late.save(force_insert=True)
    assert verify()["chainValid"] and Link.objects.order_by("sequence").last().entry_id == late.id


def test_the_job_seals_by_itself(cast, clock):
    clock.skip(5_001)
    while outbox.run("seal:audit"):
        pass
    assert Link.objects.count() == AuditEntry.objects.count() > 7


def test_the_key_survives_a_rotation_and_a_wrong_secret_is_named(db, settings):
    public, old = keys.public_key_text(), settings.SECRET_KEY
    settings.SECRET_KEY = "the next secret"
    with pytest.raises(ImproperlyConfigured, match="SECRET_KEY_FALLBACKS"):
        keys.private_key()
    settings.SECRET_KEY_FALLBACKS = [old]
    assert keys.public_key_text() == public
    call_command("rotate_secrets", stdout=io.StringIO())
    settings.SECRET_KEY_FALLBACKS = []
    assert keys.public_key_text() == public
    settings.SECRET_KEY = "the old one is lost"
    call_command("replace_signing_key", stdout=io.StringIO())
    assert keys.public_key_text() != public


def test_only_auditors_and_admins_read_the_log(api, cast, client):
    api.service.ask()
    client.force_login(cast.clerk)
    for path in ("audit/", "audit/export.csv", f"{Gate.objects.get().id}/record/"):
        assert client.get(f"/inbox/{path}").status_code == 403
    assert Api(cast.clerk, "audit:read").get("/audit/verify?fromSeq=0&toSeq=1").status_code == 403
    assert field_of(Api(cast.admin, "audit:read").get("/audit/verify?fromSeq=2&toSeq=1")) == "toSeq"


def test_search_and_csv_export(cast, auditor):
    audit.record(cast.clerk.pk, "group.created", "=SUM(1)")
    assert [
        row[0].target for row in auditor.get("/inbox/audit/?q=clerk@example.com group.created").context["rows"]
    ] == ["=SUM(1)"]
    assert auditor.get("/inbox/audit/?until=2001-01-01").context["rows"] == []
    exported = list(csv.DictReader(io.StringIO(b"".join(auditor.get("/inbox/audit/export.csv?q=SUM(")).decode())))
    assert [row["target"] for row in exported] == ["'=SUM(1)"]
    assert b"are as they were signed" in auditor.post("/inbox/audit/").content


def test_a_payment_is_found_by_its_title_or_data(api, auditor):
    api.clerk.vote(api.service.ask(title="Pay INV-7", artifactData={"payee": "Ärzte Ltd"}))
    api.analyst.vote(api.service.ask(title="Pay INV-8"))
    for words in ("inv-7", "ÄRZTE", "pay clerk@example.com"):
        page = auditor.get("/inbox/audit/", {"q": words})
        assert [row.said.what for row in page.context["rows"]] == ["approved “Pay INV-7”"]
    assert "Pay INV-7" in page.text


def test_the_admin_site_leads_to_the_log_a_record_and_the_api_reference(api, cast, client):
    api.service.ask()
    client.force_login(cast.admin)
    front, gate_id = client.get("/admin/").text, Gate.objects.get().id
    assert 'href="/inbox/audit/"' in front
    assert 'href="/docs/api/"' in front
    assert f'href="/inbox/{gate_id}/record/"' in client.get(f"/admin/runs/gate/{gate_id}/change/").text
