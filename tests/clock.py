"""Lets a test move the server's time forward, and run the jobs that a server would."""

import time
from types import SimpleNamespace

from openwop_host.jobs import outbox

# When these are due depends on how long the suite has run.
RECURRING = ("housekeeping:", "seal:", "recheck-", "index-register:")


def run_jobs(limit=10_000):
    """Run due jobs until none is left. Returns how many ran."""
    for ran in range(limit):
        jobs = [job for slow in (False, True) for job in outbox.upcoming(slow=slow, limit=len(RECURRING) + 1)]
        due = [key for key, due_at in jobs if due_at <= outbox.now_ms() and not key.startswith(RECURRING)]
        if not due:
            return ran
        outbox.run(due[0])
    return limit


class Clock:
    def __init__(self, monkeypatch):
        self._ahead_ms = 0
        monkeypatch.setattr(outbox, "time", SimpleNamespace(time_ns=lambda: time.time_ns() + self._ahead_ms * 10**6))

    def skip(self, ms):
        """Time passes while the timers are late."""
        self._ahead_ms += ms

    def wait(self, ms):
        self.skip(ms)
        run_jobs()
