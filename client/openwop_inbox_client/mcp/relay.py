"""Passes messages between an agent and a server that we have started, whichever revision the two agree on."""

import os
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from mcp import StdioServerParameters, stdio_client
from mcp.shared.dispatcher import CallOptions, DispatchContext, OnNotify, OnRequest
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from openwop_inbox_client.errors import InboxError
from openwop_inbox_client.mcp.guard import Exchange, Guard, is_call
from openwop_inbox_client.values import Json

# A dispatcher acts on this itself, and tells the other side when the request that it forwarded is abandoned.
CANCELLED = "notifications/cancelled"
Params = Mapping[str, Any] | None


class ServerEnded(InboxError):
    pass


@asynccontextmanager
async def started(
    command: list[str], on_request: OnRequest, on_notify: OnNotify
) -> AsyncIterator[JSONRPCDispatcher[Any]]:
    """The server gets our environment, but for the key, with which a tool could act as the guard."""
    environment = {name: value for name, value in os.environ.items() if name != "INBOX_KEY"}
    process = stdio_client(StdioServerParameters(command=command[0], args=command[1:], env=environment))
    async with process as streams, anyio.create_task_group() as tasks:
        server = JSONRPCDispatcher[Any](*streams)

        async def listen(task_status: Any) -> None:
            await server.run(on_request, on_notify, task_status=task_status)
            raise ServerEnded(f"The server {command[0]} has ended.")

        await tasks.start(listen)
        yield server
        tasks.cancel_scope.cancel()


def own_id() -> str:
    return f"gate-{secrets.token_hex(8)}"


async def send_own(server: JSONRPCDispatcher[Any], method: str, params: Json | None) -> Json:
    return await server.send_raw_request(method, params, {"request_id": own_id()})


async def relay(guard: Guard, read_stream: Any, write_stream: Any) -> None:
    """For one connection, with a server of its own, until either side ends."""
    agent = JSONRPCDispatcher[Any](read_stream, write_stream)
    forwarded: list[DispatchContext[Any]] = []

    def way_back() -> Any:
        """Over HTTP a client need not listen between its requests, so a message goes with one where it can."""
        return forwarded[0] if len(forwarded) == 1 else agent

    async def server_asks(context: DispatchContext[Any], method: str, params: Params) -> Json:
        return await way_back().send_raw_request(method, params, _same_id(context))

    async def server_notifies(context: DispatchContext[Any], method: str, params: Params) -> None:
        if method != CANCELLED:
            await way_back().notify(method, params)

    async with started(guard.command, server_asks, server_notifies) as server:

        async def agent_asks(context: DispatchContext[Any], method: str, params: Params) -> Json:
            async def forward(method: str, params: Json | None) -> Json:
                forwarded.append(context)
                try:
                    return await server.send_raw_request(method, params, _same_id(context))
                finally:
                    forwarded[:] = [other for other in forwarded if other is not context]

            exchange = Exchange(forward, partial(send_own, server), context.notify)
            return await guard.handle(method, None if params is None else dict(params), exchange)

        async def agent_notifies(context: DispatchContext[Any], method: str, params: Params) -> None:
            if method != CANCELLED and not is_call(method):  # a lenient server would run a call that has no id
                await server.notify(method, params)

        await agent.run(agent_asks, agent_notifies)


def _same_id(context: DispatchContext[Any]) -> CallOptions:
    """A subscription is known by the id of the request that opened it."""
    return {} if context.request_id is None else {"request_id": context.request_id}
