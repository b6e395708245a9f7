"""Tools with which an agent asks people. Nothing makes it ask: for that there is the guard."""

import functools
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ParamSpec

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from openwop_inbox_client import operations, waiting
from openwop_inbox_client.asking import Options
from openwop_inbox_client.client import AsyncInbox
from openwop_inbox_client.errors import InboxError, NotApproved, Pending
from openwop_inbox_client.mcp import serving
from openwop_inbox_client.models import Question, Request
from openwop_inbox_client.values import Json

P = ParamSpec("P")
SCOPE = "agent"
_INSTRUCTIONS = (
    "Ask people before you do something risky or hard to undo. Act only after use_approval has succeeded, and then on "
    "the data that it returns, because an approver may have edited yours."
)
Who = Annotated[list[str], Field(min_length=1, description="Who may decide: group:KEY, role:KEY or user:EMAIL.")]
Title = Annotated[str, Field(description="What you want to do, in one line.")]
Reason = Annotated[str, Field(description="Why, and whatever else they need to know.")]
Data = Annotated[Json | None, Field(description="The exact details that you will act on. Approvers can edit them.")]


class _Asked(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


def _stop_to_answer(question: Question) -> None:
    raise _Asked(question)


class Tools:
    def __init__(self, inbox: AsyncInbox, fixed: Options, wait: float) -> None:
        self.inbox, self.fixed, self.wait = inbox, fixed, wait

    async def ask_for_approval(self, title: Title, description: Reason = "", data: Data = None) -> Json:
        """Ask people to approve something that you want to do, and wait a little for their decision."""
        return await self._ask_for_approval(self.fixed, title, description, data)

    async def ask_whom_for_approval(self, title: Title, who: Who, description: Reason = "", data: Data = None) -> Json:
        return await self._ask_for_approval(self._naming(who), title, description, data)

    async def ask_a_person(self, question: str) -> Json:
        """Ask a person a question that you cannot answer yourself, and wait a little for the answer."""
        return await self._wait(await self.inbox.ask_question(question, scope=SCOPE, **self.fixed))

    async def ask_whom(self, question: str, who: Who) -> Json:
        return await self._wait(await self.inbox.ask_question(question, scope=SCOPE, **self._naming(who)))

    async def wait_for_answer(self, id: str) -> Json:
        """Go on waiting for an approval or a question whose status was pending."""
        return await self._wait(await self._own(id))

    async def reply_to_approver(self, id: str, text: str) -> Json:
        """Answer the question that an approver has asked about your request, and go on waiting."""
        request = await self._own(id)
        try:
            await self.inbox.wait(request, timeout=1, on_question=_stop_to_answer)
        except _Asked as asked:
            await self.inbox.answer(asked.question.approval_id, text)
            return await self._wait(request)
        raise ToolError("No approver is waiting for an answer. Call wait_for_answer.")

    async def use_approval(self, id: str) -> Json:
        """Call this just before you act. It succeeds once, and returns the data that you must act on."""
        return {"id": id, "status": "go_ahead", "data": await self.inbox.redeem(await self._own(id))}

    async def withdraw(self, id: str) -> Json:
        """Take back a pending request that you no longer need."""
        return {"id": id, "status": (await self.inbox.withdraw(await self._own(id))).outcome}

    async def _ask_for_approval(self, chosen: Options, title: str, description: str, data: Json | None) -> Json:
        options: Options = {"description": description, "editable": True}
        options.update(chosen)
        return await self._wait(await self.inbox.ask(title, data=data, scope=SCOPE, takes_questions=True, **options))

    def _naming(self, who: list[str]) -> Options:
        refs: dict[str, list[str]] = {"group": [], "role": [], "user": []}
        for ref in who:
            if (kind := ref.partition(":")[0].lower()) not in refs:
                raise ToolError(f"{ref} must begin with group:, role: or user:")
            refs[kind].append(ref)
        return self.fixed | {"groups": refs["group"], "roles": refs["role"], "users": refs["user"]}

    async def _own(self, request_id: str) -> Request:
        """The key may have other work, whose approvals are not this agent's to read or use."""
        request = await self.inbox.get(request_id)
        if not (request.reference or "").startswith(f"{SCOPE}:"):
            raise ToolError("There is no such request.")
        return request

    async def _wait(self, request: Request) -> Json:
        named = {"id": request.id, "url": request.url}
        try:
            request = await self.inbox.wait(
                request, timeout=self.wait, on_question=_stop_to_answer, on_change=waiting.stop_if_sent_back
            )
            if request.workflow_id == operations.QUESTION:
                person, text = await self.inbox.answer_to(request)
                return named | {"status": "answered", "answer": text, "answeredBy": person.name}
            receipt = operations.usable_receipt(request)
        except _Asked as asked:
            told = f'{asked.question.author.name} asks: "{asked.question.text}" Answer with reply_to_approver.'
            return named | {"status": "question", "message": told}
        except Pending:
            return named | {"status": "pending", "message": "Nobody has decided yet. Call wait_for_answer later."}
        except NotApproved as error:
            return named | {"status": getattr(error, "outcome", "unusable"), "message": str(error)}
        told = "Call use_approval just before you act, unless you pass the receipt to a system that redeems it."
        facts = {"data": request.data, "edited": request.was_changed, "receipt": receipt}
        return named | {"status": "approved", "message": told, **facts}


def _telling_errors(tool: Callable[P, Awaitable[Json]]) -> Callable[P, Awaitable[Json]]:
    @functools.wraps(tool)
    async def told(*args: P.args, **kwargs: P.kwargs) -> Json:
        try:
            return await tool(*args, **kwargs)
        except InboxError as error:
            raise ToolError(str(error)) from None

    return told


def serve(inbox: AsyncInbox, fixed: Options, wait: float, port: int | None) -> None:
    tools, server = (
        Tools(inbox, fixed, wait),
        MCPServer("openwop-gate", instructions=_INSTRUCTIONS, log_level="WARNING"),
    )
    served: dict[str, Any] = {
        name: getattr(tools, name)
        for name in (
            "ask_for_approval",
            "ask_a_person",
            "wait_for_answer",
            "reply_to_approver",
            "use_approval",
            "withdraw",
        )
    }
    if not (fixed.get("groups") or fixed.get("roles") or fixed.get("users")):  # or else the agent has no say in it
        served |= {"ask_for_approval": tools.ask_whom_for_approval, "ask_a_person": tools.ask_whom}
    for name, tool in served.items():
        server.add_tool(_telling_errors(tool), name, description=getattr(tools, name).__doc__)
    if port:
        anyio.run(
            functools.partial(serving.serve_app, server.streamable_http_app(), serving.listen(port), lifespan="on")
        )
    else:
        server.run()
