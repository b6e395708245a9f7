"""What every API view shares. REST_FRAMEWORK in the settings lists the classes that do the rest."""

import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, ClassVar

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from identity.callers import Caller
from openwop_host.api.idempotency import KEY_LENGTHS, Claim
from openwop_host.api.operations import Operation
from openwop_host.api.pagination import CursorPagination
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.schemas import suggest
from openwop_host.runs import actions, wire
from openwop_host.runs.rows import RunRow

VERSIONS = {1: "1.1", 2: "2.0"}  # by major
_VERSION = re.compile(r"([0-9]{1,9})(\.[0-9]+)*")


def protocol_versions() -> list[str]:
    """Those that we serve, the preferred one first. The protocol makes a host with both prefer major 1."""
    return list(VERSIONS.values()) if settings.INBOX_SERVE_V1 else [VERSIONS[2]]


# DRF makes its helpers afresh for each request. These keep no state, so one of each serves all.
_instances: Callable[..., list[Any]] = cache(lambda *classes: [each() for each in classes])


class ApiView(APIView):
    http_method_names = ["get", "head", "post", "put", "delete"]
    default_response_headers: Any = None  # no Allow but on a 405
    pagination_class: Any = api_settings.DEFAULT_PAGINATION_CLASS
    tag = "The inbox"  # its section of the reference
    refuses_unknown_parameters = True
    key_lengths = KEY_LENGTHS
    secret_reply = False  # whether its idempotency record is encrypted
    operations: ClassVar[dict[str, Operation]]  # by method
    caller: Caller  # None where an operation takes no key

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "get"):  # or Django binds it to each instance, which then outlives its request
            cls.head = cls.get  # type: ignore[attr-defined]
        members = (member for base in reversed(cls.__mro__) for member in vars(base).items())
        cls.operations = {name.upper(): f.operation for name, f in members if "operation" in getattr(f, "__dict__", ())}

    def initialize_request(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Request:
        parsers, authenticators = _instances(*self.parser_classes), _instances(*self.authentication_classes)
        wrapped = Request(request, parsers, authenticators, _instances(self.content_negotiation_class)[0])
        wrapped.META, wrapped.method = request.META, request.method  # read often, and DRF's proxying is slow
        return wrapped

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.caller = request.auth  # type: ignore[assignment]  # which is what authenticates
        self.check_throttles(request)  # first, unlike DRF's own order, so that a forbidden request counts too
        self.check_permissions(request)
        if refusal := vars(request._request).get("refusal"):  # see `server.bodies`
            raise refusal
        if "\0" in request._request.path:  # which PostgreSQL cannot even look for
            raise Refusal("validation_error", "The path holds a NUL character.")
        if query := request.META.get("QUERY_STRING"):
            for name, values in request.GET.lists() if "%00" in query else ():
                if "\0" in "".join([name, *values]):
                    raise invalid(ascii(name[:100])[1:-1], "holds a NUL character")
            if self.refuses_unknown_parameters and request.method in self.operations:
                self._check_query(request)

    def _check_query(self, request: Request) -> None:
        """A misspelt filter would otherwise quietly match everything."""
        paging = ["limit", "cursor"] if self.operation.paged else []
        known = [each.name for each in self.operation.parameters if each.location == "query"] + paging
        for name in (name for name in request.GET if name not in known):
            raise invalid(ascii(name[:100])[1:-1], f"is not a known query parameter{suggest(name, known)}")

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(response, Response) and response.data is None:
            del response["Content-Type"]
        elif isinstance(response, Response):
            response.content = _instances(*self.renderer_classes)[0].render(response.data)
        request.parser_context = {}  # a circle, which would keep a large body until the next garbage collection
        return response

    @property
    def operation(self) -> Operation:
        return self.operations[str(self.request.method)]

    @property
    def stored_name(self) -> str:
        """What this operation's idempotency records and cursors are bound to."""
        return self.operation.stored_name

    @cached_property
    def paginator(self) -> CursorPagination:
        return self.pagination_class().read(self.request, self.stored_name)

    def data(self) -> Any:
        """The parsed body. None at all counts as an empty object."""
        return self.request.data if self.request._request.body else {}  # `body` refuses one that is too large

    def body(self) -> Any:
        value = self.data()
        if schema := self.operation.body:
            schema.check(value)
        return value

    def own_run(self, run_id: str) -> RunRow:
        return actions.own_run(self.caller, wire.opaque_id(run_id))

    def once(self, body: Any, change: Callable[..., Response], prepare: Callable[[], list[Any]] = list) -> Response:
        """Make a change, honouring Idempotency-Key. `prepare` runs before any lock, and gives its arguments."""
        if (key := self.request.META.get("HTTP_IDEMPOTENCY_KEY")) is None:
            return change(*prepare())
        who = self.caller.member.subject_id if self.caller else None
        # The names of the path's parameters go into the stored digest, so they must stay as they are.
        path = {name: value.replace("~2F", "/").rpartition("/")[2] for name, value in self.kwargs.items()}
        claim = Claim(key, self.stored_name, [who, path, body], self.key_lengths, secret_reply=self.secret_reply)
        return claim.replay() or claim.run(partial(change, *prepare()))

    def is_unchanged(self, etag: str) -> bool:
        sent = self.request.META.get("HTTP_IF_NONE_MATCH", "")
        return any(tag.strip().removeprefix("W/") in (etag, "*") for tag in sent.split(","))


class ProtocolView(ApiView):
    """An operation of OpenWOP itself, as opposed to one under /api/."""

    major = 2
    refuses_unknown_parameters = False
    tag = "Runs"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if "HTTP_OPENWOP_VERSION" in request.META and (asked := asked_major(request)) != self.major:
            served = protocol_versions()
            if self.major == 1 or VERSIONS.get(asked) in served:
                message = f"OpenWOP-Version: this path is of major {self.major}. Only those of major 1 begin with /v1/"
                raise Refusal("protocol_version_mismatch", message)
            message = f"OpenWOP-Version: this host speaks {' and '.join(served)}"
            raise Refusal("protocol_version_unsupported", message, protocolVersions=served)
        super().initial(request)

    def finalize_response(self, request: Request, response: HttpResponseBase, *args: Any, **kwargs: Any) -> Any:
        response["OpenWOP-Version"] = VERSIONS[self.major]
        return super().finalize_response(request, response)


def asked_major(request: HttpRequest, default: str = "") -> int:
    """0 if the header holds no version."""
    match = _VERSION.fullmatch(request.META.get("HTTP_OPENWOP_VERSION", default).strip())
    return int(match[1]) if match else 0


class NoSuchRoute(ApiView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise Refusal("not_found", "This host has no such operation.")


class NoSuchOperation(ProtocolView, NoSuchRoute):
    pass
