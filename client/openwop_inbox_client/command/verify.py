"""`openwop-gate verify`."""

import sys
from argparse import Namespace
from pathlib import Path

from openwop_inbox_client import receipts
from openwop_inbox_client.client import Inbox
from openwop_inbox_client.codes import Exit
from openwop_inbox_client.command import output
from openwop_inbox_client.errors import ApiError, BadReceipt, InboxError

_BY_REASON = {"redeemed": Exit.ALREADY_USED, "revoked": Exit.UNUSABLE, "expired": Exit.UNUSABLE}


def run(arguments: Namespace) -> int:
    receipt = _read(arguments.receipt)
    data = output.read_json(arguments.data) if arguments.data else None
    keys = output.read_json(arguments.jwks) if arguments.jwks else Inbox().keys()
    if not isinstance(keys, dict):
        raise InboxError(f"{arguments.jwks} is not a JSON Web Key Set.")
    if arguments.data and data is None:
        raise InboxError(f"{arguments.data} holds null, so there is nothing to check.")
    require = dict(sorted(arguments.require))  # of two counts for one ref, the larger
    claims = receipts.verify(receipt, keys, workflow=arguments.workflow, files=arguments.file, require=require)
    # Where a receipt has no digest, the server can still compare the data itself.
    if data is not None and ("dataDigest" in claims or receipts.has_several_contents(claims) or not arguments.redeem):
        receipts.check_data(claims, data)
    if arguments.redeem:
        if data is None and "dataDigest" in claims:
            raise BadReceipt("This approval is of data. To redeem it, give the data that you will act on in --data.")
        try:
            Inbox().redeem_receipt(receipt, workflow=arguments.workflow, data=data)
        except ApiError as error:
            if error.code != "run_state_conflict" and error.reason != "bad_signature":
                raise
            return output.finish(arguments, _BY_REASON.get(error.reason, Exit.NOT_COVERED), str(error), claims=claims)
    said = "Verified and redeemed" if arguments.redeem else "Verified"
    return output.finish(arguments, Exit.APPROVED, f"{said}: {claims['title']}", claims=claims)


def _read(given: str) -> str:
    if given.startswith("eyJ") and given.count(".") == 2:  # how every JWT begins
        return given.strip()
    content = sys.stdin.buffer.read() if given == "-" else Path(given).read_bytes()
    return content.decode("utf-8-sig", "replace").strip()
