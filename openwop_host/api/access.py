"""Who is calling, and whether their key allows the operation. What they may do to a run is for its action to say."""

from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from identity import callers
from openwop_host.engine.errors import Refusal


def secret_of(request: Request) -> str:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal("unauthenticated", "Send an API key in the header Authorization: Bearer <key>.")
    return secret.strip()


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, callers.Caller]:
        try:
            caller = callers.from_key(secret_of(request))
        except callers.KeyRefused as refused:
            raise Refusal("credential_revoked" if refused.revoked else "unauthenticated", str(refused)) from None
        return caller.member, caller


class HasScope(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        operation = view.operations.get(request.method)  # without one, the answer is a 405
        if not operation or not view.caller or any(map(view.caller.scopes.issuperset, operation.scopes)):
            return True
        missing = next(scope for scope in operation.scopes[0] if scope not in view.caller.scopes)
        raise Refusal("forbidden", f"This key lacks the scope {missing}.", requiredScope=missing)
