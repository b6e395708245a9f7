"""One process that serves pages and the API and runs jobs, unless Celery does."""

import ctypes
import gc
import logging
import os
import platform
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

import uvicorn
import uvloop
from django.conf import settings
from django.db import connections

from openwop_host.jobs.runner import Runner
from openwop_host.server.bridge import Bridge
from openwop_host.server.connections import Protocol

if TYPE_CHECKING:
    from openwop_host.celery import Waker

OPEN_FILES = 20_000  # each waiting client holds one
# A request gives up the interpreter at each query. Beside a busy thread it would wait 5 ms to get it back each time.
SWITCH_SECONDS = 0.0005
# Left alone, glibc raises this as large blocks are freed, and each thread then keeps a big batch's buffers for good.
M_MMAP_THRESHOLD, OWN_MAPPING_BYTES = -3, 512 * 1024
UNUSED_BY_REST_FRAMEWORK = {"django.contrib.postgres.fields", "markdown", "requests"}

logger = logging.getLogger(__name__)


def load_rest_framework() -> None:
    """It imports each optional package that it finds, for features that we do not use. These take 14 MB."""
    hidden = dict.fromkeys(UNUSED_BY_REST_FRAMEWORK - sys.modules.keys())
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        import_module("rest_framework.compat")
    finally:
        for name in hidden:
            del sys.modules[name]


def _runner() -> "Runner | Waker":
    if not settings.CELERY_BROKER_URL:
        return Runner()
    from openwop_host.celery import Waker  # only here, since Celery takes much memory

    return Waker()


def _give_up() -> None:
    logger.warning("Stopping with jobs in hand. They run again when their leases end.")
    os._exit(0)  # an ordinary exit would wait for their threads


class _Server(uvicorn.Server):
    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._bridge, self._runner, self._on_ready = Bridge(), _runner(), on_ready
        config = uvicorn.Config(
            self._bridge,
            http=Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than a proxy's, so that it never reuses a connection as we close it
            timeout_graceful_shutdown=settings.INBOX_STOP_SECONDS // 2,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # all that is loaded by now lasts, so the collector need not look at it again
        self._runner.start()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        deadline = threading.Timer(settings.INBOX_STOP_SECONDS, _give_up)
        deadline.daemon = True
        deadline.start()
        self._bridge.watcher.stop()
        await super().shutdown(sockets)
        self._runner.stop()


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Runs until SIGINT or SIGTERM, and then lets the requests and jobs in hand finish."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # the system allows no more
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES)

    connections.close_all()

    async def main() -> None:
        await _Server(on_ready).serve([listener])

    # Once it has stopped, uvicorn raises the signal again, and by default that would end us with a failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvloop.run(main())
