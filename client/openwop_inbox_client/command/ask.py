"""`openwop-gate ask`."""

import os
import shutil
import signal
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from openwop_inbox_client import asking, operations, receipts, values, waiting
from openwop_inbox_client.client import Inbox, perform
from openwop_inbox_client.codes import Exit
from openwop_inbox_client.command import output
from openwop_inbox_client.errors import BadReceipt, InboxError, NotApproved, Refused, Unusable
from openwop_inbox_client.models import Request, Step

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_VERBS = {"accept": "approved", "edit-accept": "edited and approved", "reject": "rejected", "refine": "sent it back"}


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, frame: Any) -> None:
    raise _Interrupted(number)


def _on_signals(handler: Callable[[int, Any], Any] | signal.Handlers) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)


def run(arguments: Namespace) -> int:
    _check(arguments)
    inbox, data = Inbox(), output.read_json(arguments.data) if arguments.data else None
    request = _ask(inbox, arguments, data)
    try:
        _on_signals(_interrupt)
        output.say(f"{request.title}: {request.url}")
        request = inbox.wait(request, timeout=arguments.wait, on_change=_Progress(arguments.allow_edits).show)
    except Refused as sent_back:
        request = sent_back.request
    except _Interrupted as interrupted:
        _on_signals(signal.SIG_DFL)
        return _withdraw(arguments, request, *interrupted.args)
    _on_signals(signal.SIG_DFL)
    try:
        receipt = _check_approval(request, arguments, data)
        if arguments.receipt:  # before redeeming, since it can fail
            arguments.receipt.write_text(receipt + "\n")
        if arguments.command or arguments.redeem:
            inbox.redeem(request)
    except (NotApproved, BadReceipt) as error:
        return output.finish(arguments, output.code_of(error), str(error), request=request)
    output.finish(arguments, Exit.APPROVED, "Approved.", request=request)
    return _run_command(arguments.command, request, receipt) if arguments.command else Exit.APPROVED


def _check(arguments: Namespace) -> None:
    if not (arguments.group or arguments.role or arguments.user or arguments.workflow):
        arguments.usage_error("say who decides, with --group, --role, --user or --workflow")
    if not (arguments.title or arguments.workflow):
        arguments.usage_error("--title is required")
    if arguments.file and arguments.file_input:
        arguments.usage_error("give --file or --file-input, not both")
    if arguments.command and not shutil.which(arguments.command[0]):  # before anyone approves it
        raise InboxError(f"There is no command {arguments.command[0]}, so nobody was asked.")


def _ask(inbox: Inbox, arguments: Namespace, data: Any) -> Request:
    workflow = arguments.workflow or operations.PLAIN
    options = {
        "groups": arguments.group,
        "roles": arguments.role,
        "users": arguments.user,
        "editable": arguments.allow_edits,
        "inputs": perform(asking.typed_inputs(inbox, workflow, dict(arguments.input))) if arguments.input else None,
    } | {name: getattr(arguments, name) for name in asking.Options.__annotations__ if name in arguments}
    return inbox.ask(
        arguments.title,
        data=data,
        files=dict(arguments.file_input) or arguments.file,
        reference=arguments.reference,
        scope=f"gate:{values.fingerprint([arguments.scope, arguments.command])[:16]}",
        **cast(asking.Options, {name: value for name, value in options.items() if value is not None}),
    )


class _Progress:
    def __init__(self, awaits_correction: bool) -> None:
        self._awaits_correction = awaits_correction
        self._shown: dict[int, str] = {}

    def show(self, request: Request) -> None:
        for index, step in enumerate(request.steps):
            if step.status != "not_started" and self._shown.get(index) != (line := _describe(step)):
                self._shown[index] = line
                output.say(line)
        if not self._awaits_correction:  # whose data we would refuse anyway
            waiting.stop_if_sent_back(request)


def _describe(step: Step) -> str:
    votes = [f"{vote.voter.name} {_VERBS.get(vote.action, vote.action)}" for vote in step.current_votes]
    return f"- {step.name}: {step.status.replace('_', ' ')}" + (f" ({'; '.join(votes)})" if votes else "")


def _withdraw(arguments: Namespace, request: Request, number: int) -> int:
    try:
        request = Inbox(patience=5).withdraw(request)
    except InboxError as error:
        return output.finish(arguments, 128 + number, f"Interrupted, and not withdrawn. {error}", request=request)
    return output.finish(arguments, 128 + number, f"Interrupted. The request is {request.outcome}.", request=request)


def _check_approval(request: Request, arguments: Namespace, data: Any) -> str:
    """Returns the receipt, if it covers what is on the disk now."""
    receipt = operations.usable_receipt(request)
    claims = receipts.unverified_claims(receipt)
    if receipts.has_expired(claims):
        raise Unusable(request, "was approved, but the approval has expired.")
    receipts.check_files(claims, [*arguments.file, *dict(arguments.file_input).values()])
    if not arguments.allow_edits:
        if request.was_changed:  # what follows would otherwise go ahead with the data as it was sent
            raise BadReceipt("The data was edited or corrected. Pass --allow-edits if you act on it as it is now.")
        if arguments.data and values.fingerprint(output.read_json(arguments.data)) != values.fingerprint(data):
            raise BadReceipt(f"{arguments.data} has changed since it was approved.")
    return receipt


def _run_command(command: list[str], request: Request, receipt: str) -> int:
    with tempfile.TemporaryDirectory(prefix="openwop-gate-") as folder:
        data = Path(folder, "approved.json")
        data.write_bytes(values.encode(request.data))
        process = subprocess.Popen(command, env=os.environ | {"APPROVED_DATA": str(data), "APPROVAL_RECEIPT": receipt})

        def pass_on(number: int, frame: Any) -> None:
            # A terminal's Ctrl-C has reached it already, and a second makes some tools abort without cleaning up.
            if number != signal.SIGINT or not os.isatty(0):
                process.send_signal(number)

        _on_signals(pass_on)
        code = process.wait()
    return code if code >= 0 else 128 - code
