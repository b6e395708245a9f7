"""The guard's two transports."""

import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import uvicorn
from anyio.abc import TaskGroup
from mcp import stdio_server
from mcp.server import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import RequestBodyLimitMiddleware, StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from openwop_inbox_client.codes import Exit
from openwop_inbox_client.mcp.guard import Guard
from openwop_inbox_client.mcp.relay import ServerEnded, relay
from openwop_inbox_client.mcp.shared import SharedServer

logger = logging.getLogger(__name__)
_LOOPBACK = ["127.0.0.1:*", "localhost:*"]
# Without this, a page in the operator's browser could reach the port through a name that it controls.
_SECURITY = TransportSecuritySettings(allowed_hosts=_LOOPBACK, allowed_origins=[f"http://{host}" for host in _LOOPBACK])
_MAX_SESSIONS = 32  # each is a process
_IDLE_SECONDS = 1800
_MAX_BODY_BYTES = 4 * 2**20


def serve(guard: Guard, port: int | None) -> None:
    if port:
        with _ending_with_the_server(guard):
            anyio.run(_over_http, guard, listen(port))
    else:
        anyio.run(_over_stdio, guard)


@contextmanager
def _ending_with_the_server(guard: Guard) -> Iterator[None]:
    try:
        yield
    except* ServerEnded:
        logger.error("The server %s has ended.", guard.command[0])
        os._exit(Exit.ERROR)  # an orderly exit would wait for the SDK's thread, which is blocked on standard input


async def _over_stdio(guard: Guard) -> None:
    async with stdio_server() as streams:
        with _ending_with_the_server(guard):
            await relay(guard, *streams)


def listen(port: int) -> socket.socket:
    listener = socket.create_server(("127.0.0.1", port))
    logger.warning("Serving MCP at http://127.0.0.1:%s/mcp", port)
    return listener


async def serve_app(app: ASGIApp, listener: socket.socket, *, lifespan: Any) -> None:
    config = uvicorn.Config(app, log_level="warning", lifespan=lifespan, timeout_graceful_shutdown=2, ws="none")
    await uvicorn.Server(config).serve([listener])


async def _over_http(guard: Guard, listener: socket.socket) -> None:
    shared, front = SharedServer(guard), Server[Any]("openwop-gate")
    front.middleware.append(shared)
    stateless = StreamableHTTPSessionManager(front, security_settings=_SECURITY)
    async with shared.running(), stateless.run(), anyio.create_task_group() as tasks:
        sessions = RequestBodyLimitMiddleware(_Sessions(guard, tasks), _MAX_BODY_BYTES)

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            version = Request(scope).headers.get(MCP_PROTOCOL_VERSION_HEADER)
            handle: ASGIApp = sessions if version in (None, *HANDSHAKE_PROTOCOL_VERSIONS) else stateless.handle_request
            if scope["path"] != "/mcp":
                handle = PlainTextResponse("MCP is served at /mcp.", 404)
            await handle(scope, receive, send)

        await serve_app(app, listener, lifespan="off")
        tasks.cancel_scope.cancel()


class _Sessions:
    """The revisions with a handshake. A server on standard input has one session, so each gets a server of its own."""

    def __init__(self, guard: Guard, tasks: TaskGroup) -> None:
        self.guard, self.tasks = guard, tasks
        self._open: dict[str, StreamableHTTPServerTransport] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if session_id := request.headers.get(MCP_SESSION_ID_HEADER):
            known = self._open.get(session_id)
            await (known.handle_request if known else PlainTextResponse("No such session.", 404))(scope, receive, send)
        elif refusal := await TransportSecurityMiddleware(_SECURITY).validate_request(request, is_post=True):
            await refusal(scope, receive, send)
        elif len(self._open) >= _MAX_SESSIONS:
            await PlainTextResponse(f"{_MAX_SESSIONS} sessions are open already.", 503)(scope, receive, send)
        else:
            await self._begin(scope, receive, send)

    async def _begin(self, scope: Scope, receive: Receive, send: Send) -> None:
        session_id, statuses = secrets.token_hex(16), []
        transport = StreamableHTTPServerTransport(session_id, security_settings=_SECURITY, idle_timeout=_IDLE_SECONDS)
        self._open[session_id] = transport

        async def noting_status(message: Any) -> None:
            statuses.append(message.get("status"))
            await send(message)

        await self.tasks.start(self._run, session_id, transport)
        await transport.handle_request(scope, receive, noting_status)
        if 200 not in statuses:  # it was no handshake
            await transport.terminate()

    async def _run(self, session_id: str, transport: StreamableHTTPServerTransport, task_status: Any) -> None:
        try:
            async with transport.connect() as streams:
                task_status.started()
                with transport.idle_scope or anyio.CancelScope():
                    await relay(self.guard, *streams)
        except Exception as error:  # the other sessions go on
            logger.warning("A session has ended: %r", error)
        finally:
            del self._open[session_id]
            with anyio.CancelScope(shield=True):
                await transport.terminate()
