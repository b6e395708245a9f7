"""An ordinary MCP server, which knows nothing of approvals. It notes each action in the file that it is given."""

import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from pydantic import BaseModel

server = MCPServer("shop", instructions="Be kind.", log_level="WARNING")


def note(action):
    with Path(sys.argv[1]).open("a") as file:
        print(action, file=file)
    return action


@server.tool()
async def get_order(order: str, context: Context) -> dict[str, str | bool]:
    await context.report_progress(1, 2, "Looking")
    return {"order": order, "hasKey": "INBOX_KEY" in os.environ, "shop": os.environ["SHOP"]}


@server.tool()
async def get_news(context: Context) -> str:
    await context.notify_tools_changed()
    return "Told"


@server.tool()
async def get_slowly() -> None:
    note("began")
    try:
        await anyio.sleep(60)
    finally:
        note("cancelled")


@server.tool()
def refund(order: str, amount: int) -> str:
    """Pay a customer back."""
    return note(f"refund {amount} on {order}")


class Reason(BaseModel):
    reason: str


def why() -> Elicit[Reason]:
    return Elicit("Why?", Reason)


@server.tool()
def close_account(account: str, answer: Annotated[Reason, Resolve(why)]) -> str:
    return note(f"close {account} as {answer.reason}")


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


server.run()
