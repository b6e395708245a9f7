"""Turns a database's URL into Django's settings for it."""

import re
import sqlite3
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from identity.environment import refuse, text

EXAMPLE = "postgres://inbox@db.example.com/inbox"
_HINT = f"a URL such as {EXAMPLE}, with any user and password percent-encoded"
OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_LIBPQ_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,  # or a host that drops packets would hold requests for over two minutes
    # One that goes silent later is given up after a minute, where the system would wait for hours.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}


def default(data_dir: Path) -> dict[str, Any]:
    url = text("DATABASE_URL", "", r"(postgres|postgresql|sqlite)://\S*", _HINT)
    if url.startswith("postgres"):
        return postgresql(url, "DATABASE_URL")
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        refuse("SQLite", f"must be 3.35 or later, and this Python has {sqlite3.sqlite_version}. Or set DATABASE_URL")
    return (environ.Env.db_url_config(url) if url else {"NAME": data_dir / "inbox.sqlite3"}) | {
        "ENGINE": "openwop_host.sqlite",
        "OPTIONS": {
            "timeout": 30,
            # Without secure_delete, what retention and erasure remove would stay in free pages.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "PRAGMA wal_autocheckpoint=4000",  # pages; each checkpoint costs three more syncs
        },
    }


def direct() -> dict[str, Any]:
    url = text("DIRECT_DATABASE_URL", "", r"(postgres|postgresql)://\S*", _HINT)
    return postgresql(url, "DIRECT_DATABASE_URL") if url else {}


def postgresql(url: str, name: str) -> dict[str, Any]:
    if not find_spec("psycopg"):
        refuse(name, "names PostgreSQL, whose driver is missing. Run: pip install 'openwop-inbox[postgres]'")
    # libpq takes several hosts, each with or without a port. Python's parser takes one, so it gets them in turn.
    scheme, _, rest = url.partition("://")
    authority = re.split("[/?#]", rest)[0]
    user, at, hosts = authority.rpartition("@")
    each = [f"{scheme}://{user}{at}{host}{rest.removeprefix(authority)}" for host in hosts.split(",")]
    try:
        ports = [str(urlsplit(one).port or "") for one in each]
    except ValueError:
        refuse(name, f"takes {_HINT}")
    database, *others = map(environ.Env.db_url_config, each)
    options = _LIBPQ_DEFAULTS.copy()
    if others:
        database |= {"HOST": ",".join(one["HOST"] for one in (database, *others)), "PORT": ",".join(ports)}
        options["target_session_attrs"] = "read-write"  # or libpq takes the first that answers, standby or not
    # psycopg's READ_COMMITTED, whatever the server's default: a run must be read afresh once its lock is taken.
    options |= database.get("OPTIONS", {}) | {"isolation_level": 2}
    # A cursor on the server would outlive its transaction, which a pooler does not allow.
    return database | {"ENGINE": "openwop_host.postgresql", "OPTIONS": options, "DISABLE_SERVER_SIDE_CURSORS": True}
