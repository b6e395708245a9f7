"""Times pages, endpoints and commands in this process, on a small store and then on a large one.

It uses SQLite, or the empty database in DATABASE_URL. A store that is kept with --keep is not built again.
"""

import argparse
import io
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import django
from django.core.cache import cache
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from bench.host import HERE, PEOPLE
from bench.inbox import FEW, invoice, shares

SMALL, LARGE, STAFF = 100, 100_000, 20_000
_NARROWED = ["", "&q=absent", "&sort=amount", "&sort=oldest", "&outcome=open", "&outcome=rejected", "&min=9999"]
_NARROWED += ["&to=2001-01-01", "&workflow=noop", "&outcome=open&sort=amount"]
# Who asks, and for what. Those in capitals use a key.
READS = {
    "approver1": "/inbox/ /inbox/live/ /inbox/{gate}/ /inbox/?q=paper /inbox/?q=absent /inbox/?sort=amount "
    "/inbox/?sort=newest /inbox/?sort=oldest /inbox/?min=9999 /inbox/?requester=few /inbox/?due=24 "
    "/inbox/?view=snoozed /inbox/settings/ /inbox/new/",
    "few": "/inbox/ /inbox/?view=info /inbox/?q=absent /inbox/export/ /inbox/{wide}/",
    "approver0": "/inbox/?view=others /inbox/?view=others&min=1 "
    + " ".join(f"/inbox/?view=decided{narrowed}" for narrowed in _NARROWED),
    "requester": " ".join(f"/inbox/?view=mine{narrowed}" for narrowed in _NARROWED),
    "admin": "/inbox/audit/ /inbox/audit/?q=absent /inbox/{gate}/record/ /admin/ "
    "/admin/runs/gate/?state=overdue /admin/runs/run/?status=waiting-approval /admin/identity/group/{staff}/delete/ "
    "/admin/identity/person/reach/?refs=group:staff /inbox/names/?kind=user&q=staff "
    "/admin/runs/gate/ "
    "/admin/runs/gate/?state=open /admin/runs/gate/?state=stuck /admin/runs/gate/?q=absent "
    "/admin/runs/gate/{gate}/change/ /admin/runs/run/ /admin/runs/run/?status=failed /admin/runs/run/?q=absent "
    "/admin/runs/run/{run}/change/ /admin/runs/workflow/ /admin/jobs/job/ /admin/identity/person/ "
    "/admin/identity/person/?q=staff77 /admin/identity/group/ /admin/identity/group/{staff}/change/ "
    "/admin/identity/group/{staff}/change/?q=staff77 /admin/identity/person/?holding=group:staff "
    "/admin/identity/person/{approver}/change/ /admin/identity/person/{approver}/deactivate/ "
    "/admin/runs/gate/?approver=approver1@example.com /admin/runs/gate/?approver=few@example.com "
    "/admin/runs/run/?q=paper /admin/runs/run/?q=noop "
    "/admin/runs/run/?calls=failing /admin/identity/role/ /admin/identity/apikey/",
    "auditor": "/inbox/register/ /inbox/register/?q=absent /inbox/register/?q=paper /inbox/register/?outcome=rejected "
    "/inbox/register/?approver=approver0@example.com /inbox/register/?group=group:few /inbox/register/?least=9999 "
    "/inbox/register/?exception=any /inbox/register/?as_of=2999-01-01 /inbox/reports/ /inbox/reports/step/ "
    "/inbox/reports/group/ /inbox/reports/month/ /inbox/reports/month/?least=1&approver=approver0@example.com "
    "/inbox/register/?group=group:bench&least=1 /inbox/register/?requester=requester /inbox/audit/?q=paper "
    "/inbox/audit/?q=rare+accept /inbox/audit/?person=approver0 /inbox/audit/?person=few /inbox/audit/?kind=keys "
    "/inbox/audit/?kind=settings /inbox/audit/?until=2001-01-01",
    "APPROVER": "/api/approvals /api/approvals/{gate}",
    "SERVICE": "/api/requests /api/requests/{run} /runs /runs?status=failed /runs?workflowId=bench-noop "
    "/runs?status=waiting-approval /api/requests?outcome=pending /api/requests?outcome=rejected "
    "/runs/{path_id} /runs/{path_id}/events/poll /api/runs/{path_id}/approvals /healthz",
}


class Timing(NamedTuple):
    ms: float
    cpu_ms: float
    queries: int

    def __str__(self) -> str:
        return f"{self.ms:8.1f} {self.cpu_ms:8.1f} {self.queries:7}"


def cpu_clock() -> Callable[[], float]:
    """Seconds of CPU used by this process and, if it runs on this Linux machine, by its PostgreSQL backend."""
    if connection.vendor == "postgresql" and connection.connection.info.host in ("127.0.0.1", "localhost"):
        backend = Path(f"/proc/{connection.connection.info.backend_pid}")
        if backend.exists() and (backend / "comm").read_text().strip() == "postgres":
            return lambda: time.process_time() + int((backend / "schedstat").read_text().split()[0]) / 1e9
    return time.process_time


