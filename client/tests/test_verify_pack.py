"""An auditor checks a pack where there is no server. The server's own tests try each kind of change."""

import json
import subprocess
from zipfile import ZipFile

from .conftest import CHECKOUT, GATE, ended


def test_a_pack_is_verified_against_the_servers_key_and_a_changed_one_is_not(site, spawn, tmp_path, monkeypatch):
    (tmp_path / "plan.txt").write_text("Drop the old table.")
    asking = spawn(GATE, "ask", "--title", "Packed", "--group", "finance", "--file", "plan.txt")
    request_id = site.approve()["requestId"]
    assert ended(asking)[0] == 0
    command = [*site.program, "export_pack", tmp_path / "good.zip", "--request", request_id]
    subprocess.run(command, env=site.env, cwd=CHECKOUT, check=True)
    key = site.call("service", "GET", "/.well-known/openwop")["auditLogIntegrity"]["checkpointPublicKey"]
    monkeypatch.delenv("INBOX_URL")
    monkeypatch.delenv("INBOX_KEY")

    code, output, _ = ended(spawn(GATE, "verify-pack", "good.zip", "--key", key, "--json"))
    assert (code, *map(json.loads(output).get, ("problems", "votes", "files"))) == (0, [], 1, 1)
    code, _, said = ended(spawn(GATE, "verify-pack", "good.zip"))
    assert (code, f"only if the server's key is {key}" in said) == (0, True)

    with ZipFile(tmp_path / "good.zip") as good, ZipFile(tmp_path / "bad.zip", "w") as bad:
        good.extract("public-key.pem", tmp_path)
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b"Drop the old", b"Drop the new"))
    code, _, said = ended(spawn(GATE, "verify-pack", "bad.zip", "--key", "public-key.pem"))
    assert (code, "plan.txt has been changed." in said) == (18, True)
    code, _, said = ended(spawn(GATE, "verify-pack", "good.zip", "--key", "absent.pem"))
    assert (code, "neither an Ed25519 public key" in said) == (20, True)
