"""JSON that keeps the value of every number, since what is redeemed must equal what was approved."""

import hashlib
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]


def _number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=_number).decode
decode_as_written = msgspec.json.Decoder(float_hook=Decimal).decode  # approvers should see 10.50, not 10.5
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def fingerprint(value: Any) -> str:
    """The same for equal JSON, whatever the order of its keys."""
    return hashlib.sha256(_encode_sorted(value)).hexdigest()[:40]
