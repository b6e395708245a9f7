"""`openwop-gate`. Describing it imports nothing but argparse, so that `--help` is quick.

To add a subcommand, describe it in `options` and give it a module here with a `run(arguments) -> int`.
"""

import sys
from collections.abc import Sequence
from importlib import import_module

from openwop_inbox_client.command import options


def main(argv: Sequence[str] | None = None) -> int:
    arguments = options.parse(list(sys.argv[1:] if argv is None else argv))
    from openwop_inbox_client.command import output

    module = import_module(f"{__name__}.{arguments.subcommand.replace('-', '_')}")
    return output.run(module.run, arguments)
