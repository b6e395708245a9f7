"""Tells a run's `callbackUrl` of each interrupt that opens in its tree."""

from django.conf import settings

from identity.encryption import decrypt
from openwop_host.approvals import tokens
from openwop_host.engine.commands import OpenInterrupt
from openwop_host.engine.values import Json, encode, timestamp
from openwop_host.jobs import http, outbox
from openwop_host.runs import eligibility, rows, wire
from openwop_host.runs.rows import GateRow
from openwop_host.runs.tree import LiveRun, Tree

TIMEOUT_MS = 10_000


def announce(tree: Tree, run: LiveRun, command: OpenInterrupt) -> None:
    if url := run.origin.callback_url:  # encrypted, as it stays in the job
        to = outbox.To(run.row.owner_id, decrypt(url))
        outbox.schedule("callback", command.id, {"gateId": command.id, "url": url}, lease_ms=2 * TIMEOUT_MS, to=to)


def describe_token(gate: GateRow, life_ms: int = tokens.DEFAULT_LIFE_MS) -> Json:
    token = tokens.mint(gate, life_ms)
    url = f"{settings.INBOX_BASE_URL}/interrupts/{token.text}"
    return {"token": token.text, "url": url, "intent": token.intent, "expiresAt": timestamp(token.expires_at)}


def deliver(payload: Json) -> None:
    gate = rows.get_gate(payload["gateId"])
    if not gate or eligibility.outcome(gate):
        return
    ids = {"runId": wire.wire_id(gate.run_id), "nodeId": gate.node_id, "interruptId": wire.wire_id(gate.id)}
    body = encode({**ids, "interrupt": gate.payload, **describe_token(gate)})
    headers = {"Content-Type": "application/json", "Idempotency-Key": gate.id}
    url = decrypt(payload["url"])
    try:
        reply = http.send("POST", url, headers=headers, body=body, timeout_ms=TIMEOUT_MS, max_bytes=2**20)
    except (http.Denied, http.Unreachable, http.TooLarge) as error:
        raise outbox.TryAgain(str(error)) from None
    if not 200 <= reply.status < 300:
        raise outbox.TryAgain(f"The receiver answered {reply.status}.")
