"""What stands between a server and PostgreSQL in practice: a pooler, a failover, a network that goes quiet."""

import os
import shutil
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import requests
from django.db.utils import ConnectionHandler

from openwop_host import databases
from soak.installation import Process
from tests.backup.test_backup import refusal
from tests.faults.conftest import Office
from tests.faults.test_outages import assert_unavailable
from tests.live import eventually, free_port

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
POOLER = """
[databases]
pooled = host=127.0.0.1 port={port} dbname=pooled user=inbox
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {own_port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


def ask(url, statement):
    with psycopg.connect(url, autocommit=True) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else None


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def pooled(on_postgres, tmp_path):
    """The URLs of an empty database: through PgBouncer in transaction mode, and direct."""
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")
    cluster, own_port = urlsplit(on_postgres.cluster.url), free_port()
    ask(cluster.geturl(), "CREATE DATABASE pooled")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "pgbouncer.ini")
        config.write_text(POOLER.format(port=cluster.port, own_port=own_port))
        config.chmod(0o644), config.parent.chmod(0o755)
        owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        pooler = Process([PGBOUNCER, str(config)], tmp_path / "pgbouncer.log", lambda: listens(own_port), **owner)
        pooler.start()
        yield f"postgres://inbox@127.0.0.1:{own_port}/pooled", cluster._replace(path="pooled").geturl()
        pooler.kill()
    ask(cluster.geturl(), "DROP DATABASE pooled WITH (FORCE)")


def test_everything_works_through_a_pooler_in_transaction_mode(pooled, site, tmp_path):
    through, direct = pooled
    site.env["DATABASE_URL"] = through
    with ThreadPoolExecutor() as pool:
        first_commands = pool.map(lambda _: site.run("verify_audit"), range(3))
        assert [(done.returncode, done.stderr) for done in first_commands] == [(0, "")] * 3

    with Office() as office:
        office.open(tmp_path, through)
        browser, waiting = requests.Session(), office.ask()
        office.sign_in(browser)
        assert "Pay" in browser.get(f"{office.site.url}/inbox/").text
        for created in [waiting, *(office.ask() for _ in range(7))]:  # often enough for a statement to be prepared
            assert office.accept(created).json()["status"] == "completed"
        office.keys["auditor"] = site.manage("create_key", "admin@example.com", "--scope=audit:read")
        verdict = office.call("/audit/verify?fromSeq=0&toSeq=1000", by="auditor").json()
        assert verdict["chainValid"] and verdict["checkpoints"]
        assert "Set DIRECT_DATABASE_URL" in office.site.log() and "Traceback" not in office.site.log()
        listening = "SELECT 1 FROM pg_stat_activity WHERE datname = 'pooled' AND query ^@ 'LISTEN'"
        assert not ask(direct, listening)
        assert "Set DIRECT_DATABASE_URL" in refusal(site, "backup", tmp_path / "backup.zip")

        office.site.kill()
        site.env["DIRECT_DATABASE_URL"] = office.site.env["DIRECT_DATABASE_URL"] = direct
        office.site.start()
        eventually(lambda: ask(direct, listening))
        site.manage("backup", tmp_path / "backup.zip")
        assert {office.ask().status_code for _ in range(6)} == {201}
    assert not ask(direct, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")


def test_a_database_that_turns_read_only_gives_503_and_is_left(on_postgres):
    office, url = on_postgres, on_postgres.cluster.url

    def set_read_only(value):
        ask(url, f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        ask(url, "SELECT pg_reload_conf()")
        eventually(lambda: ask(url, "SHOW transaction_read_only") == [(value,)])

    def backends():
        return {
            *ask(url, "SELECT pid FROM pg_stat_activity WHERE query ~ 'COMMIT|ROLLBACK' AND pid <> pg_backend_pid()")
        }

    waiting = [office.ask() for _ in range(8)][-1]
    before = backends()
    set_read_only("on")
    try:
        for _ in range(8):
            assert_unavailable(office.ask())
            assert_unavailable(office.call("/healthz"))
        assert_unavailable(office.accept(waiting))
        assert office.status(waiting) == "waiting-approval"
        eventually(lambda: before - backends())  # the thread that was refused has let go of the demoted server
    finally:
        set_read_only("off")
    eventually(lambda: office.accept(waiting).ok)


def test_a_url_with_several_hosts_finds_the_one_that_is_up_and_keeps_it_alive(on_postgres, django_db_blocker):
    port = urlsplit(on_postgres.cluster.url).port
    config = databases.postgresql(f"postgres://inbox@127.0.0.1:{free_port()},127.0.0.1:{port}/postgres", "URL")
    database = ConnectionHandler({"default": config})["default"]
    with django_db_blocker.unblock():
        database.check_writable()
    with socket.socket(fileno=os.dup(database.connection.fileno())) as link:
        assert link.getpeername()[1] == port
        assert link.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 10
    assert database.connection.info.get_parameters()["target_session_attrs"] == "read-write"
    database.close()


def test_each_host_keeps_its_own_port():
    config = databases.postgresql("postgres://in%40box:p%2Cw@a,[::1]:6000,c:7/db?target_session_attrs=any", "URL")
    assert [config[name] for name in ("USER", "PASSWORD", "HOST", "PORT")] == ["in@box", "p,w", "a,::1,c", ",6000,7"]
    assert config["OPTIONS"]["target_session_attrs"] == "any"


def test_an_old_sqlite_is_refused(monkeypatch, tmp_path):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setattr(databases.sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SystemExit, match=r"SQLite must be 3\.35 or later"):
        databases.default(tmp_path)
