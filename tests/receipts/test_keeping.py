"""The signing key, and what has been used, go wherever the data goes."""

import os

from tests.client import path_of
from tests.live import Site


def test_a_receipt_outlives_a_backup_a_restore_and_the_move_to_postgres(tmp_path):
    (tmp_path / "new").mkdir()
    with Site(tmp_path, DATABASE_URL="") as old, Site(tmp_path / "new") as new:
        new.keys = old.staff()
        old.start()
        requests = []
        for _ in range(2):
            body = {"workflowId": "approval", "inputs": {"title": "Keep", "approverGroupRefs": ["finance"]}}
            made = old.call("service", "POST", "/api/requests", json=body)
            vote = {"resumeValue": {"action": "accept"}}
            old.call("clerk", "POST", f"{path_of(made['runId'])}/interrupts/gate", json=vote)
            requests.append(old.call("service", "GET", f"/api/requests/{made['id']}"))
        used, unused = ({"receipt": each["receipt"], "workflow": "approval"} for each in requests)
        old.call("service", "POST", "/api/redemptions", json=used)
        keys = old.call("service", "GET", "/.well-known/jwks.json")
        old.manage("backup", tmp_path / "backup.zip")

        postgres = new.env.pop("DATABASE_URL", "")
        new.manage("restore", tmp_path / "backup.zip")
        if os.environ.get("DATABASE_URL"):
            new.manage("move_to_postgres", postgres)
            new.env["DATABASE_URL"] = postgres
        new.start()
        found = new.call("service", "GET", f"/api/requests/{requests[0]['id']}")
        assert found["receipt"] and found["redeemed"]
        assert new.call("service", "GET", "/.well-known/jwks.json") == keys
        assert new.call("service", "POST", "/api/redemptions", json=unused)["requestId"] == requests[1]["id"]
