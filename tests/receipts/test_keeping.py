"""The signing key, and what has been used, go wherever the data goes."""

import os

import httpx

from tests.client import path_of
from tests.live import Site


def approved(site):
    body = {"workflowId": "approval", "inputs": {"title": "Keep", "approverGroupRefs": ["finance"]}}
    made = site.call("service", "POST", "/api/requests", json=body)
    site.call("clerk", "POST", f"{path_of(made['runId'])}/interrupts/gate", json={"resumeValue": {"action": "accept"}})
    return site.call("service", "GET", f"/api/requests/{made['id']}")


def test_an_approval_used_after_a_backup_is_not_used_again_after_the_restore(tmp_path):
    with Site(tmp_path) as site:
        site.staff()
        site.start()
        redemption = {"receipt": approved(site)["receipt"], "workflow": "approval"}
        site.manage("backup", tmp_path / "backup.zip")
        site.call("service", "POST", "/api/redemptions", json=redemption)
        site.kill()

        site.manage("restore", tmp_path / "backup.zip", "--replace")
        site.start()
        headers = {"Authorization": f"Bearer {site.keys['service']}"}
        again = httpx.post(f"{site.url}/api/redemptions", json=redemption, headers=headers)
        assert (again.status_code, again.json()["details"]["reason"]) == (409, "expired")
        later = redemption | {"receipt": approved(site)["receipt"]}
        assert site.call("service", "POST", "/api/redemptions", json=later)["requestId"]
        assert "intact" in site.manage("verify_audit")


def test_a_receipt_outlives_a_backup_a_restore_and_the_move_to_postgres(tmp_path):
    (tmp_path / "new").mkdir()
    with Site(tmp_path, DATABASE_URL="") as old, Site(tmp_path / "new") as new:
        new.keys = old.staff()
        old.start()
        requests = [approved(old), approved(old)]
        used, unused = ({"receipt": each["receipt"], "workflow": "approval"} for each in requests)
        old.call("service", "POST", "/api/redemptions", json=used)
        keys = old.call("service", "GET", "/.well-known/jwks.json")
        old.manage("backup", tmp_path / "backup.zip")

        postgres = new.env.pop("DATABASE_URL", "")
        new.manage("restore", tmp_path / "backup.zip", "--keep-approvals")
        if os.environ.get("DATABASE_URL"):
            new.manage("move_to_postgres", postgres)
            new.env["DATABASE_URL"] = postgres
        new.start()
        found = new.call("service", "GET", f"/api/requests/{requests[0]['id']}")
        assert found["receipt"] and found["redeemed"]
        assert new.call("service", "GET", "/.well-known/jwks.json") == keys
        assert new.call("service", "POST", "/api/redemptions", json=unused)["requestId"] == requests[1]["id"]
