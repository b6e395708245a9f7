"""`@gated`: a function that runs only with people's approval, and once for each."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterator
from string import Formatter
from typing import Any, ParamSpec, TypeVar, Unpack

from pydantic import ValidationError

from openwop_inbox_client import asking, operations, values, waiting
from openwop_inbox_client.arguments import Call, Signature
from openwop_inbox_client.asking import Options
from openwop_inbox_client.client import perform, perform_async
from openwop_inbox_client.errors import NotApproved, Unusable
from openwop_inbox_client.models import Request
from openwop_inbox_client.transport import Flow, Invoke, Session
from openwop_inbox_client.values import Json

P = ParamSpec("P")
T = TypeVar("T")


def gated(
    title: str | None = None,
    *,
    call_id: str | None = None,
    leave_out: Collection[str] = (),
    timeout: float | None = None,
    while_pending: Callable[[Json], Any] | None = None,
    on_question: waiting.OnQuestion | None = None,
    raise_as: Callable[[str], BaseException] | None = None,
    inbox: Session | None = None,
    **options: Unpack[Options],
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Ask with the call's arguments, wait, redeem the approval, and run the function with the approved arguments.

    `title`, `call_id` and `requested_by` are format strings over the parameters. `call_id` names a call, so that a
    replay of it raises `AlreadyUsed`. `leave_out` names the parameters that approvers neither see nor approve.
    `while_pending` is called in place of waiting, and may suspend the program. `raise_as` turns a `NotApproved` into
    the error that a framework shows to its model.
    """
    if callable(title):
        raise TypeError('@gated needs to know who approves, as in @gated(groups=["finance"])')
    asking.check_options(options)

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = Signature(function, [leave_out] if isinstance(leave_out, str) else leave_out)
        name = function.__qualname__.rpartition("<locals>.")[2]  # not its module, which is __main__ on some days

        def ask(session: Session, call: Call) -> Flow[Request]:
            named = call.bound.arguments
            chosen: Options = {"editable": True, "description": (inspect.getdoc(function) or "").partition("\n\n")[0]}
            chosen.update(asking.title_format(_title_parts(title or "", call)))
            chosen.update(options)
            if "requested_by" in options:
                chosen["requested_by"] = options["requested_by"].format_map(named)
            return asking.ask(
                session,
                (title.format_map(named) if title else name.replace("_", " ").capitalize())[:500],
                data=call.data,
                schema=call.schema,
                reference=None if call_id is None else _reference(name, call_id.format_map(named)),
                scope=name,
                takes_questions=on_question is not None,
                **chosen,
            )

        def approve(call: Call) -> Flow[None]:
            session = inbox or Session()
            request = yield from ask(session, call)
            while while_pending and request.is_pending and not request.is_sent_back:
                if on_question:
                    yield from waiting.wait(session, request, timeout=1, on_question=on_question)
                yield Invoke(while_pending, {"id": request.id, "url": request.url, "title": request.title})
                request = yield from operations.get(session, request)
            request = yield from waiting.wait(
                session, request, timeout=timeout, on_question=on_question, on_change=waiting.stop_if_sent_back
            )
            operations.usable_receipt(request)
            try:  # first, so that an edit which does not fit uses nothing up
                call.use({} if request.data is None else request.data)
            except ValidationError as error:
                faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
                raise Unusable(request, f"was approved with arguments that {name} does not take ({faults}).") from None
            yield from operations.redeem(session, request)

        def approve_or_tell(call: Call) -> Flow[None]:
            try:
                yield from approve(call)
            except NotApproved as error:
                if raise_as:
                    raise raise_as(str(error)) from error
                raise

        @functools.wraps(function)
        def blocking(*args: P.args, **kwargs: P.kwargs) -> T:
            perform(approve_or_tell(call := Call(signature, args, kwargs)))
            return function(*call.bound.args, **call.bound.kwargs)

        @functools.wraps(function)
        async def awaitable(*args: P.args, **kwargs: P.kwargs) -> Any:
            await perform_async(approve_or_tell(call := Call(signature, args, kwargs)))
            return await function(*call.bound.args, **call.bound.kwargs)  # type: ignore[misc]

        @functools.wraps(function)
        async def streaming(*args: P.args, **kwargs: P.kwargs) -> Any:
            await perform_async(approve_or_tell(call := Call(signature, args, kwargs)))
            async for item in function(*call.bound.args, **call.bound.kwargs):  # type: ignore[attr-defined]
                yield item

        if inspect.isasyncgenfunction(function):
            return streaming
        return awaitable if inspect.iscoroutinefunction(function) else blocking  # type: ignore[return-value]

    return decorate


def _title_parts(title: str, call: Call) -> Iterator[tuple[str, str]]:
    """A parameter that approvers do not see cannot be edited, so it is text."""
    for text, field, spec, conversion in Formatter().parse(title):
        path = re.sub(r"\[([^]]*)]", r".\1", field or "")
        if not field or path.partition(".")[0] in call.data:
            yield text, path
        else:
            placeholder = f"{{{field}{f'!{conversion}' if conversion else ''}:{spec}}}"
            yield text + placeholder.format_map(call.bound.arguments), ""


def _reference(name: str, call_id: str) -> str:
    if call_id.strip() in ("", "None"):
        raise ValueError(f"The call_id of {name} came out as {call_id!r}, which would name every call alike.")
    whole = f"{name}:{call_id}"
    return whole if len(whole) <= 200 else f"{whole[:150]}:{values.fingerprint(whole)}"
