"""`Inbox` and `AsyncInbox`: the same operations, performed with and without an event loop."""

import functools
import inspect
import ssl
import time
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio
import httpx

from openwop_inbox_client import asking, operations, waiting
from openwop_inbox_client.transport import Flow, Invoke, Session, Sleep

P = ParamSpec("P")
T = TypeVar("T")


@functools.cache
def _trust() -> ssl.SSLContext:
    """Loading it is what would make a client for each operation costly. With that, there is nothing to close."""
    return httpx.create_ssl_context()


def perform(flow: Flow[T]) -> T:
    with httpx.Client(verify=_trust()) as http:
        resume: Callable[[], Any] = flow.__next__
        while True:
            try:
                need = resume()
            except StopIteration as end:
                return end.value
            try:
                resume = functools.partial(flow.send, _provide(http, need))
            except Exception as error:
                resume = functools.partial(flow.throw, error)


def _provide(http: httpx.Client, need: httpx.Request | Sleep | Invoke) -> Any:
    if isinstance(need, httpx.Request):
        return http.send(need)
    if isinstance(need, Sleep):
        return time.sleep(need.seconds)
    if inspect.iscoroutine(result := need.callback(need.argument)):
        result.close()
        raise TypeError("An async callback needs AsyncInbox, or an async function under @gated.")
    return result


async def perform_async(flow: Flow[T]) -> T:
    async with httpx.AsyncClient(verify=_trust()) as http:
        resume: Callable[[], Any] = flow.__next__
        while True:
            try:
                need = resume()
            except StopIteration as end:
                return end.value
            try:
                resume = functools.partial(flow.send, await _provide_async(http, need))
            except Exception as error:
                resume = functools.partial(flow.throw, error)


async def _provide_async(http: httpx.AsyncClient, need: httpx.Request | Sleep | Invoke) -> Any:
    if isinstance(need, httpx.Request):
        return await http.send(need)
    if isinstance(need, Sleep):
        return await anyio.sleep(need.seconds)
    result = need.callback(need.argument)
    return await result if inspect.isawaitable(result) else result


def _blocking(operation: Callable[Concatenate[Session, P], Flow[T]]) -> Callable[Concatenate[Session, P], T]:
    @functools.wraps(operation)
    def method(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return perform(operation(session, *args, **kwargs))

    return method


def _awaitable(
    operation: Callable[Concatenate[Session, P], Flow[T]],
) -> Callable[Concatenate[Session, P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await perform_async(operation(session, *args, **kwargs))

    return method


class Inbox(Session):
    """It holds no connection between calls, so threads can share it."""

    ask = _blocking(asking.ask)
    ask_question = _blocking(asking.ask_question)
    wait = _blocking(waiting.wait)
    answer_to = _blocking(waiting.answer_to)
    get = _blocking(operations.get)
    find = _blocking(operations.find)
    answer = _blocking(operations.answer)
    redeem = _blocking(operations.redeem)
    redeem_receipt = _blocking(operations.redeem_receipt)
    withdraw = _blocking(operations.withdraw)
    revoke = _blocking(operations.revoke)
    keys = _blocking(operations.keys)


class AsyncInbox(Session):
    """`Inbox`, to be awaited."""

    ask = _awaitable(asking.ask)
    ask_question = _awaitable(asking.ask_question)
    wait = _awaitable(waiting.wait)
    answer_to = _awaitable(waiting.answer_to)
    get = _awaitable(operations.get)
    find = _awaitable(operations.find)
    answer = _awaitable(operations.answer)
    redeem = _awaitable(operations.redeem)
    redeem_receipt = _awaitable(operations.redeem_receipt)
    withdraw = _awaitable(operations.withdraw)
    revoke = _awaitable(operations.revoke)
    keys = _awaitable(operations.keys)
