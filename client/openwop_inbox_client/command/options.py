"""The subcommands and their options."""

import argparse
import re
from pathlib import Path
from typing import Any

from openwop_inbox_client.codes import Exit

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_CODES = "Exit codes: " + ", ".join(f"{code} {code.name.lower().replace('_', ' ')}" for code in Exit) + "."


def seconds(text: str) -> float:
    if not (match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([smhd]?)", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90s, 30m, 8h or 2d")
    return float(match[1]) * _UNITS[match[2]]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _requirement(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"((?:group|grp|role|user):[^=\s]+)(?:=([1-9][0-9]{0,3}))?", text.strip(), re.I)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like group:on-call=2, role:cfo or user:EMAIL")
    return match[1], int(match[2] or 1)


def _text(text: str) -> str:
    """An unset variable in a script must not pass for an option that was left out."""
    if not text.strip():
        raise argparse.ArgumentTypeError("is empty")
    return text


def _add_approvers(parser: argparse.ArgumentParser) -> None:
    for kind, about in (("group", "its members"), ("role", "its holders"), ("user", "this person, by email,")):
        parser.add_argument(f"--{kind}", action="append", default=[], type=_text, help=f"{about} may decide")
    parser.add_argument("--requested-by", type=_text, metavar="PERSON", help="an email or alias; they cannot approve")


def _add_ask(subcommands: Any) -> None:
    parser = subcommands.add_parser(
        "ask",
        help="ask for an approval and wait; with a command, run it once if approved",
        usage="%(prog)s --title T (--group G | --role R | --user U | --workflow W) [options] [-- COMMAND...]",
        description="Run again, it finds its request again. Interrupted, it withdraws it. Options can be repeated.",
        epilog=f"{_CODES} Once COMMAND has started, the code is its own.",
    )
    add = parser.add_argument
    add("--title", type=_text, help="what is asked, in one line")
    add("--description", help="more about it")
    _add_approvers(parser)
    add("--workflow", type=_text, help="a stored workflow or policy, which says who decides")
    add("--approvals", type=int, metavar="N", help="how many people must approve")
    add("--input", action="append", default=[], type=_pair, metavar="K=V", help="an input of the workflow")
    add("--data", type=Path, metavar="FILE", help="a JSON object to approve")
    add("--file", action="append", default=[], type=Path, help="a file to approve, such as a plan or a diff")
    add("--file-input", action="append", default=[], type=_pair, metavar="K=FILE", help="a file for a policy's field")
    add("--allow-edits", action="store_true", help="approvers may edit the data; COMMAND must read $APPROVED_DATA")
    add("--reference", type=_text, help="your own name for this request, which can never be asked again")
    add("--scope", default="", help="such as a pipeline's id: equal requests of different scopes stay apart")
    add("--decide-within", type=seconds, metavar="TIME", help="it times out after this, such as 8h")
    add("--valid-for", type=seconds, metavar="TIME", help="how long the approval can be used (1d)")
    add("--wait", type=seconds, metavar="TIME", help="stop waiting after this, and leave it pending")
    add("--redeem", action="store_true", help="use the approval up, as is always done for a COMMAND")
    add("--receipt", type=Path, metavar="FILE", help="write the receipt here, for `verify`")
    add("--json", action="store_true", help="print the result as one line of JSON")
    parser.set_defaults(takes_command=True)


def _add_verify(subcommands: Any) -> None:
    parser = subcommands.add_parser(
        "verify",
        help="check a receipt where the action is carried out",
        description="With --jwks and without --redeem it makes no call, and cannot tell a used or revoked approval.",
        epilog=_CODES,
    )
    add = parser.add_argument
    add("receipt", metavar="RECEIPT", type=_text, help="the receipt, a file that holds it, or - for standard input")
    add("--workflow", required=True, type=_text, help="the one that you expect; the built-in one is `approval`")
    add("--file", action="append", default=[], type=Path, help="must be among the approved files")
    add("--data", type=Path, metavar="FILE", help="must equal the approved data")
    add("--require", action="append", default=[], type=_requirement, metavar="REF=N", help="such as group:on-call=2")
    add("--jwks", type=Path, metavar="FILE", help="saved from INBOX_URL/.well-known/jwks.json")
    add("--redeem", action="store_true", help="then use the approval up, which succeeds once")
    add("--json", action="store_true", help="print the result as one line of JSON")


def _add_verify_pack(subcommands: Any) -> None:
    parser = subcommands.add_parser(
        "verify-pack",
        help="check an evidence pack, with no server",
        description="Checks every file in it, each log entry's proof, and that votes, content and files match the log.",
        epilog=f"Exit codes: 0 verified, {Exit.NOT_COVERED} changed or not matching, {Exit.ERROR} error.",
    )
    add = parser.add_argument
    add("pack", metavar="PACK", type=Path, help="the zip")
    add("--key", action="append", default=[], type=_text, help="the server's checkpointPublicKey, or a file with it")
    add("--json", action="store_true", help="print the result as one line of JSON")


def _add_mcp(subcommands: Any) -> None:
    parser = subcommands.add_parser(
        "mcp",
        help="give an agent tools to ask people, or hold another MCP server's tools for approval",
        usage="%(prog)s [--group G | --role R | --user U] [options]\n"
        "       %(prog)s --rules FILE [options] -- SERVER...",
        description="Alone, it serves tools that ask people. Without approvers here, the agent names them.",
    )
    _add_approvers(parser)
    add = parser.add_argument
    add("--rules", type=Path, metavar="FILE", help="which of SERVER's tools are free, and who approves the rest")
    add("--http", type=int, metavar="PORT", help="serve http://127.0.0.1:PORT/mcp in place of standard input")
    add("--wait", type=seconds, default=45, metavar="TIME", help='how long a call waits before it says "pending" (45s)')
    parser.set_defaults(takes_command=True)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "openwop-gate",
        description="Ask people for approval, and check that they gave it. It reads INBOX_URL and INBOX_KEY.",
    )
    parser.set_defaults(takes_command=False, json=False)
    subcommands = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    for add in (_add_ask, _add_verify, _add_verify_pack, _add_mcp):
        add(subcommands)
    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:split])
    arguments.command, arguments.usage_error = words[split + 1 :], subcommands.choices[arguments.subcommand].error
    if "--" in words and not (arguments.takes_command and arguments.command):
        arguments.usage_error("a command must follow --" if arguments.takes_command else "it runs no command")
    return arguments
