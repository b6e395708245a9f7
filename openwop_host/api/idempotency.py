"""`Idempotency-Key`: a change and the record of its answer commit together, or neither does."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from django.db import transaction

from identity import encryption, sql
from openwop_host.api import errors
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import dumps, encode_sorted, loads
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.secrecy import stored_json

KEPT_MS = 48 * 3_600_000
KEY_LENGTHS = (22, 128)
_ALPHABET = re.compile(r"[A-Za-z0-9._~-]+")


def _digest(*parts: Any) -> str:
    """Of a record's key, and of the request in a record from 0.1.0. It copies every value."""
    # Through our own encoder first, so that numbers which differ only past a float's precision differ here.
    canonical = json.loads(dumps(parts), parse_float=lambda text: [None, text])
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()


def _is_keyed(digest: str, stored: str) -> bool:
    return any(encryption.keyed_digest(digest, key) == stored for key in encryption.secret_keys())


class Claim:
    def __init__(
        self,
        key: str,
        operation: str,
        request: Any,
        lengths: tuple[int, int] = KEY_LENGTHS,
        *,
        secret_reply: bool = False,
    ) -> None:
        """`request` is everything that makes one call differ from another: caller, path and body."""
        shortest, longest = lengths
        if not (shortest <= len(key) <= longest and _ALPHABET.fullmatch(key)):
            message = f"Idempotency-Key: must be {shortest} to {longest} letters, digits or characters from ._~-"
            raise Refusal("idempotency_key_invalid", message, field="Idempotency-Key")
        self._id, self._request = _digest(operation, key), request
        self._request_digest = hashlib.sha256(encode_sorted(request)).hexdigest()
        self._secret_reply = secret_reply

    def replay(self) -> Response | None:
        found = sql.fetch("SELECT request_digest, status, body FROM api_idempotencyrecord WHERE id = %s", [self._id])
        if not found:
            return None
        request_digest, status, body = found[0]
        if not (_is_keyed(self._request_digest, request_digest) or _is_keyed(_digest(self._request), request_digest)):
            raise Refusal("idempotency_key_mismatch", "This Idempotency-Key was used for a different request.")
        return Response(loads(encryption.reveal(body)), status, headers={"OpenWOP-Idempotent-Replay": "true"})

    @transaction.atomic
    def run(self, change: Callable[[], Response]) -> Response:
        # A racing twin waits on this row until we commit, and then replays our answer.
        claimed = sql.execute(
            """INSERT INTO api_idempotencyrecord (id, request_digest, status, body, created_at)
            VALUES (%s, %s, 0, '', %s) ON CONFLICT (id) DO NOTHING""",
            [self._id, encryption.keyed_digest(self._request_digest), now_ms()],
        )
        if not claimed and (answer := self.replay()):
            return answer
        try:
            with transaction.atomic():
                response = change()
        except Refusal as refusal:
            response = errors.respond(refusal)
            if response.status_code in (400, 401, 403, 500) or refusal.code in errors.PASSING:
                raise  # not final: the same call may succeed once its cause is mended
        sql.execute(
            "UPDATE api_idempotencyrecord SET status = %s, body = %s WHERE id = %s",
            [response.status_code, stored_json(response.data, self._secret_reply), self._id],
        )
        return response
