"""A policy that is being edited. The page carries it, signed, and a copy is kept for an admin who comes back."""

from typing import Any

import msgspec
from django.core import signing
from django.core.cache import cache
from django.core.exceptions import BadRequest

from openwop_host.engine.values import Json, dumps, loads

KEPT_SECONDS = 30 * 86_400
_SALT = "policy-editor"


class Draft(msgspec.Struct):
    document: Json  # as it was when the open card was opened
    based_on: str = ""  # the digest of the version that it started from, unless the policy is new
    open: str = ""  # the part whose card is open
    is_new: bool = False  # that part has just been added
    undo: Json | None = None  # the document before a part was added or removed, or the whole replaced
    clashes: list[str] = []  # what another admin has changed too
    strict: bool = False  # the admin has tried to go on, so show what stands in the way

    @property
    def signed(self) -> str:
        return signing.Signer(salt=_SALT).sign(dumps(msgspec.structs.asdict(self)))


def read(signed: str) -> Draft:
    try:
        return Draft(**loads(signing.Signer(salt=_SALT).unsign(signed)))
    except signing.BadSignature:
        raise BadRequest from None


def _key(admin: Any, policy_id: str) -> str:
    return f"policy-draft:{admin.pk}:{policy_id}"


def keep(admin: Any, policy_id: str, draft: Draft) -> None:
    """A new policy's `policy_id` is empty."""
    cache.set(_key(admin, policy_id), dumps([draft.document, draft.based_on, draft.clashes, draft.undo]), KEPT_SECONDS)


def kept(admin: Any, policy_id: str) -> Draft | None:
    if not (text := cache.get(_key(admin, policy_id))):
        return None
    document, based_on, clashes, undo = loads(text)
    return Draft(document, based_on, clashes=clashes, undo=undo)


def forget(admin: Any, policy_id: str) -> None:
    cache.delete(_key(admin, policy_id))
