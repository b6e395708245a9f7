"""How soon one server tells a waiting client of a commit in another process: `python -m soak.delay`."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import urllib3

from soak.installation import Installation
from soak.work import APPROVAL

TIMES = 20
SIGN_IN = """from django.test import Client; from identity.models import Account
browser = Client(); browser.force_login(Account.objects.get(email="approver0@example.com"))
print(browser.cookies["sessionid"].value)"""


def _ask(site: Installation, server: str, **inputs: Any) -> str:
    body = {"workflowId": "approval", "inputs": APPROVAL | inputs}
    created = urllib3.request(
        "POST", f"{server}/runs", json=body, headers={"Authorization": f"Bearer {site.client_key}"}
    )
    return "/runs/" + created.json()["runId"].replace("/", "~2F")


def _inbox(site: Installation, writer: str, session: str) -> float:
    """From sending a create until the first server's held inbox has answered with the new row."""
    url, headers = f"{site.urls[0]}/inbox/live/", {"Cookie": f"sessionid={session}"}
    now = urllib3.request("GET", url, headers=headers).json()
    with ThreadPoolExecutor(1) as thread:
        held = thread.submit(urllib3.request, "GET", f"{url}?seen={now['list']}.", headers=headers, timeout=60)
        time.sleep(0.3)
        began = time.time()
        _ask(site, writer)
        if held.result().json()["count"] == now["count"]:
            raise RuntimeError("The inbox answered without the new row.")
        return time.time() - began


def _stream(site: Installation) -> float:
    """From the time on a worker's event until its stream has ended."""
    url = f"{site.urls[0]}{_ask(site, site.urls[0], timeoutMs=200)}/events"
    headers = {"Authorization": f"Bearer {site.client_key}"}
    urllib3.request("GET", url, headers=headers, timeout=60)
    ended = time.time()
    last = urllib3.request("GET", f"{url}/poll", headers=headers).json()["events"][-1]
    return ended - datetime.fromisoformat(last["timestamp"]).timestamp()


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="inbox-delay-") as folder, Installation(Path(folder), "") as site:
        site.start_scaled_out()
        session = site.manage("shell", "-v0", "-c", SIGN_IN).stdout.strip()
        for name, measure in {
            "inbox, create on the same server": lambda: _inbox(site, site.urls[0], session),
            "inbox, create on another server": lambda: _inbox(site, site.urls[1], session),
            "stream, timeout on a worker": lambda: _stream(site),
        }.items():
            ms = [measure() * 1000 for _ in range(TIMES)]
            print(f"{name:35} median {statistics.median(ms):4.0f} ms, worst {max(ms):4.0f} ms", flush=True)


if __name__ == "__main__":
    main()
