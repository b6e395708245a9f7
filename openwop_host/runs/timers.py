"""Each waiting run has one job, due at its next deadline, delay or retry."""

from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs.tree import drive


def wake(payload: Json) -> None:
    with drive(payload["runId"]) as tree:
        run = tree.load(payload["runId"])  # loading acts on all that is due
        if run.timer and not run.machine.events:  # this server's clock is behind the one that claimed the job
            outbox.schedule("timer", run.row.id, payload, due_at=run.timer)
