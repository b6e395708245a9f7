"""An approval is used once, for what was approved."""

from functools import partial

import jwt
import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.management import call_command
from django.db import connection
from django.test import Client

from identity.models import AuditEntry
from openwop_host.receipts.models import ReceiptKey
from tests.api.test_live_server import at_once
from tests.client import Api, path_of, refusal
from tests.receipts.conftest import ORDER, receipt_of, redeem, revoke, verified
from tests.requests.workflows import request_of

DAY_MS = 86_400_000


def test_any_key_redeems_once_and_the_next_is_told_when_and_by_whom(api, approved):
    run_id = approved(artifactData=ORDER)
    use = partial(redeem, api.outsider, receipt_of(api, run_id), artifactData={"amount": 250.0, "order": "88213"})
    first, repeat = (use(headers={"idempotency_key": "k" * 22}) for _ in range(2))
    assert (first.status_code, repeat.status_code, repeat.json()) == (201, 201, first.json())
    told = request_of(api.service, run_id)["redeemed"]
    assert told["by"]["ref"] == "user:outsider@example.com"
    for late in (use(), use(headers={"idempotency_key": "x" * 22}), revoke(api.service, run_id)):
        assert (late.status_code, late.json()["details"]) == (
            409,
            {"reason": "redeemed", "runStatus": "completed", **told},
        )
    assert AuditEntry.objects.filter(action="approval.redeemed").count() == 1


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        ({"workflow": "deploy", "artifactData": ORDER}, "other_workflow"),
        ({"artifactData": ORDER | {"amount": 251}}, "other_data"),
        ({"artifactData": ORDER | {"amount": "250"}}, "other_data"),
        ({"artifactData": ORDER | {"more": None}}, "other_data"),
        ({}, "other_data"),
    ],
)
def test_a_redemption_for_something_else_uses_nothing_up(api, approved, sent, reason):
    receipt = receipt_of(api, approved(artifactData=ORDER))
    assert refusal(redeem(api.service, receipt, **sent)) == (409, "run_state_conflict", reason)
    assert redeem(api.service, receipt, artifactData=ORDER).status_code == 201


def test_an_approval_of_no_data_covers_none(api, approved):
    receipt = receipt_of(api, approved())
    assert [redeem(api.service, receipt, **sent).status_code for sent in ({"artifactData": {}}, {})] == [409, 201]


def test_it_expires(api, approved, clock):
    receipt = receipt_of(api, approved(validForMs=60_000))
    clock.skip(60_000)
    assert refusal(redeem(api.service, receipt)) == (409, "run_state_conflict", "expired")


def test_only_our_signature_counts(api, approved):
    receipt, other = (receipt_of(api, approved()) for _ in range(2))
    claims, header = verified(receipt), {"kid": jwt.get_unverified_header(receipt)["kid"]}
    wrong = [
        "",
        "é.é.é",
        f"{receipt.rpartition('.')[0]}.{other.rpartition('.')[2]}",
        jwt.encode(claims, Ed25519PrivateKey.generate(), "EdDSA", header),
        jwt.encode(claims, Ed25519PrivateKey.generate(), "EdDSA"),
        jwt.encode(claims, None, "none", header),
        jwt.encode(claims, ReceiptKey.objects.get().public, "HS256", header),
    ]
    assert {refusal(redeem(api.service, each)) for each in wrong} == {(400, "validation_error", "bad_signature")}
    assert redeem(Api(), receipt).status_code == 401


def test_requesters_and_admins_revoke(api, cast, approved):
    for revoker in (api.service, Api(cast.requester, "runs:cancel"), Api(cast.admin, "runs:cancel", "runs:admin")):
        run_id = approved(requestedBy="requester@example.com")
        receipt = receipt_of(api, run_id)
        strangers = (Api(who, "runs:cancel") for who in (cast.clerk, cast.admin, cast.outsider))
        assert [revoke(stranger, run_id).status_code for stranger in strangers] == [403, 403, 404]
        first, again = revoke(revoker, run_id).json(), revoke(revoker, run_id).json()
        assert (first["outcome"], receipt_of(api, run_id), again["revoked"]) == ("approved", None, first["revoked"])
        assert refusal(redeem(api.service, receipt)) == (409, "run_state_conflict", "revoked")
    assert AuditEntry.objects.filter(action="approval.revoked").count() == 3
    assert refusal(revoke(api.service, api.service.ask())) == (409, "run_state_conflict", "not_approved")


def test_an_earlier_key_is_listed_while_its_receipts_can_last(api, approved, clock):
    run_id = approved(validForMs=366 * DAY_MS)
    earlier = receipt_of(api, run_id)
    call_command("rotate_receipt_key")
    later = receipt_of(api, run_id)
    assert earlier != later and verified(earlier) == verified(later)
    clock.skip(365 * DAY_MS)
    assert [redeem(api.service, each).status_code for each in (earlier, later)] == [201, 409]
    clock.skip(2 * DAY_MS)
    assert len(Client().get("/.well-known/jwks.json").json()["keys"]) == 1


def test_a_leaked_key_is_dropped_and_the_owner_reads_a_fresh_receipt(api, approved):
    earlier = receipt_of(api, run_id := approved())
    call_command("rotate_receipt_key", "--drop-earlier")
    assert [redeem(api.service, each).status_code for each in (earlier, receipt_of(api, run_id))] == [400, 201]


def test_the_key_is_stored_encrypted_and_replaced_if_lost(api, approved):
    earlier = receipt_of(api, run_id := approved())
    with connection.cursor() as cursor:
        cursor.execute("SELECT private FROM receipts_receiptkey")
        assert ReceiptKey.objects.get().private not in cursor.fetchone()[0]
    ReceiptKey.objects.update(private="")
    assert verified(receipt_of(api, run_id)) == verified(earlier)


def test_of_racing_redemptions_and_revokings_one_wins(shared_site):
    site = shared_site

    def post(path, body=None):
        headers = {"Authorization": f"Bearer {site.keys['service']}"}
        return requests.post(site.url + path, json=body, headers=headers, timeout=60).status_code

    for revokings in (0, 1, 1):
        body = {"workflowId": "approval", "inputs": {"title": "Race", "approverGroupRefs": ["finance"]}}
        made = site.call("service", "POST", "/api/requests", json=body)
        site.call(
            "clerk", "POST", f"{path_of(made['runId'])}/interrupts/gate", json={"resumeValue": {"action": "accept"}}
        )
        path = f"/api/requests/{made['id']}"
        sent = {"receipt": site.call("service", "GET", path)["receipt"], "workflow": "approval"}
        racers = [partial(post, f"{path}/revoke")] * revokings + [partial(post, "/api/redemptions", sent)] * 8
        assert sorted(at_once(*racers))[1:] == [409] * (len(racers) - 1)
        ended = site.call("service", "GET", path)
        assert bool(ended["redeemed"]) != bool(ended["revoked"])
