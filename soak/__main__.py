"""Mixed work under crashes, and then a check that nothing was lost, repeated or done without its grant."""

import argparse
import itertools
import math
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from soak import checks
from soak.installation import Installation, wait_until
from soak.receiver import Receiver
from soak.work import CLIENTS, Clients

FORMS = {"embedded": Installation.start_embedded, "scaled-out": Installation.start_scaled_out}
KILLS_PER_OUTAGE = 5
LONG_RUNS, DOOMED = 5_000, 20  # a delivery takes over four minutes to become a dead letter, too long for a short soak
UNFINISHED = """SELECT (SELECT count(*) FROM runs_run WHERE status NOT IN ('completed', 'failed', 'cancelled')),
    (SELECT count(*) FROM webhooks_delivery WHERE state = 'pending')"""


def inflict(site: Installation, clients: Clients, runs: int, kills: int) -> Counter[str]:
    """Lets the work out in slices and strikes within each, so that every fault meets work in flight."""
    faults = []
    for number, victim in enumerate(itertools.islice(itertools.cycle(site.victims.values()), kills)):
        faults += list(site.outages.items()) if number % KILLS_PER_OUTAGE == 0 else []
        faults.append(("kills", victim.crash))
    size = math.ceil(runs / len(faults))
    for number, (name, strike) in enumerate(faults, 1):
        moment = max(clients.started, clients.allowed) + random.uniform(0.3, 0.8) * size
        clients.allowed = max(clients.started, clients.allowed) + size
        wait_until(lambda at=moment: clients.aborted or clients.started >= at, "work", 300, 0.005)  # type: ignore[misc]
        if clients.aborted:
            break
        strike()
        print(f"  {number}/{len(faults)} {name}, at {clients.started} runs", file=sys.stderr)
    clients.closing = True
    return Counter(name for name, _ in faults)


def soak(form: str, folder: Path, runs: int, kills: int, seconds: int) -> bool:
    began = time.monotonic()
    with Receiver() as receiver, Installation(folder, receiver.host) as site:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        site.callback(receiver.shutdown)
        FORMS[form](site)
        clients = Clients(site, receiver.host)
        clients.subscribe()
        if runs >= LONG_RUNS:
            clients.doom(DOOMED)
        with ThreadPoolExecutor(CLIENTS + 1) as threads:
            faults = threads.submit(inflict, site, clients, runs, kills)
            futures: list[Future[Any]] = [faults, *(threads.submit(clients.work) for _ in range(CLIENTS))]
            try:
                ended, going = wait(futures, seconds, FIRST_EXCEPTION)
            finally:
                clients.aborted = True
            for future in ended:
                future.result()
            if going:
                raise TimeoutError(f"The work took more than {seconds} s.")
        worked = time.monotonic()
        try:
            wait_until(lambda: site.sql(UNFINISHED) == [(0, 0)], "runs and deliveries to end", 300, 1)
        except TimeoutError as error:
            print(error)  # the checks say which
        settled = time.monotonic()
        seen = checks.gather(site, clients.told, receiver)
        verdicts = checks.verdicts(site, seen)
    figures = {
        "runs": len(seen.statuses),
        "votes": len(seen.votes),
        **faults.result(),
        **clients.counts,
        "races to redeem": len(seen.told.redemptions),
        "effects": len(seen.told.granted_at),
        "effect requests": len(seen.payments),
        "webhooks": len(set(seen.hooks)),
        "webhooks repeated": len(seen.hooks) - len(set(seen.hooks)),
        "dead letters": len(seen.dead_letters),
        "seconds of work": round(worked - began),
        "seconds to settle": round(settled - worked),
    }
    print(f"{form}: " + ", ".join(f"{count} {name}" for name, count in figures.items()))
    for name, fault in verdicts.items():
        print(f"  FAILED  {name}: {fault}" if fault else f"  ok      {name}")
    return not any(verdicts.values())


def main() -> None:
    parser = argparse.ArgumentParser("soak", description=__doc__)
    parser.add_argument("--form", choices=FORMS, help="default: one after the other")
    parser.add_argument("--runs", type=int, default=10_000, help="at least; a batch's children count")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=1_800, help="give up on a form's work after this long")
    options = parser.parse_args()
    if options.kills < 1 or options.runs < 20 * options.kills:
        parser.error("it takes at least one kill, and 20 runs for each")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that our processes are ended too
    for form in [options.form] if options.form else FORMS:
        folder = Path(tempfile.mkdtemp(prefix="inbox-soak-"))
        print(f"Logs are in {folder}, which is kept if the soak fails.", file=sys.stderr)
        if not soak(form, folder, options.runs, options.kills, options.seconds):
            sys.exit(1)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
