"""Over HTTP, revision 2026-07-28 has no sessions. All its requests share one server, under ids of our own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types import METHOD_NOT_FOUND, Notification

from openwop_inbox_client.mcp import relay
from openwop_inbox_client.mcp.guard import Exchange, Guard
from openwop_inbox_client.values import Json

Context = ServerRequestContext[Any, Any]


class SharedServer:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._forwarded: dict[str, Context] = {}
        self._server: JSONRPCDispatcher[Any]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with relay.started(self.guard.command, self._server_asks, self._server_notifies) as self._server:
            yield

    async def __call__(self, ctx: Context, call_next: Any) -> Json | None:
        """As the middleware of an SDK server that has no handlers."""
        if ctx.request_id is None:
            return None
        exchange = Exchange(partial(self._forward, ctx), partial(relay.send_own, self._server), partial(_notify, ctx))
        return await self.guard.handle(ctx.method, dict(ctx.params or {}), exchange)

    async def _forward(self, ctx: Context, method: str, params: Json | None) -> Json:
        own_id, params = relay.own_id(), dict(params or {})
        if "progressToken" in params.get("_meta", ()):
            params["_meta"] = params["_meta"] | {"progressToken": own_id}
        self._forwarded[own_id] = ctx
        try:
            return _for_agent(ctx, await self._server.send_raw_request(method, params, {"request_id": own_id}))
        finally:
            del self._forwarded[own_id]

    async def _server_asks(self, context: DispatchContext[Any], method: str, params: relay.Params) -> Json:
        raise MCPError(METHOD_NOT_FOUND, "In this revision a server makes no requests")

    async def _server_notifies(self, context: DispatchContext[Any], method: str, params: relay.Params) -> None:
        sent = dict(params or {})
        if named := sent.get("progressToken") or (sent.get("_meta") or {}).get(SUBSCRIPTION_ID_META_KEY):
            owners = [self._forwarded[named]] if named in self._forwarded else []
        else:  # a log message does not say whose it is, and must not reach another client
            owners = [ctx for ctx in self._forwarded.values() if ctx.method != "subscriptions/listen"]
        if len(owners) == 1 and method != relay.CANCELLED:
            await _notify(owners[0], method, _for_agent(owners[0], sent))


def _for_agent(ctx: Context, message: Json) -> Json:
    if "progressToken" in message:
        message = message | {"progressToken": (ctx.params or {}).get("_meta", {}).get("progressToken")}
    if SUBSCRIPTION_ID_META_KEY in (message.get("_meta") or ()):
        message = message | {"_meta": message["_meta"] | {SUBSCRIPTION_ID_META_KEY: ctx.request_id}}
    return message


async def _notify(ctx: Context, method: str, params: Json | None) -> None:
    notification: Any = Notification[Any, str](method=method, params=params)
    await ctx.session.send_notification(notification, ctx.request_id)
