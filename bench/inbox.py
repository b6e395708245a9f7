"""The pages, with a small backlog and a large one, and how soon a decision reaches another open inbox."""

import asyncio
import json
import statistics
import time
from typing import Any

from bench.client import Client
from bench.fan_out import in_units
from bench.host import Host

SIZES = (100, 100_000)
FEW = 50


def invoice(**more: Any) -> dict[str, Any]:
    return {
        "title": "Pay an invoice",
        "amount": {"value": "1250.50", "currency": "EUR"},
        "artifactData": {"supplier": "Example Ltd", "lines": [{"item": "Paper", "total": 1250.5}]},
        "approverGroupRefs": ["group:bench"],
        "audience": {"groups": ["group:few"]},
        "requestedBy": "requester@example.com",
        "timeoutMs": 7 * 86_400_000,
    } | more


class Browser:
    def __init__(self, client: Client, email: str) -> None:
        self.client, self._cookie = client, f"Cookie: sessionid={in_server(client.host, 'session', email)}"

    async def get(self, path: str) -> bytes:
        status, content = await self.client.send(f"/inbox/{path}", None, self._cookie)
        if status != 200:
            raise RuntimeError(f"{path} answered {status}.")
        return content

    async def median_ms(self, path: str, expected: bytes) -> float:
        seconds: list[float] = []
        while len(seconds) < 5 or (len(seconds) < 41 and sum(seconds) < 1):
            began = time.perf_counter()
            content = await self.get(path)
            seconds.append(time.perf_counter() - began)
            if expected not in content:
                raise RuntimeError(f"{path} does not show {expected!r}.")
        return statistics.median(seconds) * 1000


def in_server(host: Host, function: str, *args: object) -> str:
    return host.manage("shell", "-v0", "-c", f"from bench import backlog; backlog.{function}(*{args!r})")


async def _live_delay(client: Client, browser: Browser) -> float:
    """From sending a vote to the answer of another person's held poll."""
    seconds = []
    for _ in range(15):
        run = await client.create("approval", **invoice(timeoutMs=3_600_000))
        seen = json.loads(await browser.get("live/"))["list"]
        poll = asyncio.create_task(browser.get(f"live/?seen={seen}."))
        await asyncio.sleep(0.1)
        began = time.perf_counter()
        await asyncio.gather(client.accept(run), poll)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000


async def _originals(client: Client) -> list[str]:
    """The ids of three new runs: one that waits, one that has the first of two votes, and one that is finished."""
    runs = [await client.create("approval", **invoice(requiredApprovals=n)) for n in (1, 2, 1)]
    for run in runs[1:]:
        await client.accept(run)
    return [run.rpartition("~2F")[2] for run in runs]


def shares(originals: list[str], count: int) -> dict[str, int]:
    """How many copies of each make `count` open runs and as many finished ones."""
    return dict(zip(originals, (count // 2, count - count // 2, count), strict=True))


async def fill(host: Host, count: int = SIZES[-1]) -> None:
    """Adds `count` open runs and as many finished ones. Connect anew afterwards: idle connections get closed."""
    in_server(host, "multiply", shares(await _originals(await Client.connect(host)), count))


async def report(host: Host, unit: float | None) -> None:
    client = await Client.connect(host)
    originals = await _originals(client)
    for _ in range(FEW):
        await client.create("approval", **invoice(title="Rare", approverGroupRefs=["group:few"]))
    item = (await client.call("/api/approvals?limit=1", approver=True))["results"][0]["id"]
    stored = FEW + 2
    for size in SIZES:
        in_server(host, "multiply", shares(originals, size - stored))
        stored = size
        voter, everyone, few, requester = people = [
            Browser(client, f"{job}@example.com") for job in ("approver0", "approver1", "few", "requester")
        ]
        client = await Client.connect(host)  # the server has closed connections that were idle for so long
        for person in people:
            person.client = client
        print(f"{size:,} open gates, and about as many closed:")
        for name, browser, path, expected in [
            ("Waiting, can decide all", everyone, "", b"Pay an"),
            (f"Waiting, can decide {FEW}", few, "", b"Rare"),
            ("Waiting for others", voter, "?view=others", b"1 of 2"),
            ("For information", few, "?view=info", b"Pay an"),
            ("Decided", voter, "?view=decided", b"Approved"),
            ("My requests", requester, "?view=mine", b"Approved"),
            ("Item beside the list", everyone, f"{item}/", b"Example Ltd"),
            ("Search, many matches", everyone, "?q=paper", b"Pay an"),
            ("Search, no match", everyone, "?q=absent", b"Nothing matches"),
            ("Sorted by amount", everyone, "?sort=amount", b"Pay an"),
        ]:
            print(f"  {name:26} {in_units(await browser.median_ms(path, expected), unit)}")
        everyone.client = await Client.connect(host)
        print(f"  {'Live update':26} {in_units(await _live_delay(client, everyone), unit)}")
