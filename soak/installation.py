"""The processes under test. All are started here, on loopback, with their data in one throwaway folder."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import psycopg
import redis
import urllib3

ROOT = Path(__file__).parent.parent
MANAGE = [sys.executable, str(ROOT / "manage.py")]
CELERY = [sys.executable, "-m", "celery", "-A", "openwop_host.celery"]
APPROVERS = 3


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(check: Callable[[], object], what: str, seconds: float = 120, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(pause)


class Process:
    def __init__(self, command: list[str], log: Path, is_up: Callable[[], bool] = lambda: True, **options: Any) -> None:
        self._command, self._log, self._is_up, self._options = command, log, is_up, options
        self._running: subprocess.Popen[bytes] | None = None
        self.fatal_signal = signal.SIGKILL

    def start(self) -> None:
        with self._log.open("a") as log:
            running = self._running = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        wait_until(lambda: running.poll() is not None or self._is_up(), self._log.stem)
        self.check_alive()

    def check_alive(self) -> None:
        if self._running and self._running.poll() is not None:
            raise RuntimeError(f"{self._log.stem} ended by itself:\n{self._log.read_text()[-2000:]}")

    def kill(self) -> None:
        if self._running:
            self._running.send_signal(self.fatal_signal)
            self._running.wait()
            self._running = None

    def crash(self) -> None:
        self.check_alive()
        self.kill()
        self.start()


class Postgres(ExitStack):
    """A cluster in a folder of its own, since its owner may not be us: PostgreSQL refuses to run as root."""

    def __init__(self, log: Path) -> None:
        super().__init__()
        initdb = Path(self.initdb() or sys.exit("PostgreSQL is not installed."))
        folder, port = self.enter_context(tempfile.TemporaryDirectory(prefix="inbox-postgres-")), free_port()
        owner: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
            owner["user"] = "postgres"
        options = ["--username", "inbox", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *options], check=True, stdout=subprocess.DEVNULL, **owner)
        self.url = f"postgres://inbox@127.0.0.1:{port}/postgres"
        command = [str(initdb.with_name("postgres")), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        self.process = Process(command, log, self._is_up, **owner)
        self.process.fatal_signal = signal.SIGQUIT  # ends every backend with no checkpoint, so a start must recover
        self.callback(self.process.kill)

    @staticmethod
    def initdb() -> Path | str | None:
        return max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))

    def _is_up(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Installation(ExitStack):
    def __init__(self, folder: Path, receiver_host: str) -> None:
        super().__init__()
        self.folder = folder
        ours = ("INBOX_", "DATABASE_URL", "CELERY_", "EMAIL_URL", "DJANGO_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"INBOX_DATA_DIR": str(folder / "data"), "INBOX_EGRESS_ALLOW": receiver_host}
        self.urls: list[str] = []
        self.victims: dict[str, Process] = {}
        self.outages: dict[str, Callable[[], object]] = {}

    def start_embedded(self) -> None:
        self._fill()
        self._serve("server")

    def start_scaled_out(self) -> None:
        postgres, port = self.enter_context(Postgres(self.folder / "postgres.log")), free_port()
        postgres.process.start()
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(self.folder)]
        self._start("redis", ["redis-server", *options])
        self.env |= {"DATABASE_URL": postgres.url, "CELERY_BROKER_URL": f"redis://127.0.0.1:{port}/0"}
        self.outages = {
            "database restarts": postgres.process.crash,
            "brokers emptied": self.enter_context(redis.Redis("127.0.0.1", port)).flushall,
        }
        self._fill()
        for server, queue, threads in (("server-1", "quick", "2"), ("server-2", "slow", "12")):
            self._serve(server)
            worker = ["worker", "--pool", "threads", "--concurrency", threads, "--queues", f"inbox.{queue}"]
            self.victims[queue] = self._celery(queue, *worker, "-n", queue)
        self.victims["beat"] = self._celery("beat", "beat")

    def _fill(self) -> None:
        people = [f"approver{number}@example.com" for number in range(APPROVERS)]
        rows = "".join(f"{email},Approver,soak,\n" for email in people)
        (self.folder / "people.csv").write_text("email,name,groups,roles\n" + rows)
        steps = f"""from django.core.management import call_command as run
run("import_people", {str(self.folder / "people.csv")!r})
run("load_workflows", {str(ROOT / "soak")!r})
run("create_key", "service:soak", "--scope", "runs:create", "--scope", "runs:read", "--scope", "webhooks:manage")
for person in {people}: run("create_key", person)"""
        done = self.manage("shell", "-v0", "-c", steps)
        if done.returncode:
            raise RuntimeError(done.stderr)
        self.client_key, *self.approver_keys = done.stdout.split()[-1 - APPROVERS :]

    def _serve(self, name: str) -> None:
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        self.env.setdefault("INBOX_BASE_URL", url)

        def is_up() -> bool:
            try:
                return urllib3.request("GET", f"{url}/healthz", retries=False, timeout=30).status == 200
            except urllib3.exceptions.HTTPError:
                return False

        self.urls.append(url)
        self.victims[name] = self._start(name, [*MANAGE, "serve", "--port", str(port)], is_up)

    def _celery(self, name: str, *args: str) -> Process:
        pid_file, earlier = self.folder / f"{name}.pid", {""}

        def is_up() -> bool:
            """Celery writes the file once it has loaded."""
            with suppress(FileNotFoundError):
                if (pid := pid_file.read_text()) not in earlier:
                    earlier.add(pid)
                    return True
            return False

        return self._start(name, [*CELERY, *args, "--pidfile", str(pid_file)], is_up)

    def _start(self, name: str, command: list[str], is_up: Callable[[], bool] = lambda: True) -> Process:
        process = Process(command, self.folder / f"{name}.log", is_up, env=self.env, cwd=ROOT)
        self.callback(process.kill)
        process.start()
        return process

    def manage(self, *args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*MANAGE, *args], env=self.env, capture_output=True, text=True)

    def sql(self, statement: str) -> list[Any]:
        """Straight to the database, so that no check relies on the code that it checks."""
        url = self.env.get("DATABASE_URL")
        database: Any = psycopg.connect(url) if url else sqlite3.connect(self.folder / "data" / "inbox.sqlite3", 30)
        with closing(database), database:
            return database.execute(statement).fetchall()
