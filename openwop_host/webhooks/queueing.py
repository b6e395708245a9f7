"""Turns new events into deliveries, in the transaction that stores them."""

import zlib
from collections import Counter
from collections.abc import Iterator

from identity import sql
from openwop_host.engine.state import Event, load_outline
from openwop_host.engine.values import loads
from openwop_host.jobs import outbox
from openwop_host.runs import rows, tree
from openwop_host.runs.rows import RunRow
from openwop_host.webhooks import audience, policy

News = list[tuple[tree.LiveRun, list[Event]]]
_DISPATCHED = "node.dispatched"
_INSERT = """INSERT INTO webhooks_delivery (subscription_id, run_id, sequence, type, lane, state, due_at)
    VALUES (%s, %s, %s, %s, %s, 'pending', 0) ON CONFLICT DO NOTHING"""


def queue(news: News) -> None:
    if not (subscribers := audience.in_force()):
        return
    logged = [(run.row, [(event.sequence, event.type) for event in events]) for run, events in news]
    if any(_DISPATCHED in subscriber.events for subscriber in subscribers):
        logged = [*_dispatches(news), *logged]
    deliveries = []
    for subscriber in subscribers:
        types, tags = set(subscriber.events.split()), set(loads(subscriber.tags))
        for run, events in logged:
            wanted = [event for event in events if event[1] in types]
            if wanted and subscriber.may_see(run) and (not tags or tags & _tags_of(run)):
                lane = zlib.crc32(run.id.encode()) % policy.LANES  # a run keeps to one, and so to its order
                deliveries += [(subscriber.id, run.id, *event, lane) for event in wanted]
    if sql.execute_many(_INSERT, deliveries):
        # A job of this tree's own, under its lock. Waking the lanes here would make trees wait for each other.
        outbox.schedule("webhook-news", news[0][0].row.root_id, {})


def _tags_of(run: RunRow) -> set[str]:
    return set(load_outline(run.state).started.get("tags", ()))


def _dispatches(news: News) -> Iterator[tuple[RunRow, list[tuple[int, str]]]]:
    """A child's start may be logged on a parent that was never loaded, and so is missing from the news."""
    children = (run.row for run, _ in news if run.row.lineage and not run.stored)
    started = Counter(rows.dispatch_ids(row.lineage)[-1].rpartition("-")[0] for row in children)
    announced = Counter(run.row.id for run, events in news for event in events if event.type == _DISPATCHED)
    latest = "SELECT sequence, type FROM runs_event WHERE run_id = %s AND type = %s ORDER BY sequence DESC LIMIT %s"
    for parent_id in started - announced:
        if parent := rows.get_run(parent_id):
            yield parent, sql.fetch(latest, [parent_id, _DISPATCHED, started[parent_id]])[::-1]


tree.observers.append(queue)
