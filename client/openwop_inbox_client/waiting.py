"""Waiting for people, through restarts and network faults."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from openwop_inbox_client import operations
from openwop_inbox_client.errors import ApiError, Refused, Unreachable
from openwop_inbox_client.models import Member, Question, Request, Vote
from openwop_inbox_client.transport import Flow, Invoke, Session, call
from openwop_inbox_client.values import Json

OnQuestion = Callable[[Question], str | Awaitable[str | None] | None]
_HELD = 25  # seconds, which is less than proxies commonly allow a silent connection


def wait(
    session: Session,
    request: Request | str,
    *,
    timeout: float | None = None,
    on_question: OnQuestion | None = None,
    on_change: Callable[[Request], Any] | None = None,
) -> Flow[Request]:
    """The request once it is decided, or still pending after `timeout` seconds. No outage ends the wait.

    `on_question` returns the answer to an approver's question, or None to leave it to a person. `on_change` is given
    the request at the start, and whenever it has changed.
    """
    ends_at = math.inf if timeout is None else time.monotonic() + timeout
    current = (yield from operations.get(session, request)) if isinstance(request, str) else request
    reported, after = None, dict[str, int]()
    while True:
        if on_change and current != reported:
            yield Invoke(on_change, reported := current)
        if not current.is_pending or (left := ends_at - time.monotonic()) <= 0:
            return current
        held = math.ceil(min(_HELD, left))
        try:
            path, query = f"/api{operations.run_path(current)}/updates", {"after": after.get(current.run_id, 0)}
            news = yield from call(session, "GET", path, query=query | {"timeout": held}, held=held, patience=left)
            after[current.run_id] = news["after"]
            for item in news["approvals"] if on_question else ():
                yield from _answer(session, current, item, on_question, ends_at)
            query = {"wait": held if news["done"] else 0}  # a request that was sent back can outlive its run
            path, left = operations.request_path(current), ends_at - time.monotonic()
            reply = yield from call(session, "GET", path, query=query, held=held, patience=left)
        except Unreachable:
            return current
        current = operations.as_request(reply)


def _answer(session: Session, request: Request, item: Json, callback: OnQuestion | None, ends_at: float) -> Flow[None]:
    thread = item["messages"] if item["status"] == "pending" else []
    answered = max((index + 1 for index, message in enumerate(thread) if message["kind"] == "answer"), default=0)
    for message in thread[answered:]:
        author = msgspec.convert(message["author"], Member)
        question = Question(text=message["text"], author=author, request=request, approval_id=item["id"])
        if callback and (text := (yield Invoke(callback, question))):
            try:
                path, left = f"/api/approvals/{item['id']}/answers", ends_at - time.monotonic()
                yield from call(session, "POST", path, {"text": text}, patience=left)
            except ApiError as error:
                if error.status not in (409, 410):  # it was decided meanwhile
                    raise


def answer_to(session: Session, request: Request) -> Flow[tuple[Member, str]]:
    """Who answered an `ask_question`, and what they wrote. Raises `NotApproved` if nobody has."""
    page = yield from call(session, "GET", f"/api{operations.run_path(request)}/approvals")
    for item in page["results"]:
        for vote in msgspec.convert(item["votes"], list[Vote]):
            return vote.voter, vote.answers["answer"]
    operations.usable_receipt(request)
    raise Refused(request)


def stop_if_sent_back(request: Request) -> None:
    """An `on_change` for a program that would rather hear the approver's words than wait for a person's correction."""
    if request.is_sent_back:
        raise Refused(request)
