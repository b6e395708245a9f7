"""The one view behind /scim/v2/. It reads no cookie, and answers only in SCIM's JSON."""

import logging
from typing import Any

import msgspec
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from identity.scim import connections

logger = logging.getLogger(__name__)


def _answer(status: int, body: Any, headers: dict[str, str]) -> HttpResponse:
    content = b"" if body is None else msgspec.json.encode(body)
    return HttpResponse(content, status=status, headers={**headers, "Content-Type": "application/scim+json"})


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> HttpResponse:
    body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "status": str(status), "detail": detail}
    return _answer(status, body, headers or {})


def _serve(request: HttpRequest, path: str) -> HttpResponse:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    connection = connections.authenticate(secret.strip()) if scheme.lower() == "bearer" else None
    if connection is None:
        detail = "Send the secret of an enabled SCIM connection as a bearer token."
        return _error(401, detail, {"WWW-Authenticate": 'Bearer realm="SCIM"'})

    from identity.scim import server  # with pydantic, it takes memory that most installations never need

    response = server.serve(
        connection,
        method=request.method,
        base_url=f"{settings.INBOX_BASE_URL}/scim/v2",
        path=f"/{path}",
        query=request.GET.dict(),
        headers=dict(request.headers),
        body=request.body,
    )
    return _answer(response.status, response.body, response.headers)


@csrf_exempt
@never_cache
def endpoint(request: HttpRequest, path: str = "") -> HttpResponse:
    try:
        return _serve(request, path)
    except RequestDataTooBig:
        return _error(413, f"A body may have {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes at most.")
    except TooManyFieldsSent:
        return _error(400, "The query has too many parameters.")
    except Exception:
        logger.exception("A SCIM request failed.")
        return _error(500, "The request failed, and changed nothing. The server's log has the cause.")
