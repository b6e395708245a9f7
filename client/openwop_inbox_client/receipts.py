"""Checking a receipt, with no call to the server."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import jwt
import rfc8785

from openwop_inbox_client import values
from openwop_inbox_client.errors import BadReceipt
from openwop_inbox_client.values import Json

File = str | os.PathLike[str]


def verify(
    receipt: str,
    keys: Json,
    *,
    workflow: str,
    data: Any = None,
    files: Iterable[File] = (),
    require: Mapping[str, int] | None = None,
) -> Json:
    """The claims of a receipt that vouches for this data and these files. Raises `BadReceipt` for any other.

    `keys` is the server's JWKS. `require` gives how many people must have approved through each ref. Only redeeming
    shows whether the approval has been used or revoked.
    """
    claims = _signed_claims(receipt, keys)
    if claims["workflow"] != workflow:
        raise BadReceipt(f"The receipt is for the workflow {claims['workflow']}, not {workflow}.")
    if has_expired(claims):
        raise BadReceipt(f"The receipt expired at {datetime.fromtimestamp(claims['exp'], UTC):%Y-%m-%d %H:%M:%S} UTC.")
    if claims["approversChosenByCaller"] and not require:
        raise BadReceipt(
            "Whoever asked also chose the approvers, so say whose approval counts, as in --require group:on-call=2."
        )
    for ref, wanted in (require or {}).items():
        if wanted < 1:
            raise ValueError(f"require: {ref} must need at least one person")
        if (found := _people_through(claims, ref)) < wanted:
            raise BadReceipt(f"{wanted} must approve through {ref}, and {found} did.")
    if data is not None:
        check_data(claims, data)
    check_files(claims, files)
    return claims


def _signed_claims(receipt: str, keys: Json) -> Json:
    try:
        key = jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(receipt)["kid"]]
        return values.decode(jwt.api_jws.decode(receipt, key.key, ["EdDSA"]))
    except KeyError:
        raise BadReceipt("None of these keys signed the receipt. If they were saved, fetch them again.") from None
    except jwt.PyJWTError as error:
        raise BadReceipt(f"The receipt cannot be verified: {error}") from None


def unverified_claims(receipt: str) -> Json:
    """For a receipt that the server itself has just given us."""
    return jwt.decode(receipt, options={"verify_signature": False})


def has_expired(claims: Json) -> bool:
    return time.time() >= claims["exp"]


def _people_through(claims: Json, ref: str) -> int:
    ref = ref.strip().lower().replace("grp:", "group:", 1)
    voters = [voter for step in claims["steps"] for voter in step["voters"]]
    counted = [voter for voter in voters if ref in (voter["through"], f"user:{voter['subjectId']}")]
    # One deputy who covers two people is one person, and so are someone and their deputy.
    in_person = {voter["subjectId"] for voter in counted}
    return min(len(in_person), len({voter.get("onBehalfOf", voter["subjectId"]) for voter in counted}))


def has_several_contents(claims: Json) -> bool:
    return any("dataDigest" in step for step in claims["steps"])


def check_data(claims: Json, data: Any) -> None:
    if has_several_contents(claims):
        raise BadReceipt("The steps of this request saw different data, so the receipt vouches for none of it.")
    if "dataDigest" not in claims:
        raise BadReceipt(
            "The receipt has no digest of data: the request had none, or it is masked or holds a very long number. "
            "Only redeeming can check that."
        )
    try:
        digest = hashlib.sha256(rfc8785.dumps(_with_doubles(values.decode(values.encode(data))))).hexdigest()
    except (ValueError, OverflowError):
        digest = None
    if digest != claims["dataDigest"]:
        raise BadReceipt("This is not the data that was approved.")


def _with_doubles(value: Any) -> Any:
    """RFC 8785 knows only doubles, so a number that no double spells could pass for its neighbour."""
    if isinstance(value, dict):
        return {key: _with_doubles(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_doubles, value))
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return value
    if Decimal(repr(float(value))) != value:
        raise ValueError("no double has this value")
    return float(value)


def check_files(claims: Json, files: Iterable[File]) -> None:
    """By content, since a file is often renamed on its way to the target."""
    approved = {file["sha256"] for file in claims["files"]}
    for path in map(Path, files):
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() not in approved:
                raise BadReceipt(f"{path} is not a file that was approved, or has changed since.")
