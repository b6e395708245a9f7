"""One process that serves pages and the API and runs jobs."""

import asyncio
import resource
import signal
from collections.abc import Callable
from contextlib import suppress

import uvloop
from granian.constants import HTTPModes, Interfaces
from granian.server.embed.asyncio import Server

from openwop_host.api.bridge import Bridge
from openwop_host.jobs.runner import Runner

MAX_CONNECTIONS = 10_000
GRACE_SECONDS = 10


def serve(host: str, port: int, on_ready: Callable[[], None]) -> None:
    """Returns after SIGINT or SIGTERM."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # some systems cap it lower than they say
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(2 * MAX_CONNECTIONS, abs(hard))), hard))
    runner = Runner()
    runner.start()
    try:
        uvloop.run(_serve(host, port, on_ready))
    finally:
        runner.stop()


async def _serve(host: str, port: int, on_ready: Callable[[], None]) -> None:
    bridge = Bridge()
    # Embedded, so that there is no worker process to outlive a killed parent and keep the port.
    server = Server(
        bridge,
        host,
        port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=1024,
        backpressure=MAX_CONNECTIONS,
        log_enabled=False,
    )
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stopping.set())
    await _until_listening(host, port, serving)
    if not serving.done():
        on_ready()
    await stopping.wait()
    bridge.watcher.stop()
    server.stop()
    with suppress(TimeoutError):
        await asyncio.wait_for(serving, GRACE_SECONDS)


async def _until_listening(host: str, port: int, serving: asyncio.Task[None]) -> None:
    while not serving.done():
        await asyncio.sleep(0.02)
        with suppress(OSError):
            _, writer = await asyncio.open_connection({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
            writer.close()
            return
