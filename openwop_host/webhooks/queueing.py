"""Turns new events into deliveries, in the transaction that stores them."""

import zlib

from identity import sql
from openwop_host.engine.state import load_outline
from openwop_host.engine.values import loads
from openwop_host.jobs import outbox
from openwop_host.runs import large_values, rows, tree
from openwop_host.runs.rows import RunRow
from openwop_host.webhooks import audience, policy

_INSERT = """INSERT INTO webhooks_delivery (subscription_id, run_id, sequence, type, lane, state, due_at)
    VALUES (%s, %s, %s, %s, %s, 'pending', 0) ON CONFLICT DO NOTHING"""


def queue(news: tree.News) -> None:
    if not (subscribers := audience.in_force()):
        return
    deliveries = []
    for subscriber in subscribers:
        types, tags = set(subscriber.events.split()), set(loads(subscriber.tags))
        for run, events in news:
            wanted = [(event.sequence, event.type) for event in events if event.type in types]
            if wanted and subscriber.may_see(run) and (not tags or tags & _tags_of(run)):
                lane = zlib.crc32(run.id.encode()) % policy.LANES  # a run keeps to one, and so to its order
                deliveries += [(subscriber.id, run.id, *event, lane) for event in wanted]
    if deliveries:
        sql.execute_many(_INSERT, deliveries)
        # A job of this tree's own, under its lock. Waking the lanes here would make trees wait for each other.
        outbox.schedule("webhook-news", news[0][0].root_id, {})


def _tags_of(run: RunRow) -> set[str]:
    loaded = run if run.state else rows.get_run(run.id) or run
    return set(load_outline(large_values.whole_bytes(loaded.state)).started.get("tags", ()))
