"""`openwop-gate verify-pack`."""

import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from openwop_inbox_client import packs
from openwop_inbox_client.codes import Exit
from openwop_inbox_client.command import output
from openwop_inbox_client.errors import InboxError

MOST_SAID = 20


def run(arguments: Namespace) -> int:
    report = packs.verify(arguments.pack, [_key(given) for given in arguments.key])
    facts = asdict(report) | {"keyGiven": bool(arguments.key)}
    facts["createdAt"] = facts.pop("created_at")
    if report.problems:
        for problem in report.problems[:MOST_SAID]:
            output.say(problem)
        said = f"Do not rely on this pack. Problems: {len(report.problems):,}."
        return output.finish(arguments, Exit.NOT_COVERED, said, **facts)
    output.say(
        f"Requests: {report.requests:,}, of which past retention: {report.deleted:,}. Votes: {report.votes:,}. "
        f"Files: {report.files:,}. Signed entries: {report.entries:,}, of which redacted: {report.redacted:,}."
    )
    if arguments.key:
        said = f"Verified: it is as {report.issuer} made it at {report.created_at}."
    else:
        said = f"It agrees with the key inside it. That proves it only if the server's key is {report.key} (see --key)."
    return output.finish(arguments, Exit.APPROVED, said, **facts)


def _key(given: str) -> Ed25519PublicKey:
    try:
        return packs.read_key(Path(given).read_text("utf-8-sig") if os.path.isfile(given) else given)  # noqa: PTH113
    except ValueError:
        raise InboxError(f"--key {given} is neither an Ed25519 public key nor a file that holds one.") from None
