"""Holds a tool call until people approve it, and then forwards exactly what they approved."""

import json
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp import MCPError
from mcp_types import INVALID_PARAMS, PROTOCOL_VERSION_META_KEY

from openwop_inbox_client import operations, values, waiting
from openwop_inbox_client.asking import Options
from openwop_inbox_client.client import AsyncInbox
from openwop_inbox_client.errors import InboxError, NotApproved, Unusable
from openwop_inbox_client.mcp.rules import Rule, Rules
from openwop_inbox_client.models import Request
from openwop_inbox_client.values import Json

Send = Callable[[str, Json | None], Awaitable[Any]]
CALL = "tools/call"
META_KEY = "openwop-inbox/request"
# Anything else is dropped: a server that ignores the case of keys would take "Name" for the tool to run.
_MEMBERS = ("name", "arguments", "_meta", "task")
_OF_A_LATER_ROUND = ("requestState", "inputResponses")
_ROUND_SECONDS = 3600
_PAGES = 100


def is_call(method: str) -> bool:
    return method.strip().casefold() == CALL


@dataclass
class Exchange:
    """One request's ways to the server and back to the agent."""

    forward: Send
    send_own: Send  # a request of ours to the server
    notify: Send


@dataclass
class _Approved:
    """A call that is under way. Its server may ask the client for input, and be called again with the answers."""

    tool: str
    asked: str  # the fingerprint of the agent's arguments
    request: Request
    state: str | None = None  # the server's
    expires_at: float = 0


class Guard:
    def __init__(self, inbox: AsyncInbox, rules: Rules, command: list[str], wait: float, fixed: Options) -> None:
        self.inbox, self.rules, self.command, self.wait, self.fixed = inbox, rules, command, wait, fixed
        self._rounds: dict[str, _Approved] = {}  # by the one-time state that the agent was given

    async def handle(self, method: str, params: Json | None, exchange: Exchange) -> Json:
        if not is_call(method):
            return await exchange.forward(method, params)
        params = {name: value for name, value in (params or {}).items() if name in (*_MEMBERS, *_OF_A_LATER_ROUND)}
        tool, arguments = params.get("name"), params.get("arguments") or {}
        if not isinstance(tool, str) or not isinstance(arguments, dict):
            raise MCPError(INVALID_PARAMS, "tools/call takes a name, and an object of arguments")
        if not (rule := self.rules.rule_for(tool)):
            return await exchange.forward(CALL, params)
        if approved := self._later_round(params, tool, arguments):
            answers = {"requestState": approved.state, "inputResponses": params.get("inputResponses")}
            return await self._forward(approved, params, exchange, answers)
        try:
            request = await self._approval(rule, tool, arguments, params.get("_meta") or {}, exchange)
        except InboxError as error:
            return _not_run(params, error)
        return await self._forward(_Approved(tool, values.fingerprint(arguments), request), params, exchange, {})

    def _later_round(self, params: Json, tool: str, arguments: Json) -> _Approved | None:
        self._rounds = {state: each for state, each in self._rounds.items() if each.expires_at > time.monotonic()}
        approved = self._rounds.pop(str(params.get("requestState")), None)
        return (
            approved if approved and (approved.tool, approved.asked) == (tool, values.fingerprint(arguments)) else None
        )

    async def _approval(self, rule: Rule, tool: str, arguments: Json, meta: Json, exchange: Exchange) -> Request:
        """Returns a request that this call has redeemed."""
        began, beats = time.monotonic(), iter(range(1, 2**31))
        where = f" of {self.rules.name}" if self.rules.name else ""
        about = await _description(tool, meta, exchange)
        options: Options = {"description": f"An agent wants to call the tool {tool[:200]}{where}.\n\n{about}".strip()}
        options.update(rule.options() | rule.title_format(tool))
        options.update(self.fixed)
        # With a policy the arguments alone are the inputs, so the scope keeps two tools' approvals apart.
        scope = f"mcp:{values.fingerprint([self.command, tool])[:16]}"
        request = await self.inbox.ask(rule.title_of(tool, arguments), data=arguments, scope=scope, **options)

        async def report(request: Request) -> None:
            waiting.stop_if_sent_back(request)
            if request.is_pending and "progressToken" in meta:
                # Far below 1, since progress must rise and the server's own follows.
                progress = {"progress": next(beats) / 1e6, "message": f"Waiting for approval: {request.url}"}
                await exchange.notify("notifications/progress", {"progressToken": meta["progressToken"], **progress})

        request = await self.inbox.wait(request, timeout=self.wait - (time.monotonic() - began), on_change=report)
        operations.usable_receipt(request)
        if not _can_be_forwarded(request.data, arguments):
            raise Unusable(request, "was approved with data that cannot be the tool's arguments.")
        await self.inbox.redeem(request)
        return request

    async def _forward(self, approved: _Approved, params: Json, exchange: Exchange, answers: Json) -> Json:
        arguments = approved.request.data or {}
        sent = {name: params[name] for name in _MEMBERS if name in params} | {"arguments": arguments}
        result = await exchange.forward(CALL, sent | {name: each for name, each in answers.items() if each is not None})
        if result.get("resultType") == "input_required":
            approved.state, approved.expires_at = result.get("requestState"), time.monotonic() + _ROUND_SECONDS
            self._rounds[state := secrets.token_urlsafe(24)] = approved
            return result | {"requestState": state}
        if approved.request.was_changed and isinstance(result.get("content"), list):
            note = f"An approver edited the arguments. The tool ran with: {json.dumps(arguments, ensure_ascii=False)}"
            return result | {"content": [*result["content"], {"type": "text", "text": note}]}
        return result


def _can_be_forwarded(approved: Any, asked: Json) -> bool:
    """The SDK would send a number that no float holds as text."""
    try:
        json.dumps(approved)
    except TypeError:
        return False
    return isinstance(approved, dict) or (approved is None and not asked)


async def _description(tool: str, meta: Json, exchange: Exchange) -> str:
    """What the server says that the tool does, for the approver."""
    envelope = {name: value for name, value in meta.items() if name.startswith("io.modelcontextprotocol/")}
    params: Json = {"_meta": envelope} if PROTOCOL_VERSION_META_KEY in envelope else {}
    for _ in range(_PAGES):
        page = await exchange.send_own("tools/list", params)
        for listed in page.get("tools", ()):
            if listed.get("name") == tool:
                return str(listed.get("description") or "")[:2000]
        if not page.get("nextCursor"):
            break
        params |= {"cursor": page["nextCursor"]}
    return "The server does not list this tool."


def _not_run(params: Json, error: InboxError) -> Json:
    """An error result, even while it is pending: any other would have to meet the tool's output schema."""
    text = str(error) if isinstance(error, NotApproved) else f"The tool was not run: it needs approval. {error}"
    result: Json = {"content": [{"type": "text", "text": text}], "isError": True}
    if isinstance(error, NotApproved):
        request = error.request
        result["_meta"] = {META_KEY: {"id": request.id, "url": request.url, "outcome": request.outcome}}
    return result | ({"resultType": "complete"} if PROTOCOL_VERSION_META_KEY in (params.get("_meta") or {}) else {})
