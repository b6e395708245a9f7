"""What every API view shares: the key, its scope, the body, idempotency and the envelope."""

import re
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import urlencode

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponseBase
from django.views import View

from identity import callers
from identity.callers import Caller
from openwop_host.api import errors, rate_limit
from openwop_host.api.idempotency import KEY_LENGTHS, Claim
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.parsing import parse_json
from openwop_host.engine.schemas import Schema

VERSIONS = {1: "1.1", 2: "2.0"}  # by major
_VERSION = re.compile(r"([0-9]{1,9})(\.[0-9]+)*")


def protocol_versions() -> list[str]:
    """Those that we serve, the preferred one first. The protocol makes a host with both prefer major 1."""
    return list(VERSIONS.values()) if settings.INBOX_SERVE_V1 else [VERSIONS[2]]


def _authenticate(request: HttpRequest) -> Caller:
    scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal("unauthenticated", "Send an API key in the header Authorization: Bearer <key>.")
    try:
        caller = callers.from_key(secret.strip())
    except callers.KeyRefused as refused:
        raise Refusal("credential_revoked" if refused.revoked else "unauthenticated", str(refused)) from None
    rate_limit.count(caller.key_id)
    return caller


class ApiView(View):
    scopes: ClassVar[dict[str, str]] = {}  # by method; any one of those listed will do
    needs_key: ClassVar[bool] = True
    http_method_names = ["get", "head", "post", "put", "delete"]
    key_lengths = KEY_LENGTHS
    caller: Caller

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            self.admit(request)
            response = super().dispatch(request, *args, **kwargs)
        except Exception as error:
            response = errors.handle(error)
        self.finish(response)
        return response

    def admit(self, request: HttpRequest) -> None:
        """Refuse a request before its method is called."""
        if self.needs_key:
            self.caller = _authenticate(request)
            wanted = self.scopes.get("GET" if request.method == "HEAD" else str(request.method), "").split()
            if wanted and self.caller.scopes.isdisjoint(wanted):
                raise Refusal("forbidden", f"This key lacks the scope {wanted[0]}.", requiredScope=wanted[0])

    def finish(self, response: Any) -> None:
        if isinstance(response, Response):
            response.finish()

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Response:
        # The protocol's register has no code for 405.
        refusal = Refusal("validation_error", f"This path does not take {request.method}.", reason="method_not_allowed")
        allowed = ", ".join(method.upper() for method in self.http_method_names if hasattr(self, method))
        return Response(refusal.envelope(), 405, {"Allow": allowed})

    def body(self, schema: Schema | None = None) -> Any:
        """The JSON body. None at all counts as an empty object."""
        raw, media_type = self.request.body, (self.request.content_type or "").lower()
        if raw and media_type != "application/json" and not media_type.endswith("+json"):
            raise Refusal("unsupported_media_type", "Send the body with Content-Type: application/json.")
        value = parse_json(raw) if raw else {}
        if schema:
            schema.check(value)
        return value

    def once(self, body: Any, change: Callable[[Any], Response], prepare: Callable[[], Any] = tuple) -> Response:
        """Make a change, honouring Idempotency-Key. `prepare` runs before any lock and its result goes to `change`."""
        key = self.request.META.get("HTTP_IDEMPOTENCY_KEY")
        if key is None:
            return change(prepare())
        who = self.caller.member.subject_id if self.needs_key else None
        path = {name: value.replace("~2F", "/").rpartition("/")[2] for name, value in self.kwargs.items()}
        claim = Claim(key, type(self).__name__, [who, path, body], self.key_lengths)
        if replayed := claim.replay():
            return replayed
        prepared = prepare()
        return claim.run(lambda: change(prepared))

    def number(self, name: str, default: int, lowest: int, highest: int) -> int:
        """A whole number from the query. One above `highest` is clamped."""
        text = self.request.GET.get(name)
        if text is None:
            return default
        if not re.fullmatch(r"-?[0-9]{1,18}", text) or int(text) < lowest:
            raise invalid(name, f"must be a whole number, {lowest} or more")
        return min(int(text), highest)

    def cursor(self) -> str:
        text = self.request.GET.get("cursor")
        try:
            return signing.Signer(salt=type(self).__name__).unsign(text) if text is not None else ""
        except signing.BadSignature:
            raise invalid("cursor", "was not issued by this server for this list") from None

    def sign_cursor(self, position: str) -> str:
        return signing.Signer(salt=type(self).__name__).sign(position)

    def next_page(self, position: str | None, limit: int) -> str | None:
        if position is None:
            return None
        query = urlencode({"cursor": self.sign_cursor(position), "limit": limit})
        return f"{settings.INBOX_BASE_URL}{self.request.path}?{query}"

    def is_unchanged(self, etag: str) -> bool:
        sent = self.request.META.get("HTTP_IF_NONE_MATCH", "")
        return any(tag.strip().removeprefix("W/") in (etag, "*") for tag in sent.split(","))


class ProtocolView(ApiView):
    """An operation of OpenWOP itself, as opposed to one under /api/."""

    major = 2

    def finish(self, response: Any) -> None:
        response["OpenWOP-Version"] = VERSIONS[self.major]
        super().finish(response)

    def admit(self, request: HttpRequest) -> None:
        if "HTTP_OPENWOP_VERSION" in request.META and (asked := asked_major(request)) != self.major:
            served = protocol_versions()
            if self.major == 1 or VERSIONS.get(asked) in served:
                message = f"OpenWOP-Version: this path is of major {self.major}. Only those of major 1 begin with /v1/"
                raise Refusal("protocol_version_mismatch", message)
            message = f"OpenWOP-Version: this host speaks {' and '.join(served)}"
            raise Refusal("protocol_version_unsupported", message, protocolVersions=served)
        super().admit(request)


def asked_major(request: HttpRequest, default: str = "") -> int:
    """0 if the header holds no version."""
    match = _VERSION.fullmatch(request.META.get("HTTP_OPENWOP_VERSION", default).strip())
    return int(match[1]) if match else 0


class NoSuchRoute(ApiView):
    needs_key = False

    def admit(self, request: HttpRequest) -> None:
        raise Refusal("not_found", "This host has no such operation.")


class NoSuchOperation(ProtocolView, NoSuchRoute):
    pass
