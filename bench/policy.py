"""A policy's request of three steps, from create to receipt, with 20,000 people and a table of 5,000 rows."""

import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

from bench import round_trips
from bench.client import Client, run_path
from bench.host import Host

PEOPLE, ROWS, REQUESTER, CENTRE = 20_000, 5_000, 12_345, 4_321
POLICY = """
policy: bench-invoice
title: "Invoice {number} from {supplier}"
fields:
  supplier: {type: text}
  number: {type: text}
  total: {type: money, currency: EUR}
  costCentre: {type: choice, table: cost-centres}
unique: [supplier, number]
steps:
  - {name: Manager, by: manager, within: 3 working days}
  - {name: Budget, by: {field: costCentre, column: owner}}
  - {name: Finance, by: "group:bench", when: {total: {over: 10000}}}
"""


def _email(number: int) -> str:
    return f"person{number}@example.com"


def _fill(host: Host) -> None:
    people = (f"{_email(n)},Person {n},{_email(n // 10) if n else ''}\n" for n in range(PEOPLE))
    files = {
        "people.csv": "email,name,manager\n" + "".join(people),
        "table.csv": "code,name,owner\n" + "".join(f"C{n},Centre {n},{_email(n)}\n" for n in range(ROWS)),
        "policy.yaml": POLICY,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        host.manage("import_people", f"{folder}/people.csv")
        host.manage("load_table", "cost-centres", f"{folder}/table.csv")
        host.manage("load_workflows", f"{folder}/policy.yaml")


async def report(host: Host, rounds: int = 5, trips: int = 100) -> None:
    _fill(host)
    keys = [*(host.manage("create_key", _email(n)) for n in (REQUESTER // 10, CENTRE)), host.approver_key]
    inputs = {"supplier": "Example Ltd", "total": {"value": "12500.00", "currency": "EUR"}, "costCentre": f"C{CENTRE}"}
    numbers = count()

    async def one(client: Client) -> float:
        began = time.perf_counter()
        given = inputs | {"number": str(next(numbers)), "requestedBy": _email(REQUESTER)}
        run_id = (await client.call("/runs", {"workflowId": "bench-invoice", "inputs": given}))["runId"]
        for step, key in enumerate(keys, 1):
            path = f"{run_path(run_id)}/interrupts/step-{step}"
            await client.send(path, {"resumeValue": {"action": "accept"}}, f"Authorization: Bearer {key}")
        if not (await client.call(f"/api/requests/{run_id.rpartition('/')[2]}"))["receipt"]:
            raise RuntimeError("A request that was approved at every step has no receipt.")
        return (time.perf_counter() - began) * 1000

    times, ratios = [], []
    for _ in range(rounds):  # in turns, so that a busy moment falls on both
        client = await Client.connect(host)
        times.append(statistics.median([await one(client) for _ in range(trips)]))
        client.transport.close()
        ratios.append(times[-1] / (await round_trips.measure(host, 1, 4 * trips)).median_ms)
    spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
    print(
        f"A policy's request: {statistics.median(times):.1f} ms, {statistics.median(ratios):.1f} round trips ({spread})"
    )
