"""Evidence packs, checked by the client's own code."""

import hashlib
import io
import json
import random
from zipfile import ZipFile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.management import CommandError, call_command
from lxml import html
from openwop_inbox_client import packs

from identity import audit
from identity.audit import keys, redacting, sealing
from identity.models import AuditEntry
from inbox.audit import pack
from openwop_host.approvals.models import AttachmentContent
from openwop_host.runs.models import Gate, Vote
from tests.audit.conftest import SCAN, id_of, upload
from tests.audit.plain import seal_as_released
from tests.clock import run_jobs
from tests.requests.workflows import ORDER, define, gate


@pytest.fixture(autouse=True)
def small_checkpoints(monkeypatch):
    monkeypatch.setattr(sealing, "ENTRIES_PER_CHECKPOINT", 7)


def members_of(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack_of(client, run_id):
    return members_of(b"".join(client.post(f"/inbox/requests/{id_of(run_id)}/pack/")))


def from_register(client, query=""):
    waiting = client.post(f"/inbox/register/pack/{query}")
    run_jobs()
    return members_of(b"".join(client.get(f"{waiting.url}?download")))


def check(members, *trusted):
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packs.verify(file, trusted or [packs.read_key(keys.public_key_text())])


def signed_anew(members, key):
    """As someone would who could sign a manifest, and wanted another history."""
    manifest = json.loads(members["manifest.json"])
    manifest["files"] = {name: hashlib.sha256(members[name]).hexdigest() for name in manifest["files"]}
    content = json.dumps(manifest).encode()
    return members | {"manifest.json": content, "manifest.sig": key.sign(content)}


def test_a_pack_verifies_and_its_pages_lead_to_its_files(eventful, auditor):
    members = pack_of(auditor, eventful)
    report = check(members)
    assert (report.problems, report.requests, report.votes, report.entries, report.files) == ([], 1, 4, 5, 1)
    [page] = html.fromstring(members["index.html"]).xpath("//a/@href")
    [file, *_] = html.fromstring(members[page]).xpath("//a[@download]/@href")
    assert members[file.removeprefix("../../")] == SCAN
    assert json.loads(members[page.replace(".html", ".json")])["outcome"] == "rejected"
    assert AuditEntry.objects.filter(action="pack.exported", actor__name="Auditor").count() == 1


def test_a_changed_byte_is_noticed_in_every_member(eventful, auditor):
    members, choose = pack_of(auditor, eventful), random.Random(19)
    for name, content in members.items():
        for place in {0, len(content) - 1, *choose.sample(range(len(content)), 30)}:
            changed = content[:place] + bytes([content[place] ^ 1 << choose.randrange(8)]) + content[place + 1 :]
            assert check(members | {name: changed}).problems, (name, place)
        assert check(members | {name: content + b" "}).problems, name
        assert check({other: kept for other, kept in members.items() if other != name}).problems, name
    assert check(members | {"extra.txt": b""}).problems == ["extra.txt has been added."]


def test_damage_to_the_zip_itself_is_noticed_or_changes_no_content(api, auditor):
    api.clerk.vote(run_id := api.service.ask())
    whole, choose = b"".join(auditor.post(f"/inbox/requests/{id_of(run_id)}/pack/")), random.Random(19)
    for place in [*choose.sample(range(len(whole)), 100), *range(len(whole) - 250, len(whole))]:
        damaged = whole[:place] + bytes([whole[place] ^ 1 << choose.randrange(8)]) + whole[place + 1 :]
        assert packs.verify(io.BytesIO(damaged)).problems or members_of(damaged) == members_of(whole), place
    assert "not a whole zip" in packs.verify(io.BytesIO(whole[:-30])).problems[0]


def test_another_key_cannot_stand_in_for_the_servers(eventful, auditor):
    forger = Ed25519PrivateKey.generate()
    members = signed_anew(pack_of(auditor, eventful), forger)
    assert "another key signed it" in check(members).problems[0]
    assert "did not sign" in check(members, forger.public_key()).problems[0]


@pytest.mark.parametrize(
    ("ending", "old", "new", "problem"),
    [
        ("record.json", b"Over budget", b"Fine", "not those in the log"),
        ("entries.jsonl", b"Over budget", b"Fine", "body that was not signed"),
        ("entries.jsonl", b"gate.reassigned", b"gate.escalated", "not what was hashed"),
        ("entries.jsonl", b'"left"', b'"right"', "not in its checkpoint"),
        ("-v2.json", b"60 days", b"90 days", "not what was voted on"),
        (".pdf", b"invoice", b"receipt", "not the one that was shown"),
    ],
)
def test_a_good_manifest_does_not_excuse_what_the_log_denies(eventful, auditor, ending, old, new, problem):
    members = pack_of(auditor, eventful)
    members |= {name: content.replace(old, new) for name, content in members.items() if name.endswith(ending)}
    assert problem in check(signed_anew(members, keys.private_key())).problems[0]


@pytest.mark.parametrize("seal", [seal_as_released, sealing.seal_all])
def test_entries_of_either_kind_verify_before_and_after_a_redaction(api, auditor, seal):
    api.clerk.vote(run_id := api.service.ask(), feedback="a private word")
    seal()
    assert check(pack_of(auditor, run_id)).problems == []
    Vote.objects.update(record=Vote.objects.get().record.replace("private", "gone"))
    entry, cause = AuditEntry.objects.get(action="vote.cast"), audit.record_cause(None, "person.erased", "audit-log")
    redacting.redact([entry.pk], lambda row: (row.target, row.details.replace("private", "gone")), cause=cause)
    members = pack_of(auditor, run_id)
    assert (check(members).problems, check(members).redacted) == ([], 1)
    assert b"private" not in b"".join(members.values())
    members = {name: content.replace(b'"cause":', b'"cause":1') for name, content in members.items()}
    assert "replaced without the key" in check(signed_anew(members, keys.private_key())).problems[0]


def test_the_register_gives_a_pack_of_what_is_filtered_with_each_file_once(api, cast, auditor):
    file = upload(cast, "..")
    wanted = [id_of(api.service.ask(title=f"Desk {number}", attachments=[file])) for number in range(2)]
    api.service.ask(title="Chair")
    members = from_register(auditor, "?q=desk")
    manifest = json.loads(members["manifest.json"])
    assert (manifest["requests"], manifest["selection"]) == (sorted(wanted), {"Text": "desk"})
    assert (check(members).problems, check(members).files) == ([], 1)


def test_an_owners_pack_holds_nothing_about_anything_else(api, cast, signed_in):
    mine = api.service.start(define(gate("a", ORDER), owners=["outsider@example.com"]), order={})
    api.analyst.vote(other := api.service.ask(title="Salary"), feedback="Generous")
    api.clerk.vote(mine, node="a")
    members = from_register(signed_in(cast.outsider))
    assert (check(members).problems, check(members).entries) == ([], 1)
    assert not any(word.encode() in b"".join(members.values()) for word in ("Salary", "Generous", id_of(other)))


def test_too_many_requests_are_refused_with_the_limit(api, auditor, monkeypatch):
    monkeypatch.setattr(pack, "MOST_REQUESTS", 1)
    api.service.ask(), api.service.ask()
    assert "1 requests at most, and these are 2" in auditor.post("/inbox/register/pack/", follow=True).text


def test_the_command_writes_a_period_or_named_requests(api, tmp_path):
    first, _second, file = api.service.ask(), api.service.ask(), tmp_path / "pack.zip"
    for options, count in ((["--since", "2001-01-01"], 2), (["--request", first], 1)):
        call_command("export_pack", file, *options)
        assert (packs.verify(file).problems, packs.verify(file).requests) == ([], count)
    for options, cause in ((["--until", "2001-01-01"], "No request matches"), (["--request", "x"], "no request x")):
        with pytest.raises(CommandError, match=cause):
            call_command("export_pack", file, *options)


def test_what_was_changed_in_the_database_fails_the_pack(api, cast, tmp_path):
    api.clerk.vote(api.service.ask(attachments=[upload(cast)]))
    AttachmentContent.objects.update(data=b"another")
    call_command("export_pack", file := tmp_path / "pack.zip")
    assert "scan.pdf is not the one that was shown" in packs.verify(file).problems[0]
    Gate.objects.update(interrupt=Gate.objects.get().interrupt.replace("invoice 42", "invoice 43"))
    with pytest.raises(CommandError, match="do not match the signed log: 1"):
        call_command("export_pack", file)
    assert "not what was voted on" in " ".join(packs.verify(file).problems)
