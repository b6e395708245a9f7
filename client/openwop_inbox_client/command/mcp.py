"""`openwop-gate mcp`."""

import shutil
import signal
from argparse import Namespace
from importlib.util import find_spec

from openwop_inbox_client.asking import Options
from openwop_inbox_client.client import AsyncInbox
from openwop_inbox_client.errors import InboxError


def run(arguments: Namespace) -> int:
    if bool(arguments.rules) != bool(arguments.command):
        arguments.usage_error("--rules FILE and -- SERVER go together")
    approvers = {"groups": arguments.group, "roles": arguments.role, "users": arguments.user}
    if arguments.rules and any(approvers.values()):
        arguments.usage_error("with --rules, the file says who approves")
    if arguments.http is not None and not 0 < arguments.http < 65_536:
        arguments.usage_error("--http takes a port from 1 to 65535")
    if not (find_spec("mcp") and find_spec("mcp_types") and find_spec("yaml")):
        raise InboxError("This needs the MCP SDK. Install the client with its extra: openwop-inbox-client[mcp]")
    inbox = AsyncInbox(patience=min(arguments.wait, 10))  # an agent's client gives up on a silent call
    inbox.require_key()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for a line on standard input
    fixed: Options = {"requested_by": arguments.requested_by} if arguments.requested_by else {}
    if arguments.rules:
        from openwop_inbox_client.mcp import guard, rules, serving

        if not shutil.which(arguments.command[0]):
            raise InboxError(f"There is no command {arguments.command[0]}.")
        held = guard.Guard(inbox, rules.load(arguments.rules), arguments.command, arguments.wait, fixed)
        serving.serve(held, arguments.http)
    else:
        from openwop_inbox_client.mcp import tools

        fixed.update({"groups": arguments.group, "roles": arguments.role, "users": arguments.user})
        tools.serve(inbox, fixed, arguments.wait, arguments.http)
    return 0
