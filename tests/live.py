"""A real `serve` process with a data folder and a database of its own."""

import atexit
import copy
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import urlopen

import psycopg
import requests

from tests import schema, warm

MANAGE = Path(__file__).parent.parent / "manage.py"
TODAY = [sys.executable, MANAGE]
WARM = ["tests.live_manage"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=20):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


class Site:
    def __init__(self, folder, **settings):
        self.folder, self.port, self.process, self.program = folder, free_port(), None, WARM
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {"INBOX_DATA_DIR": str(folder / "data"), **settings}
        self._postgres, self._database = self.env.get("DATABASE_URL"), f"inbox_live_{secrets.token_hex(6)}"
        if self._postgres:
            self._on_postgres(f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = urlsplit(self._postgres)._replace(path=self._database).geturl()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        if self._postgres:
            self._on_postgres(f"DROP DATABASE {self._database} WITH (FORCE)")

    def twin(self):
        """Another server on the same data, which it leaves to this one to drop."""
        other = copy.copy(self)
        other.port, other.process, other._postgres = free_port(), None, None
        other.url = f"http://127.0.0.1:{other.port}"
        return other

    def _on_postgres(self, statement):
        with psycopg.connect(self._postgres, dbname="postgres", autocommit=True) as server:
            server.execute(statement)

    def run(self, *args, **env):
        """A command that may fail."""
        command = [*self.program, *map(str, args)]
        if self.program is WARM:
            return warm.run(command, env=self.env | env)
        return subprocess.run(command, env=self.env | env, cwd=MANAGE.parent, capture_output=True, text=True)

    def manage(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def sql(self, statement):
        """Much quicker than the same through `manage("shell", ...)`."""
        if url := self.env.get("DATABASE_URL"):
            database = psycopg.connect(url, autocommit=True)
        else:
            database = sqlite3.connect(self.folder / "data" / "inbox.sqlite3", timeout=30, isolation_level=None)
        with closing(database):
            cursor = database.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def call(self, job, method, path, **options):
        headers = {"Authorization": f"Bearer {self.keys[job]}"} | options.pop("headers", {})
        reply = requests.request(method, self.url + path, headers=headers, timeout=60, **options)
        assert reply.ok, reply.text
        return reply.json()

    def load(self, workflow_id, definition):
        """Stores a workflow, written in YAML or JSON, on a staffed site that is running."""
        yaml = {"Content-Type": "application/yaml"}
        self.call("operator", "PUT", f"/api/workflows/{workflow_id}", data=definition, headers=yaml)

    def staff(self):
        """Fills the site with the usual cast. Returns an API key for each of them, by job."""
        model, self.keys = _staffed_site(self._postgres or "")
        shutil.copytree(model.folder / "data", self.folder / "data", dirs_exist_ok=True)
        if self._postgres:
            self._on_postgres(f"DROP DATABASE {self._database}")
            self._on_postgres(f"CREATE DATABASE {self._database} TEMPLATE {model._database}")
        return self.keys

    def skip_migrations(self):
        """On SQLite, gives a new site its tables, still empty."""
        if not self.env.get("DATABASE_URL"):
            schema.copy_to(self.folder / "data" / "inbox.sqlite3")

    def staff_afresh(self):
        """Like `staff`, with no copy of the cast to start from."""
        self.skip_migrations()
        lines = self.manage("shell", "-v0", "-c", "from tests.cast import set_up_site; set_up_site()")
        self.keys = dict(line.split() for line in lines.splitlines())
        return self.keys

    def start(self, *args):
        command = [*self.program, "serve", "--port", str(self.port), *args]
        start = warm.Process if self.program is WARM else partial(subprocess.Popen, cwd=MANAGE.parent)
        with (self.folder / "server.log").open("a") as log:
            self.process = start(command, env=self.env, stdout=log, stderr=log)
        eventually(self._is_up, 60)

    def _is_up(self):
        assert self.process.poll() is None, self.log()
        try:
            with urlopen(f"{self.url}/healthz"):
                return True
        except (URLError, ConnectionError):
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "server.log").read_text()


@cache
def _staffed_site(postgres):
    """Made once and then copied, which is much quicker than migrating for each test."""
    site = Site(Path(tempfile.mkdtemp(prefix="inbox-model-")), DATABASE_URL=postgres)
    atexit.register(shutil.rmtree, site.folder)
    atexit.register(site.__exit__)
    return site, site.staff_afresh()
