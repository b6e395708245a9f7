"""`openwop-gate verify`, at the target."""

import json
import time

import jwt
import pytest

from openwop_inbox_client import BadReceipt, receipts, verify
from openwop_inbox_client.command import main

TWO = ["--require", "group:on-call=2"]


@pytest.fixture
def gate(site, inbox, tmp_path, monkeypatch, capfd, request):
    """Two of on-call have approved plan.txt and data.json. Returns the exit code and the words of a verification."""
    monkeypatch.chdir(tmp_path)
    files = {"plan.txt": "plan", "other.txt": "other", "data.json": '{"b": 10.50, "a": 9007199254740992}'}
    files |= {"same.json": '\ufeff{"a":9007199254740992,\r\n"b":10.5}', "near.json": '{"b":10.5,"a":9007199254740993}'}
    for name, text in (files | {"jwks.json": json.dumps(inbox.keys())}).items():
        (tmp_path / name).write_text(text)
    words = ["ask", "--title", request.node.name, "--group", "on-call", "--approvals", "2", "--wait", "0"]
    words += ["--file", "plan.txt", "--data", "data.json", "--receipt", "receipt"]
    monkeypatch.setattr("signal.signal", lambda *args: None)
    assert main(words) == 14
    site.approve("clerk"), site.approve("analyst")
    assert main(words) == 0

    def run(*options, receipt="receipt", workflow="approval"):
        capfd.readouterr()
        return main(["verify", receipt, "--workflow", workflow, *options]), capfd.readouterr().err

    return run


def test_it_works_offline_with_saved_keys(gate, monkeypatch, tmp_path):
    monkeypatch.delenv("INBOX_URL"), monkeypatch.delenv("INBOX_KEY")
    saved, token = ["--jwks", "jwks.json"], (tmp_path / "receipt").read_text().strip()
    assert gate(*saved, *TWO, "--file", "plan.txt", "--data", "same.json", receipt=token)[0] == 0
    header, claims, signature = token.split(".")
    refusals = {
        "also chose the approvers": gate(*saved),
        "3 must approve through group:on-call, and 2 did": gate(*saved, "--require", "group:on-call=3", *TWO),
        "through group:finance, and 0 did": gate(*saved, "--require", "group:finance"),
        "for the workflow approval": gate(*saved, *TWO, workflow="deploy"),
        "other.txt is not a file that was approved": gate(*saved, *TWO, "--file", "plan.txt", "--file", "other.txt"),
        "not the data": gate(*saved, *TWO, "--data", "near.json"),
        "Signature verification failed": gate(*saved, *TWO, receipt=f"{header}.{header}.{signature}"),
        "cannot be verified": gate(*saved, *TWO, receipt="plan.txt"),
        "JWK Set": gate("--jwks", "data.json", *TWO),
    }
    later = time.time() + 86_401
    monkeypatch.setattr(receipts.time, "time", lambda: later)
    refusals["expired at"] = gate(*saved, *TWO, receipt=f"{header}.{claims}.{signature}")
    for message, (code, said) in refusals.items():
        assert (code, message in said) == (18, True), said


def test_the_target_redeems_once_with_a_key_of_its_own(site, gate, monkeypatch):
    monkeypatch.setenv("INBOX_KEY", site.keys["outsider"])
    tries = [
        [],
        ["--data", "near.json"],
        ["--data", "data.json", "--file", "other.txt"],
        *[["--data", "same.json"]] * 2,
    ]
    results = [gate(*TWO, "--redeem", *options) for options in tries]
    assert [code for code, _ in results] == [18, 18, 18, 0, 16]
    assert "by Outsider" in results[-1][1]


def test_a_workflow_with_its_own_approvers_needs_no_require_and_one_person_counts_once(site, inbox):
    gate = "{id: %s, typeId: core.approvalGate, config: {approverGroupRefs: [on-call], allowRepeatApprover: true}}"
    site.load("twice", f"{{id: twice, nodes: [{gate % 'a'}, {gate % 'b'}]}}")
    request = inbox.ask(workflow="twice")
    site.approve(), site.approve()
    receipt = inbox.get(request).receipt
    assert verify(receipt, inbox.keys(), workflow="twice")["jti"] == request.id
    with pytest.raises(BadReceipt, match="and 1 did"):
        verify(receipt, inbox.keys(), workflow="twice", require={"group:on-call": 2})
    with pytest.raises(BadReceipt, match="no digest"):
        verify(receipt, inbox.keys(), workflow="twice", data={})


def test_any_jwt_library_can_check_it(site, gate, tmp_path):
    receipt = (tmp_path / "receipt").read_text().strip()
    key = jwt.PyJWKClient(f"{site.url}/.well-known/jwks.json").get_signing_key_from_jwt(receipt)
    assert jwt.decode(receipt, key, algorithms=["EdDSA"], issuer=site.url, leeway=5)["workflow"] == "approval"
