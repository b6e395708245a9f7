"""Words go to standard error, and `--json` to standard output."""

import logging
import re
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from openwop_inbox_client import errors, values
from openwop_inbox_client.codes import Exit

_BY_ERROR: list[tuple[type[Exception], Exit]] = [
    (errors.Pending, Exit.PENDING),
    (errors.AlreadyUsed, Exit.ALREADY_USED),
    (errors.Unusable, Exit.UNUSABLE),
    (errors.BadReceipt, Exit.NOT_COVERED),
]


def say(text: str) -> None:
    """On one line, since an approver's words must not steer a terminal, or pass for a command to a CI runner."""
    line = "".join(character if character.isprintable() else " " for character in text)
    print(re.sub(r"##(?=\w*\[)", "# #", line), file=sys.stderr, flush=True)


def finish(arguments: Namespace, code: int, message: str, **facts: Any) -> int:
    say(message)
    if arguments.json:
        result = Exit(code).name.lower() if code in list(Exit) else "interrupted"
        line = values.encode({"result": result, "exitCode": int(code), "message": message, **facts})
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.flush()
    return int(code)


def code_of(error: Exception) -> Exit:
    if isinstance(error, errors.Refused):
        return Exit.__members__.get(error.outcome.upper(), Exit.FAILED)
    return next((code for kind, code in _BY_ERROR if isinstance(error, kind)), Exit.ERROR)


def read_json(path: Path) -> Any:
    try:
        return values.decode_as_written(path.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise errors.InboxError(f"{path} is not JSON in UTF-8: {error}") from None


def run(subcommand: Callable[[Namespace], int], arguments: Namespace) -> int:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    try:
        return subcommand(arguments)
    except (errors.InboxError, OSError) as error:
        return finish(arguments, code_of(error), str(error))
    except KeyboardInterrupt:
        return finish(arguments, 128 + signal.SIGINT, "Interrupted.")
