"""Real commands and servers, on the demo's data."""

import hashlib
import json
import os
import re
import secrets
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.request import Request, urlopen
from zipfile import ZipFile

import psycopg
import pytest
import requests

from tests import schema
from tests.client import path_of
from tests.live import Site, eventually
from tests.test_install import sign_in

needs_postgres = pytest.mark.skipif(not os.environ.get("DATABASE_URL"), reason="DATABASE_URL is not set")
FILL = """
from identity import actions
from identity.models import Account
from inbox import demo
print(demo.prepare())
for person in Account.objects.filter(kind="person"):
    print("Voter:", actions.issue_key(actor=None, owner=person)[1])
"""
PDF = b"%PDF-1.4 \x00\xff\\"


def refusal(site, *args, **env):
    done = site.run(*args, **env)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def call(site, key, path, body=None):
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    media_type = "application/json" if isinstance(body, dict) else "application/pdf"
    with urlopen(
        Request(site.url + path, data, {"Authorization": f"Bearer {key}", "Content-Type": media_type})
    ) as reply:
        return json.load(reply) if reply.headers.get_content_type() == "application/json" else reply.read()


def sql(site, statement):
    if url := site.env.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            return database.execute(statement).fetchall()
    with closing(sqlite3.connect(site.folder / "data/inbox.sqlite3", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("demo")) as site:
        on_sqlite = {"DATABASE_URL": ""}
        schema.copy_to(site.folder / "data" / "inbox.sqlite3")
        assert site.run("verify_audit", **on_sqlite).returncode == 0
        filled = site.run("shell", "-v0", "-c", FILL, **on_sqlite)
        assert site.run("verify_audit", **on_sqlite).returncode == 0, filled.stderr
        return site.folder / "data", filled.stdout


@pytest.fixture
def site(demo, tmp_path):
    """The demo's data on SQLite. With DATABASE_URL set, `site.postgres` is an empty database."""
    with Site(tmp_path) as site:
        shutil.copytree(demo[0], tmp_path / "data")
        site.postgres = site.env.pop("DATABASE_URL", None)
        site.printed, site.key = demo[1], re.search(r"API key: (\S+)", demo[1])[1]
        yield site


def decide_an_open_item(site, printed):
    for key in re.findall(r"Voter: (\S+)", printed):
        if items := call(site, key, "/api/approvals")["results"]:
            path = f"{path_of(items[0]['runId'])}/interrupts/{items[0]['nodeId']}"
            call(site, key, path, {"resumeValue": {"action": "accept"}})
            assert items[0]["id"] not in [item["id"] for item in call(site, key, "/api/approvals")["results"]]
            return
    pytest.fail("nobody has an open item")


def test_a_backup_taken_during_writes_serves_elsewhere(site, tmp_path):
    if site.postgres:
        site.manage("move_to_postgres", site.postgres)
        site.env["DATABASE_URL"] = site.postgres
    site.start()
    file = tmp_path / "backup.zip"
    upload = call(site, site.key, "/api/attachments?filename=a.pdf", PDF)["id"]

    def ask(**more):
        inputs = {"title": "Pay", "approverGroupRefs": ["group:finance"], **more}
        return call(site, site.key, "/runs", {"workflowId": "approval", "inputs": inputs})["runId"]

    with_file = ask(attachments=[upload])
    timed = ask(timeoutMs=10_000).split("/")[1]
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(site.manage, "backup", file)
        while not backup.done():
            ask()
    assert "SECRET_KEY" not in backup.result()
    assert file.stat().st_mode & 0o777 == 0o600
    assert "Stop it first" in refusal(site, "restore", file, "--replace")
    site.kill()

    with Site(tmp_path / "elsewhere") as other:
        other.manage("restore", file)
        other.start()
        assert "Sign out" in sign_in(other.url, site.printed)
        item = call(other, site.key, f"/api{path_of(with_file)}/approvals")["results"][0]["id"]
        assert call(other, site.key, f"/api/approvals/{item}/attachments/{upload}") == PDF
        decide_an_open_item(other, site.printed)
        # Read past the API, where loading the run would act on the deadline with no timer.
        eventually(lambda: sql(other, f"SELECT 1 FROM runs_gate WHERE run_id = '{timed}' AND outcome != ''"))
        assert "intact" in other.manage("verify_audit")
        other.kill()

        assert "not empty" in refusal(other, "restore", file)
        assert "kept in" in other.manage("restore", file, "--replace")
        assert list(other.folder.glob("data/replaced-*/" + ("backup.zip" if site.postgres else "inbox.sqlite3")))
        assert "intact" in other.manage("verify_audit")  # the later anchor is gone


END_ACCESS = """
from datetime import timedelta
from identity import actions, callers
from identity.models import Account, ApiKey
from identity.scim import connections
from identity.scim.models import Connection
from inbox.upkeep import key_rotation
revoked, rotated, leaver, erased = (ApiKey.objects.get(digest=callers.digest(key)) for key in {keys})
actions.revoke_key(actor=None, key=revoked)
key_rotation.rotate(actor=None, key=rotated, overlap=timedelta(microseconds=1))
actions.deactivate(actor=None, accounts=[leaver.owner, erased.owner], even_the_last_admin=True)
connections.rotate(actor=None, connection=Connection.objects.get())
print(erased.owner.email)
Account.objects.filter(pk=erased.owner_id).update(email=erased.owner.subject_id + "@erased.invalid")
"""
CONNECT = """
from identity.scim import connections
from identity.sso.models import Provider
print(connections.create(actor=None, provider=Provider.objects.create(key="corp", protocol="oidc", issuer="x"))[1])
"""


def works(site, key, path="/api/approvals"):
    return requests.get(site.url + path, headers={"Authorization": f"Bearer {key}"}).status_code != 401


def test_access_that_was_ended_since_the_backup_stays_ended(site, tmp_path):
    if site.postgres:
        site.manage("move_to_postgres", site.postgres)
        site.env["DATABASE_URL"] = site.postgres
    file, (*ended, untouched) = tmp_path / "backup.zip", re.findall(r"Voter: (\S+)", site.printed)[:5]
    directory = site.manage("shell", "-v0", "-c", CONNECT).strip()
    site.manage("backup", file)
    erased = site.manage("shell", "-v0", "-c", END_ACCESS.format(keys=ended)).strip()

    said = site.manage("restore", file, "--replace")
    assert "Accounts: 2. API keys: 3. SCIM secrets: 1." in said and f"erased again: {erased}" in said
    assert "Accounts: 2." in site.manage("restore", file, "--replace")  # though no server has run in between
    site.start()
    assert [works(site, key) for key in (*ended, untouched)] == [False] * 4 + [True]
    assert not works(site, directory, "/scim/v2/Users")
    assert sql(site, "SELECT count(*) FROM identity_auditentry WHERE action = 'person.deactivated'") == [(2,)]
    site.kill()

    assert "revoke those that were" in site.manage("restore", file, "--replace", "--undo-revocations")
    site.start()
    assert all(works(site, key) for key in ended) and works(site, directory, "/scim/v2/Users")


def test_a_restore_over_a_store_that_cannot_tell_says_what_to_review(site, tmp_path):
    site.manage("backup", file := tmp_path / "backup.zip")
    behind = site.manage("restore", file, "--replace")
    (tmp_path / "data/inbox.sqlite3").write_bytes(b"damaged" * 1000)
    for said in (behind, site.manage("restore", file, "--replace")):
        assert "deactivate those who have left" in said and "revoke those that were" in said and "stays so" not in said


def test_a_bad_file_is_refused_and_changes_nothing(site, tmp_path):
    good, cut, foreign, newer = (tmp_path / name for name in ("good", "cut", "foreign", "newer"))
    assert "not inside" in site.run("backup", good, SECRET_KEY=(tmp_path / "data/secret-key").read_text()).stdout
    cut.write_bytes(good.read_bytes()[:-500])
    with ZipFile(good) as source, ZipFile(foreign, "w") as other, ZipFile(newer, "w") as later:
        assert "secret-key" not in source.namelist()
        other.writestr("notes.txt", "")
        manifest = json.loads(source.read("manifest.json"))
        later.writestr("manifest.json", json.dumps(manifest | {"migrations": [["runs", "9999_later"]]}))
    before = {file: file.read_bytes() for file in (tmp_path / "data").iterdir()}
    for file, cause in [(cut, "cut short"), (foreign, "not a backup"), (newer, "newer version")]:
        assert cause in refusal(site, "restore", file, "--replace")
    assert {file: file.read_bytes() for file in (tmp_path / "data").iterdir()} == before


def test_an_upgrade_copies_sqlite_first_and_a_downgrade_is_refused(site):
    sql(site, "DROP TABLE django_admin_log")
    sql(site, "DELETE FROM django_migrations WHERE app = 'admin'")
    copy = re.search(r"copied to (\S+)", site.run("verify_audit").stderr)[1]
    with closing(sqlite3.connect(copy)) as before:
        assert ("admin",) not in before.execute("SELECT app FROM django_migrations").fetchall()
        assert before.execute("SELECT count(*) FROM runs_run").fetchone()[0]

    sql(site, "DELETE FROM runs_workflow WHERE id = 'approval'")
    assert site.run("verify_audit").stderr == ""
    assert sql(site, "SELECT 1 FROM runs_workflow WHERE id = 'approval'")  # built-ins follow with no migration

    sql(site, "INSERT INTO django_migrations (app, name, applied) VALUES ('runs', '9999_later', '2030-01-01')")
    assert "runs.9999_later" in refusal(site, "migrate")


@needs_postgres
def test_first_starts_from_two_folders_take_turns(tmp_path):
    with Site(tmp_path, SECRET_KEY=secrets.token_urlsafe(48)) as site, ThreadPoolExecutor() as pool:
        starts = pool.map(lambda name: site.run("verify_audit", INBOX_DATA_DIR=str(tmp_path / name)), "ab")
        assert [(done.returncode, done.stderr) for done in starts] == [(0, "")] * 2


@needs_postgres
def test_the_move_is_all_or_nothing_and_leaves_sqlite_alone(site):
    sql(site, "UPDATE identity_auditentry SET target = target || '!' WHERE id = 3")
    assert "audit log fails" in refusal(site, "move_to_postgres", site.postgres)
    sql(site, "UPDATE identity_auditentry SET target = rtrim(target, '!') WHERE id = 3")
    sql(
        site,
        "INSERT INTO identity_auditentry (at, action, target, details) VALUES ('2027-01-01', 'unsigned', '', '{}')",
    )
    sql(site, "UPDATE sqlite_sequence SET seq = 5000 WHERE name = 'runs_vote'")

    files = [site.folder / "data" / name for name in ("inbox.sqlite3", "audit-anchor")]
    before = [hashlib.sha256(file.read_bytes()).digest() for file in files]
    site.manage("move_to_postgres", site.postgres)
    assert [hashlib.sha256(file.read_bytes()).digest() for file in files] == before
    assert "has tables already" in refusal(site, "move_to_postgres", site.postgres)

    site.env["DATABASE_URL"] = site.postgres
    assert sql(site, "SELECT 1 FROM pg_stats WHERE tablename = 'runs_gate'")
    site.start()
    decide_an_open_item(site, site.printed)
    assert "intact" in site.manage("verify_audit")
    assert sql(site, "SELECT max(id) FROM runs_vote") == [(5001,)]
