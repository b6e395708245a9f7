"""Clients that ask and vote, repeat each call with its idempotency key until it is answered, and note the answers."""

import random
import secrets
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import urllib3

from soak.installation import Installation

CLIENTS = 6
WEBHOOKS = 8
BATCH_SIZE = 10
RACERS = 3
PATIENCE_SECONDS = 180
APPROVAL = {"title": "Soak", "approverGroupRefs": ["soak"]}


@dataclass
class Told:
    """What clients were told, and what they expect to follow. Runs go by the last part of their id."""

    endings: dict[str, str] = field(default_factory=dict)  # the status that each run must reach
    votes: list[tuple[str, str, str]] = field(default_factory=list)  # run, voter and action
    needed: dict[str, int] = field(default_factory=dict)  # accepts, for each run that has a gate
    granted_at: dict[str, float] = field(default_factory=dict)  # by a payment's ticket: when its accept was first sent
    redemptions: dict[str, int] = field(default_factory=dict)  # how many of a run's racers were told to go ahead
    hooked: set[str] = field(default_factory=set)


class Clients:
    def __init__(self, site: Installation, receiver_host: str) -> None:
        self.site, self.receiver_url = site, f"http://{receiver_host}"
        self.told, self.counts = Told(), Counter[str]()
        self.started = self.allowed = 0  # runs
        self.closing = self.aborted = False
        self._lock = threading.Lock()
        self._http = urllib3.PoolManager(maxsize=CLIENTS * RACERS, retries=False, timeout=60)

    def subscribe(self) -> None:
        for number in range(WEBHOOKS):
            self._subscribe("/hook", f"hook-{number}")

    def _subscribe(self, path: str, tag: str) -> None:
        events = ["run.completed", "run.failed"]
        self._call("/webhooks", {"url": self.receiver_url + path, "events": events, "tags": [tag]})

    def doom(self, count: int) -> None:
        """Ends some runs whose webhook is always refused, so that its retries go on through the faults."""
        self._subscribe("/refuse", "doomed")
        for _ in range(count):
            self._decide(self._create("approval", APPROVAL, tags=["doomed"]), _action())

    def work(self) -> None:
        """Starts runs as far as `allowed` lets it, until `closing`."""
        kinds = [self._single, self._quorum, self._timeout, self._payment, self._batch, self._two_steps, self._race]
        while not self.aborted:
            [kind] = random.choices(kinds, [5, 2, 2, 3, 1, 2, 2])
            with self._lock:
                if has_room := self.started < self.allowed:
                    self.started += 1 + BATCH_SIZE * (kind == self._batch)
            if has_room:
                kind()
            elif self.closing:
                return
            else:
                time.sleep(0.01)

    def _single(self) -> None:
        self._decide(self._create("approval", APPROVAL), _action())

    def _quorum(self) -> None:
        run = self._create("approval", APPROVAL | {"requiredApprovals": 2})
        self._vote(run, 1, "accept")
        self._decide(run, _action(), needed=2)

    def _two_steps(self) -> None:
        """One approver goes for both steps at once. A colleague takes whichever they are refused."""
        run, steps = self._create("soak-two-steps", {}), ["first", "second"]
        with ThreadPoolExecutor(len(steps)) as threads:
            taken = list(threads.map(lambda step: self._vote(run, 0, "accept", step, "approved_another_step"), steps))
        for step in (step for step, was_taken in zip(steps, taken, strict=True) if not was_taken):
            self._vote(run, 1, "accept", step)
        self.told.endings[run], self.told.needed[run] = "completed", len(steps)

    def _timeout(self) -> None:
        run = self._create("approval", APPROVAL | {"timeoutMs": random.randint(1, 3_000)})
        self.told.endings[run], self.told.needed[run] = "failed", 1

    def _payment(self) -> None:
        ticket, action = secrets.token_hex(8), _action()
        run = self._create("soak-pay", {"payment": {"ticket": ticket}, "url": f"{self.receiver_url}/pay"})
        if action == "accept":
            self.told.granted_at[ticket] = time.monotonic()
        self._decide(run, action)

    def _race(self) -> None:
        data = {"ticket": secrets.token_hex(8)}
        run = self._create("approval", APPROVAL | {"artifactData": data})
        self._decide(run, "accept")
        body = {"receipt": self._call(f"/api/requests/{run}")["receipt"], "workflow": "approval", "artifactData": data}
        with ThreadPoolExecutor(RACERS) as racers:
            answers = racers.map(lambda _: self._call("/api/redemptions", body, "", "redeemed"), range(RACERS))
            self.told.redemptions[run] = sum(answer is not None for answer in answers)

    def _batch(self) -> None:
        run = self._create("approval-batch", {"items": [APPROVAL] * BATCH_SIZE}, tags=[])
        self.told.endings[run] = "completed"
        events = self._call(f"/runs/default~2F{run}/events/poll")["events"]
        for child in {event["payload"].get("childRunId") for event in events} - {None}:
            self._decide(child.rpartition("/")[2], _action())

    def _create(self, workflow_id: str, inputs: dict[str, Any], *, tags: list[str] | None = None) -> str:
        if tags is None:
            tags = [f"hook-{random.randrange(WEBHOOKS)}"] if random.random() < 0.25 else []
        run = self._call("/runs", {"workflowId": workflow_id, "inputs": inputs, "tags": tags})["runId"].split("/")[1]
        if tags:
            self.told.hooked.add(run)
        return run

    def _decide(self, run: str, action: str, needed: int = 1) -> None:
        self._vote(run, 0, action)
        self.told.endings[run], self.told.needed[run] = "completed" if action == "accept" else "failed", needed

    def _vote(self, run: str, approver: int, action: str, node: str = "gate", may_be_refused: str = "") -> bool:
        path, key = f"/runs/default~2F{run}/interrupts/{node}", self.site.approver_keys[approver]
        if counted := self._call(path, {"resumeValue": {"action": action}}, key, may_be_refused) is not None:
            self.told.votes.append((run, f"approver{approver}@example.com", action))
        return counted

    def _call(self, path: str, body: Any = None, key: str = "", may_be_refused: str = "") -> Any:
        """None if it was refused for the reason `may_be_refused`."""
        headers = {"Authorization": f"Bearer {key or self.site.client_key}", "Idempotency-Key": secrets.token_hex(16)}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self.aborted:
            url = random.choice(self.site.urls) + path
            try:
                reply = self._http.request("POST" if body else "GET", url, json=body, headers=headers)
            except urllib3.exceptions.NewConnectionError:
                pass
            except urllib3.exceptions.HTTPError:
                self._count("calls cut off")
            else:
                if reply.status < 300:
                    if "OpenWOP-Idempotent-Replay" in reply.headers:
                        self._count("answers replayed")
                    return reply.json()
                if reply.status < 500 and reply.json().get("details", {}).get("reason") == may_be_refused:
                    return None
                if reply.status != 503 or "Retry-After" not in reply.headers:
                    raise RuntimeError(f"{path} answered {reply.status}: {reply.data[:500]!r}")
                self._count("answers of 503")
            time.sleep(0.1)
        raise TimeoutError(f"{path} was never answered.")

    def _count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1


def _action() -> str:
    return "accept" if random.random() < 0.75 else "reject"
