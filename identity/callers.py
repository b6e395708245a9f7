"""Who is making a request, by which credential, and what that credential allows."""

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY
from django.contrib.sessions.backends.base import SessionBase
from django.db import DatabaseError, transaction

from identity import confirmation, directory, sql
from identity.directory import Member
from identity.models import Account
from identity.sessions import ENDS_AT, stored_key

SCOPES = {
    "runs:create": "Start runs, and answer questions about them",
    "runs:read": "Read its owner's runs",
    "runs:cancel": "Cancel, pause and resume its owner's runs",
    "manifest:read": "Read workflow definitions",
    "approvals:respond": "List and decide the approvals addressed to its owner",
    "artifacts:read": "Read the data that its owner's runs put up for approval",
    "webhooks:manage": "Register and remove its owner's webhooks",
    "runs:admin": "Apply its other scopes to everyone's runs",
    "workflows:manage": "Store workflow definitions",
    "audit:read": "Verify the audit log",
}
# A personal key can do no more than its owner, so these count only while the owner is an admin.
ADMIN_SCOPES = frozenset({"runs:admin", "workflows:manage"})
SERVICE_SCOPES = ("runs:create", "runs:read", "runs:cancel", "manifest:read")
PERSON_SCOPES = ("approvals:respond",)
_LAST_USE_SECONDS = 300  # noting every use would make every read a write
LANES = ("api-key", "session")


class KeyRefused(Exception):
    def __init__(self, message: str, *, revoked: bool) -> None:
        super().__init__(message)
        self.revoked = revoked


class SignIn(NamedTuple):
    session_key: str  # as its row has it, which signs nobody in
    auth_hash: str
    ends_at: float
    confirmed_by: confirmation.How | None = None  # if they had just shown who they are when they sent the request


@dataclass(frozen=True, slots=True)
class Caller:
    member: Member
    lane: str
    scopes: frozenset[str]
    key_id: int | None = None
    workflows: frozenset[str] = frozenset()  # empty means all
    sign_in: SignIn | None = None
    has_requester_policy: bool = True  # false saves asking `directory.requester_policy`

    @property
    def id(self) -> int:
        return self.member.id

    @property
    def confirmed_by(self) -> confirmation.How | None:
        return self.sign_in.confirmed_by if self.sign_in else None

    def may_use(self, workflow_id: str) -> bool:
        return not self.workflows or workflow_id in self.workflows

    def subject(self) -> dict[str, Any]:
        """The protocol's name for this caller, which holds no personal data."""
        return {
            "issuer": issuer(self.lane),
            "subjectId": self.member.subject_id,
            "tenant": settings.INBOX_TENANT,
            "lane": self.lane,
            "kind": "user" if self.member.email else "workload",
        }


def issuer(lane: str) -> str:
    return f"urn:openwop-inbox:{settings.INBOX_TENANT}:{lane}"


def digest(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def from_session(member: Member, session: SessionBase | None = None) -> Caller:
    """Without the session, only the account's own end is noticed by `still_holds`."""
    sign_in = None
    if session:
        sign_in = SignIn(
            stored_key(session.session_key or ""),
            session[HASH_SESSION_KEY],
            session.get(ENDS_AT, inf),
            confirmation.fresh(session),
        )
    return Caller(member, "session", frozenset(SCOPES) - ADMIN_SCOPES, sign_in=sign_in)


def still_holds(caller: Caller) -> bool:
    """Whether the credential would be accepted now. Ask inside the transaction that relies on it."""
    if caller.key_id:
        return caller.key_id in of_keys([caller.key_id])
    session_key, auth_hash, ends_at, _ = caller.sign_in or SignIn("", "", inf)
    found = sql.fetch(
        """SELECT password, times_deactivated, EXISTS (SELECT 1 FROM django_session WHERE session_key = %s)
        FROM identity_account WHERE id = %s AND is_active""",
        [session_key, caller.id],
    )
    if not found or not caller.sign_in:
        return bool(found)
    password, times_deactivated, is_stored = found[0]
    current = Account(password=password, times_deactivated=times_deactivated).get_session_auth_hash()
    return is_stored and current == auth_hash and time.time() < ends_at


_KEYS = f"""SELECT k.id, k.scopes, k.workflows, k.revoked_at IS NOT NULL, k.expires_at <= %s, a.is_active,
    {directory.HAS_REQUESTER_POLICY}, {directory.MEMBER_COLUMNS}, k.last_used_at > %s
    FROM identity_apikey k JOIN identity_account a ON a.id = k.owner_id"""


def from_key(secret: str) -> Caller:
    rows = sql.fetch(f"{_KEYS} WHERE k.digest = %s", [sql.now(), sql.now(_LAST_USE_SECONDS), digest(secret)])
    if not rows:
        raise KeyRefused("This API key is not known.", revoked=False)
    caller, used_lately = _caller(rows[0]), rows[0][-1]
    if not used_lately:
        with suppress(DatabaseError), transaction.atomic():  # a full disk must not stop reads
            sql.execute("UPDATE identity_apikey SET last_used_at = %s WHERE id = %s", [sql.now(), caller.key_id])
    return caller


def of_keys(key_ids: Collection[int]) -> dict[int, Caller]:
    """Those of these keys that would be accepted now."""
    found = {}
    for row in sql.fetch(f"{_KEYS} WHERE k.id IN ({sql.slots(key_ids)})", [sql.now(), sql.now(), *key_ids]):
        with suppress(KeyRefused):
            found[row[0]] = _caller(row)
    return found


def _caller(row: Any) -> Caller:
    key_id, scope_text, workflows, revoked, expired, active, has_policy, *columns, _ = row
    if revoked or expired or not active:
        cause = "was revoked" if revoked else "has expired" if expired else "belongs to a deactivated account"
        raise KeyRefused(f"This API key {cause}.", revoked=True)
    member = Member(*columns)
    scopes = frozenset(scope_text.split())
    if member.email and scopes & ADMIN_SCOPES and not directory.holds_role(member.id, "admin"):
        scopes -= ADMIN_SCOPES
    return Caller(member, "api-key", scopes, key_id, frozenset(workflows.split()), None, bool(has_policy))
