"""Jobs on Celery: `celery -A openwop_host.celery worker`, and one `beat`.

A message is only the key of a job row, so losing or repeating one does no harm.
"""

import logging
import os
import queue
import ssl
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from celery import Celery, Task, schedules, signals
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from kombu import Queue

from openwop_host import worker_start
from openwop_host.jobs import clock, outbox, sharing
from openwop_host.jobs.database import drop_if_stale

logger = logging.getLogger(__name__)

QUICK, SLOW = "inbox.quick", "inbox.slow"
LONGEST_QUEUE = 1_000
SWEEP_SECONDS = 1
JOBS_PER_SWEEP = 500
SLOW_JOBS_AT_A_TIME = 16
BROKER_TIMEOUT_SECONDS = 5

# Left to itself, kombu checks no certificate of Redis, and not the name in RabbitMQ's. None stands for the URL's host.
TLS = {"rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED}, "amqps": {"server_hostname": None}}


class Every(schedules.schedule):
    def is_due(self, last_run_at: datetime) -> Any:
        """Also once the clock has gone back, where Celery would wait until it had caught up."""
        if self.maybe_make_aware(last_run_at) > self.maybe_make_aware(self.now()):
            return schedules.schedstate(True, self.seconds)
        return super().is_due(last_run_at)


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "openwop_host.settings")
if not settings.CELERY_BROKER_URL:
    raise ImproperlyConfigured("Set CELERY_BROKER_URL, for the server and for Celery alike")

worker_start.prepare()
app = Celery("openwop_inbox", broker=settings.CELERY_BROKER_URL)
app.conf.update(
    task_queues=[Queue(name, routing_key=name) for name in (QUICK, SLOW)],
    broker_use_ssl=TLS.get(settings.CELERY_BROKER_URL.partition(":")[0], False),
    task_default_queue=QUICK,
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": BROKER_TIMEOUT_SECONDS, "socket_timeout": 30},
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    beat_scheduler="celery.beat:Scheduler",  # keeps no file
    beat_schedule={"sweep": {"task": "inbox.sweep", "schedule": Every(SWEEP_SECONDS)}},
    CELERY_DB_REUSE_MAX=10_000,  # by default each task connects anew, which costs more than most jobs do
)


class Droppable(Task):
    """Not sent while its queue is long, as it soon is when workers are down. A later sweep makes up for it."""

    def apply_async(self, args: Any = None, kwargs: Any = None, **options: Any) -> Any:  # type: ignore[override]
        pool: Any = app.pool  # of connections, which the type stubs mistake for producers
        with pool.acquire(block=True) as broker:
            try:
                broker.ensure_connection(max_retries=0)
                declared: Any = app.amqp.queues[options.get("queue", QUICK)](broker.default_channel).queue_declare()
                if declared.message_count >= LONGEST_QUEUE:
                    return None
                # Not on beat's producer, nor a pooled one: after a restart of RabbitMQ they never connect again.
                options["producer"] = app.amqp.Producer(broker, auto_declare=False)
                return super().apply_async(args, kwargs, **options)
            except Exception:
                broker.collect()  # so that the next use connects afresh
                raise


@app.task(name="inbox.run", base=Droppable)
def run(key: str) -> None:
    drop_if_stale(connection)
    try:
        if outbox.run(key) and outbox.is_slow(key):
            _send_next_up()  # to the place that is now free
    finally:
        if outbox.is_slow(key):
            connection.close()  # these threads are mostly idle, and there are many


@app.task(name="inbox.hand_out", base=Droppable)
def hand_out() -> None:
    """Stands for any number of new slow jobs. A message for each would put one caller's ahead of everyone's."""
    drop_if_stale(connection)
    try:
        _send_next_up()
        _send_due(slow=True, limit=SLOW_JOBS_AT_A_TIME)
    finally:
        connection.close()


@app.task(name="inbox.sweep", base=Droppable)
def sweep() -> None:
    """Finds timers that have come due, leases that ran out, and jobs whose message was lost."""
    drop_if_stale(connection)
    clock.mend()
    _send_next_up()
    for slow in (False, True):
        _send_due(slow=slow, limit=JOBS_PER_SWEEP)


def _send_next_up() -> None:
    _send_all(sharing.next_up(outbox.now_ms())[0])


def _send_due(*, slow: bool, limit: int) -> None:
    _send_all([key for key, _ in outbox.upcoming(slow=slow, until=outbox.now_ms(), limit=limit, outbound=False)])


def _send_all(keys: list[str]) -> None:
    for key in keys:
        if not _send(key):
            break


def _send(key: str) -> bool:
    return run.apply_async((key,), queue=SLOW if outbox.is_slow(key) else QUICK) is not None


class Waker:
    """Tells the workers of jobs that are due at once, from a thread, so that no request waits for the broker."""

    def __init__(self) -> None:
        self._keys: queue.Queue[str] = queue.Queue(LONGEST_QUEUE)
        self._slow_jobs_wait = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        outbox.listeners.append(self._notice)

    def stop(self) -> None:
        outbox.listeners.remove(self._notice)

    def _notice(self, key: str, due_at: int) -> None:
        if due_at > outbox.now_ms():
            return
        if outbox.is_slow(key):
            self._slow_jobs_wait.set()
        with suppress(queue.Full):
            self._keys.put_nowait(key)
        with self._starting:
            if not self._thread:  # not before now, because a thread would not survive a worker's fork
                self._thread = threading.Thread(target=self._publish, name="waker", daemon=True)
                self._thread.start()

    def _publish(self) -> None:
        while True:
            try:
                if not outbox.is_slow(key := self._keys.get()):
                    _send(key)
                elif self._slow_jobs_wait.is_set():
                    self._slow_jobs_wait.clear()
                    hand_out.apply_async(queue=SLOW)
            except Exception as error:
                logger.warning("Could not reach the broker, so jobs wait for a sweep: %s", type(error).__name__)
                time.sleep(BROKER_TIMEOUT_SECONDS)


@signals.worker_init.connect
def _wake_from_workers(**kwargs: Any) -> None:
    Waker().start()  # one job often leads to the next
    if connection.vendor == "postgresql":
        from openwop_host.server.relay import Sender  # only here, since psycopg is optional

        Sender().start()