def measure(work: Callable[[], Any]) -> Timing:
    """Medians of 3 to 15 goes, after one that counts the queries. Work that takes seconds is done only once."""
    cpu_time = cpu_clock()

    def once() -> tuple[float, float]:
        cache.clear()
        clock, cpu = time.perf_counter(), cpu_time()
        work()
        return (time.perf_counter() - clock) * 1000, (cpu_time() - cpu) * 1000

    with CaptureQueriesContext(connection) as captured:
        first = once()
    queries = len(captured)  # before the next request empties the log
    goes = [first] if first[1] > 1000 else [once() for _ in range(3)]
    while len(goes) < 15 and sum(cpu for _, cpu in goes) < 100:
        goes.append(once())
    return Timing(statistics.median(ms for ms, _ in goes), statistics.median(cpu for _, cpu in goes), queries)


def command(*args: str) -> str:
    call_command(*args, stdout=(output := io.StringIO()))
    return output.getvalue().strip()


def send(client: Client, path: str, body: Any = None) -> Any:
    response = client.get(path) if body is None else client.post(path, body, "application/json")
    content = response.getvalue()
    if response.status_code >= 300:
        raise RuntimeError(f"{path} answered {response.status_code}: {content[:300]!r}")
    return response


def _path_id(run: str) -> str:
    from openwop_host.runs import wire

    return wire.path_id(run)


class Store:
    """Models are imported late, once the environment has chosen the database."""

    def __init__(self, folder: Path) -> None:
        from identity import actions
        from identity.models import Account, Role

        command("migrate")
        self.is_new = not Account.objects.filter(email="few@example.com").exists()
        if self.is_new:
            actions.create_first_admin(email="admin@example.com", password=None)
            (folder / "people.csv").write_text(PEOPLE.replace("Few,few,", "Few,few|staff,"))
            command("import_people", str(folder / "people.csv"))
            command("load_workflows", str(HERE / "workflows"))
            auditor = actions.create_person(actor=None, email="auditor@example.com")
            actions.grant_role(actor=None, role=Role.objects.get(key="auditor"), holder=auditor)
        self.clients = {}
        for who, owner in (("SERVICE", "service:bench"), ("APPROVER", "approver0@example.com")):
            key = command("create_key", owner)
            self.clients[who] = Client(headers={"Host": "localhost", "Authorization": f"Bearer {key}"})
        for who in READS.keys() - self.clients.keys():
            self.clients[who] = Client(headers={"Host": "localhost"})
            self.clients[who].force_login(Account.objects.get(email=f"{who}@example.com"))

    def start(self, *, accepted: bool = False, **inputs: Any) -> str:
        body = {"workflowId": "approval", "inputs": invoice(**inputs)}
        run = send(self.clients["SERVICE"], "/runs", body).json()["runId"][-32:]
        if accepted:
            send(
                self.clients["APPROVER"],
                f"/runs/{_path_id(run)}/interrupts/gate",
                {"resumeValue": {"action": "accept"}},
            )
        return run

    def grow(self, runs: int, people: int) -> None:
        from bench import backlog
        from identity.audit import sealing
        from identity.models import Group
        from inbox.audit import lines

        originals = [self.start(), self.start(accepted=True, requiredApprovals=2), self.start(accepted=True)]
        backlog.add_people(people, Group.objects.get(key="staff").pk)
        backlog.multiply(shares(originals, runs), audited=True)
        sealing.seal_all()
        lines.catch_up()

    def work(self) -> dict[str, Callable[[], Any]]:
        from identity.models import Account, Group
        from openwop_host.runs.models import Gate

        run, wide = self.start(), self.start(approverGroupRefs=["group:staff"])
        gate, wide = (Gate.objects.get(root_id=root).pk for root in (run, wide))
        names = {
            "run": run,
            "path_id": _path_id(run),
            "gate": gate,
            "wide": wide,
            "approver": Account.objects.get(email="approver1@example.com").pk,
            "staff": Group.objects.get(key="staff").pk,
        }
        reads = {
            f"{who} {path}": partial(send, self.clients[who], path.format(**names))
            for who, paths in READS.items()
            for path in paths.split()
        }
        return reads | {
            "Create a run and accept it": partial(self.start, accepted=True),
            "manage.py load_workflows": partial(command, "load_workflows", str(HERE / "workflows")),
            "manage.py create_key": partial(command, "create_key", "service:bench"),
            "manage.py verify_audit": partial(command, "verify_audit"),
        }

    def survey(self, only: str) -> Iterator[tuple[str, Timing]]:
        return ((name, measure(work)) for name, work in self.work().items() if re.search(only, name))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.survey", description=__doc__)
    parser.add_argument(
        "--keep", metavar="FOLDER", help="the data folder; a later survey measures only the large store"
    )
    parser.add_argument("--only", metavar="PATTERN", default="", help="a regular expression for the lines to measure")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = args.keep or stack.enter_context(tempfile.TemporaryDirectory(prefix="inbox-survey-"))
        os.environ.update(INBOX_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="openwop_host.settings")
        django.setup()
        store, small = Store(Path(folder)), {}
        if store.is_new:
            for _ in range(FEW):
                store.start(title="Rare", approverGroupRefs=["group:few"])
            store.grow(SMALL, 0)
            small = dict(store.survey(args.only))
            store.grow(LARGE - SMALL, STAFF)
        print(f"{connection.vendor:52}{'small: ms':>9}   CPU ms queries {'large: ms':>10}   CPU ms queries")
        for name, large in store.survey(args.only):
            print(f"{name:52} {small.get(name, '')!s:25}   {large}", flush=True)


if __name__ == "__main__":
    main()
