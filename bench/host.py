"""The servers under measurement, each on loopback with a throwaway data folder."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from soak.installation import Postgres

HERE = Path(__file__).parent
APPROVERS = 5
PEOPLE = (
    "email,name,groups,roles\n"
    + "".join(f"approver{n}@example.com,Approver {n},bench,\n" for n in range(APPROVERS))
    + "few@example.com,Few,few,\nrequester@example.com,Requester,,\n"
)
MANAGE = [sys.executable, str(HERE.parent / "manage.py")]


def _manage(env: dict[str, str] | None, *args: str) -> str:
    return subprocess.check_output([*MANAGE, *args], env=env, text=True).strip()


@dataclass
class Host:
    port: int
    pid: int
    client_key: str = "unused"
    approver_key: str = "unused"
    env: dict[str, str] | None = None

    def manage(self, *args: str) -> str:
        return _manage(self.env, *args)

    def peak_megabytes(self) -> float | None:
        with suppress(OSError):
            return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        return None


@contextmanager
def listening(command: list[str], env: dict[str, str] | None = None) -> Iterator[Host]:
    """Runs `command` with a free port as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)], env=env, stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield Host(port, process.pid, env=env)
        finally:
            process.terminate()


@contextmanager
def ours(database: str = "sqlite") -> Iterator[Host]:
    with tempfile.TemporaryDirectory(prefix="inbox-bench-") as folder, ExitStack() as cluster:
        env = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "CELERY_BROKER_URL")}
        env["INBOX_DATA_DIR"] = folder
        if database == "postgresql":  # a cluster of its own, with the default settings and so with fsync on
            postgres = cluster.enter_context(Postgres(Path(folder) / "postgres.log"))
            postgres.process.start()
            env["DATABASE_URL"] = postgres.url
        run = partial(_manage, env)
        people = Path(folder) / "people.csv"
        people.write_text(PEOPLE)
        run("import_people", str(people))
        run("load_workflows", str(HERE / "workflows"))
        keys = run("create_key", "service:bench"), run("create_key", "approver0@example.com")
        with listening([*MANAGE, "serve", "--port"], env) as host:
            host.client_key, host.approver_key = keys
            yield host


@contextmanager
def twin(first: Host) -> Iterator[Host]:
    """A second server on the same store."""
    with listening([*MANAGE, "serve", "--port"], first.env) as second:
        yield replace(first, port=second.port, pid=second.pid)
