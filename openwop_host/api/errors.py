"""The status of each error code, and a plain answer for pages while the database is away."""

import errno
import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.views.defaults import server_error

from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal

_CODES = {
    400: "validation_error idempotency_key_invalid protocol_version_mismatch unsupported_stream_mode "
    "webhook_url_rejected",
    401: "unauthenticated credential_revoked interrupt_token_invalid",
    403: "forbidden id_tenant_mismatch force_engine_version_forbidden mock_provider_forbidden credential_forbidden",
    404: "not_found",
    406: "protocol_version_unsupported",
    409: "run_terminal run_state_conflict run_already_active idempotency_key_mismatch interrupt_already_resolved "
    "version_conflict",
    410: "interrupt_expired",
    413: "payload_too_large",
    415: "unsupported_media_type",
    422: "capability_not_provided capability_required fork_point_invalid",
    429: "rate_limited",
    500: "internal_error",
    503: "service_unavailable",
}
PASSING = ("rate_limited", "service_unavailable", "run_already_active")  # the same call may succeed later
OUTAGES = (OperationalError, InterfaceError)  # the database is unreachable, locked or out of room
STATUS = {code: status for status, codes in _CODES.items() for code in codes.split()}


def is_disk_full(error: BaseException | None) -> bool:
    """As when Django keeps a large upload in a temporary file."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def respond(refusal: Refusal, retry_after: int = 1) -> Response:
    status = STATUS[refusal.code]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if refusal.code in PASSING:
        headers["Retry-After"] = str(retry_after)
    return Response(refusal.envelope(), status, headers=headers)


def failed_page(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`, which it calls while it handles the exception."""
    if not isinstance(sys.exception(), OUTAGES) and not is_disk_full(sys.exception()):
        return server_error(request)
    message = gettext("The service is unavailable for the moment. Reload this page in a little while.")
    headers = {"Retry-After": "5", "Cache-Control": "no-store"}
    return HttpResponse(message, content_type="text/plain; charset=utf-8", status=503, headers=headers)
